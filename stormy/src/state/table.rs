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
    /// For the table's owner. It starts at zero, and mostly takes what would be padding.
    pub stamp: u32,
    pub key: Kept<F>,
    pub value: V,
}

impl<F: Field, V> Entry<F, V> {
    pub fn hash(&self) -> u32 {
        self.hash.get()
    }
}

/// Where an entry is, until a key is added or removed.
#[derive(Clone, Copy)]
pub(crate) struct At(usize);

/// Open addressing with linear probing. The number of buckets is a power of two.
pub(crate) struct Table<F: Field, V> {
    buckets: Buckets<Entry<F, V>>,
    len: usize,
    text: Arena,
    /// How much of `text` belongs to keys that were removed.
    dead_text: usize,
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
            dead_text: 0,
        }
    }

    pub fn len(&self) -> usize {
        self.len
    }

    #[inline(always)]
    pub fn prefetch(&self, hash: u32) {
        self.buckets
            .prefetch(hash as usize & (self.buckets.len() - 1));
    }

    /// The bucket of the entry that is wanted, or else the empty one where it would go.
    #[inline(always)]
    fn probe(
        &self,
        hash: NonZeroU32,
        is_wanted: impl Fn(&Entry<F, V>) -> bool,
    ) -> Result<usize, usize> {
        let mask = self.buckets.len() - 1;
        let mut at = hash.get() as usize & mask;
        loop {
            match &self.buckets[at] {
                Some(entry) if entry.hash == hash && is_wanted(entry) => return Ok(at),
                Some(_) => at = (at + 1) & mask,
                None => return Err(at),
            }
        }
    }

    #[inline(always)]
    pub fn find(&self, hash: u32, is_wanted: impl Fn(&Entry<F, V>) -> bool) -> Option<At> {
        self.probe(tagged(hash), is_wanted).ok().map(At)
    }

    #[inline(always)]
    pub fn entry(&mut self, at: At) -> &mut Entry<F, V> {
        self.buckets[at.0].as_mut().expect("found, and not moved")
    }

    #[inline(always)]
    pub fn get_or_insert<'k>(
        &mut self,
        hash: u32,
        is_key: impl Fn(&Kept<F>) -> bool,
        new: impl FnOnce() -> (F::Slot<'k>, V),
    ) -> (At, &mut Entry<F, V>) {
        match self.find(
            hash,
            #[inline(always)]
            |entry| is_key(&entry.key),
        ) {
            Some(at) => (at, self.entry(at)),
            None => self.insert(tagged(hash), new),
        }
    }

    #[cold]
    #[inline(never)]
    fn insert<'k>(
        &mut self,
        hash: NonZeroU32,
        new: impl FnOnce() -> (F::Slot<'k>, V),
    ) -> (At, &mut Entry<F, V>) {
        self.reserve(self.len + 1);
        let (key, value) = new();
        // SAFETY: the key stays in this table, beside the arena.
        let key = unsafe { self.text.keep(key) };
        self.len += 1;
        self.place(Entry {
            hash,
            stamp: 0,
            key,
            value,
        })
    }

    fn place(&mut self, entry: Entry<F, V>) -> (At, &mut Entry<F, V>) {
        let (Ok(at) | Err(at)) = self.probe(entry.hash, |_| false);
        (At(at), self.buckets[at].insert(entry))
    }

    /// How many keys a table of this size takes.
    fn room(size: usize) -> usize {
        match size * size_of::<Entry<F, V>>() {
            ..TINY => size / 16,
            TINY..SMALL => size / 4,
            SMALL..MEDIUM => size / 2,
            MEDIUM.. => size / 4 * 3,
        }
    }

    fn size_for(keys: usize) -> usize {
        std::iter::successors(Some(FIRST_SIZE), |size| Some(2 * size))
            .find(|&size| Self::room(size) >= keys)
            .expect("sizes have no end")
    }

    #[inline]
    pub fn reserve(&mut self, keys: usize) {
        if keys > Self::room(self.buckets.len()) {
            self.resize(Self::size_for(keys));
        }
    }

    fn resize(&mut self, size: usize) {
        for entry in std::mem::replace(&mut self.buckets, Buckets::new(size)).into_entries() {
            self.place(entry);
        }
    }

    pub fn remove(&mut self, At(mut hole): At) {
        let removed = self.buckets[hole].take().expect("found, and not moved");
        self.len -= 1;
        self.dead_text += F::outside_len(removed.key.slots());
        // Those that had to probe past the hole move back, so no search ends at it too early.
        let mask = self.buckets.len() - 1;
        let mut at = (hole + 1) & mask;
        while let Some(entry) = &self.buckets[at] {
            let probed = at.wrapping_sub(entry.hash() as usize) & mask;
            if probed >= at.wrapping_sub(hole) & mask {
                self.buckets[hole] = self.buckets[at].take();
                hole = at;
            }
            at = (at + 1) & mask;
        }
    }

    /// Asks `keep` about each entry exactly once.
    pub fn retain(&mut self, mut keep: impl FnMut(&mut Entry<F, V>) -> bool) {
        // No entry moves back past an empty bucket, so none that was seen comes round again.
        let (Ok(start) | Err(start)) = self.probe(tagged(0), |_| false);
        for at in (start..self.buckets.len()).chain(0..start) {
            while self.buckets[at].as_mut().is_some_and(|entry| !keep(entry)) {
                self.remove(At(at));
            }
        }
    }

    /// Gives back the memory of removed keys, once that is most of what the table takes.
    pub fn tidy(&mut self) {
        let size = self.buckets.len();
        if size * size_of::<Entry<F, V>>() > TINY && 2 * self.len < Self::room(size / 4) {
            self.resize(Self::size_for(2 * self.len));
        }
        if self.dead_text > TINY.max(size) && self.dead_text > self.text.size() / 4 {
            let fresh = Arena::default();
            for entry in self.buckets.entries() {
                // SAFETY: `fresh` becomes this table's arena. Should a clone panic, the keys that
                // point into it are only dropped, which reads no text.
                entry.key = unsafe { fresh.keep(entry.key.slots().clone()) };
            }
            (self.text, self.dead_text) = (fresh, 0);
        }
    }

    pub fn entries(&mut self) -> impl Iterator<Item = &mut Entry<F, V>> {
        self.buckets.entries()
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;
    use crate::tuple::field::Cons;

    type Text = Cons<str, ()>;

    #[test]
    fn agrees_with_a_map_through_removals_and_tidying() {
        for seed in 0..if cfg!(miri) { 1 } else { 12 } {
            let mut random = fastrand::Rng::with_seed(seed);
            let (mut table, mut model) = (Table::<Text, u32>::new(), BTreeMap::new());
            for step in 0..if cfg!(miri) { 300 } else { 20_000 } {
                let number = random.u32(..2_000);
                // Few hashes make long runs, and those at the top wrap round the end.
                let hash = (number % 500).wrapping_sub(100);
                let key = format!("{number:0width$}", width = number as usize % 600);
                let is_key = |kept: &Kept<Text>| kept.view().0 == key;
                let (at, entry) = table.get_or_insert(hash, is_key, || (Text::pack((&key, ())), 0));
                let expected = model.entry(key.clone()).or_insert(0);
                assert_eq!(entry.value, *expected, "seed {seed}");
                (entry.value, *expected) = (step, step);
                if random.u8(..3) == 0 {
                    table.remove(at);
                    model.remove(&key);
                }
                if random.u16(..2_000) == 0 {
                    let (before, mut asked) = (table.len(), 0);
                    table.retain(|entry| {
                        asked += 1;
                        entry.value % 16 == 0
                    });
                    model.retain(|_, value| *value % 16 == 0);
                    assert_eq!(asked, before);
                }
                table.tidy();
            }
            let entries = table.entries();
            let found = entries.map(|entry| (entry.key.view().0.to_owned(), entry.value));
            assert_eq!(found.collect::<BTreeMap<_, _>>(), model, "seed {seed}");
            assert_eq!(table.len(), model.len());
        }
    }
}
