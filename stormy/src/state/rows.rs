//! A list of tuples in their compact form.

use super::arena::{Arena, Kept};
use crate::memory::{prefetch_whole, push_large};
use crate::tuple::field::Field;
use crate::tuple::schema::{Row, Schema};

pub(crate) struct Rows<S: Schema> {
    rows: Vec<Kept<S::Fields>>,
    text: Arena,
}

impl<S: Schema> Default for Rows<S> {
    fn default() -> Self {
        Self {
            rows: Vec::new(),
            text: Arena::default(),
        }
    }
}

impl<S: Schema> Rows<S> {
    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    #[inline]
    pub fn push(&mut self, row: Row<'_, S>) {
        // SAFETY: the row stays in `self`, beside the arena.
        let row = unsafe { self.text.keep(S::Fields::pack(S::into_fields(row))) };
        push_large(&mut self.rows, row);
    }

    #[inline]
    pub fn get(&self, index: usize) -> Row<'_, S> {
        S::from_fields(self.rows[index].view())
    }

    /// Fetches the row at `far`, and the text of the row at `near`, ahead of their use.
    #[inline]
    pub fn prefetch(&self, near: usize, far: usize) {
        prefetch_whole(self.rows.as_ptr().wrapping_add(far));
        self.rows[near].prefetch_text();
    }
}
