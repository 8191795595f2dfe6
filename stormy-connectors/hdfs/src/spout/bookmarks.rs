//! With checkpoints, how far each claimed file has been read, and whose directory this is.
//!
//! An empty folder, the seal, names the series and the last checkpoint that files were archived
//! for. A run whose state lacks those files is refused.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::store::Store;

/// What a checkpoint keeps of one task of a spout.
#[derive(Debug, Serialize, Deserialize)]
pub struct Bookmarks {
    pub(super) directory: String,
    /// By the name of the claim's folder.
    pub(super) files: BTreeMap<String, Bookmark>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Bookmark {
    /// Every line up to this one is acked, apart from those that `failed`.
    pub read: u64,
    pub failed: BTreeSet<u64>,
}

impl Bookmark {
    pub fn lines_done(&self) -> u64 {
        self.failed.first().map_or(self.read, |first| first - 1)
    }

    pub fn covers(&self, number: u64) -> bool {
        number <= self.read && !self.failed.contains(&number)
    }
}

#[derive(Clone)]
pub(super) struct Seal {
    pub directory: PathBuf,
    /// Tells this spout and series from any other.
    pub mark: String,
    pub checkpoint: u64,
}

impl Seal {
    const PREFIX: &str = ".checkpoint-";

    fn parse(directory: &Path, name: &OsStr) -> Option<Self> {
        let (mark, number) = name.to_str()?.strip_prefix(Self::PREFIX)?.split_once('-')?;
        Some(Self {
            directory: directory.into(),
            mark: mark.into(),
            checkpoint: number.parse().ok()?,
        })
    }

    fn path(&self) -> PathBuf {
        let name = format!("{}{}-{}", Self::PREFIX, self.mark, self.checkpoint);
        self.directory.join(name)
    }

    /// The seals in a directory, or an error if a run that has `own`, or none, may not read it.
    pub fn check(store: &dyn Store, directory: &Path, own: Option<&Self>) -> io::Result<Vec<Self>> {
        let entries = store.list(directory)?;
        let seals = entries
            .iter()
            .filter_map(|it| Self::parse(directory, &it.name));
        let checked = seals.map(|seal| {
            let problem = match own.filter(|own| own.mark == seal.mark) {
                Some(own) if own.checkpoint >= seal.checkpoint => return Ok(seal),
                Some(_) => "files were archived for a later checkpoint than the one that this run has; put that one back",
                None => "its files go into checkpoints that this run does not have; use those, and run one copy only",
            };
            let path = seal.path();
            let message = format!("{problem}, or delete {} to go on without them", path.display());
            Err(io::Error::new(ErrorKind::InvalidData, message))
        });
        checked.collect()
    }

    /// Takes the directory for this series, in place of its `earlier` seals.
    pub fn affix(&self, store: &dyn Store, earlier: &[Self]) -> io::Result<()> {
        store.make_folders(&self.path())?;
        let mut older = earlier.iter().filter(|it| it.checkpoint < self.checkpoint);
        older.try_for_each(|seal| store.remove(&seal.path()))
    }

    /// Comes before any file is archived for `checkpoint`.
    pub fn advance(&mut self, store: &dyn Store, checkpoint: u64) -> io::Result<()> {
        let next = Self {
            checkpoint,
            ..self.clone()
        };
        next.affix(store, std::slice::from_ref(self))?;
        *self = next;
        Ok(())
    }
}
