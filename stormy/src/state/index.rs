//! Finds a table's entries by their hashes: open addressing with linear probing.
//!
//! A bucket is four bytes, so that the index stays in the cache for as long as it can. Its low bits, as
//! many as pick a bucket, are the entry's position. The others are those of the hash, whose top one is set.

use std::num::NonZeroU32;

use crate::memory::{prefetch, reserve_large};

const EMPTY: u32 = 0;
/// Its key was removed, and searches go on past it.
const VACATED: u32 = 1;

const FEWEST_BUCKETS: usize = 64;
/// This many are unlikely to stay in the cache.
const LARGE: usize = 1 << 19;
const MOST_BUCKETS: usize = 1 << 31;

pub(super) struct Index {
    /// Their number is a power of two.
    buckets: Vec<u32>,
    /// How many more empty buckets may be filled.
    spare: usize,
}

impl Index {
    /// An index with room for `keys`, and for any position below that.
    pub fn for_keys(keys: usize) -> Self {
        let size = std::iter::successors(Some(FEWEST_BUCKETS), |size| Some(2 * size))
            .take_while(|&size| size <= MOST_BUCKETS)
            .find(|&size| Self::room_in(size) >= keys)
            .expect("a task's state has more than a billion keys; give the bolt more tasks");
        let mut buckets = Vec::new();
        reserve_large(&mut buckets, size);
        buckets.resize(size, EMPTY);
        Self {
            buckets,
            spare: Self::room_in(size),
        }
    }

    /// The fewer the buckets, the sparser they stay: a collision costs a mispredicted branch, and an
    /// empty bucket only memory.
    fn room_in(size: usize) -> usize {
        match size {
            ..0x1_0000 => size / 16,
            0x1_0000..LARGE => size / 4,
            LARGE.. => size / 2,
        }
    }

    /// How many keys it takes.
    pub fn room(&self) -> usize {
        Self::room_in(self.buckets.len())
    }

    #[inline]
    pub fn is_full(&self) -> bool {
        self.spare == 0
    }

    #[inline]
    pub fn is_large(&self) -> bool {
        self.buckets.len() >= LARGE
    }

    #[inline(always)]
    fn mask(&self) -> u32 {
        self.buckets.len() as u32 - 1
    }

    #[inline(always)]
    fn bucket(&self, at: u32) -> &u32 {
        // SAFETY: there is a power of two of them, so the mask keeps the index in bounds.
        unsafe { self.buckets.get_unchecked((at & self.mask()) as usize) }
    }

    /// The bucket's position if it fits the hash.
    #[inline(always)]
    fn position(&self, at: u32, hash: NonZeroU32) -> Option<u32> {
        let bucket = *self.bucket(at);
        (bucket ^ hash.get() <= self.mask()).then_some(bucket & self.mask())
    }

    #[inline(always)]
    pub fn prefetch(&self, hash: u32) {
        prefetch(self.bucket(hash));
    }

    /// The position in the hash's own bucket, which in a sparse index is nearly always the one.
    #[inline(always)]
    pub fn glance(&self, hash: u32) -> u32 {
        self.bucket(hash) & self.mask()
    }

    /// The first position that fits the hash, or zero.
    #[inline(always)]
    pub fn guess(&self, hash: NonZeroU32) -> u32 {
        // Two buckets settle nearly all, and the choice between them takes no branch to mispredict.
        let is_elsewhere = self.position(hash.get(), hash).is_none();
        let from = hash.get().wrapping_add(is_elsewhere.into());
        self.probe(from, hash, |_| true)
            .map_or(0, |(_, position)| position)
    }

    /// The first bucket that fits the hash and has a position that is wanted, and that position.
    #[inline(always)]
    fn probe(
        &self,
        mut at: u32,
        hash: NonZeroU32,
        is_wanted: impl Fn(u32) -> bool,
    ) -> Option<(u32, u32)> {
        loop {
            match self.position(at, hash) {
                Some(position) if is_wanted(position) => return Some((at, position)),
                _ if *self.bucket(at) == EMPTY => return None,
                _ => at = at.wrapping_add(1),
            }
        }
    }

    #[inline(always)]
    pub fn find(&self, hash: NonZeroU32, is_wanted: impl Fn(u32) -> bool) -> Option<u32> {
        Some(self.probe(hash.get(), hash, is_wanted)?.1)
    }

    #[inline(always)]
    fn set(&mut self, at: u32, bucket: u32) {
        let at = (at & self.mask()) as usize;
        self.buckets[at] = bucket;
    }

    /// It must not be full.
    #[inline]
    pub fn insert(&mut self, hash: NonZeroU32, position: u32) {
        let mut at = hash.get();
        while *self.bucket(at) > VACATED {
            at = at.wrapping_add(1);
        }
        self.spare -= usize::from(*self.bucket(at) == EMPTY);
        self.set(at, hash.get() & !self.mask() | position);
    }

    #[inline]
    pub fn remove(&mut self, hash: NonZeroU32, position: u32) {
        let found = self.probe(hash.get(), hash, |other| other == position);
        let (at, _) = found.expect("it was inserted");
        let is_last = *self.bucket(at.wrapping_add(1)) == EMPTY;
        self.spare += usize::from(is_last);
        self.set(at, if is_last { EMPTY } else { VACATED });
    }
}
