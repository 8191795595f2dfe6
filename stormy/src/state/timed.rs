//! A table whose keys come due, for timers, windows and joins.

use std::collections::BTreeMap;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::arena::Kept;
use super::journaled::Journaled;
use super::stored::{Section, Sieve, Stored};
use super::table::{At, BLOCK, Guess, Table};
use crate::error::Result;
use crate::tuple::hash::KeySchema;
use crate::tuple::schema::{Row, Slots};

pub(crate) struct Timed<K: KeySchema, V> {
    table: Journaled<K, Scheduled<V>>,
    /// The hashes of the keys that are due at each time. A key that was removed or brought forward
    /// leaves its hash behind, and is not found when that time comes.
    agenda: BTreeMap<i64, Vec<u32>>,
    listed: usize,
    /// Whether keys were restored since the agenda was made.
    is_stale: bool,
}

/// A value, and the time under which the agenda lists it.
#[derive(Serialize, Deserialize)]
pub(crate) struct Scheduled<V>(i64, V);

const UNLISTED: i64 = i64::MAX;

impl<V: Default> Default for Scheduled<V> {
    fn default() -> Self {
        Self(UNLISTED, V::default())
    }
}

impl<K: KeySchema, V: Default> Timed<K, V> {
    pub fn new() -> Self {
        Self {
            table: Journaled::new(),
            agenda: BTreeMap::new(),
            listed: 0,
            is_stale: false,
        }
    }

    pub fn len(&self) -> usize {
        self.table.len()
    }

    #[inline(always)]
    pub fn table(&self) -> &Table<K::Fields, Scheduled<V>> {
        self.table.table()
    }

    /// The key's value, to be changed and then [scheduled](Self::schedule).
    #[inline(always)]
    pub fn open<'k>(
        &mut self,
        lead: (u32, Guess),
        is_key: impl Fn(&Kept<K::Fields>) -> bool,
        key: impl FnOnce() -> Slots<'k, K>,
    ) -> (At, &mut V) {
        let (at, entry) = self.table.open(lead, is_key, key);
        (at, &mut entry.value.1)
    }

    pub fn open_key(&mut self, hash: u32, key: &Slots<'_, K>) -> (At, &mut V) {
        let (at, entry) = self.table.open_key(hash, key);
        (at, &mut entry.value.1)
    }

    #[inline(always)]
    pub fn get_mut(&mut self, at: At) -> &mut V {
        &mut self.table.entry(at).value.1
    }

    pub fn key_row(&mut self, at: At) -> Row<'_, K> {
        K::from_fields(self.table.entry(at).key.view())
    }

    pub fn key(&mut self, at: At) -> (u32, &Slots<'_, K>) {
        let entry = self.table.entry(at);
        (entry.hash(), entry.key.slots())
    }

    /// Has the key come due by `due`, or removes it if nothing is.
    #[inline]
    pub fn schedule(&mut self, at: At, due: Option<i64>) {
        let Some(due) = due else {
            return self.table.remove(at);
        };
        let entry = self.table.entry(at);
        let due = due.min(UNLISTED - 1);
        if due < entry.value.0 {
            entry.value.0 = due;
            let hash = entry.hash();
            self.list(due, hash);
        }
    }

    fn list(&mut self, due: i64, hash: u32) {
        self.agenda.entry(due).or_default().push(hash);
        self.listed += 1;
        self.is_stale |= self.listed > 4 * self.table.len() + (64 << 10);
    }

    /// No key is due before this.
    pub fn next_due(&mut self) -> Option<i64> {
        if std::mem::take(&mut self.is_stale) {
            self.agenda.clear();
            for entry in self.table.peek() {
                let hashes = self.agenda.entry(entry.value.0).or_default();
                hashes.push(entry.hash());
            }
            self.listed = self.table.len();
        }
        self.agenda.first_key_value().map(|(&due, _)| due)
    }

    /// Opens the key that is due first, by `limit`, and says when. It must be scheduled again.
    /// `prefetch` is shown the values of keys that are soon to follow.
    pub fn pop_due(&mut self, limit: i64, prefetch: impl Fn(&V)) -> Option<(At, i64)> {
        loop {
            let due = self.next_due().filter(|&due| due <= limit)?;
            let mut first = self.agenda.first_entry()?;
            let hash = first.get_mut().pop()?;
            self.listed -= 1;
            let rest = first.get();
            if rest.is_empty() {
                first.remove();
            } else if rest.len() % BLOCK == 0 {
                self.table
                    .table()
                    .fetch(rest.iter().rev().copied(), |it| prefetch(&it.1));
            }
            if let Some(at) = self.table.reopen(hash, |entry| entry.value.0 == due) {
                self.table.entry(at).value.0 = UNLISTED;
                return Some((at, due));
            }
        }
    }
}

impl<K: KeySchema, V: Default + Serialize + DeserializeOwned> Stored for Timed<K, V> {
    fn open_journal(&mut self, keys: usize) {
        self.table.open_journal(keys);
    }

    fn restore(&mut self, section: &Section, sieve: Sieve) -> Result<()> {
        self.is_stale = true;
        self.table.restore(section, sieve)
    }

    fn save(&mut self, whole: bool) -> Result<Section> {
        self.table.save(whole)
    }
}
