//! Watermarks wait for the slowest source, and for tuples that are still on their way.

use std::sync::mpsc;

use stormy::prelude::*;
use stormy::testing::{START, Simulation};
use stormy::{Partition, Topology, Watermarks};

use crate::support::*;

/// Counts the tuples of each 10 ms.
#[bolt(input(time: i64), output(time: i64, count: u64), window(time))]
struct Tens;

impl WindowBolt for Tens {
    type State = u64;

    fn windows(&self) -> Windows<u64> {
        Windows::tumbling(ms(10))
    }

    fn add(&mut self, _: Input<Self>, count: &mut u64) -> Result<()> {
        *count += 1;
        Ok(())
    }

    fn fire(
        &mut self,
        _: Key<Self>,
        window: Window,
        count: u64,
        out: &mut Output<Self>,
    ) -> Result<()> {
        out.emit((window.last(), count));
        Ok(())
    }
}

/// Its first task has two partitions, and any others have none.
#[spout(output(time: i64))]
struct Partitioned {
    records: Option<mpsc::Receiver<(usize, i64)>>,
    watermarks: Watermarks,
    partitions: Vec<Partition>,
}

impl Spout for Partitioned {
    fn open(&mut self, _: &Context) -> Result<()> {
        self.partitions = self
            .records
            .iter()
            .flat_map(|_| [self.watermarks.add(), self.watermarks.add()])
            .collect();
        Ok(())
    }

    fn watermarks(&mut self) -> Option<&mut Watermarks> {
        Some(&mut self.watermarks)
    }

    fn next_tuple(&mut self, out: &mut Output<Self>) -> Result<Next> {
        for (partition, time) in self.records.iter().flat_map(mpsc::Receiver::try_iter) {
            out.emit(time);
            self.watermarks.observe(self.partitions[partition], time);
        }
        Ok(Next::Idle)
    }
}

type Fired = Vec<(i64, u64)>;

/// Sends records, waits so many milliseconds, and gives the windows that fired.
fn partitioned(tasks: usize) -> impl FnMut(&[(usize, i64)], i64) -> Fired {
    let ((sender, receiver), fired) = (mpsc::channel(), Collected::new());
    let (mut receiver, seen) = (Some(receiver), fired.clone());
    let mut simulation = Simulation::new(0, move || {
        let mut records = receiver.take();
        Ok(topology! {
            spout records[tasks] = move Partitioned { records: records.take(), watermarks: Watermarks::default(), partitions: Vec::new() };
            bolt tens = Tens;
            bolt keep = seen.sink();
            records -> global -> tens -> global -> keep;
        })
    });
    move |records, wait| {
        records
            .iter()
            .for_each(|&record| sender.send(record).unwrap());
        simulation.advance(ms(wait)).unwrap();
        fired.take()
    }
}

#[test]
fn a_fast_partition_or_a_time_far_in_the_future_makes_no_tuple_late() {
    let mut send = partitioned(1);
    assert_eq!(send(&[(0, 1), (0, 500)], 100), []);
    assert_eq!(send(&[(1, 2), (1, 11)], 100), [(9, 2)]);
    assert_eq!(send(&[(0, 2 * START), (1, 2 * START)], 100), []);
    assert_eq!(send(&[(1, 12), (1, 20)], 100), [(19, 2)]);
}

#[test]
fn quiet_partitions_and_tasks_with_none_hold_time_back_only_until_they_are_idle() {
    let mut send = partitioned(4);
    assert_eq!(send(&[(0, 1), (0, 25)], 9000), []);
    assert_eq!(send(&[(0, 26)], 2000), [(9, 1)]);
    assert_eq!(send(&[(0, 31)], 100), [(29, 2)]);
    assert_eq!(
        send(&[(1, 35), (0, 55)], 100),
        [],
        "a partition that is back counts again"
    );
    assert_eq!(send(&[], 11_000), [(39, 2)]);
}

