//! Watches the directory for files that are ready, and claims them.

use std::collections::{HashMap, VecDeque};
use std::ffi::{OsStr, OsString};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::io;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use super::claim::{Claim, Label};
use crate::store::{Entry, Store, found};
use crate::task::{Task, nonce};

/// How programs mark a file that they are still writing, and how Storm marks one to be left.
const SKIPPED_ENDINGS: [&str; 7] = [
    "._COPYING_",
    ".crdownload",
    ".filepart",
    ".ignore",
    ".inprogress",
    ".part",
    ".tmp",
];

/// A claim made while this task was running had a live owner, which may only be held up.
const STALE_CLAIM: Duration = Duration::from_secs(300);

/// How far another machine's clock is trusted in saying that a file is old.
const CLOCK_MARGIN: Duration = Duration::from_secs(60);

pub(super) struct Inbox {
    directory: PathBuf,
    task: Task,
    owner: String,
    settle: Duration,
    listed: Option<Instant>,
    waiting: HashMap<OsString, Waiting>,
    ready: VecDeque<Entry>,
    /// Whether a file has been passed over since the last listing, to be looked at again.
    postponed: bool,
}

/// Something that will be ready if it stays as it is.
struct Waiting {
    entry: Entry,
    since: Instant,
    wait: Duration,
    is_others: bool,
}

impl Inbox {
    pub fn new(directory: PathBuf, task: Task, settle: Duration) -> Self {
        let (waiting, ready) = Default::default();
        Self {
            directory,
            task,
            owner: nonce(),
            settle,
            listed: None,
            waiting,
            ready,
            postponed: false,
        }
    }

    /// Labels claims with `mark`, so that every run of one series knows them as its own.
    pub fn own_as(&mut self, mark: &str) {
        self.owner = mark.into();
    }

    /// Whether the last listing showed nothing that this task has still to take.
    pub fn is_empty(&self) -> bool {
        self.listed.is_some()
            && !self.postponed
            && self.ready.is_empty()
            && self.waiting.values().all(|it| it.is_others)
    }

    /// Claims the next file: one left half read, or else the oldest. `held` knows the folders of
    /// the caller's claims.
    pub fn claim(
        &mut self,
        store: &dyn Store,
        now: Instant,
        held: impl Fn(&OsStr) -> bool,
    ) -> io::Result<Option<Claim>> {
        let interval = (self.settle / 2).clamp(Duration::from_millis(20), Duration::from_secs(1));
        if self.ready.is_empty() && self.listed.is_none_or(|listed| now - listed >= interval) {
            self.list(store, now, held)?;
        }
        while let Some(entry) = self.ready.front().cloned() {
            let claim = found(match Label::parse(&entry.name) {
                Some(label) => self.take_over(store, &entry, label),
                None => self.take(store, entry),
            });
            // After an error the entry may have moved, and only a listing can tell.
            self.postponed |= !matches!(claim, Ok(Some(_)));
            let claim = claim?.flatten();
            self.ready.pop_front();
            if claim.is_some() {
                return Ok(claim);
            }
        }
        Ok(None)
    }

    fn list(
        &mut self,
        store: &dyn Store,
        now: Instant,
        held: impl Fn(&OsStr) -> bool,
    ) -> io::Result<()> {
        let entries = store.list(&self.directory)?;
        let mut before = std::mem::take(&mut self.waiting);
        for entry in entries.into_iter().filter(|entry| !held(&entry.name)) {
            let unchanged = before.remove(&entry.name).filter(|it| it.entry == entry);
            match unchanged.or_else(|| self.start_waiting(store, entry, now)) {
                Some(it) if now - it.since >= it.wait => self.ready.push_back(it.entry),
                Some(it) => _ = self.waiting.insert(it.entry.name.clone(), it),
                None => {}
            }
        }
        let order = |entry: &Entry| (!entry.is_folder, entry.modified, entry.name.clone());
        self.ready.make_contiguous().sort_by_cached_key(order);
        let ready = self.ready.len();
        if ready > 0 {
            let unfinished = store.being_written(&self.directory);
            self.ready.retain(|entry| !unfinished.contains(&entry.name));
        }
        (self.listed, self.postponed) = (Some(now), self.ready.len() < ready);
        Ok(())
    }

    /// `None` for what this task is not to read.
    fn start_waiting(&self, store: &dyn Store, entry: Entry, since: Instant) -> Option<Waiting> {
        let (wait, is_others) = if entry.is_folder {
            let label =
                Label::parse(&entry.name).filter(|label| self.task.inherits_from(label.task))?;
            match store.presume_dead_after() {
                wait if wait.is_zero() || label.owner == self.owner => (Duration::ZERO, false),
                wait if self.listed.is_none() => (wait, false),
                _ => (STALE_CLAIM, true),
            }
        } else {
            let name = entry.name.to_string_lossy();
            let skipped =
                name.starts_with(['.', '_']) || SKIPPED_ENDINGS.iter().any(|it| name.ends_with(it));
            let hash = BuildHasherDefault::<DefaultHasher>::default().hash_one(&entry.name);
            if skipped || !self.task.inherits_from(hash as usize) {
                return None;
            }
            let age = entry.modified.elapsed().unwrap_or_default();
            (
                self.settle.saturating_sub(age.saturating_sub(CLOCK_MARGIN)),
                false,
            )
        };
        Some(Waiting {
            entry,
            since,
            wait,
            is_others,
        })
    }

    fn take(&mut self, store: &dyn Store, entry: Entry) -> io::Result<Option<Claim>> {
        let path = self.directory.join(&entry.name);
        if store.stat(&path)?.as_ref() != Some(&entry) || store.in_use(&path)? {
            self.postponed = true;
            return Ok(None);
        }
        Claim::take(store, &self.directory, entry.name, self.label(0))
    }

    fn take_over(
        &self,
        store: &dyn Store,
        entry: &Entry,
        label: Label,
    ) -> io::Result<Option<Claim>> {
        let folder = self.directory.join(&entry.name);
        match &store.list(&folder)?[..] {
            [] => store.remove(&folder).map(|()| None),
            [file] if store.in_use(&folder.join(&file.name))? => Ok(None),
            [file] if label.owner == self.owner => {
                Ok(Some(Claim::as_it_is(folder, file.name.clone(), label)))
            }
            [file] => Claim::take_over(
                store,
                folder,
                file.name.clone(),
                self.label(label.lines_done),
            ),
            _ => {
                let message = format!(
                    "{} should hold only the file being read; remove the others",
                    folder.display()
                );
                Err(io::Error::new(io::ErrorKind::InvalidData, message))
            }
        }
    }

    fn label(&self, lines_done: u64) -> Label {
        Label {
            task: self.task.index,
            owner: self.owner.clone(),
            lines_done,
        }
    }
}
