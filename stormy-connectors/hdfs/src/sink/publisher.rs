//! Closes, recovers and publishes files on a thread of its own, so that a slow close, a
//! lease recovery or a slow action holds up no tuple.
//!
//! Every step can be repeated, so a failure or a crash anywhere is mended by starting that
//! file's salvage from the top.

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, SyncSender};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use stormy::Result;

use super::names::{FileName, Hidden, Names};
use super::staging::{Inheritance, Stage, Staging};
use crate::directory::Location;
use crate::outage::Outage;
use crate::store::{Seizure, Store, Writer};

/// Files that may wait to be published before the task has to wait too.
const BACKLOG: usize = 16;

/// A file that has just been given its final name.
#[derive(Debug)]
#[non_exhaustive]
pub struct Published {
    /// Its URL, with the path written as it is, not %-escaped.
    pub url: String,
    /// Its path on its file system.
    pub path: PathBuf,
    /// Its size in bytes.
    pub len: u64,
}

pub(super) type Action = Box<dyn FnMut(&Published) -> Result<()> + Send>;
pub(super) type WholeLen = Box<dyn Fn(&mut dyn BufRead) -> io::Result<u64> + Send>;

/// An open file whose `len` bytes are all on disk.
pub(super) struct Synced {
    pub name: FileName,
    pub writer: Box<dyn Writer>,
    pub len: u64,
}

pub(super) enum Job {
    /// Without checkpoints, this publishes it too.
    Close(Synced),
    /// A file that has no writer any more, and whose first `len` bytes are to be published.
    Salvage { name: FileName, len: u64 },
}

pub(super) struct Publisher {
    pub store: Arc<dyn Store>,
    pub location: Location,
    pub destination: PathBuf,
    pub names: Arc<Names>,
    pub header_len: u64,
    pub whole_len: WholeLen,
    pub actions: Vec<Action>,
    pub staging: Option<Arc<Staging>>,
    pub outage: Outage,
}

/// A hidden file that has no writer here.
struct Leftover {
    known: Known,
    scratch: PathBuf,
    due: Instant,
    outage: Outage,
}

#[derive(Clone, Copy)]
enum Known {
    /// This many bytes were acked, or are in a checkpoint.
    Synced(u64),
    /// It was this long at the start. If it grows, its writer is alive.
    Listed(u64),
    /// Its writer is dead or cut off.
    Orphaned,
}

enum Setback {
    Store(io::Error),
    Action(stormy::Error),
}

impl From<io::Error> for Setback {
    fn from(error: io::Error) -> Self {
        Self::Store(error)
    }
}

impl Publisher {
    /// Finds what earlier runs left, and starts the thread, which runs until no sender is left.
    pub fn spawn(
        self,
        inheritance: Option<&Inheritance>,
    ) -> Result<(SyncSender<Job>, PublisherThread)> {
        let leftovers = self
            .outage
            .clone()
            .ride_out(|| self.find_leftovers(inheritance))?;
        for (name, leftover) in &leftovers {
            if let (Some(staging), Known::Synced(len @ 1..)) = (&self.staging, leftover.known) {
                staging.note(name, len, Stage::Committed);
            }
        }
        let (jobs, queue) = mpsc::sync_channel(BACKLOG);
        let thread = thread::Builder::new()
            .name("hdfs-publisher".into())
            .spawn(move || self.run(&queue, leftovers))?;
        Ok((jobs, PublisherThread(Some(thread))))
    }

