//! The hash table behind keyed state.
//!
//! It takes the hash that the sender already computed, keeps short keys and their state side by side,
//! and can be told ahead of time which bucket is next. A general map offers none of the three.

use std::num::NonZeroU32;

use super::arena::{Arena, Kept};
use super::buckets::Buckets;
use crate::tuple::field::Field;

const FIRST_SIZE: usize = 64;
/// The smaller a table is in bytes, the sparser it stays: a collision costs a mispredicted branch,
/// and an empty bucket only memory.
const TINY: usize = 512 << 10;
const SMALL: usize = 8 << 20;
const MEDIUM: usize = 32 << 20;

pub(crate) struct Entry<F: Field, V> {
    hash: NonZeroU32,
    pub key: Kept<F>,
    pub value: V,
}

/// Open addressing with linear probing. The number of buckets is a power of two.
pub(crate) struct Table<F: Field, V> {
    buckets: Buckets<Entry<F, V>>,
    len: usize,
    text: Arena,
}

/// The top bit is never needed to pick a bucket, and setting it lets zero mean empty.
#[inline(always)]
fn tagged(hash: u32) -> NonZeroU32 {
    NonZeroU32::new(1 << 31).expect("not zero") | hash
}

impl<F: Field, V> Table<F, V> {
    pub fn new() -> Self {
        Self {
            buckets: Buckets::new(FIRST_SIZE),
            len: 0,
            text: Arena::default(),
        }
    }

    #[inline(always)]
    pub fn prefetch(&self, hash: u32) {
        self.buckets
            .prefetch(hash as usize & (self.buckets.len() - 1));
    }

    /// The bucket that holds the key, or the empty one where it would go.
    #[inline(always)]
    fn find(&self, hash: NonZeroU32, is_key: impl Fn(&Kept<F>) -> bool) -> Result<usize, usize> {
        let mask = self.buckets.len() - 1;
        let mut at = hash.get() as usize & mask;
        loop {
            match &self.buckets[at] {
                Some(entry) if entry.hash == hash && is_key(&entry.key) => return Ok(at),
                Some(_) => at = (at + 1) & mask,
                None => return Err(at),
            }
        }
    }

    #[inline(always)]
    pub fn get_or_insert<'k>(
        &mut self,
        hash: u32,
        is_key: impl Fn(&Kept<F>) -> bool,
        new: impl FnOnce() -> (F::Slot<'k>, V),
    ) -> &mut V {
        let hash = tagged(hash);
        match self.find(hash, is_key) {
            Ok(at) => &mut self.buckets[at].as_mut().expect("just found").value,
            Err(_) => self.insert(hash, new),
        }
    }

    #[cold]
    #[inline(never)]
    fn insert<'k>(&mut self, hash: NonZeroU32, new: impl FnOnce() -> (F::Slot<'k>, V)) -> &mut V {
        let size = self.buckets.len();
        let most = match size * size_of::<Entry<F, V>>() {
            ..TINY => size / 16,
            TINY..SMALL => size / 4,
            SMALL..MEDIUM => size / 2,
            MEDIUM.. => size / 4 * 3,
        };
        if self.len >= most {
            self.grow();
        }
        let (key, value) = new();
        // SAFETY: the key stays in this table, beside the arena.
        let key = unsafe { self.text.keep(key) };
        self.len += 1;
        &mut self.place(Entry { hash, key, value }).value
    }

    fn place(&mut self, entry: Entry<F, V>) -> &mut Entry<F, V> {
        let (Ok(at) | Err(at)) = self.find(entry.hash, |_| false);
        self.buckets[at].insert(entry)
    }

    fn grow(&mut self) {
        let larger = Buckets::new(2 * self.buckets.len());
        for entry in std::mem::replace(&mut self.buckets, larger).into_entries() {
            self.place(entry);
        }
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn entries(&mut self) -> impl Iterator<Item = &mut Entry<F, V>> {
        self.buckets.entries()
    }
}
