//! Values are summed by keys of several kinds.

use std::hash::{BuildHasher, Hash};

use compact_str::CompactString;
use foldhash::fast::FixedState;
use hashbrown::HashTable;
use timely::ExchangeData;
use timely::worker::Worker;
use timely_jobs::{by_key, spread};
use workloads::jobs::Job;
use workloads::jobs::keys::{self, Account};
use workloads::jobs::numbers::Pair;
use workloads::tally::Tally;

use crate::common::{SHORT_BATCH, addressed, keyed, run, run_with, sum, sum_in};
use crate::rows::{Rows, parted};

#[inline]
fn hash(key: impl Hash) -> u64 {
    FixedState::default().hash_one(key)
}

pub fn number(job: &Job, worker: &mut Worker, pair: impl Fn(u64) -> Pair) -> Tally {
    run(job, worker, pair, |pairs, total| sum(pairs, keyed(), total))
}

pub fn account(job: &'static Job, worker: &mut Worker) -> Tally {
    let choose = |(account, _): &(Account, u64), workers| spread(hash(account), workers);
    run(job, worker, keys::account, |pairs, total| {
        sum(pairs, by_key(choose), total);
    })
}

pub fn text(job: &Job, worker: &mut Worker, texts: &'static [String]) -> Tally {
    text_and(job, worker, |id| {
        let (text, value) = keys::text(texts, id);
        (text, (), value)
    })
}

pub fn compound(job: &'static Job, worker: &mut Worker) -> Tally {
    text_and(job, worker, keys::compound)
}

/// A key is a text and an `R`. It is hashed once, and its hash travels with it.
fn text_and<R: ExchangeData + Copy + Hash + Eq>(
    job: &Job,
    worker: &mut Worker,
    tuple: impl Fn(u64) -> (&'static str, R, u64),
) -> Tally {
    let send = parted(job.tasks, |id| {
        let (text, rest, value) = tuple(id);
        let hash = hash((text, rest));
        (spread(hash, job.tasks as u64), (hash, rest, value), [text])
    });
    let add = |sums: &mut HashTable<(CompactString, R, u64)>, (_, rows): &(u64, Rows<_, 1>)| {
        rows.for_each(|(hashed, rest, value), [text]| {
            match sums.find_mut(hashed, |it| it.1 == rest && it.0.as_bytes() == text) {
                Some((.., sum)) => *sum += value,
                None => {
                    let entry = (CompactString::from_utf8_lossy(text), rest, value);
                    sums.insert_unique(hashed, entry, |it| hash((it.0.as_str(), it.1)));
                }
            }
        });
    };
    run_with(job, worker, SHORT_BATCH, send, |rows, total| {
        let sums = |table: HashTable<_>| table.into_iter().map(|(_, _, sum)| sum);
        sum_in(rows, addressed(), total, add, sums);
    })
}
