//! Checkpoints in a local directory.

use std::fmt;
use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::path::PathBuf;

use super::store::Store;
use crate::error::Result;
use crate::run::control::Control;

const LOCK: &str = "lock";
const UNFINISHED: &str = "unfinished";

/// A [`Store`] in a directory, which is created if need be.
#[derive(Debug)]
pub struct LocalDirectory {
    path: PathBuf,
    lock: Option<File>,
}

impl LocalDirectory {
    /// Keeps checkpoints in `path`.
    pub fn new(path: impl Into<PathBuf>) -> Self {
        Self {
            path: path.into(),
            lock: None,
        }
    }

    fn write_unfinished(&self, pieces: &[&[u8]]) -> io::Result<()> {
        let mut file = File::create(self.path.join(UNFINISHED))?;
        pieces.iter().try_for_each(|piece| file.write_all(piece))?;
        file.sync_data()
    }
}

impl Store for LocalDirectory {
    fn open(&mut self, _: &Control) -> Result<()> {
        fs::create_dir_all(&self.path)?;
        let lock = File::create(self.path.join(LOCK))?;
        lock.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => io::Error::other(
                "another copy of this topology is using it; stop that copy first, since two would each have part of the state",
            ),
            TryLockError::Error(error) => error,
        })?;
        self.lock = Some(lock);
        Ok(())
    }

    fn is_shared(&self) -> bool {
        self.path.is_absolute()
    }

    fn list(&mut self) -> Result<Vec<String>> {
        let names = fs::read_dir(&self.path)?;
        names
            .map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned()))
            .collect()
    }

    fn read(&mut self, name: &str) -> Result<Vec<u8>> {
        Ok(fs::read(self.path.join(name))?)
    }

    fn write(&mut self, name: &str, pieces: &[&[u8]]) -> Result<()> {
        let unfinished = self.path.join(UNFINISHED);
        // On a full disk, the part that was written is room that someone needs.
        self.write_unfinished(pieces)
            .inspect_err(|_| _ = fs::remove_file(&unfinished))?;
        fs::rename(unfinished, self.path.join(name))?;
        #[cfg(unix)]
        File::open(&self.path)?.sync_all()?;
        Ok(())
    }

    fn remove(&mut self, name: &str) -> Result<()> {
        Ok(fs::remove_file(self.path.join(name))?)
    }
}

impl Drop for LocalDirectory {
    fn drop(&mut self) {
        // Closing is not enough while a child process that was just forked shares the file.
        _ = self.lock.as_ref().map(File::unlock);
    }
}

impl fmt::Display for LocalDirectory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.path.display().fmt(f)
    }
}
