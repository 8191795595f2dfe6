//! One claimed file, and those of its lines that are not yet acked.

use std::io;
use std::path::Path;

use encoding_rs::Encoding;

use super::bookmarks::Bookmark;
use super::claim::Claim;
use super::lines::{Lines, Slot};
use super::window::Window;
use crate::store::{Store, found};

pub(super) struct Reading {
    pub claim: Claim,
    pub name: String,
    encoding: Option<&'static Encoding>,
    /// `None` before the first read and after a failed one. Past the end, it still shows the file as in use.
    lines: Option<Lines>,
    /// The file's length when it was last opened.
    len: Option<u64>,
    /// Whether it ended in the middle of a line.
    unterminated: bool,
    /// What a checkpoint had of it, which is not emitted again.
    resumed: Bookmark,
    pub at_end: bool,
    pub window: Window,
}

impl Reading {
    pub fn new(claim: Claim, encoding: Option<&'static Encoding>) -> Self {
        Self {
            name: claim.name.to_string_lossy().into_owned(),
            window: Window::after(claim.lines_done()),
            claim,
            encoding,
            lines: None,
            len: None,
            unterminated: false,
            resumed: Bookmark::default(),
            at_end: false,
        }
    }

    pub fn resume(&mut self, bookmark: Bookmark) {
        (self.window, self.resumed) = (Window::after(bookmark.lines_done()), bookmark);
    }

    /// No line may be in flight, so that those not acked have failed.
    pub fn bookmark(&self) -> Bookmark {
        let read = self.window.read();
        let unread = self.resumed.failed.range(read + 1..).copied();
        Bookmark {
            read: read.max(self.resumed.read),
            failed: self.window.pending().chain(unread).collect(),
        }
    }

    pub fn folder(&self) -> String {
        self.claim.folder_name().to_string_lossy().into_owned()
    }

    pub fn is_finished(&self) -> bool {
        self.at_end && self.window.is_empty()
    }

    pub fn close(&mut self) {
        (self.lines, self.window) = (None, Window::after(self.window.read()));
    }

    pub fn pending_lines(&self) -> usize {
        (self.window.read() - self.window.done()) as usize
    }

    /// Reads more lines into the window. Those that were acked in an earlier run are settled at once.
    pub fn read(&mut self, store: &dyn Store) -> io::Result<()> {
        let before = self.window.read();
        if self.lines.is_none() {
            self.lines = found(self.open(store, before))?;
        }
        let read = self.lines.as_mut().map_or(Ok(None), Lines::next);
        let Some(mut block) = read.inspect_err(|_| self.lines = None)? else {
            self.unterminated = self.lines.as_ref().is_some_and(|it| it.unterminated);
            (self.at_end, self.resumed) = (true, Bookmark::default());
            return Ok(());
        };
        for (number, slot) in (before + 1..=self.resumed.read).zip(&mut block.slots) {
            if self.resumed.covers(number) {
                *slot = Slot::Settled;
            }
        }
        self.window.push(block);
        Ok(())
    }

    fn open(&mut self, store: &dyn Store, skip: u64) -> io::Result<Lines> {
        self.len = None;
        self.claim.settle(store)?;
        let path = self.claim.path();
        let len = store.stat(&path)?.ok_or(io::ErrorKind::NotFound)?.len;
        let lines = Lines::new(store.open(&path)?, skip, self.encoding);
        self.len = Some(len);
        Ok(lines)
    }

    /// Records the position. False if another process has taken the file over.
    pub fn save(&mut self, store: &dyn Store) -> io::Result<bool> {
        let shows_life = !store.presume_dead_after().is_zero();
        let done = self.window.done();
        if shows_life || done != self.claim.lines_done() {
            self.claim.save(store, done)
        } else {
            self.claim.settle(store)
        }
    }

    /// Archives the file if all of it is acked, and says whether this task is done with it.
    pub fn archive_if_done(&mut self, store: &dyn Store, archive: &Path) -> io::Result<bool> {
        if !self.is_finished() {
            return Ok(false);
        }
        self.claim.settle(store)?;
        match store.stat(&self.claim.path())? {
            None => self.claim.release(store)?,
            Some(file) if Some(file.len) == self.len => self.claim.archive(store, archive)?,
            // Its writer had only paused. What seemed to be the last line may have been part of one.
            Some(_) => {
                self.window = Window::after(self.window.read() - u64::from(self.unterminated));
                (self.lines, self.at_end) = (None, false);
                return Ok(false);
            }
        }
        Ok(true)
    }
}
