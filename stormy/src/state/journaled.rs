//! A table that knows which of its keys changed since the last checkpoint, and when each was last used.
//!
//! Both are in an entry's stamp, so a tuple pays one comparison for the two.

use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::arena::Kept;
use super::stored::{Section, Sieve, Stored};
use super::table::{At, BLOCK, Entry, Guess, NO_GUESSES, Table};
use crate::error::{Error, Result};
use crate::tuple::codec::{KeyCodec, decode, decoder, encode};
use crate::tuple::field::Field;
use crate::tuple::hash::{KeySchema, WHOLE_KEY, owner};
use crate::tuple::schema::Slots;

/// A checkpoint has the key, so removing it must be recorded.
const SAVED: u32 = 1;
const CHANGED: u32 = 2;
/// The rest of a stamp counts ticks, and wraps.
const TICK: u32 = 4;
const TICKS_TO_LIVE: u32 = 8;

/// In a record, this follows the key where there is no state. Any other number is followed by a state,
/// and is the time of its last use plus one.
const REMOVED: u64 = 0;

pub(crate) struct Journaled<K: KeySchema, V> {
    table: Table<K::Fields, V>,
    /// What an entry's stamp becomes when it is used.
    stamp: u32,
    expiry: Option<Expiry>,
    journal: Option<Journal<K::Fields>>,
}

#[derive(Clone, Copy)]
struct Expiry {
    /// In milliseconds.
    tick: i64,
    /// Ticks since the epoch.
    now: i64,
}

impl Expiry {
    fn stamp(ticks: i64) -> u32 {
        (ticks as u32).wrapping_mul(TICK)
    }

    fn age(self, stamp: u32) -> u32 {
        Self::stamp(self.now).wrapping_sub(stamp & !(TICK - 1)) / TICK
    }
}

struct Journal<F: Field> {
    codec: KeyCodec<F>,
    /// The hashes of the keys that changed, unless all may have.
    changed: Option<Vec<u32>>,
    /// The start of the next section.
    removals: Vec<u8>,
    removed: u64,
    /// The size of the last section, which is a good guess at the next.
    last_len: usize,
    /// Kept for `save`, since a removal cannot fail.
    fault: Option<Error>,
}

impl<F: Field> Journal<F> {
    fn note_removal<V>(&mut self, entry: &Entry<F, V>) {
        if entry.stamp & SAVED != 0 {
            self.removed += 1;
            let written = (self.codec.write)(&entry.key.view(), &mut self.removals)
                .and_then(|()| encode(&REMOVED, &mut self.removals));
            self.fault = self.fault.take().or(written.err());
        }
    }
}

impl<K: KeySchema, V: Default> Journaled<K, V> {
    pub fn new() -> Self {
        Self {
            table: Table::new(),
            stamp: CHANGED,
            expiry: None,
            journal: None,
        }
    }

    pub fn len(&self) -> usize {
        self.table.len()
    }

    #[inline(always)]
    pub fn table(&self) -> &Table<K::Fields, V> {
        &self.table
    }

