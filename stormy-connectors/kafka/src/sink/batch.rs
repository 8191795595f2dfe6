//! Records that wait in a checkpoint for their transaction.

use std::iter;

use serde::{Deserialize, Serialize};
use stormy::Result;

use crate::Headers;

/// What one task of a transactional sink keeps in a checkpoint: the records since the one before.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Batch {
    /// The transactional id to write it with, and the group that has its marker.
    pub(super) writer: String,
    /// The last checkpoint without these records. A marker beyond it shows that they were written.
    pub(super) after: u64,
    /// When its first record came, in milliseconds since the Unix epoch.
    pub(super) begun: i64,
    #[serde(with = "serde_bytes")]
    records: Vec<u8>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Entry<'a> {
    pub topic: &'a str,
    #[serde(borrow, with = "serde_bytes")]
    pub key: Option<&'a [u8]>,
    #[serde(borrow, with = "serde_bytes")]
    pub value: Option<&'a [u8]>,
    pub headers: Option<Headers>,
}

impl Batch {
    pub(super) fn push(&mut self, entry: &Entry<'_>) -> Result<()> {
        Ok(rmp_serde::encode::write(&mut self.records, &Some(entry))?)
    }

    /// In bytes.
    pub(super) fn size(&self) -> usize {
        self.records.len()
    }

    /// Ends the list of records, if it has any.
    pub(super) fn seal(&mut self) -> Result<()> {
        if !self.records.is_empty() {
            rmp_serde::encode::write(&mut self.records, &None::<Entry>)?;
        }
        Ok(())
    }

    /// The records of a sealed batch.
    pub(super) fn entries(&self) -> impl Iterator<Item = Result<Entry<'_>>> {
        let mut input = rmp_serde::Deserializer::from_read_ref(&self.records);
        let next = move || {
            Option::deserialize(&mut input)
                .map_err(Into::into)
                .transpose()
        };
        iter::from_fn(next).take(self.size())
    }
}
