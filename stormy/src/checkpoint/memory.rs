//! Checkpoints that outlive a run, but not the process.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::store::Store;
use crate::error::Result;
use crate::run::control::Control;

/// A [`Store`] in memory, for one run after another. Its clones share their files.
#[derive(Clone, Debug, Default)]
pub struct MemoryStore(Arc<Mutex<BTreeMap<String, Vec<u8>>>>);

impl MemoryStore {
    /// Starts empty.
    pub fn new() -> Self {
        Self::default()
    }

    /// Its files by name, to look at or to damage.
    pub fn files(&self) -> MutexGuard<'_, BTreeMap<String, Vec<u8>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Store for MemoryStore {
    fn open(&mut self, _: &Control) -> Result<()> {
        Ok(())
    }

    fn list(&mut self) -> Result<Vec<String>> {
        Ok(self.files().keys().cloned().collect())
    }

    fn read(&mut self, name: &str) -> Result<Vec<u8>> {
        Ok(self.files().get(name).ok_or("no such file")?.clone())
    }

    fn write(&mut self, name: &str, pieces: &[&[u8]]) -> Result<()> {
        self.files().insert(name.into(), pieces.concat());
        Ok(())
    }

    fn remove(&mut self, name: &str) -> Result<()> {
        self.files().remove(name);
        Ok(())
    }
}

impl fmt::Display for MemoryStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("memory")
    }
}