    /// The key's entry, to be changed. It starts with the default value.
    #[inline(always)]
    pub fn open<'k>(
        &mut self,
        lead: (u32, Guess),
        is_key: impl Fn(&Kept<K::Fields>) -> bool,
        key: impl FnOnce() -> Slots<'k, K>,
    ) -> (At, &mut Entry<K::Fields, V>) {
        let (at, entry) = self
            .table
            .get_or_insert(lead, is_key, || (key(), V::default()));
        if entry.stamp ^ self.stamp > SAVED {
            Self::restamp(entry, self.stamp, &mut self.journal);
        }
        (at, entry)
    }

    /// Like `open`, for a key that is kept elsewhere.
    pub fn open_key(&mut self, hash: u32, key: &Slots<'_, K>) -> (At, &mut Entry<K::Fields, V>) {
        self.open(
            (hash, Guess::default()),
            |kept| K::same(kept.slots(), key),
            || key.clone(),
        )
    }

    /// An entry that is wanted, to be changed.
    pub fn reopen(
        &mut self,
        hash: u32,
        is_wanted: impl Fn(&Entry<K::Fields, V>) -> bool,
    ) -> Option<At> {
        let at = self.table.find(hash, is_wanted)?;
        Self::restamp(self.table.entry(at), self.stamp, &mut self.journal);
        Some(at)
    }

    #[cold]
    fn restamp(
        entry: &mut Entry<K::Fields, V>,
        stamp: u32,
        journal: &mut Option<Journal<K::Fields>>,
    ) {
        if entry.stamp & CHANGED == 0
            && let Some(Journal {
                changed: Some(changed),
                ..
            }) = journal
        {
            changed.push(entry.hash());
        }
        entry.stamp = stamp | entry.stamp & SAVED;
    }

    /// An entry that is open.
    #[inline(always)]
    pub fn entry(&mut self, at: At) -> &mut Entry<K::Fields, V> {
        self.table.entry(at)
    }

    pub fn remove(&mut self, at: At) {
        if let Some(journal) = &mut self.journal {
            journal.note_removal(self.table.entry(at));
        }
        self.table.remove(at);
        self.table.tidy();
    }

    fn note_that_all_may_change(&mut self) {
        if let Some(journal) = self.journal.as_mut().filter(|_| self.table.len() > 0) {
            journal.changed = None;
        }
    }

    /// Every entry, to be changed. This does not count as a use.
    pub fn entries(&mut self) -> impl Iterator<Item = &mut Entry<K::Fields, V>> {
        self.note_that_all_may_change();
        self.table.entries()
    }

    pub fn peek(&mut self) -> impl Iterator<Item = &Entry<K::Fields, V>> {
        self.table.entries().map(|entry| &*entry)
    }

    /// Keeps some entries, which may be changed.
    pub fn retain(&mut self, keep: impl FnMut(&mut Entry<K::Fields, V>) -> bool) {
        self.note_that_all_may_change();
        self.remove_unless(keep);
    }

    fn remove_unless(&mut self, mut keep: impl FnMut(&mut Entry<K::Fields, V>) -> bool) {
        self.table.retain(|entry| {
            let kept = keep(entry);
            if let Some(journal) = self.journal.as_mut().filter(|_| !kept) {
                journal.note_removal(entry);
            }
            kept
        });
        self.table.tidy();
    }

    /// Lets keys go between `life` and an eighth more after their last use. The table must be empty.
    pub fn expire_after(&mut self, life: Duration, now: i64) {
        let tick = life.as_millis().div_ceil(TICKS_TO_LIVE.into());
        self.expiry = Some(Expiry {
            tick: tick.clamp(1, 1 << 60) as i64,
            now: i64::MIN,
        });
        self.expire(now);
    }

    /// Removes the keys that have expired, and says when more may have.
    pub fn expire(&mut self, now: i64) -> Option<i64> {
        let expiry = self.expiry.as_mut()?;
        let ticks = now / expiry.tick;
        if ticks > expiry.now {
            let all = ticks.saturating_sub(expiry.now) > TICKS_TO_LIVE.into();
            expiry.now = ticks;
            self.stamp = Expiry::stamp(ticks) | CHANGED;
            let expiry = *expiry;
            self.remove_unless(|entry| !all && expiry.age(entry.stamp) <= TICKS_TO_LIVE);
        }
        self.expiry
            .filter(|_| self.table.len() > 0)
            .map(|expiry| (expiry.now + 1) * expiry.tick)
    }

    /// The stamp of a restored entry, unless it has expired.
    fn restored_stamp(&self, used: u64) -> Option<u32> {
        let Some(expiry) = self.expiry else {
            return Some(SAVED);
        };
        let ticks = match used {
            0 => expiry.now,
            _ => (used as i64 / expiry.tick).min(expiry.now),
        };
        (expiry.now - ticks <= TICKS_TO_LIVE.into()).then(|| Expiry::stamp(ticks) | SAVED)
    }
}

impl<K: KeySchema, V: Default + Serialize + DeserializeOwned> Stored for Journaled<K, V> {
    fn open_journal(&mut self, keys: usize) {
        self.table.reserve(keys);
        self.journal = K::codec().map(|codec| Journal {
            codec,
            changed: Some(Vec::new()),
            removals: Vec::new(),
            removed: 0,
            last_len: 0,
            fault: None,
        });
    }

