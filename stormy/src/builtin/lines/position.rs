//! What a checkpoint keeps of reading lines, in a form that any number of tasks can go on from.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::source::{BLOCK, Source};
use crate::error::Result;

/// How much of each end of a source tells it from another.
const SAMPLE: u64 = 4096;

/// One task's position in a checkpoint.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Position {
    pub(super) sources: Vec<Fingerprint>,
    pub(super) progress: Progress,
    /// The lines that failed, and have yet to be emitted again.
    pub(super) replays: Vec<String>,
}

/// A task reads every `step`th block of a source, namely those that leave `remainder`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct Stride {
    pub source: usize,
    pub step: u64,
    pub remainder: u64,
}

/// For the strides of this run and of earlier ones, the offset before which every line has been emitted.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Progress(BTreeMap<Stride, u64>);

impl Progress {
    pub fn advance(&mut self, stride: Stride, offset: u64) {
        let reached = self.0.entry(stride).or_default();
        *reached = offset.max(*reached);
    }

    pub fn merge(&mut self, other: &Self) {
        for (&stride, &offset) in &other.0 {
            self.advance(stride, offset);
        }
    }

    /// Where a block's lines that are yet to be emitted start. It is past the block if there are none.
    pub fn resume(&self, source: usize, block: u64) -> u64 {
        let strides = self.0.iter();
        let covering =
            strides.filter(|(it, _)| it.source == source && block % it.step == it.remainder);
        covering
            .map(|(_, &offset)| offset)
            .fold(block * BLOCK, u64::max)
    }
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Fingerprint {
    name: String,
    len: u64,
    checksum: u32,
    ends_a_line: bool,
}

impl Fingerprint {
    /// Of the source's first `len` bytes, or of all that it has.
    fn of(source: &Source, len: u64) -> Result<Self> {
        match source {
            Source::Text(text) => Ok(Self::read("the text".into(), io::Cursor::new(text), len)?),
            Source::File(path) if path.is_file() || !path.exists() => {
                let name = path.display().to_string();
                let read = File::open(path).and_then(|file| Self::read(name, file, len));
                read.map_err(|error| super::source::cannot_read(path, &error))
            }
            Source::File(path) => Err(unrepeatable(path)),
            Source::StandardInput => Err(unrepeatable(Path::new("standard input"))),
        }
    }

    fn read(name: String, mut input: impl Read + Seek, len: u64) -> io::Result<Self> {
        let (len, mut sample) = (input.seek(SeekFrom::End(0))?.min(len), Vec::new());
        for start in [0, len.saturating_sub(SAMPLE)] {
            input.seek(SeekFrom::Start(start))?;
            input
                .by_ref()
                .take(SAMPLE.min(len))
                .read_to_end(&mut sample)?;
        }
        Ok(Self {
            name,
            len,
            checksum: crc32fast::hash(&sample),
            ends_a_line: sample.last().is_none_or(|&byte| byte == b'\n'),
        })
    }

    /// Of the sources as they are. They may have gained whole lines since `before`, and others may follow.
    pub fn of_all(sources: &[Source], before: &[Self]) -> Result<Vec<Self>> {
        let now = sources.iter().map(|source| Self::of(source, u64::MAX));
        let now = now.collect::<Result<Vec<_>>>()?;
        for (at, then) in before.iter().enumerate() {
            let fault = match now.get(at) {
                Some(now) if now.name == then.name => {
                    if *then == Self::of(&sources[at], then.len)?
                        && (then.ends_a_line || now.len == then.len)
                    {
                        continue;
                    }
                    "has changed since"
                }
                _ => "is not in its place among the files now",
            };
            return Err(format!(
                "it had read {}, which {fault}; keep checkpoints elsewhere for another input",
                then.name
            )
            .into());
        }
        Ok(now)
    }
}

fn unrepeatable(name: &Path) -> crate::Error {
    format!(
        "{} cannot be read again after a restart; save it to a file, or run without checkpoints",
        name.display()
    )
    .into()
}
