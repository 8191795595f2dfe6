//! The hash table behind keyed state.
//!
//! It takes the hash that the sender already computed, keeps short keys and their state side by side,
//! and can be told ahead of time which keys are next. A general map offers none of the three.

use std::num::NonZeroU32;

use super::arena::{Arena, Kept};
use super::index::Index;
use crate::memory::{prefetch_whole, push_large, reserve_large};
use crate::tuple::field::Field;

/// Fewer bytes than this stay in the cache, and are not worth giving back.
const SMALL: usize = 128 << 10;
/// How many keys are fetched together: enough to hide a trip to memory.
pub(crate) const BLOCK: usize = 64;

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

/// Where a key's entry probably is. A wrong one costs only time.
#[derive(Clone, Copy, Default)]
pub(crate) struct Guess(u32);

pub(crate) type Guesses = [Guess; BLOCK];

pub(crate) const NO_GUESSES: Guesses = [Guess(0); BLOCK];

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

/// Has `guess` go over a block of hashes, and says how many that was.
#[inline]
fn guess_all<E>(
    index: &Index,
    entries: &[E],
    hashes: impl Iterator<Item = u32>,
    guesses: &mut Guesses,
    guess: impl Fn(&Index, u32) -> u32,
) -> usize {
    let mut count = 0;
    for (place, hash) in guesses.iter_mut().zip(hashes) {
        place.0 = guess(index, hash);
        prefetch_whole(entries.as_ptr().wrapping_add(place.0 as usize));
        count += 1;
    }
    count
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

    /// Guesses the entries of the next block of keys and starts fetching them, and after that the
    /// buckets of the block that follows.
    #[inline(never)]
    pub fn look_ahead(&self, hashes: impl Iterator<Item = u32> + Clone, guesses: &mut Guesses) {
        let Self { index, entries, .. } = self;
        let guessed = if index.is_large() {
            let guess = |index: &Index, hash| index.guess(tagged(hash));
            let guessed = guess_all(index, entries, hashes.clone(), guesses, guess);
            let later = hashes.take(2 * BLOCK).skip(BLOCK);
            later.for_each(|hash| index.prefetch(hash));
            guessed
        } else {
            guess_all(index, entries, hashes, guesses, Index::glance)
        };
        // Where most keys are long, and their text is too much for the cache.
        if self.text.size() > (4 << 20).max(32 * self.len()) {
            let entries = guesses[..guessed]
                .iter()
                .filter_map(|&guess| self.guessed(guess));
            entries.for_each(|entry| entry.key.prefetch_text());
        }
    }

    /// Starts fetching the bucket of a key that will be in the next block.
    #[inline(always)]
    pub fn prefetch(&self, hash: u32) {
        self.index.prefetch(hash);
    }

    /// Like `look_ahead`, for keys that will be found by more than their hashes. `then` may start
    /// fetching what their values point at.
    pub fn fetch(&self, hashes: impl Iterator<Item = u32> + Clone, then: impl Fn(&V)) {
        let mut guesses = NO_GUESSES;
        self.look_ahead(hashes, &mut guesses);
        let entries = guesses.iter().filter_map(|&guess| self.guessed(guess));
        entries.for_each(|entry| then(&entry.value));
    }

    #[inline(always)]
    fn guessed(&self, guess: Guess) -> Option<&Entry<F, V>> {
        self.entries.get(guess.0 as usize)?.as_ref()
    }

    #[inline(always)]
    pub fn find(&self, hash: u32, is_wanted: impl Fn(&Entry<F, V>) -> bool) -> Option<At> {
        let position = self.index.find(
            tagged(hash),
            #[inline(always)]
            |position| {
                (self.guessed(Guess(position)))
                    .is_some_and(|entry| entry.hash == tagged(hash) && is_wanted(entry))
            },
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
        (hash, guess): (u32, Guess),
        is_key: impl Fn(&Kept<F>) -> bool,
        new: impl FnOnce() -> (F::Slot<'k>, V),
    ) -> (At, &mut Entry<F, V>) {
        match self.guessed(guess) {
            Some(entry) if is_key(&entry.key) => (At(guess.0), self.entry(At(guess.0))),
            _ => self.find_or_insert(hash, is_key, new),
        }
    }

    #[cold]
    #[inline(never)]
    fn find_or_insert<'k>(
        &mut self,
        hash: u32,
        is_key: impl Fn(&Kept<F>) -> bool,
        new: impl FnOnce() -> (F::Slot<'k>, V),
    ) -> (At, &mut Entry<F, V>) {
        if let Some(at) = self.find(hash, |entry| is_key(&entry.key)) {
            return (at, self.entry(at));
        }
        if self.index.is_full() {
            // Vacated buckets may be what fills it, and then it need not grow.
            self.reindex(self.index.room().max(self.len() / 2 * 3));
        }
        let position = self.vacant.pop().unwrap_or_else(|| {
            push_large(&mut self.entries, None);
            self.entries.len() as u32 - 1
        });
        if let Some(&later) = self.vacant.iter().nth_back(8) {
            prefetch_whole(self.entries.as_ptr().wrapping_add(later as usize));
        }
        let (place, hash) = (&mut self.entries[position as usize], tagged(hash));
        let entry = place.get_or_insert_with(|| {
            let (key, value) = new();
            Entry {
                hash,
                stamp: 0,
                // SAFETY: the key stays in this table, beside the arena.
                key: unsafe { self.text.keep(key) },
                value,
            }
        });
        self.index.insert(hash, position);
        (At(position), entry)
    }

    pub fn reserve(&mut self, keys: usize) {
        if keys > self.index.room() {
            self.reindex(keys);
        }
        let more = keys.saturating_sub(self.entries.len());
        reserve_large(&mut self.entries, more);
    }

    /// Earlier keys go in first, and so get the best buckets. They are the likeliest to be frequent.
    #[inline(never)]
    fn reindex(&mut self, keys: usize) {
        // The old one goes first, so that the new one can have its memory.
        self.index = Index::for_keys(0);
        self.index = Index::for_keys(keys);
        for (position, entry) in self.entries.iter().enumerate() {
            if let Some(Some(later)) = self.entries.get(position + BLOCK / 2) {
                self.index.prefetch(later.hash());
            }
            if let Some(entry) = entry {
                self.index.insert(entry.hash, position as u32);
            }
        }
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
        if size_of_val(&self.entries[..]) > SMALL && 16 * self.len() < self.entries.len() {
            self.close_gaps();
        }
        if self.dead_text > SMALL.max(self.entries.len()) && self.dead_text > self.text.size() / 4 {
            self.renew_text();
        }
    }

    fn close_gaps(&mut self) {
        self.vacant = Vec::new();
        self.entries.retain(Option::is_some);
        self.entries.shrink_to_fit();
        self.reindex(2 * self.len());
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
            let mut guesses = NO_GUESSES;
            for step in 0..if cfg!(miri) { 300 } else { 20_000 } {
                let number = random.u32(..if seed % 2 == 0 { 2_000 } else { 12_000 });
                // Few hashes make long runs, and those at the top wrap round the end.
                let hash = (number / 4)
                    .wrapping_mul(1 + seed as u32 % 2 * 76)
                    .wrapping_sub(100);
                let key = format!("{number:0width$}", width = number as usize % 600);
                // Otherwise the guess is for another key.
                if random.bool() {
                    table.look_ahead([hash].into_iter(), &mut guesses);
                }
                let is_key = |kept: &Kept<Text>| kept.view().0 == key;
                let (at, entry) =
                    table.get_or_insert((hash, guesses[0]), is_key, || (Text::pack((&key, ())), 0));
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
