//! Room for the text that a lane's tuples point at.

use std::collections::VecDeque;

use crate::memory::prefetch_to_write;
use crate::tuple::text::{PIECE, pieces};

/// Hands out bytes in order, and reuses a page once the tuples that point into it have been taken.
/// Only the sender touches it.
pub(crate) struct Pages {
    /// The unused part of the newest page.
    cursor: *mut u8,
    room: usize,
    /// Oldest first. Each has the position of the first tuple that points into it.
    in_use: VecDeque<(u64, Vec<u8>)>,
    spare: Vec<Vec<u8>>,
    used: usize,
    page_size: usize,
    budget: usize,
}

// SAFETY: `cursor` points into a page that this owns.
unsafe impl Send for Pages {}

impl Pages {
    pub fn new(budget: usize) -> Self {
        Self {
            cursor: std::ptr::null_mut(),
            room: 0,
            in_use: VecDeque::new(),
            spare: Vec::new(),
            used: 0,
            page_size: budget / 8,
            budget,
        }
    }

    #[inline(always)]
    pub fn room(&self) -> usize {
        self.room
    }

    pub fn used(&self) -> usize {
        self.used
    }

    pub fn budget(&self) -> usize {
        self.budget
    }

    /// Frees the pages that only tuples before position `taken` point into.
    ///
    /// # Safety
    /// Nothing may still read those tuples, and `pushed` is the position of the next one.
    pub unsafe fn reclaim(&mut self, taken: u64, pushed: u64) {
        while !self.in_use.is_empty()
            && self.in_use.get(1).map_or(pushed, |&(first, _)| first) <= taken
        {
            let (_, page) = self.in_use.pop_front().expect("not empty");
            self.used -= page.capacity();
            if page.capacity() <= self.budget / 2 && self.spare.len() < 8 {
                self.spare.push(page);
            }
        }
        if self.in_use.is_empty() {
            self.room = 0;
        }
    }

    /// Makes room for the text of the tuple at position `pushed`, unless that would pass the budget.
    /// A tuple larger than the budget may travel alone.
    pub fn reserve(&mut self, bytes: usize, pushed: u64) -> bool {
        if bytes <= self.room {
            return true;
        }
        let size = bytes.max(self.page_size);
        if self.used > 0 && self.used + size > self.budget {
            return false;
        }
        let fits = |page: &Vec<u8>| (size..=2 * size).contains(&page.capacity());
        let mut page = self
            .spare
            .pop()
            .filter(fits)
            .unwrap_or_else(|| Vec::with_capacity(size));
        (self.cursor, self.room) = (page.as_mut_ptr(), page.capacity());
        self.used += page.capacity();
        self.in_use.push_back((pushed, page));
        true
    }

    /// Copies `text` into reserved room.
    ///
    /// # Safety
    /// The copy must be read only through the tuple that the room was reserved for.
    #[inline(always)]
    pub unsafe fn copy(&mut self, text: &[u8]) -> &'static [u8] {
        let start = self.skip(text.len());
        prefetch_to_write(start, 1);
        // SAFETY: `skip` checked that the bytes are inside the page, and gave them to nobody else.
        unsafe {
            match pieces(text.len()) {
                Some(pieces) => pieces.into_iter().for_each(|at| {
                    std::ptr::copy_nonoverlapping(text.as_ptr().add(at), start.add(at), PIECE);
                }),
                None => std::ptr::copy_nonoverlapping(text.as_ptr(), start, text.len()),
            }
            std::slice::from_raw_parts(start, text.len())
        }
    }

    /// Uses up reserved room. Memory that a tuple's own values hold is charged this way too.
    #[inline(always)]
    pub fn skip(&mut self, bytes: usize) -> *mut u8 {
        self.room = self.room.checked_sub(bytes).expect("room was reserved");
        let start = self.cursor;
        self.cursor = start.wrapping_add(bytes);
        start
    }

    /// Gives up the pages that tuples may still point into.
    pub fn surrender(&mut self) -> Vec<Vec<u8>> {
        (self.room, self.used) = (0, 0);
        self.in_use.drain(..).map(|(_, page)| page).collect()
    }
}