#[bolt(input(item: i64), output(time: i64), event_time(time))]
struct Stamp;

impl Bolt for Stamp {
    fn execute(&mut self, input: Input<Self>, out: &mut Output<Self>) -> Result<()> {
        out.emit(input.item);
        Ok(())
    }
}

/// Always holds its last three tuples.
#[bolt(input(time: i64), output(time: i64))]
struct Delay(std::collections::VecDeque<(i64, Held)>);

impl Delay {
    fn keep(&mut self, count: usize, out: &mut Output<Self>) {
        for (time, held) in self.0.drain(..self.0.len().saturating_sub(count)) {
            out.emit(time);
            held.ack();
        }
    }
}

impl Bolt for Delay {
    fn execute(&mut self, input: Input<Self>, out: &mut Output<Self>) -> Result<()> {
        self.0.push_back((input.time, input.hold()));
        self.keep(3, out);
        Ok(())
    }

    fn finish(&mut self, out: &mut Output<Self>) -> Result<()> {
        self.keep(0, out);
        Ok(())
    }
}

#[bolt(async, input(time: i64), output(time: i64))]
struct Unordered;

impl AsyncBolt for Unordered {
    fn ordered(&self) -> bool {
        false
    }

    async fn execute(&self, input: Input<'_, Self>, out: &mut Output<Self>) -> Result<()> {
        if input.time % 250 == 0 {
            tokio::time::sleep(ms(2)).await;
        }
        out.emit(input.time);
        Ok(())
    }
}

fn delayed(
    fired: &Collected<(i64, u64)>,
    again: &Collected<(i64, u64)>,
) -> Topology<'static, 'static> {
    topology! {
        spout sparse = Iter::new((0..1000_i64).step_by(10));
        spout dense = Iter::new(0..1000_i64);
        bolt stamp[2] = Stamp;
        bolt delay[2] = Delay(Default::default());
        bolt unordered = Unordered;
        bolt tens = Tens;
        bolt tens_again = Tens;
        bolt keep = fired.sink();
        bolt keep_again = again.sink();
        [sparse, dense] -> shuffle -> stamp -> shuffle -> delay -> shuffle -> unordered -> global -> tens;
        tens -> global -> [keep, tens_again];
        tens_again -> global -> keep_again;
    }
}

#[test]
fn no_tuple_is_made_late_by_its_way_through_the_topology() {
    let (fired, again) = (Collected::new(), Collected::new());
    let check = || {
        assert_eq!(
            fired.take(),
            Vec::from_iter((0..100).map(|ten| (10 * ten + 9, 11)))
        );
        assert_eq!(again.take().len(), 100);
    };
    for seed in 0..10 {
        Simulation::new(seed, || Ok(delayed(&fired, &again)))
            .run()
            .unwrap();
        check();
        delayed(&fired, &again).run().unwrap();
        check();
    }
}

#[test]
fn a_bolt_that_always_holds_some_tuples_still_lets_time_pass() {
    let fired = Collected::new();
    let mut simulation = Simulation::new(0, || {
        Ok(topology! {
            spout times = Iter::new(0_i64..);
            bolt stamp = Stamp;
            bolt delay = Delay(Default::default());
            bolt tens = Tens;
            bolt keep = fired.sink();
            times -> shuffle -> stamp -> shuffle -> delay -> shuffle -> tens -> global -> keep;
        })
    });
    simulation.advance(ms(100)).unwrap();
    assert_eq!(fired.take()[..2], [(9, 10), (19, 10)]);
}

#[test]
fn windows_by_event_time_need_a_source_of_it() {
    let topology = topology! {
        spout times = Iter::new([1_i64]);
        bolt tens = Tens;
        times -> select(item as time) -> global -> tens;
    };
    assert_refused(
        topology.run(),
        &[
            "bolt `tens`",
            "no watermarks come from `times`",
            "event_time(field)",
        ],
    );
}
