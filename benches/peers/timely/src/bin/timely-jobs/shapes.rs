//! Pairs go through dataflows of several shapes.

use std::time::Instant;

use timely::dataflow::channels::pact::Pipeline;
use timely::dataflow::operators::Operator;
use timely::worker::Worker;
use timely_jobs::{by_key, spread};
use workloads::jobs::Job;
use workloads::jobs::numbers::{Pair, pair};
use workloads::source::Ids;
use workloads::tally::Tally;

use crate::common::{
    BATCH, Batches, Input, Pact, Stream, Total, add_pair, keyed, run, run_with, step, sum,
};

fn chain<P: Pact<Pair>>(job: &Job, worker: &mut Worker, pact: fn() -> P) -> Tally {
    run(job, worker, pair, |pairs, total| {
        let last = (0..10).fold(pairs, |pairs, _| step(pairs, pact()));
        total.pairs(last, Pipeline);
    })
}

pub fn chain_in_place(job: &'static Job, worker: &mut Worker) -> Tally {
    chain(job, worker, || Pipeline)
}

pub fn chain_by_key(job: &'static Job, worker: &mut Worker) -> Tally {
    chain(job, worker, keyed)
}

pub fn fan_out(job: &'static Job, worker: &mut Worker) -> Tally {
    run(job, worker, pair, |pairs, total| {
        std::iter::repeat_n(pairs, 8).for_each(|pairs| total.pairs(pairs, Pipeline));
    })
}

fn sum_of_steps(pairs: Stream<Pair>, total: &Total) {
    sum(step(pairs, Pipeline), keyed(), total);
}

pub fn step_and_sum(job: &'static Job, worker: &mut Worker) -> Tally {
    run(job, worker, pair, sum_of_steps)
}

pub fn one_per_call(job: &'static Job, worker: &mut Worker) -> Tally {
    let send = |ids: Ids, input: &mut Input<Pair>| ids.for_each(|id| input.send(pair(id)));
    run_with(job, worker, BATCH, send, sum_of_steps)
}

/// Gives each key with how often it has come so far.
fn count(keys: Stream<u64>) -> Stream<Pair> {
    let pact = by_key(|&key, workers| spread(key, workers));
    keys.unary::<Batches<Pair>, _, _, _>(pact, "count", |_, _| {
        let (mut counts, mut results) = (foldhash::HashMap::<u64, u64>::default(), Vec::new());
        move |input, output| {
            input.for_each(|time, batch| {
                results.extend(batch.iter().map(|&key| {
                    let count = counts.entry(key).or_default();
                    *count += 1;
                    (key, *count)
                }));
                output.session(&time).give_container(&mut results);
                results.clear();
            });
        }
    })
}

pub fn running_counts(job: &'static Job, worker: &mut Worker) -> Tally {
    run(job, worker, key, |keys, total| {
        total.pairs(count(keys), Pipeline)
    })
}

pub fn start_up(job: &'static Job, worker: &mut Worker) -> Tally {
    run(job, worker, key, |keys, total| {
        total.gather(count(keys), Pipeline, |tally, pair| {
            job.first_result.get_or_init(Instant::now);
            add_pair(tally, pair);
        });
    })
}

fn key(id: u64) -> u64 {
    pair(id).0
}
