//! Pairs cross one edge with the like of each grouping, and are read.

use std::ops::Range;

use timely::dataflow::channels::pact::Pipeline;
use timely::worker::Worker;
use timely_jobs::{by_key, spread};
use workloads::jobs::Job;
use workloads::jobs::numbers::{Pair, hot_key, pair, task_of};
use workloads::source::Ids;
use workloads::tally::Tally;

use crate::common::{BATCH, Input, add_pair, addressed, keyed, run, run_with};

/// Sends each batch whole, to the workers that `choose` gives.
fn whole_batches(job: &Job, worker: &mut Worker, mut choose: impl FnMut() -> Range<u64>) -> Tally {
    let send = |ids: Ids, input: &mut Input<(u64, Vec<Pair>)>| {
        let workers = choose();
        let copies = std::iter::repeat_n(ids.map(pair).collect(), workers.clone().count());
        input.send_batch(&mut workers.zip(copies).collect());
    };
    run_with(job, worker, BATCH, send, |batches, total| {
        total.gather(batches, addressed(), |tally, (_, batch)| {
            batch.into_iter().for_each(|pair| add_pair(tally, pair));
        });
    })
}

pub fn shuffle(job: &'static Job, worker: &mut Worker) -> Tally {
    let mut turn = worker.index() as u64;
    whole_batches(job, worker, || {
        turn = (turn + 1) % job.tasks as u64;
        turn..turn + 1
    })
}

pub fn all(job: &'static Job, worker: &mut Worker) -> Tally {
    whole_batches(job, worker, || 0..job.tasks as u64)
}

pub fn global(job: &'static Job, worker: &mut Worker) -> Tally {
    whole_batches(job, worker, || 0..1)
}

pub fn local(job: &'static Job, worker: &mut Worker) -> Tally {
    run(job, worker, pair, |pairs, total| {
        total.pairs(pairs, Pipeline)
    })
}

pub fn fields(job: &'static Job, worker: &mut Worker) -> Tally {
    run(job, worker, pair, |pairs, total| {
        total.pairs(pairs, keyed())
    })
}

pub fn chosen(job: &'static Job, worker: &mut Worker) -> Tally {
    let pact = by_key(|&(key, _): &Pair, workers| task_of(key, workers));
    run(job, worker, pair, |pairs, total| total.pairs(pairs, pact))
}

pub fn partial_key(job: &'static Job, worker: &mut Worker) -> Tally {
    let mut sent = vec![0_u64; job.tasks];
    let less_used = by_key(move |&(key, _): &Pair, workers| {
        let first = spread(key, workers);
        let second = if first + 1 < workers { first + 1 } else { 0 };
        let is_second = sent[second as usize] < sent[first as usize];
        let worker = if is_second { second } else { first };
        sent[worker as usize] += 1;
        worker
    });
    run(job, worker, hot_key, |pairs, total| {
        total.pairs(pairs, less_used)
    })
}
