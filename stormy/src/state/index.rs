//! Finds a table's entries by their hashes: open addressing with linear probing.

use std::num::NonZeroU32;

use crate::memory::{prefetch, reserve_large};

const FIRST_SIZE: usize = 64;

/// An empty one has the hash zero.
#[derive(Clone, Copy, Default)]
struct Bucket {
    hash: u32,
    position: u32,
}

pub(super) struct Index {
    /// Their number is a power of two.
    buckets: Vec<Bucket>,
}

impl Index {
    pub fn for_keys(keys: usize) -> Self {
        let size = std::iter::successors(Some(FIRST_SIZE), |size| Some(2 * size))
            .find(|&size| Self::room(size) >= keys)
            .expect("sizes have no end");
        let mut buckets = Vec::new();
        reserve_large(&mut buckets, size);
        buckets.resize(size, Bucket::default());
        Self { buckets }
    }

    /// How many keys this many buckets take. The fewer they are, the sparser they stay: a collision costs
    /// a mispredicted branch, and an empty bucket only memory.
    #[inline]
    fn room(size: usize) -> usize {
        match size {
            ..0x1_0000 => size / 16,
            0x1_0000..0x8_0000 => size / 4,
            0x8_0000..0x40_0000 => size / 2,
            _ => size / 4 * 3,
        }
    }

    #[inline(always)]
    fn wrap(&self, at: usize) -> usize {
        at & (self.buckets.len() - 1)
    }

    #[inline(always)]
    fn bucket(&self, at: usize) -> &Bucket {
        // SAFETY: there is a power of two of them, so wrapping keeps the index in bounds.
        unsafe { self.buckets.get_unchecked(self.wrap(at)) }
    }

    #[inline(always)]
    pub fn prefetch(&self, hash: u32) {
        prefetch(self.bucket(hash as usize));
    }

    /// The position that `find` will most likely give, with no branch to mispredict.
    #[inline(always)]
    pub fn guess(&self, hash: NonZeroU32) -> u32 {
        let home = hash.get() as usize;
        let is_elsewhere = self.bucket(home).hash != hash.get();
        self.bucket(home.wrapping_add(is_elsewhere.into())).position
    }

    /// The bucket with this hash and a position that is wanted, or else the empty one where it would go.
    #[inline(always)]
    fn probe(&self, hash: NonZeroU32, is_wanted: impl Fn(u32) -> bool) -> Result<usize, usize> {
        let mut at = hash.get() as usize;
        loop {
            let bucket = self.bucket(at);
            if bucket.hash == hash.get() && is_wanted(bucket.position) {
                return Ok(at);
            }
            if bucket.hash == 0 {
                return Err(at);
            }
            at = at.wrapping_add(1);
        }
    }

    #[inline(always)]
    pub fn find(&self, hash: NonZeroU32, is_wanted: impl Fn(u32) -> bool) -> Option<u32> {
        let at = self.probe(hash, is_wanted).ok()?;
        Some(self.bucket(at).position)
    }

    /// There must be room for it.
    #[inline]
    pub fn insert(&mut self, hash: NonZeroU32, position: u32) {
        let (Ok(at) | Err(at)) = self.probe(hash, |_| false);
        let (at, hash) = (self.wrap(at), hash.get());
        self.buckets[at] = Bucket { hash, position };
    }

    #[inline]
    pub fn reserve(&mut self, keys: usize) {
        if keys > Self::room(self.buckets.len()) {
            self.grow(keys);
        }
    }

    #[inline(never)]
    fn grow(&mut self, keys: usize) {
        let mut old = std::mem::replace(self, Self::for_keys(keys)).buckets;
        // Gathered first, since a branch on each bucket would be mispredicted half the time.
        let mut full = 0;
        for at in 0..old.len() {
            old[full] = old[at];
            full += usize::from(old[at].hash != 0);
        }
        for bucket in &old[..full] {
            self.insert(NonZeroU32::new(bucket.hash).expect("full"), bucket.position);
        }
    }

    #[inline]
    pub fn remove(&mut self, hash: NonZeroU32, position: u32) {
        let found = self.probe(hash, |other| other == position);
        let mut hole = self.wrap(found.expect("it was inserted"));
        // Those that had to probe past the hole move back, so no search ends at it too early.
        let mut at = self.wrap(hole + 1);
        while self.buckets[at].hash != 0 {
            let probed = self.wrap(at.wrapping_sub(self.buckets[at].hash as usize));
            if probed >= self.wrap(at.wrapping_sub(hole)) {
                self.buckets[hole] = self.buckets[at];
                hole = at;
            }
            at = self.wrap(at + 1);
        }
        self.buckets[hole] = Bucket::default();
    }
}
