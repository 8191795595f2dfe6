//! The keyed sum on timely dataflow, tuned by hand.
//!
//! Input goes in whole batches, the map rewrites each batch in place, and routing needs no hash.

use std::cell::RefCell;
use std::rc::Rc;

use timely::container::CapacityContainerBuilder;
use timely::dataflow::channels::pact::Pipeline;
use timely::dataflow::operators::{Operator, Probe};
use timely::dataflow::{InputHandle, ProbeHandle};
use timely::worker::Worker;
use timely_jobs::{EPOCHS_IN_FLIGHT, by_key, on_all_cores};
use workloads::keyed_sum;

type Batch = Vec<(u64, u64)>;
type Batches = CapacityContainerBuilder<Batch>;
type Sums = foldhash::HashMap<u64, u64>;

fn main() -> timely_jobs::Result<()> {
    keyed_sum::print(on_all_cores(sum)?.into_iter().flatten());
    Ok(())
}

fn sum(worker: &mut Worker) -> Sums {
    let mut tuples = InputHandle::<u64, Batches>::new();
    let probe = ProbeHandle::new();
    let sums = Rc::new(RefCell::new(Sums::default()));
    let table = Rc::clone(&sums);
    worker.dataflow::<u64, _, _>(|scope| {
        let by_key = by_key(|&(key, _): &(u64, u64), workers| key * workers / keyed_sum::KEYS);
        tuples
            .to_stream(scope)
            .unary::<Batches, _, _, _>(Pipeline, "map", |_, _| {
                |input, output| {
                    input.for_each(|time, batch| {
                        for tuple in batch.iter_mut() {
                            *tuple = keyed_sum::map(tuple.0, tuple.1);
                        }
                        output.session(&time).give_container(batch);
                    });
                }
            })
            .unary::<CapacityContainerBuilder<Vec<()>>, _, _, _>(by_key, "sum", |_, _| {
                move |input, _| {
                    let mut table = table.borrow_mut();
                    input.for_each(|_, batch| {
                        for &(key, value) in batch.iter() {
                            *table.entry(key).or_default() += value;
                        }
                    });
                }
            })
            .probe_with(&probe);
    });

    let share = keyed_sum::share(worker.index(), worker.peers());
    let mut batch = Vec::new();
    for (epoch, first) in (1u64..).zip(share.clone().step_by(keyed_sum::BATCH)) {
        let ids = first..share.end.min(first + keyed_sum::BATCH as u64);
        batch.extend(ids.map(|id| (id, keyed_sum::value(id))));
        tuples.send_batch(&mut batch);
        tuples.advance_to(epoch);
        worker.step();
        worker.step_while(|| probe.less_than(&epoch.saturating_sub(EPOCHS_IN_FLIGHT)));
    }
    drop(tuples);
    worker.step_while(|| !probe.done());
    sums.take()
}
