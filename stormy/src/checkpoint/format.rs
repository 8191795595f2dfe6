//! The bytes of a checkpoint. `docs/state.md` describes them, and every later release must read them.

use bytes::{Buf, Bytes};
use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::state::stored::Section;

const MAGIC: &[u8; 8] = b"STORMYCP";
const VERSION: u32 = 1;
const PREFIX: &str = "checkpoint-";

pub(crate) fn name_of(number: u64) -> String {
    format!("{PREFIX}{number:012}")
}

pub(crate) fn number_of(name: &str) -> Option<u64> {
    let number = name.strip_prefix(PREFIX)?.parse().ok()?;
    (name == name_of(number)).then_some(number)
}

/// `B` stands for some bytes: their length in the manifest, and themselves in memory.
#[derive(Serialize, Deserialize)]
pub(crate) struct Checkpoint<B = Bytes> {
    /// Random, and the same in all that descend from one fresh start.
    pub series: u64,
    pub number: u64,
    /// The checkpoints before this one that it adds to, oldest first.
    pub builds_on: Vec<u64>,
    pub seed: u64,
    pub components: Vec<Saved<B>>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Saved<B = Bytes> {
    #[serde(flatten)]
    pub layout: Layout,
    pub tasks: Vec<Part<B>>,
}

/// What a component's parts can only be understood with.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Layout {
    pub name: String,
    /// Describes the types in its state. It is empty if there is no state.
    pub shape: String,
    /// The groupings that decide which task has a key.
    pub route: String,
    /// Whether it made results visible once they were in a checkpoint.
    pub publishes: bool,
}

/// One task's share of a checkpoint.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Part<B = Bytes> {
    /// What `Checkpointed::snapshot` gave, or the fields in `state(..)`.
    pub own: B,
    pub tables: Vec<Section<B>>,
    pub watermark: Option<i64>,
    /// Whether it has emitted its final results.
    pub finished: bool,
}

impl<B> Checkpoint<B> {
    /// Converts each piece of bytes, in the order in which a file has them.
    fn map<C>(&self, mut convert: impl FnMut(&B) -> Result<C>) -> Result<Checkpoint<C>> {
        let mut part = |part: &Part<B>| {
            let own = convert(&part.own)?;
            let tables = part.tables.iter();
            let tables = tables.map(|table| Ok(table.with_bytes(convert(&table.bytes)?)));
            Ok(Part {
                own,
                tables: tables.collect::<Result<_>>()?,
                watermark: part.watermark,
                finished: part.finished,
            })
        };
        let components = self.components.iter().map(|saved| {
            Ok(Saved {
                layout: saved.layout.clone(),
                tasks: saved.tasks.iter().map(&mut part).collect::<Result<_>>()?,
            })
        });
        Ok(Checkpoint {
            series: self.series,
            number: self.number,
            builds_on: self.builds_on.clone(),
            seed: self.seed,
            components: components.collect::<Result<_>>()?,
        })
    }

    pub fn saved(&self, name: &str) -> Option<&Saved<B>> {
        self.components
            .iter()
            .find(|saved| saved.layout.name == name)
    }

    pub fn sections(&self) -> impl Iterator<Item = &Section<B>> + Clone {
        let parts = self.components.iter().flat_map(|saved| &saved.tasks);
        parts.flat_map(|part| &part.tables)
    }
}

/// Why a file cannot be read.
pub(crate) enum Unreadable {
    Damaged(String),
    /// It is whole, and in this version of the format.
    Newer(u32),
}

impl Checkpoint {
    /// The pieces of its file.
    pub fn encode(&self) -> Result<Vec<Bytes>> {
        let mut pieces = vec![Bytes::new()];
        let manifest = serde_json::to_vec(&self.map(|bytes| {
            pieces.extend((!bytes.is_empty()).then(|| bytes.clone()));
            Ok(bytes.len())
        })?)?;
        let length = u32::try_from(manifest.len())?.to_le_bytes();
        pieces[0] = [&MAGIC[..], &VERSION.to_le_bytes(), &length, &manifest]
            .concat()
            .into();
        let mut checksum = crc32fast::Hasher::new();
        pieces.iter().for_each(|piece| checksum.update(piece));
        pieces.push(checksum.finalize().to_le_bytes().to_vec().into());
        Ok(pieces)
    }

    pub fn decode(mut file: Bytes) -> Result<Self, Unreadable> {
        let is_intact = file
            .split_last_chunk()
            .is_some_and(|(body, checksum)| crc32fast::hash(body).to_le_bytes() == *checksum);
        if !is_intact || !file.starts_with(MAGIC) {
            return Err(Unreadable::Damaged("its checksum does not match".into()));
        }
        file.advance(MAGIC.len());
        match file.try_get_u32_le() {
            Ok(newer) if newer > VERSION => Err(Unreadable::Newer(newer)),
            _ => Self::parse(file).map_err(|error| Unreadable::Damaged(error.to_string())),
        }
    }

    fn parse(mut file: Bytes) -> Result<Self> {
        let length = file.try_get_u32_le()? as usize;
        let mut take = |&length: &usize| {
            let piece = (length <= file.len()).then(|| file.split_to(length));
            Ok(piece.ok_or("it is cut short")?)
        };
        let manifest: Checkpoint<usize> = serde_json::from_slice(&take(&length)?)?;
        manifest.map(take)
    }
}
