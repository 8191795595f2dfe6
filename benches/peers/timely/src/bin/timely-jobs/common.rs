//! The operators that several jobs have, and the frame of a job.

use std::cell::Cell;
use std::hash::Hash;
use std::rc::Rc;

use timely::container::CapacityContainerBuilder;
use timely::dataflow::channels::pact::{ParallelizationContract, Pipeline};
use timely::dataflow::operators::{Operator, Probe};
use timely::dataflow::{InputHandle, ProbeHandle, StreamVec};
use timely::worker::Worker;
use timely_jobs::{by_key, feed, spread};
use workloads::jobs::numbers::{self, Pair};
use workloads::jobs::{Job, digest, mix};
use workloads::source::Ids;
use workloads::tally::Tally;

/// About the fastest number of tuples in a batch, for pairs and for tuples that cost more.
pub const BATCH: u64 = 16_384;
pub const SHORT_BATCH: u64 = 4096;

pub type Batches<D> = CapacityContainerBuilder<Vec<D>>;
pub type Input<D> = InputHandle<u64, Batches<D>>;
pub type Stream<'scope, D> = StreamVec<'scope, u64, D>;

/// How tuples of `D` come to an operator.
pub trait Pact<D>: ParallelizationContract<u64, Vec<D>> {}
impl<D, P: ParallelizationContract<u64, Vec<D>>> Pact<D> for P {}

/// Where a worker's dataflow ends.
#[derive(Default)]
pub struct Total {
    tally: Rc<Cell<Tally>>,
    probe: ProbeHandle<u64>,
}

impl Total {
    /// Ends the stream with an operator that gives each item to `add`.
    pub fn gather<D: 'static>(
        &self,
        stream: Stream<D>,
        pact: impl Pact<D>,
        mut add: impl FnMut(&mut Tally, D) + 'static,
    ) {
        let total = Rc::clone(&self.tally);
        let nothing = stream.unary::<Batches<()>, _, _, _>(pact, "total", |_, _| {
            move |input, _| {
                let mut tally = total.get();
                input.for_each(|_, batch| batch.drain(..).for_each(|item| add(&mut tally, item)));
                total.set(tally);
            }
        });
        nothing.probe_with(&self.probe);
    }

    pub fn values(&self, stream: Stream<u64>, pact: impl Pact<u64>) {
        self.gather(stream, pact, |tally, value| tally.add(mix(value)));
    }

    pub fn pairs(&self, stream: Stream<Pair>, pact: impl Pact<Pair>) {
        self.gather(stream, pact, add_pair);
    }
}

#[inline]
pub fn add_pair(tally: &mut Tally, (key, value): Pair) {
    tally.add(digest(key, value));
}

/// Runs the dataflow that `build` makes. `send` puts in the tuples of `batch` ids at a time.
pub fn run_with<D: Clone + 'static>(
    job: &Job,
    worker: &mut Worker,
    batch: u64,
    mut send: impl FnMut(Ids, &mut Input<D>),
    build: impl FnOnce(Stream<D>, &Total),
) -> Tally {
    let (mut input, total) = (Input::new(), Total::default());
    worker.dataflow(|scope| build(input.to_stream(scope), &total));
    feed(worker, &total.probe, job.tuples, batch, move |ids, time| {
        send(ids, &mut input);
        input.advance_to(time);
    });
    total.tally.get()
}

/// Sends the tuples of the ids as one batch.
pub fn whole<D: Clone + 'static>(tuple: impl Fn(u64) -> D) -> impl FnMut(Ids, &mut Input<D>) {
    let mut batch = Vec::new();
    move |ids, input| {
        batch.extend(ids.map(&tuple));
        input.send_batch(&mut batch);
    }
}

pub fn run<D: Clone + 'static>(
    job: &Job,
    worker: &mut Worker,
    tuple: impl Fn(u64) -> D,
    build: impl FnOnce(Stream<D>, &Total),
) -> Tally {
    // An exchange cuts a batch into a part for each worker.
    let batch = BATCH.max(1024 * job.tasks as u64);
    run_with(job, worker, batch, whole(tuple), build)
}

/// Exchanges by a number.
pub fn keyed<V: timely::ExchangeData + Clone>() -> impl Pact<(u64, V)> {
    by_key(|&(key, _): &(u64, V), workers| spread(key, workers))
}

/// Takes a whole batch to the worker that is named beside it.
pub fn addressed<B: timely::ExchangeData + Clone>() -> impl Pact<(u64, B)> {
    by_key(|&(worker, _): &(u64, B), _| worker)
}

pub fn step(stream: Stream<Pair>, pact: impl Pact<Pair>) -> Stream<Pair> {
    stream.unary::<Batches<Pair>, _, _, _>(pact, "step", |_, _| {
        |input, output| {
            input.for_each_stamp(|time, mut batches| {
                // Without this, each exchange in a chain would halve the batches.
                let batch = batches.next().expect("a time comes with a batch");
                batches.for_each(|more| batch.append(more));
                for pair in batch.iter_mut() {
                    *pair = numbers::step(pair.0, pair.1);
                }
                output.session(&time).give_container(batch);
            });
        }
    })
}

/// Adds each item to a table, and sends the table's `sums` to the total at the end of the input.
pub fn sum_in<D: 'static, T: Default + 'static, I: Iterator<Item = u64>>(
    stream: Stream<D>,
    pact: impl Pact<D>,
    total: &Total,
    mut add: impl FnMut(&mut T, &D) + 'static,
    sums: impl Fn(T) -> I + 'static,
) {
    let sums = stream.unary_frontier::<Batches<u64>, _, _, _>(pact, "sum", |start, _| {
        let (mut table, mut end) = (T::default(), Some(start.delayed(&u64::MAX)));
        move |(input, frontier), output| {
            input.for_each(|_, batch| batch.iter().for_each(|item| add(&mut table, item)));
            if let Some(end) = end.take_if(|_| frontier.is_empty()) {
                let sums = sums(std::mem::take(&mut table));
                output.session(&end).give_iterator(sums);
            }
        }
    });
    total.values(sums, Pipeline);
}

pub fn sum<K: Copy + Hash + Eq + 'static>(
    stream: Stream<(K, u64)>,
    pact: impl Pact<(K, u64)>,
    total: &Total,
) {
    let add = |sums: &mut foldhash::HashMap<K, u64>, &(key, value): &(K, u64)| {
        *sums.entry(key).or_default() += value;
    };
    sum_in(stream, pact, total, add, |sums| sums.into_values());
}