    fn find_leftovers(
        &self,
        inheritance: Option<&Inheritance>,
    ) -> io::Result<BTreeMap<FileName, Leftover>> {
        self.store.make_folders(&self.location.path)?;
        self.store.make_folders(&self.destination)?;
        let mut leftovers = BTreeMap::new();
        let entries = self.store.list(&self.location.path)?;
        let mut names = entries.iter().filter_map(|entry| entry.name.to_str());
        if let Some(name) = names.find(|name| self.names.is_strangers(name)) {
            tracing::warn!(
                "{} has unpublished files, such as {name}, from a sink with another prefix, extension or checkpoints; unless that is running, run it once more to publish them",
                self.location
            );
        }
        for entry in entries {
            match entry
                .name
                .to_str()
                .and_then(|name| self.names.leftover(name))
            {
                Some((name, Hidden::InProgress)) => {
                    let (known, wait) = match inheritance.filter(|_| name.is_marked()) {
                        Some(it) => (Known::Synced(it.len_of(&name)), Duration::ZERO),
                        None => (Known::Listed(entry.len), self.store.presume_dead_after()),
                    };
                    leftovers.insert(name, self.leftover(known, wait));
                }
                Some((name, Hidden::Actions)) => {
                    leftovers
                        .entry(name)
                        .or_insert(self.leftover(Known::Orphaned, Duration::ZERO));
                }
                Some((name, Hidden::Scratch)) => {
                    self.store.remove(&self.hidden(&name, Hidden::Scratch))?
                }
                None => {}
            }
        }
        Ok(leftovers)
    }

    fn leftover(&self, known: Known, wait: Duration) -> Leftover {
        Leftover {
            known,
            scratch: self
                .names
                .next("")
                .hidden(&self.location.path, Hidden::Scratch),
            due: Instant::now() + wait,
            outage: self.outage.clone(),
        }
    }

    fn run(
        mut self,
        queue: &Receiver<Job>,
        mut leftovers: BTreeMap<FileName, Leftover>,
    ) -> Result<()> {
        loop {
            self.salvage_those_due(&mut leftovers)?;
            let next_due = leftovers.values().map(|it| it.due).min();
            let wait = next_due.map_or(Duration::MAX, |due| due - Instant::now());
            let (name, len) = match queue.recv_timeout(wait) {
                Ok(Job::Close(mut file)) if self.staging.is_some() => {
                    // If this fails, the salvage that follows the commit closes it.
                    let _ = file.writer.close();
                    continue;
                }
                Ok(Job::Close(Synced {
                    name,
                    mut writer,
                    len,
                })) => {
                    match writer
                        .close()
                        .map_err(Setback::Store)
                        .and_then(|()| self.publish(&name))
                    {
                        Ok(()) => continue,
                        Err(setback) => self.outage.clone().tolerate(setback.of_store()?)?,
                    };
                    (name, len)
                }
                Ok(Job::Salvage { name, len }) => (name, len),
                Err(RecvTimeoutError::Timeout) => continue,
                // After an abort, the rest is left for the next run.
                Err(_) if leftovers.is_empty() || self.outage.is_aborted() => return Ok(()),
                Err(_) => {
                    thread::sleep(wait);
                    continue;
                }
            };
            leftovers.insert(name, self.leftover(Known::Synced(len), Duration::ZERO));
        }
    }

    fn salvage_those_due(&mut self, leftovers: &mut BTreeMap<FileName, Leftover>) -> Result<()> {
        let now = Instant::now();
        let due: Vec<_> = leftovers.extract_if(.., |_, it| it.due <= now).collect();
        let mut pause = None;
        for (name, mut leftover) in due {
            // One call that hangs is enough for a round: files to close are waiting.
            if pause.is_none() || now.elapsed() < Duration::from_secs(1) {
                match self.salvage(&name, &mut leftover) {
                    Ok(()) => {
                        self.staging.iter().for_each(|it| it.forget(&name));
                        continue;
                    }
                    Err(setback) => pause = Some(leftover.outage.tolerate(setback.of_store()?)?),
                }
            }
            leftover.due = Instant::now() + pause.unwrap_or_default();
            leftovers.insert(name, leftover);
        }
        Ok(())
    }

