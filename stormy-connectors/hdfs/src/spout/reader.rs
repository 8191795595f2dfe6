//! A task's claimed files: which to read next, when to save positions and when to archive.

use std::collections::BTreeMap;
use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use encoding_rs::Encoding;

use super::inbox::Inbox;
use super::reading::Reading;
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
    Line(LineId),
    /// It got on, but has no line to show for it.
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
            claims: 0,
            saved: Instant::now(),
            current: None,
        }
    }

    pub fn file(&mut self, id: LineId) -> Option<&mut Reading> {
        self.files.get_mut(&id.file)
    }

    pub fn step(&mut self) -> io::Result<Step> {
        if let Some((serial, allowance @ 1..)) = self.current.take()
            && let Some(file) = self.files.get_mut(&serial)
            && !file.at_end
            && file.pending_bytes < MAX_BYTES
        {
            let number = file.read(&*self.store)?;
            self.current = Some((serial, allowance - 1));
            return Ok(number.map_or(Step::Again, |number| {
                Step::Line(LineId {
                    file: serial,
                    number,
                })
            }));
        }
        let now = Instant::now();
        self.tidy(now - self.saved >= SAVE_INTERVAL)?;
        self.choose_file(now)
    }

    fn choose_file(&mut self, now: Instant) -> io::Result<Step> {
        let lines: usize = self.files.values().map(Reading::pending_lines).sum();
        let bytes: usize = self.files.values().map(|file| file.pending_bytes).sum();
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
            };
            if let Some(claim) = self.inbox.claim(&*self.store, now, held)? {
                self.claims += 1;
                self.files
                    .insert(self.claims, Reading::new(claim, self.encoding));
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
    pub fn tidy(&mut self, save: bool) -> io::Result<()> {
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
