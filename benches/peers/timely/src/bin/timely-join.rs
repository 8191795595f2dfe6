//! The join of orders and payments on timely dataflow, tuned by hand.
//!
//! A window only appends its tuples. When it closes, one table that is used again and again indexes the
//! orders, and the payments are looked up in it. So pairs come when the window closes, and no sooner.

use std::cell::Cell;
use std::rc::Rc;
use std::time::Instant;

use timely::container::CapacityContainerBuilder;
use timely::dataflow::channels::pact::Pipeline;
use timely::dataflow::operators::{Operator, Probe};
use timely::dataflow::{InputHandle, ProbeHandle};
use timely::worker::Worker;
use timely_jobs::{OpenWindows, Result, by_key, feed, on_all_cores, spread};
use workloads::orders::{self, Row};
use workloads::source;
use workloads::tally::{self, Tally};

type Batches<T> = CapacityContainerBuilder<Vec<T>>;

const BATCH: u64 = 4096;

/// The keys and values of a window's orders, and those of its payments.
type Sides = [Vec<(u64, u64)>; 2];

/// Finds the orders with a key, of which there may be several.
#[derive(Default)]
struct Index {
    last: foldhash::HashMap<u64, u32>,
    earlier: Vec<Option<u32>>,
}

impl Index {
    fn join(&mut self, [orders, payments]: &mut Sides, mut pair: impl FnMut((u64, u64))) {
        self.last.clear();
        self.earlier.clear();
        let indexed = orders.iter().zip(0..);
        (self.earlier).extend(indexed.map(|(&(key, _), at)| self.last.insert(key, at)));
        for (key, cents) in payments.drain(..) {
            let mut next = self.last.get(&key).copied();
            while let Some(at) = next {
                pair((orders[at as usize].1, cents));
                next = self.earlier[at as usize];
            }
        }
        orders.clear();
    }
}

fn main() -> Result<()> {
    let (events, start) = (orders::events_from_arguments()?, Instant::now());
    let tallies = on_all_cores(move |worker| join(events / 2, worker))?;
    source::print_rate(events, start.elapsed());
    tally::print(&tallies);
    Ok(())
}

fn join(count: u64, worker: &mut Worker) -> Tally {
    let [mut orders, mut payments] = [(); 2].map(|()| InputHandle::<u64, Batches<Row>>::new());
    let (probe, tally) = (ProbeHandle::new(), Rc::new(Cell::new(Tally::default())));
    let total = Rc::clone(&tally);
    worker.dataflow::<u64, _, _>(|scope| {
        let by_order = || by_key(|&(order, ..): &Row, workers| spread(order, workers));
        let right = payments.to_stream(scope);
        orders
            .to_stream(scope)
            .binary_frontier::<_, Batches<(u64, u64)>, _, _, _, _>(
                right,
                by_order(),
                by_order(),
                "paid",
                |_, _| {
                    let mut windows = OpenWindows::<Sides>::new(orders::WINDOW);
                    let mut index = Index::default();
                    move |(left, left_frontier), (right, right_frontier), output| {
                        let mut add = |side: usize, capability, batch: &mut Vec<Row>| {
                            for &(key, time, value) in batch.iter() {
                                windows.at(time, &capability)[side].push((key, value));
                            }
                        };
                        left.for_each(|capability, batch| add(0, capability, batch));
                        right.for_each(|capability, batch| add(1, capability, batch));
                        windows.close(&[left_frontier, right_frontier], |window| {
                            let mut session = output.session(&window.capability);
                            index.join(&mut window.state, |pair| session.give(pair));
                        });
                    }
                },
            )
            .unary::<Batches<()>, _, _, _>(Pipeline, "total", |_, _| {
                move |input, _| {
                    let mut tally = total.get();
                    input.for_each(|_, batch| {
                        for &(customer, cents) in batch.iter() {
                            tally.add(customer * cents);
                        }
                    });
                    total.set(tally);
                }
            })
            .probe_with(&probe);
    });

    let mut batch = Vec::new();
    feed(worker, &probe, count, BATCH, move |ids, time| {
        batch.extend(ids.clone().map(orders::order));
        orders.send_batch(&mut batch);
        orders.advance_to(time);
        batch.extend(ids.map(orders::payment));
        payments.send_batch(&mut batch);
        payments.advance_to(time);
    });
    tally.get()
}
