//! The memory of a hash table.

use std::ops::{Index, IndexMut};

use crate::memory::{large_vec, prefetch};

const GROUP: usize = 8;
const CACHE_LINE: usize = 64;
const LONGEST_PREFETCH: usize = 4 * CACHE_LINE;

/// Starts at a cache line, so that buckets of 16, 32 or 64 bytes never straddle two.
#[repr(align(64))]
struct Group<T>([Option<T>; GROUP]);

pub(super) struct Buckets<T>(Vec<Group<T>>);

impl<T> Buckets<T> {
    pub fn new(len: usize) -> Self {
        let mut groups = large_vec(len / GROUP);
        groups.resize_with(len / GROUP, || Group([const { None }; GROUP]));
        Self(groups)
    }

    #[inline(always)]
    pub fn len(&self) -> usize {
        self.0.len() * GROUP
    }

    #[inline(always)]
    pub fn prefetch(&self, at: usize) {
        let bucket = self.0.as_ptr().cast::<Option<T>>().wrapping_add(at);
        for offset in (0..size_of::<Option<T>>().min(LONGEST_PREFETCH)).step_by(CACHE_LINE) {
            prefetch(bucket.wrapping_byte_add(offset));
        }
        if !CACHE_LINE.is_multiple_of(size_of::<Option<T>>()) {
            prefetch(bucket.wrapping_add(1).wrapping_byte_sub(1));
        }
    }

    pub fn entries(&mut self) -> impl Iterator<Item = &mut T> {
        self.0.iter_mut().flat_map(|group| &mut group.0).flatten()
    }

    pub fn into_entries(self) -> impl Iterator<Item = T> {
        self.0.into_iter().flat_map(|group| group.0).flatten()
    }
}

impl<T> Index<usize> for Buckets<T> {
    type Output = Option<T>;

    #[inline(always)]
    fn index(&self, at: usize) -> &Option<T> {
        &self.0[at / GROUP].0[at % GROUP]
    }
}

impl<T> IndexMut<usize> for Buckets<T> {
    #[inline(always)]
    fn index_mut(&mut self, at: usize) -> &mut Option<T> {
        &mut self.0[at / GROUP].0[at % GROUP]
    }
}
