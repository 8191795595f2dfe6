//! With checkpoints, the files that are written but not yet published.
//!
//! A checkpoint lists each with its synced length, and a file is published only once a stored
//! checkpoint has its final length. So after a crash, a listed file is cut to that length and
//! published, and any other of the sink's hidden files is deleted.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard};

use serde::{Deserialize, Serialize};
use stormy::Result;
use stormy::checkpoint::Restored;

use super::names::{FileName, Names};
use crate::Directory;
use crate::store::found;

/// What a checkpoint keeps of one task of a sink.
#[derive(Debug, Serialize, Deserialize)]
pub struct Unpublished {
    directory: String,
    lengths: BTreeMap<String, u64>,
}

/// What a task starts from. Any of the earlier tasks' files may fall to it.
pub(super) struct Inheritance {
    pub series: u64,
    pub tasks: Vec<Unpublished>,
}

impl Inheritance {
    pub fn of(restored: &Restored<'_, Unpublished>) -> Result<Self> {
        Ok(Self {
            series: restored.checkpoint().series,
            tasks: restored.all()?,
        })
    }

    /// Refuses to leave records behind in a directory that the sink no longer writes to.
    pub fn check_directory(&self, directory: &Directory, names: &Names) -> Result<()> {
        let mut tasks = self.tasks.iter().filter(|task| !task.lengths.is_empty());
        let Some(task) = tasks.find(|task| task.directory != directory.to_string()) else {
            return Ok(());
        };
        let has_listed_files = |directory: &Directory| -> Result<bool> {
            let listing = found(directory.connect()?.list(&directory.location()?.path))?;
            let hidden = listing.iter().flatten().filter_map(|it| it.name.to_str());
            Ok(hidden
                .filter_map(|name| names.leftover(name))
                .any(|(name, _)| self.len_of(&name) > 0))
        };
        let old = directory.with_url(&task.directory);
        let is_left = has_listed_files(&old);
        // A server with a new address has the files here.
        if !matches!(is_left, Ok(false)) && !has_listed_files(directory)? {
            is_left.map_err(|error| format!(
                "cannot tell whether the last checkpoint's records were published in {old}: {error}; make that reachable, or, if they were, give the sink a new name and `forget` the old one"
            ))?;
            return Err(format!(
                "the last checkpoint has records that are not yet published in {old}; run the sink there once more, and stop it, before moving it to {directory}"
            )
            .into());
        }
        Ok(())
    }

    /// How much of a file the checkpoint covers.
    pub fn len_of(&self, name: &FileName) -> u64 {
        let mut tasks = self.tasks.iter();
        let listed = tasks.find_map(|task| task.lengths.get(name.as_str()));
        listed.copied().unwrap_or(0)
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Stage {
    Open,
    /// Its length is final.
    Full,
    /// The last snapshot has that length.
    Listed,
    /// A stored checkpoint has it, and the publisher has been told.
    Committed,
}

#[derive(Default)]
pub(super) struct Staging(Mutex<BTreeMap<FileName, (u64, Stage)>>);

impl Staging {
    pub fn note(&self, name: &FileName, len: u64, stage: Stage) {
        self.files().insert(name.clone(), (len, stage));
    }

    pub fn forget(&self, name: &FileName) {
        self.files().remove(name);
    }

    /// No sync may be in progress.
    pub fn snapshot(&self, directory: &Directory) -> Unpublished {
        self.advance(Stage::Full, Stage::Listed);
        let files = self.files();
        let lengths = files.iter().map(|(name, it)| (name.as_str().into(), it.0));
        Unpublished {
            directory: directory.to_string(),
            lengths: lengths.collect(),
        }
    }

    /// Moves the files at one stage on to another, and gives them with their lengths.
    pub fn advance(&self, from: Stage, to: Stage) -> Vec<(FileName, u64)> {
        let mut moved = Vec::new();
        for (name, (len, stage)) in self.files().iter_mut() {
            if *stage == from {
                *stage = to;
                moved.push((name.clone(), *len));
            }
        }
        moved
    }

    fn files(&self) -> MutexGuard<'_, BTreeMap<FileName, (u64, Stage)>> {
        self.0.lock().expect("nothing here panics")
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::task::Task;

    #[test]
    fn the_sink_does_not_move_while_its_old_directory_cannot_be_looked_at() {
        let folder = tempfile::tempdir().unwrap();
        let url = |name: &str| format!("file://{}/{name}", folder.path().display());
        std::os::unix::fs::symlink("old", folder.path().join("old")).unwrap();
        let inheritance = Inheritance {
            series: 1,
            tasks: vec![Unpublished {
                directory: url("old"),
                lengths: [("a".into(), 1)].into(),
            }],
        };
        let task = Task {
            component: "store".into(),
            index: 0,
            count: 1,
        };
        let names = Names::new("", "log", task, Some(1)).unwrap();
        let error = inheritance
            .check_directory(&Directory::new(url("new")), &names)
            .unwrap_err();
        assert!(error.to_string().contains("cannot tell whether"), "{error}");
    }
}
