//! A task's hold on a file, and its place in it.
//!
//! A file being read lies in a hidden folder of its own, whose name says how many lines are
//! done. Claiming, saving a position and taking over are then each one atomic rename, and a
//! reader that has been replaced finds out at its next. With checkpoints, those have the position,
//! and the folder keeps its name.

use std::ffi::{OsStr, OsString};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use crate::store::Store;
use crate::task::nonce;

/// What a claim's folder is called.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Label {
    pub task: usize,
    /// Tells one run of a task from another, or with checkpoints one series.
    pub owner: String,
    pub lines_done: u64,
}

impl Label {
    const PREFIX: &str = ".reading-";

    pub fn parse(name: &OsStr) -> Option<Self> {
        let mut parts = name.to_str()?.strip_prefix(Self::PREFIX)?.split('-');
        Some(Self {
            task: parts.next()?.parse().ok()?,
            owner: parts.next()?.into(),
            lines_done: parts.next()?.parse().ok()?,
        })
    }

    /// Never the same twice, so that a rename shows the owner to be alive even with no progress.
    fn fresh_name(&self) -> String {
        format!(
            "{}{}-{}-{}-{}",
            Self::PREFIX,
            self.task,
            self.owner,
            self.lines_done,
            nonce()
        )
    }
}

pub(super) struct Claim {
    pub name: OsString,
    folder: PathBuf,
    label: Label,
    /// The target of a rename that may or may not have happened.
    moving_to: Option<PathBuf>,
}

impl Claim {
    /// Claims a file that has not been read before, unless it has gone.
    pub fn take(
        store: &dyn Store,
        directory: &Path,
        name: OsString,
        label: Label,
    ) -> io::Result<Option<Self>> {
        let claim = Self::as_it_is(directory.join(label.fresh_name()), name, label);
        store.make_folders(&claim.folder)?;
        if rename(store, &directory.join(&claim.name), &claim.path())? {
            return Ok(Some(claim));
        }
        store.remove(&claim.folder)?;
        Ok(None)
    }

    /// Takes over the file `name` in another claim's folder, unless that has moved on.
    pub fn take_over(
        store: &dyn Store,
        folder: PathBuf,
        name: OsString,
        label: Label,
    ) -> io::Result<Option<Self>> {
        let mut claim = Self::as_it_is(folder, name, label);
        Ok(claim.save(store, claim.lines_done())?.then_some(claim))
    }

    pub fn as_it_is(folder: PathBuf, name: OsString, label: Label) -> Self {
        Self {
            name,
            folder,
            label,
            moving_to: None,
        }
    }

    pub fn folder_name(&self) -> &OsStr {
        self.folder.file_name().unwrap_or_default()
    }

    pub fn path(&self) -> PathBuf {
        self.folder.join(&self.name)
    }

    pub fn lines_done(&self) -> u64 {
        self.label.lines_done
    }

    /// Records the position. False if another process has taken the file over.
    pub fn save(&mut self, store: &dyn Store, lines_done: u64) -> io::Result<bool> {
        if !self.settle(store)? {
            return Ok(false);
        }
        self.label.lines_done = lines_done;
        self.moving_to = Some(self.folder.with_file_name(self.label.fresh_name()));
        self.settle(store)
    }

    /// Completes a save that failed, after which [`Self::path`] is right again.
    pub fn settle(&mut self, store: &dyn Store) -> io::Result<bool> {
        let Some(target) = &self.moving_to else {
            return Ok(true);
        };
        let kept = rename(store, &self.folder, target)?;
        self.folder = self.moving_to.take().unwrap_or_default();
        Ok(kept)
    }

    /// Moves the file into `archive`, adding to its name if that is taken.
    pub fn archive(&self, store: &dyn Store, archive: &Path) -> io::Result<()> {
        store.make_folders(archive)?;
        let mut target = archive.join(&self.name);
        if store.stat(&target)?.is_some() {
            target.add_extension(nonce());
        }
        rename(store, &self.path(), &target)?;
        self.release(store)
    }

    /// Removes the folder, once the file has left it.
    pub fn release(&self, store: &dyn Store) -> io::Result<()> {
        store.remove(&self.folder)
    }
}

/// Renames, or confirms that an earlier attempt did. False if something else took `from`.
fn rename(store: &dyn Store, from: &Path, to: &Path) -> io::Result<bool> {
    match store.rename(from, to) {
        Ok(()) => Ok(true),
        Err(error) if error.kind() == ErrorKind::NotFound && store.stat(from)?.is_none() => {
            Ok(store.stat(to)?.is_some())
        }
        Err(error) => Err(error),
    }
}
