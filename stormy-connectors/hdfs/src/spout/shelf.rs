//! With checkpoints, the claimed files that are not being read: those that an earlier run left,
//! and those that wait for a commit to be archived.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::io::{self, ErrorKind};
use std::path::Path;

use stormy::checkpoint::CheckpointId;

use super::bookmarks::{Bookmark, Bookmarks, Seal};
use super::claim::Label;
use super::reading::Reading;
use crate::Directory;
use crate::store::Store;
use crate::task::{Task, mark_of};

/// What a task starts from. Any of the earlier tasks' files may fall to it.
pub(super) struct Start {
    pub checkpoint: CheckpointId,
    pub tasks: Vec<Bookmarks>,
}

pub(super) struct Shelf {
    pub seal: Seal,
    inherited: BTreeMap<String, Bookmark>,
    /// Each with whether the last snapshot has it as finished.
    finished: BTreeMap<String, (Reading, bool)>,
}

impl Shelf {
    pub fn open(
        store: &dyn Store,
        (directory, path): (&Directory, &Path),
        task: &Task,
        start: &Start,
    ) -> io::Result<Self> {
        let seal = Seal {
            directory: path.into(),
            mark: mark_of(start.checkpoint.series, &task.component),
            checkpoint: start.checkpoint.number,
        };
        let seals = Seal::check(store, path, Some(&seal))?;
        // With its seal, it is the same directory at a new address.
        if let Some(Bookmarks { directory: old, .. }) = start.tasks.first()
            && seals.is_empty()
            && *old != directory.to_string()
        {
            let message = format!(
                "the checkpoint is of a run that read {old}; read that again, or keep checkpoints elsewhere"
            );
            return Err(io::Error::new(ErrorKind::InvalidData, message));
        }
        seal.affix(store, &seals)?;
        // Another series may have started at the same moment.
        Seal::check(store, path, Some(&seal))?;

        let mut inherited = BTreeMap::new();
        for entry in store.list(path)? {
            let folder = entry.name.to_string_lossy();
            if Label::parse(&entry.name).is_some_and(|label| task.inherits_from(label.task))
                && let Some(bookmark) = start.tasks.iter().find_map(|it| it.files.get(&*folder))
            {
                inherited.insert(folder.into_owned(), bookmark.clone());
            }
        }
        Ok(Self {
            seal,
            inherited,
            finished: BTreeMap::new(),
        })
    }

    /// Has a file go on from where the checkpoint left it.
    pub fn resume(&mut self, file: &mut Reading) {
        if let Some(bookmark) = self.inherited.remove(&file.folder()) {
            file.resume(bookmark);
        }
    }

    pub fn put(&mut self, mut file: Reading) {
        file.close();
        self.finished.insert(file.folder(), (file, false));
    }

    pub fn has(&self, folder: &OsStr) -> bool {
        self.finished.contains_key(&*folder.to_string_lossy())
    }

    pub fn snapshot(&mut self) -> BTreeMap<String, Bookmark> {
        let mut bookmarks = self.inherited.clone();
        for (folder, (file, is_listed)) in &mut self.finished {
            *is_listed = true;
            bookmarks.insert(folder.clone(), file.bookmark());
        }
        bookmarks
    }

    /// Archives the files that the last snapshot has as finished, or reopens those that have grown.
    pub fn commit(
        &mut self,
        store: &dyn Store,
        checkpoint: u64,
        archive: &Path,
        mut reopen: impl FnMut(Reading),
    ) -> io::Result<()> {
        let listed = self
            .finished
            .iter()
            .filter(|(_, (_, is_listed))| *is_listed);
        for folder in listed.map(|(folder, _)| folder.clone()).collect::<Vec<_>>() {
            if self.seal.checkpoint < checkpoint {
                self.seal.advance(store, checkpoint)?;
            }
            let (file, _) = self.finished.get_mut(&folder).expect("it was just listed");
            let is_archived = file.archive_if_done(store, archive)?;
            if let Some((file, _)) = self.finished.remove(&folder).filter(|_| !is_archived) {
                reopen(file);
            }
        }
        Ok(())
    }
}