    fn salvage(&mut self, name: &FileName, leftover: &mut Leftover) -> Result<(), Setback> {
        let path = self.hidden(name, Hidden::InProgress);
        if let Known::Synced(0) = leftover.known {
            return Ok(self.store.remove(&path)?);
        }
        let Some(listed) = self.store.stat(&path)? else {
            self.store.remove(&leftover.scratch)?;
            return self.finish_actions(name);
        };
        if let Known::Listed(len) = leftover.known {
            if listed.len != len {
                return Ok(());
            }
            leftover.known = Known::Orphaned;
        }
        let _guard = match (self.store.seize(&path)?, leftover.known) {
            (Seizure::Taken(guard), _) => guard,
            (Seizure::InUse, Known::Synced(_)) => {
                return Err(io::Error::other(format!("{} is locked", path.display())).into());
            }
            (Seizure::InUse, _) => return Ok(()),
        };
        let whole = match leftover.known {
            Known::Synced(len) => len,
            _ => {
                let mut file = BufReader::with_capacity(1 << 20, self.store.open(&path)?);
                let whole = (self.whole_len)(&mut file)?;
                if whole <= self.header_len {
                    return Ok(self.store.remove(&path)?);
                }
                let url = self.location.url_of(&path);
                tracing::info!("recovering {whole} bytes from {url}");
                whole
            }
        };
        self.cut(&path, whole, &leftover.scratch)?;
        self.publish(name)
    }

    fn cut(&self, path: &Path, whole: u64, scratch: &Path) -> io::Result<()> {
        // Recovering a lease can change the length.
        let len = self.store.stat(path)?.ok_or(ErrorKind::NotFound)?.len;
        if len < whole {
            let message = format!(
                "{} has {len} bytes, though {whole} were synced",
                path.display()
            );
            return Err(io::Error::new(ErrorKind::InvalidData, message));
        }
        if len > whole {
            self.store.truncate(path, whole, scratch)?;
        }
        Ok(())
    }

    fn publish(&mut self, name: &FileName) -> Result<(), Setback> {
        let (from, to) = (
            self.hidden(name, Hidden::InProgress),
            name.published(&self.destination),
        );
        if !self.actions.is_empty() {
            let marker = self.hidden(name, Hidden::Actions);
            if self.store.stat(&marker)?.is_none() {
                self.store.create(&marker)?.close()?;
            }
        }
        self.store
            .make_folders(to.parent().unwrap_or(&self.destination))?;
        match self.store.rename(&from, &to) {
            // Names are unique, so this is the same file, recovered by another process.
            Err(error) if error.kind() == ErrorKind::AlreadyExists => self.store.remove(&from)?,
            other => other?,
        }
        if self.actions.is_empty() {
            Ok(())
        } else {
            self.finish_actions(name)
        }
    }

    fn finish_actions(&mut self, name: &FileName) -> Result<(), Setback> {
        let (marker, path) = (
            self.hidden(name, Hidden::Actions),
            name.published(&self.destination),
        );
        if self.store.stat(&marker)?.is_none() {
            return Ok(());
        }
        // A file that has gone was moved by an action, or by a reader, before a crash.
        if let Some(entry) = self.store.stat(&path)? {
            let file = Published {
                url: self.location.url_of(&path),
                path,
                len: entry.len,
            };
            for action in &mut self.actions {
                action(&file).map_err(|error| {
                    Setback::Action(format!("an action on {} failed: {error}", file.url).into())
                })?;
            }
        }
        Ok(self.store.remove(&marker)?)
    }

    fn hidden(&self, name: &FileName, purpose: Hidden) -> PathBuf {
        name.hidden(&self.location.path, purpose)
    }
}

impl Setback {
    /// The store's error, which may pass. An action's ends the run.
    fn of_store(self) -> Result<io::Error> {
        match self {
            Self::Store(error) => Ok(error),
            Self::Action(error) => Err(error),
        }
    }
}

pub(super) struct PublisherThread(Option<JoinHandle<Result<()>>>);

impl PublisherThread {
    /// Gives the error that stopped the thread, if one has.
    pub fn check(&mut self) -> Result<()> {
        join(self.0.take_if(|thread| thread.is_finished()))
    }

    /// Waits until everything is published.
    pub fn join(self) -> Result<()> {
        join(self.0)
    }
}

fn join(thread: Option<JoinHandle<Result<()>>>) -> Result<()> {
    match thread.map(JoinHandle::join) {
        None => Ok(()),
        Some(Ok(result)) => result,
        Some(Err(panic)) => std::panic::resume_unwind(panic),
    }
}
