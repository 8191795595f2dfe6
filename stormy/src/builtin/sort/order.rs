//! Sorts keys that are strings of bytes, a few bytes at a time, so that each comparison is of two
//! integers that are already in the cache.

use super::key::SortKey;
use crate::error::Result;
use crate::memory::{prefetch, push_large, reserve_large};
use crate::tuple::text::padded;

/// How many bytes of its key an entry holds.
const STEP: usize = 12;
/// Fewer entries than this are not worth a thread.
const PARALLEL: usize = 1 << 14;

/// How many runs of ties have their keys fetched at once.
const TOGETHER: usize = 128;

/// Part of a key, followed by the index of its tuple, which breaks ties.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Entry(u128);

impl Entry {
    #[inline]
    fn new(bytes: &[u8], index: u32) -> Self {
        let (low, high) = padded(&bytes[..bytes.len().min(STEP)]);
        Self(u128::from(low.swap_bytes()) << 64 | u128::from(high.swap_bytes() | u64::from(index)))
    }

    #[inline]
    pub fn index(self) -> usize {
        self.0 as u32 as usize
    }

    fn ties_with(&self, other: &Self) -> bool {
        self.0 >> 32 == other.0 >> 32
    }
}

#[derive(Default)]
pub(super) struct Order {
    entries: Vec<Entry>,
    rests: Rests,
    scratch: Vec<u8>,
}

/// What each key has after its first step, back to back.
#[derive(Default)]
struct Rests {
    bytes: Vec<u8>,
    ends: Vec<usize>,
}

impl Rests {
    fn of(&self, index: usize) -> &[u8] {
        &self.bytes[index.checked_sub(1).map_or(0, |before| self.ends[before])..self.ends[index]]
    }
}

impl Order {
    #[inline]
    pub fn push(&mut self, key: impl FnOnce(SortKey) -> SortKey) -> Result<()> {
        let index = u32::try_from(self.entries.len())
            .map_err(|_| "too many tuples to sort: the limit is 2^32")?;
        self.scratch.clear();
        self.scratch = key(SortKey(std::mem::take(&mut self.scratch))).0;
        push_large(&mut self.entries, Entry::new(&self.scratch, index));
        if let Some(rest) = self.scratch.get(STEP..) {
            reserve_large(&mut self.rests.bytes, rest.len());
            self.rests.bytes.extend_from_slice(rest);
        }
        push_large(&mut self.rests.ends, self.rests.bytes.len());
        Ok(())
    }

    pub fn sorted(mut self) -> Vec<Entry> {
        let threads = crate::cores();
        in_parts(
            &mut self.entries,
            threads,
            &<[Entry]>::sort_unstable,
            |entries| {
                let middle = entries.len() / 2;
                entries.select_nth_unstable(middle);
                middle
            },
        );
        in_parts(
            &mut self.entries,
            threads,
            &|entries| break_ties(entries, &self.rests),
            |entries| {
                let middle = entries[entries.len() / 2];
                entries.partition_point(|entry| *entry < middle || entry.ties_with(&middle))
            },
        );
        self.entries
    }
}

/// Runs `work` on parts of `entries` at once, cutting them where `cut` says.
fn in_parts(
    entries: &mut [Entry],
    threads: usize,
    work: &(dyn Fn(&mut [Entry]) + Sync),
    cut: fn(&mut [Entry]) -> usize,
) {
    if threads < 2 || entries.len() < PARALLEL {
        return work(entries);
    }
    let at = cut(entries);
    let (low, high) = entries.split_at_mut(at);
    std::thread::scope(|scope| {
        scope.spawn(|| in_parts(low, threads / 2, work, cut));
        in_parts(high, threads - threads / 2, work, cut);
    });
}

/// Sorts each run of equal entries by the further steps of their keys.
fn break_ties(entries: &mut [Entry], rests: &Rests) {
    let mut runs = ties_in(entries).peekable();
    while runs.peek().is_some() {
        // A few runs at a time go through all their steps, while their keys are in the cache.
        let (mut ties, mut depth) = (Vec::from_iter(runs.by_ref().take(TOGETHER)), 0);
        while !ties.is_empty() {
            ties = take_step(ties, rests, depth);
            depth += STEP;
        }
    }
}

fn ties_in(entries: &mut [Entry]) -> impl Iterator<Item = &mut [Entry]> {
    let runs = entries.chunk_by_mut(Entry::ties_with);
    runs.filter(|run| run.len() > 1)
}

/// Sorts each run by the step at `depth`, and returns those that still tie.
fn take_step<'e>(runs: Vec<&'e mut [Entry]>, rests: &Rests, depth: usize) -> Vec<&'e mut [Entry]> {
    let indices = || runs.iter().flat_map(|run| run.iter().map(|it| it.index()));
    indices().for_each(|index| prefetch(rests.ends.as_ptr().wrapping_add(index)));
    indices().for_each(|index| prefetch(rests.of(index).as_ptr().wrapping_add(depth)));
    let mut ties = Vec::new();
    for run in runs {
        let mut goes_on = false;
        for entry in run.iter_mut() {
            let rest = rests.of(entry.index()).get(depth..).unwrap_or_default();
            goes_on |= !rest.is_empty();
            *entry = Entry::new(rest, entry.index() as u32);
        }
        if goes_on {
            run.sort_unstable();
            ties.extend(ties_in(run));
        }
    }
    ties
}

#[cfg(test)]
mod tests {
    use std::cmp::Reverse;

    use super::*;

    #[test]
    fn agrees_with_a_stable_sort() {
        let mut random = fastrand::Rng::with_seed(7);
        for len in [0, 1, 50, if cfg!(miri) { 60 } else { 2 * PARALLEL }] {
            let tuple = |_| {
                let text: String = (0..random.usize(..30))
                    .map(|_| random.choice(['\0', 'a', 'a', 'a', 'a', 'é']).unwrap())
                    .collect();
                let bytes: Vec<u8> = (0..random.usize(..3))
                    .map(|_| random.choice([0, 1, 255]).unwrap())
                    .collect();
                let number = random
                    .choice([i64::MIN, -257, -256, -1, 0, 1, 255, 256, i64::MAX])
                    .unwrap();
                (
                    random.bool().then_some(number),
                    Reverse(bytes),
                    text,
                    Reverse(random.i8(-2..2)),
                )
            };
            let tuples: Vec<_> = (0..len).map(tuple).collect();
            let mut order = Order::default();
            for (number, Reverse(bytes), text, Reverse(small)) in &tuples {
                let float = f64::from(*small) / 2.0;
                order
                    .push(|key| {
                        key.ascending(number)
                            .descending(bytes)
                            .ascending(text)
                            .descending(float)
                    })
                    .unwrap();
            }
            let mut expected: Vec<_> = (0..len).collect();
            expected.sort_by_key(|&index| &tuples[index]);
            assert_eq!(
                order
                    .sorted()
                    .into_iter()
                    .map(Entry::index)
                    .collect::<Vec<_>>(),
                expected
            );
        }
    }
}
