//! Timely has no acks. Its nearest to holding is to keep a capability, and to a replay, a feedback edge.

use timely::dataflow::channels::pact::Pipeline;
use timely::dataflow::operators::generic::OutputBuilder;
use timely::dataflow::operators::generic::builder_rc::OperatorBuilder;
use timely::dataflow::operators::{Capability, Concat, ConnectLoop, Feedback, Operator};
use timely::worker::Worker;
use workloads::jobs::Job;
use workloads::jobs::numbers::{self, HELD, Pair, pair};
use workloads::tally::Tally;

use crate::common::{Batches, Stream, add_pair, keyed, run, sum};

/// The frontier does not pass a tuple until the tally of its group has been sent.
fn gather(pairs: Stream<Pair>) -> Stream<Tally> {
    pairs.unary_frontier::<Batches<Tally>, _, _, _>(keyed(), "gather", |_, _| {
        let (mut tally, mut held) = (Tally::default(), 0);
        let mut earliest = None::<Capability<u64>>;
        move |(input, frontier), output| {
            input.for_each(|time, batch| {
                let mut rest = &batch[..];
                while !rest.is_empty() {
                    let times = earliest.take().into_iter().chain(time.retain_least(0));
                    earliest = times.min_by_key(|it| *it.time());
                    let some;
                    (some, rest) = rest.split_at(rest.len().min(HELD - held));
                    some.iter().for_each(|&pair| add_pair(&mut tally, pair));
                    held = (held + some.len()) % HELD;
                    if let Some(time) = earliest.take_if(|_| held == 0) {
                        output.session(&time).give(std::mem::take(&mut tally));
                    }
                }
            });
            if let Some(time) = earliest.take_if(|_| frontier.is_empty()) {
                output.session(&time).give(tally);
            }
        }
    })
}

pub fn held(job: &'static Job, worker: &mut Worker) -> Tally {
    run(job, worker, pair, |pairs, total| {
        total.gather(gather(pairs), Pipeline, Tally::merge);
    })
}

/// A key, a value, and whether this is a replay.
type Attempt = (u64, u64, bool);

/// Gives the results, and the replays of the attempts that failed.
fn flaky(attempts: Stream<Attempt>) -> (Stream<Pair>, Stream<Attempt>) {
    let mut builder = OperatorBuilder::new("flaky".into(), attempts.scope());
    let mut input = builder.new_input(attempts, Pipeline);
    let ((passed, results), (failed, replays)) = (builder.new_output(), builder.new_output());
    let mut passed = OutputBuilder::<_, Batches<Pair>>::from(passed);
    let mut failed = OutputBuilder::<_, Batches<Attempt>>::from(failed);
    builder.build(|_| {
        let mut results = Vec::new();
        move |_| {
            let (mut passed, mut failed) = (passed.activate(), failed.activate());
            input.for_each(|time, batch| {
                let mut failed = failed.session(&time);
                results.clear();
                results.reserve(batch.len());
                for &(key, value, is_replay) in batch.iter() {
                    if numbers::fails(value) && !is_replay {
                        failed.give((key, value, true));
                    } else {
                        results.push(numbers::step(key, value));
                    }
                }
                passed.session(&time).give_container(&mut results);
            });
        }
    });
    (results, replays)
}

pub fn failures(job: &'static Job, worker: &mut Worker) -> Tally {
    let first_attempt = |id| (pair(id).0, pair(id).1, false);
    run(job, worker, first_attempt, |attempts, total| {
        let (back, again) = attempts.scope().feedback(1);
        let (results, replays) = flaky(attempts.concat(again));
        replays.connect_loop(back);
        sum(results, keyed(), total);
    })
}
