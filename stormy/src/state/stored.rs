//! What a checkpoint asks of a table.

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::tuple::hash::{KeyHasher, KeyMask, KeySchema};
use crate::tuple::shape::shape_of;
use serde::de::DeserializeOwned;

/// Records of a table: all of its keys, or those that changed since the section before.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Section<B = Bytes> {
    pub bytes: B,
    pub records: u64,
    /// How many keys the table had.
    pub keys: u64,
    pub whole: bool,
    /// Whether the table changed since the section before.
    #[serde(skip)]
    pub changed: bool,
}

impl<B> Section<B> {
    pub fn with_bytes<C>(&self, bytes: C) -> Section<C> {
        Section {
            bytes,
            records: self.records,
            keys: self.keys,
            whole: self.whole,
            changed: self.changed,
        }
    }
}

/// One task among a component's tasks.
#[derive(Clone, Copy, PartialEq)]
pub struct Share {
    pub task: usize,
    pub tasks: usize,
}

/// Picks a task's keys out of the sections that one earlier task wrote.
#[derive(Clone, Copy)]
pub struct Sieve {
    pub hasher: KeyHasher,
    /// The part of the key that decides its task. With none, every key is taken.
    pub part: Option<KeyMask>,
    pub reader: Share,
    /// The earlier task, if keys were routed to it by the same part.
    pub writer: Option<Share>,
}

pub trait Stored {
    /// Makes room for `keys`, and notes every change from here on.
    fn open_journal(&mut self, keys: usize);

    fn restore(&mut self, section: &Section, sieve: Sieve) -> Result<()>;

    fn save(&mut self, whole: bool) -> Result<Section>;
}

/// Describes a table of `V` by the key `K`, or says why it cannot be stored.
pub(crate) fn table_shape<K: KeySchema, V: DeserializeOwned>() -> Result<String> {
    let codec = K::codec().ok_or_else(|| {
        let names = K::NAMES.join(", ");
        format!("its key `{names}` cannot be stored in a checkpoint; derive `Serialize` and `Deserialize` for the key's types")
    })?;
    Ok(format!(
        "({}) -> {}",
        (codec.shapes)()?.join(", "),
        shape_of::<V>()?
    ))
}
