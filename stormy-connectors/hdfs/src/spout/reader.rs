//! A task's claimed files: which to read next, when to save positions and when to archive.

use std::collections::BTreeMap;
use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use encoding_rs::Encoding;

use super::bookmarks::Bookmark;
use super::inbox::Inbox;
use super::lines::Line;
use super::reading::Reading;
use super::shelf::Shelf;
use crate::store::Store;

const SAVE_INTERVAL: Duration = Duration::from_secs(1);

// Reading pauses while this much awaits acks.
const MAX_FILES: usize = 64;
const MAX_LINES: usize = 100_000;
const MAX_BYTES: usize = 64 << 20;

/// The identity of a line that an [`HdfsSpout`](super::HdfsSpout) has emitted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct LineId {
    /// Counts this task's claims.
    pub(super) file: u64,
    pub(super) number: u64,
}

pub(super) enum Step {
    /// It got on, and may have a line now.
    Again,
    Wait,
    /// Every file has been read, though lines may await acks.
    Drained,
}

pub(super) struct Reader {
    store: Arc<dyn Store>,
    inbox: Inbox,
    archive: PathBuf,
    encoding: Option<&'static Encoding>,
    files: BTreeMap<u64, Reading>,
    /// Only in a run with checkpoints.
    shelf: Option<Shelf>,
    claims: u64,
    saved: Instant,
    /// The file being read, and how many more lines it may give before the limits are looked at.
    current: Option<(u64, usize)>,
}

impl Reader {
    pub fn new(
        store: Arc<dyn Store>,
        inbox: Inbox,
        archive: PathBuf,
        encoding: Option<&'static Encoding>,
    ) -> Self {
        Self {
            store,
            inbox,
            archive,
            encoding,
            files: BTreeMap::new(),
            shelf: None,
            claims: 0,
            saved: Instant::now(),
            current: None,
        }
    }

    pub fn with_shelf(mut self, shelf: Option<Shelf>) -> Self {
        shelf.iter().for_each(|it| self.inbox.own_as(&it.seal.mark));
        Self { shelf, ..self }
    }

    pub fn snapshot(&mut self) -> BTreeMap<String, Bookmark> {
        self.shelve();
        let mut bookmarks = self.shelf.as_mut().map(Shelf::snapshot).unwrap_or_default();
        bookmarks.extend(self.files.values().map(|it| (it.folder(), it.bookmark())));
        bookmarks
    }

    pub fn commit(&mut self, checkpoint: u64) -> io::Result<()> {
        let shelf = self.shelf.as_mut().expect("`restore` has run");
        shelf.commit(&*self.store, checkpoint, &self.archive, |file| {
            self.claims += 1;
            self.files.insert(self.claims, file);
        })
    }

    fn shelve(&mut self) {
        if let Some(shelf) = &mut self.shelf {
            let finished = self.files.extract_if(.., |_, file| file.is_finished());
            finished.for_each(|(_, file)| shelf.put(file));
        }
    }

    #[inline]
    pub fn file(&mut self, id: LineId) -> Option<&mut Reading> {
        self.files.get_mut(&id.file)
    }

    /// The next line and the name of its file, unless it takes a [step](Self::step) to get one.
    #[inline]
    pub fn next_line(&mut self) -> Option<(LineId, &str, Line<'_>)> {
        let (serial, allowance) = self.current.as_mut()?;
        *allowance = allowance.checked_sub(1)?;
        let Reading { name, window, .. } = self.files.get_mut(serial)?;
        let (number, line) = window.next()?;
        let file = *serial;
        Some((LineId { file, number }, name, line))
    }

    pub fn step(&mut self) -> io::Result<Step> {
        if let Some((serial, allowance)) = self.current.take()
            && let Some(file) = self.files.get_mut(&serial)
            && !file.at_end
            && !file.window.has_more()
            && file.window.bytes() < MAX_BYTES
        {
            file.read(&*self.store)?;
            self.current = (allowance > 0).then_some((serial, allowance));
            return Ok(Step::Again);
        }
        let now = Instant::now();
        self.tidy(now - self.saved >= SAVE_INTERVAL)?;
        self.choose_file(now)
    }

    fn choose_file(&mut self, now: Instant) -> io::Result<Step> {
        let lines: usize = self.files.values().map(Reading::pending_lines).sum();
        let bytes: usize = self.files.values().map(|file| file.window.bytes()).sum();
        if lines >= MAX_LINES || bytes >= MAX_BYTES {
            return Ok(Step::Wait);
        }
        if let Some((&serial, _)) = self.files.iter().find(|(_, file)| !file.at_end) {
            self.current = Some((serial, 1_000.min(MAX_LINES - lines)));
            return Ok(Step::Again);
        }
        if self.files.len() < MAX_FILES {
            let held = |folder: &_| {
                self.files
                    .values()
                    .any(|file| file.claim.folder_name() == folder)
                    || self.shelf.as_ref().is_some_and(|shelf| shelf.has(folder))
            };
            if let Some(claim) = self.inbox.claim(&*self.store, now, held)? {
                let mut file = Reading::new(claim, self.encoding);
                self.shelf.iter_mut().for_each(|it| it.resume(&mut file));
                self.claims += 1;
                self.files.insert(self.claims, file);
                return Ok(Step::Again);
            }
        }
        Ok(if self.inbox.is_empty() {
            Step::Drained
        } else {
            Step::Wait
        })
    }

    /// Archives the files that are done, and if `save` is set records the positions in the others.
    /// With checkpoints, both wait for those.
    pub fn tidy(&mut self, save: bool) -> io::Result<()> {
        if self.shelf.is_some() {
            self.shelve();
            return Ok(());
        }
        for serial in self.files.keys().copied().collect::<Vec<_>>() {
            let file = self.files.get_mut(&serial).expect("it was just listed");
            if file.archive_if_done(&*self.store, &self.archive)? {
                self.files.remove(&serial);
            } else if save && !file.save(&*self.store)? {
                tracing::warn!("another process has taken over reading {}", file.name);
                self.files.remove(&serial);
            }
        }
        if save {
            self.saved = Instant::now();
        }
        Ok(())
    }
}
