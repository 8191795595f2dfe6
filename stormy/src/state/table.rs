//! The hash table behind keyed state.
//!
//! It takes the hash that the sender already computed, keeps short keys and their state side by side,
//! and can be told ahead of time which keys are next. A general map offers none of the three.

use std::num::NonZeroU32;

use super::arena::{Arena, Kept};
use super::index::Index;
use crate::memory::{prefetch_whole, push_large};
use crate::tuple::field::Field;

/// Entries that take fewer bytes than this stay in the cache, and are not worth giving back.
const SMALL: usize = 128 << 10;
/// How many keys ahead an entry is fetched, and half of how many its bucket is: enough to hide a trip
/// to memory for each.
pub(super) const LOOKAHEAD: usize = 16;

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

/// Where an entry is, until the table is tidied.
#[derive(Clone, Copy)]
pub(crate) struct At(u32);

/// Entries lie close together in the order in which their keys came, so frequent keys share cache lines
/// and pages, and only the index is rebuilt as the table grows.
pub(crate) struct Table<F: Field, V> {
    index: Index,
    entries: Vec<Option<Entry<F, V>>>,
    /// The positions of the entries that were removed.
    vacant: Vec<u32>,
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
            index: Index::for_keys(0),
            entries: Vec::new(),
            vacant: Vec::new(),
            text: Arena::default(),
            dead_text: 0,
        }
    }

    pub fn len(&self) -> usize {
        self.entries.len() - self.vacant.len()
    }

    #[inline(always)]
    fn is_large(&self) -> bool {
        self.entries.len() > SMALL / size_of::<Entry<F, V>>()
    }

    /// Starts fetching the first keys of a series, whose hashes `ahead` gives by their distance.
    #[inline]
    pub fn start_looking_ahead(&self, ahead: impl Fn(usize) -> Option<u32>) {
        if self.is_large() {
            let first = |count| (0..count).map_while(&ahead);
            first(2 * LOOKAHEAD).for_each(|hash| self.index.prefetch(hash));
            first(LOOKAHEAD).for_each(|hash| self.prefetch_entry(hash));
        }
    }

    /// Goes on with that, before each key of the series.
    #[inline(always)]
    pub fn look_ahead(&self, ahead: impl Fn(usize) -> Option<u32>) {
        if self.is_large()
            && let Some(near) = ahead(LOOKAHEAD)
        {
            self.prefetch_entry(near);
            if let Some(far) = ahead(2 * LOOKAHEAD) {
                self.index.prefetch(far);
            }
        }
    }

    #[inline(always)]
    fn prefetch_entry(&self, hash: u32) {
        let position = self.index.guess(tagged(hash)) as usize;
        prefetch_whole(self.entries.as_ptr().wrapping_add(position));
    }

    #[inline(always)]
    pub fn find(&self, hash: u32, is_wanted: impl Fn(&Entry<F, V>) -> bool) -> Option<At> {
        let position = self.index.find(
            tagged(hash),
            #[inline(always)]
            |position| matches!(self.entries.get(position as usize), Some(Some(entry)) if is_wanted(entry)),
        );
        position.map(At)
    }

    #[inline(always)]
    pub fn entry(&mut self, at: At) -> &mut Entry<F, V> {
        (self.entries[at.0 as usize].as_mut()).expect("found, and not moved")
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
        self.reserve(self.len() + 1);
        let (key, value) = new();
        let position = self.vacant.pop().unwrap_or_else(|| {
            push_large(&mut self.entries, None);
            u32::try_from(self.entries.len() - 1).expect("a task takes at most 2^32 keys")
        });
        self.index.insert(hash, position);
        let entry = Entry {
            hash,
            stamp: 0,
            // SAFETY: the key stays in this table, beside the arena.
            key: unsafe { self.text.keep(key) },
            value,
        };
        (At(position), self.entries[position as usize].insert(entry))
    }

    #[inline]
    pub fn reserve(&mut self, keys: usize) {
        self.index.reserve(keys);
    }

    #[inline]
    pub fn remove(&mut self, at: At) {
        let entry = self.entry(at);
        let (hash, text) = (entry.hash, F::outside_len(entry.key.slots()));
        self.index.remove(hash, at.0);
        self.vacant.push(at.0);
        self.dead_text += text;
        self.entries[at.0 as usize] = None;
    }

    /// Asks `keep` about each entry exactly once.
    pub fn retain(&mut self, mut keep: impl FnMut(&mut Entry<F, V>) -> bool) {
        for at in 0..self.entries.len() {
            if self.entries[at].as_mut().is_some_and(|entry| !keep(entry)) {
                self.remove(At(at as u32));
            }
        }
    }

    /// Gives back the memory of removed keys, once that is most of what the table takes.
    #[inline]
    pub fn tidy(&mut self) {
        if self.is_large() && 16 * self.len() < self.entries.len() {
            self.close_gaps();
        }
        if self.dead_text > SMALL.max(self.entries.len()) && self.dead_text > self.text.size() / 4 {
            self.renew_text();
        }
    }

    fn close_gaps(&mut self) {
        self.index = Index::for_keys(self.len());
        self.vacant = Vec::new();
        self.entries.retain(Option::is_some);
        self.entries.shrink_to_fit();
        for (position, entry) in (0..).zip(self.entries.iter().flatten()) {
            self.index.insert(entry.hash, position);
        }
    }

    fn renew_text(&mut self) {
        let fresh = Arena::default();
        for entry in self.entries() {
            // SAFETY: `fresh` becomes this table's arena. Should a clone panic, the keys that
            // point into it are only dropped, which reads no text.
            entry.key = unsafe { fresh.keep(entry.key.slots().clone()) };
        }
        (self.text, self.dead_text) = (fresh, 0);
    }

    pub fn entries(&mut self) -> impl Iterator<Item = &mut Entry<F, V>> {
        self.entries.iter_mut().flatten()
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
                let number = random.u32(..if seed % 2 == 0 { 2_000 } else { 12_000 });
                // Few hashes make long runs, and those at the top wrap round the end.
                let hash = (number / 4)
                    .wrapping_mul(1 + seed as u32 % 2 * 76)
                    .wrapping_sub(100);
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
                if step % 9_000 == 8_999 {
                    let (before, mut asked) = (table.len(), 0);
                    table.retain(|entry| {
                        asked += 1;
                        entry.value % 32 == 0
                    });
                    model.retain(|_, value| *value % 32 == 0);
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
