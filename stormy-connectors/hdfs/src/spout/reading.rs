//! One claimed file, and those of its lines that are not yet acked.

use std::collections::VecDeque;
use std::io;
use std::ops::Range;
use std::path::Path;

use encoding_rs::Encoding;

use super::bookmarks::Bookmark;
use super::claim::Claim;
use super::lines::{Block, Line, Lines};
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
    /// Every line up to this one is acked.
    done: u64,
    /// The lines after `done` that have been read.
    window: VecDeque<Pending>,
    /// The lines of the last block that follow those.
    unread: std::vec::IntoIter<Line>,
    /// The text of both, with the numbers of the lines in each block.
    blocks: VecDeque<(Range<u64>, String)>,
    /// The size of the blocks.
    pub pending_bytes: usize,
}

pub(super) struct Pending {
    pub line: Line,
    pub failures: u32,
}

impl Reading {
    pub fn new(claim: Claim, encoding: Option<&'static Encoding>) -> Self {
        Self {
            name: claim.name.to_string_lossy().into_owned(),
            done: claim.lines_done(),
            claim,
            encoding,
            lines: None,
            len: None,
            unterminated: false,
            resumed: Bookmark::default(),
            at_end: false,
            window: VecDeque::new(),
            unread: Default::default(),
            blocks: VecDeque::new(),
            pending_bytes: 0,
        }
    }

    pub fn resume(&mut self, bookmark: Bookmark) {
        (self.done, self.resumed) = (bookmark.lines_done(), bookmark);
    }

    /// No line may be in flight, so that those not acked have failed.
    pub fn bookmark(&self) -> Bookmark {
        let read = self.done + self.window.len() as u64;
        let window = (self.done + 1..).zip(&self.window);
        let failed = window.filter_map(|(number, it)| (!it.line.is_settled()).then_some(number));
        let unread = self.resumed.failed.range(read + 1..).copied();
        Bookmark {
            read: read.max(self.resumed.read),
            failed: failed.chain(unread).collect(),
        }
    }

    pub fn folder(&self) -> String {
        self.claim.folder_name().to_string_lossy().into_owned()
    }

    pub fn is_finished(&self) -> bool {
        self.at_end && self.window.is_empty()
    }

    pub fn close(&mut self) {
        (self.lines, self.window, self.unread, self.blocks) = Default::default();
    }

    pub fn pending_lines(&self) -> usize {
        self.window.len()
    }

    /// Reads on, and gives the number of a line if it has come to one that is to be emitted.
    #[inline]
    pub fn read(&mut self, store: &dyn Store) -> io::Result<Option<u64>> {
        let number = self.done + self.window.len() as u64 + 1;
        let Some(line) = self.unread.next() else {
            return self.read_block(store, number).map(|()| None);
        };
        let skipped = line.is_settled() || self.resumed.covers(number);
        self.window.push_back(Pending { line, failures: 0 });
        if skipped {
            self.ack(number);
        }
        Ok((!skipped).then_some(number))
    }

    /// Reads the block that starts with the line `first`, or finds the end of the file.
    fn read_block(&mut self, store: &dyn Store, first: u64) -> io::Result<()> {
        if self.lines.is_none() {
            self.lines = found(self.open(store, first - 1))?;
        }
        let read = self.lines.as_mut().map_or(Ok(None), Lines::next_block);
        match read.inspect_err(|_| self.lines = None)? {
            Some(Block { lines, .. }) if lines.is_empty() => {}
            Some(Block { text, lines }) => {
                self.pending_bytes += text.len();
                self.blocks
                    .push_back((first..first + lines.len() as u64, text));
                self.unread = lines.into_iter();
            }
            None => {
                self.unterminated = self.lines.as_ref().is_some_and(|it| it.unterminated);
                (self.at_end, self.resumed) = (true, Bookmark::default());
            }
        }
        Ok(())
    }

    fn open(&mut self, store: &dyn Store, skip: u64) -> io::Result<Lines> {
        self.len = None;
        self.claim.settle(store)?;
        let path = self.claim.path();
        let len = store.stat(&path)?.ok_or(io::ErrorKind::NotFound)?.len;
        let lines = Lines::new(store.open(&path)?, self.encoding, skip);
        self.len = Some(len);
        Ok(lines)
    }

    #[inline]
    fn index_of(&self, number: u64) -> Option<usize> {
        usize::try_from(number.checked_sub(self.done + 1)?).ok()
    }

    /// A line that is not yet acked, after the file's name and the text of the line's block.
    #[inline]
    pub fn pending(&mut self, number: u64) -> Option<(&str, &str, &mut Pending)> {
        let index = self.index_of(number)?;
        let mut newest_first = self.blocks.iter().rev();
        let (_, text) = newest_first.find(|(numbers, _)| numbers.contains(&number))?;
        Some((&self.name, text, self.window.get_mut(index)?))
    }

    #[inline]
    pub fn ack(&mut self, number: u64) {
        let Some(pending) = self.index_of(number).and_then(|at| self.window.get_mut(at)) else {
            return;
        };
        pending.line = Line::Settled;
        while self
            .window
            .pop_front_if(|it| it.line.is_settled())
            .is_some()
        {
            self.done += 1;
        }
        let next = self.done + 1;
        while let Some((_, text)) = self.blocks.pop_front_if(|(numbers, _)| numbers.end <= next) {
            self.pending_bytes -= text.len();
        }
    }

    /// Records the position. False if another process has taken the file over.
    pub fn save(&mut self, store: &dyn Store) -> io::Result<bool> {
        let shows_life = !store.presume_dead_after().is_zero();
        if shows_life || self.done != self.claim.lines_done() {
            self.claim.save(store, self.done)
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
                self.done -= u64::from(self.unterminated);
                (self.lines, self.at_end) = (None, false);
                return Ok(false);
            }
        }
        Ok(true)
    }
}