    fn restore(&mut self, section: &Section, sieve: Sieve) -> Result<()> {
        let read_key = self.journal.as_ref().expect("opened").codec.read;
        let mut input = decoder(&section.bytes);
        // Read a few at a time, so that their buckets are fetched together.
        let mut batch = Vec::with_capacity(BLOCK);
        let mut guesses = NO_GUESSES;
        for left in (0..section.records).rev() {
            let key = read_key(&mut input)?;
            let state = match decode::<u64>(&mut input)? {
                REMOVED => None,
                used => Some((used - 1, decode::<V>(&mut input)?)),
            };
            if let Some(hash) = sift::<K>(&key, sieve)? {
                self.table.prefetch(hash);
                batch.push((hash, key, state));
            }
            if batch.len() < BLOCK && left > 0 {
                continue;
            }
            (self.table).look_ahead(batch.iter().map(|&(hash, ..)| hash), &mut guesses);
            for ((hash, key, state), guess) in batch.drain(..).zip(guesses) {
                let state =
                    state.and_then(|(used, state)| Some((self.restored_stamp(used)?, state)));
                let key = K::Fields::pack(K::Fields::borrow(&key));
                let (at, entry) = self.table.get_or_insert(
                    (hash, guess),
                    |kept| K::same(kept.slots(), &key),
                    || (key.clone(), V::default()),
                );
                match state {
                    Some(state) => (entry.stamp, entry.value) = state,
                    None => self.table.remove(at),
                }
            }
        }
        Ok(())
    }

    fn save(&mut self, whole: bool) -> Result<Section> {
        let journal = self.journal.as_mut().expect("opened");
        if let Some(fault) = journal.fault.take() {
            return Err(fault);
        }
        let changed = journal.changed.replace(Vec::new());
        let mut bytes = std::mem::take(&mut journal.removals);
        let mut records = std::mem::take(&mut journal.removed);
        let is_changed = records > 0 || changed.as_ref().is_none_or(|keys| !keys.is_empty());
        // Where most keys changed, a pass over all of them is quicker than finding each.
        let changed = changed.filter(|keys| !whole && 2 * keys.len() < self.table.len());
        let whole = changed.is_none();
        if whole {
            bytes.clear();
            records = 0;
        }
        if is_changed {
            bytes.reserve(journal.last_len + journal.last_len / 8);
        }
        let (write_key, expiry) = (journal.codec.write, self.expiry);
        let mut write = |entry: &mut Entry<K::Fields, V>| {
            entry.stamp = entry.stamp & !CHANGED | SAVED;
            records += 1;
            let used = expiry.map_or(0, |expiry| {
                (expiry.now - i64::from(expiry.age(entry.stamp)) + 1) * expiry.tick - 1
            });
            write_key(&entry.key.view(), &mut bytes)?;
            encode(&(used as u64 + 1), &mut bytes)?;
            encode(&entry.value, &mut bytes)
        };
        match changed {
            None => self.table.entries().try_for_each(write)?,
            Some(hashes) => {
                for (index, &hash) in hashes.iter().enumerate() {
                    if index % BLOCK == 0 {
                        self.table.fetch(hashes[index..].iter().copied(), |_| {});
                    }
                    if let Some(at) = self.table.find(hash, |entry| entry.stamp & CHANGED != 0) {
                        write(self.table.entry(at))?;
                    }
                }
            }
        }
        journal.last_len = bytes.len();
        Ok(Section {
            bytes: bytes.into(),
            records,
            keys: self.table.len() as u64,
            whole,
            changed: is_changed,
        })
    }
}

/// The hash by which the table finds a stored key, if it is this task's.
fn sift<K: KeySchema>(key: &<K::Fields as Field>::Owned, sieve: Sieve) -> Result<Option<u32>> {
    let key = K::Fields::pack(K::Fields::borrow(key));
    let hash = K::hash_of(&key, WHOLE_KEY, sieve.hasher);
    let Some(part) = sieve.part else {
        return Ok(Some(hash as u32));
    };
    let routed = match part {
        WHOLE_KEY => hash,
        _ => K::hash_of(&key, part, sieve.hasher),
    };
    if sieve
        .writer
        .is_some_and(|writer| owner(routed, writer.tasks) != writer.task)
    {
        return Err(
            "a stored key no longer hashes as it did, so its type's `Hash` has changed".into(),
        );
    }
    Ok((owner(routed, sieve.reader.tasks) == sieve.reader.task).then_some(hash as u32))
}
