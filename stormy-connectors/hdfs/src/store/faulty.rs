//! The local disk with faults put in, for tests.

use std::io::{self, ErrorKind, Read, Write};
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use bytes::Bytes;

use super::{Entry, Local, Seizure, Store, Writer};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Fault {
    /// The call does nothing, or half a sync.
    Refused,
    /// The call takes effect.
    ReplyLost,
    /// Like `Refused`, with an error that is not worth retrying.
    Dead,
}

/// Is asked about each call, by name.
type Plan = dyn FnMut(&str) -> Option<Fault> + Send;

#[derive(Clone)]
pub(crate) struct Faulty(Arc<Mutex<Plan>>);

impl Faulty {
    pub fn with(plan: impl FnMut(&str) -> Option<Fault> + Send + 'static) -> Arc<dyn Store> {
        Arc::new(Self(Arc::new(Mutex::new(plan))))
    }

    /// Fails about one call in `period`.
    pub fn flaky(seed: u64, period: u32) -> Arc<dyn Store> {
        let mut random = fastrand::Rng::with_seed(seed);
        Self::with(move |_| {
            (random.u32(..period) == 0).then(|| {
                if random.bool() {
                    Fault::Refused
                } else {
                    Fault::ReplyLost
                }
            })
        })
    }

    /// Does nothing after this many calls, as if the process had been killed.
    pub fn dying_after(mut calls: usize) -> Arc<dyn Store> {
        Self::with(move |_| match calls.checked_sub(1) {
            Some(left) => {
                calls = left;
                None
            }
            None => Some(Fault::Dead),
        })
    }

    fn call<T>(&self, name: &str, call: impl FnOnce() -> io::Result<T>) -> io::Result<T> {
        let fault = self.0.lock().unwrap()(name);
        match fault {
            None => call(),
            Some(Fault::Refused) => Err(ErrorKind::ConnectionRefused.into()),
            Some(Fault::ReplyLost) => call().and(Err(ErrorKind::ConnectionReset.into())),
            Some(Fault::Dead) => Err(ErrorKind::Unsupported.into()),
        }
    }
}

impl Store for Faulty {
    fn stat(&self, path: &Path) -> io::Result<Option<Entry>> {
        self.call("stat", || Local.stat(path))
    }

    fn list(&self, folder: &Path) -> io::Result<Vec<Entry>> {
        self.call("list", || Local.list(folder))
    }

    fn make_folders(&self, folder: &Path) -> io::Result<()> {
        self.call("make_folders", || Local.make_folders(folder))
    }

    fn create(&self, path: &Path) -> io::Result<Box<dyn Writer>> {
        let file = self.call("create", || Local.create(path))?;
        Ok(Box::new(Cached {
            file,
            unsynced: Vec::new(),
            faults: self.clone(),
        }))
    }

    fn open(&self, path: &Path) -> io::Result<Box<dyn Read + Send>> {
        let file = self.call("open", || Local.open(path))?;
        Ok(Box::new(Trickle {
            file,
            faults: self.clone(),
        }))
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        self.call("rename", || Local.rename(from, to))
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        self.call("remove", || Local.remove(path))
    }

    fn truncate(&self, path: &Path, len: u64, scratch: &Path) -> io::Result<()> {
        self.call("truncate", || Local.truncate(path, len, scratch))
    }

    fn seize(&self, path: &Path) -> io::Result<Seizure> {
        self.call("seize", || Local.seize(path))
    }

    fn in_use(&self, path: &Path) -> io::Result<bool> {
        self.call("in_use", || Local.in_use(path))
    }

    fn presume_dead_after(&self) -> Duration {
        Duration::ZERO
    }
}

/// Loses what has not been synced, as a power cut would.
struct Cached {
    file: Box<dyn Writer>,
    unsynced: Vec<u8>,
    faults: Faulty,
}

impl Writer for Cached {
    fn write(&mut self, bytes: Bytes) -> io::Result<()> {
        self.faults
            .call("write", || self.unsynced.write_all(&bytes))
    }

    fn sync(&mut self) -> io::Result<()> {
        let mut rest = Bytes::from(std::mem::take(&mut self.unsynced));
        self.file.write(rest.split_to(rest.len() / 2))?;
        self.faults.call("sync", || self.file.write(rest))
    }

    fn close(&mut self) -> io::Result<()> {
        self.faults.call("close", || self.file.close())
    }
}

/// Reads little at a time, so that faults fall in the middle of files and of lines.
struct Trickle {
    file: Box<dyn Read + Send>,
    faults: Faulty,
}

impl Read for Trickle {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let len = buffer.len().min(23);
        self.faults
            .call("read", || self.file.read(&mut buffer[..len]))
    }
}
