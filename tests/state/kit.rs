//! The test kit itself.

use std::time::Duration;

use stormy::prelude::*;
use stormy::testing::{Rig, Simulation};

use crate::support::*;

/// Emits the sum of what it holds on each tick.
#[bolt(input(number: u64), output(sum: u64))]
#[derive(Default)]
struct Sums(u64, Vec<Held>);

impl Bolt for Sums {
    fn execute(&mut self, input: Input<Self>, _: &mut Output<Self>) -> Result<()> {
        assert!(input.number != 13, "unlucky");
        self.0 += input.number;
        self.1.push(input.hold());
        Ok(())
    }

    fn tick_interval(&self) -> Option<Duration> {
        Some(Duration::from_secs(3600))
    }

    fn tick(&mut self, out: &mut Output<Self>) -> Result<()> {
        out.emit(std::mem::take(&mut self.0));
        self.1.drain(..).for_each(Held::ack);
        Ok(())
    }
}

#[test]
fn a_rig_shows_when_held_tuples_are_acked_and_gives_a_panic_as_an_error() {
    let mut rig = Rig::bolt(Sums::default());
    (1..=3)
        .try_for_each(|number| rig.feed(SumsInput { number }))
        .unwrap();
    rig.advance(Duration::from_secs(3599)).unwrap();
    assert_eq!((rig.emitted(), rig.acked()), (vec![], vec![]));
    rig.advance(Duration::from_secs(3601)).unwrap();
    assert_eq!(
        (rig.emitted(), sorted(rig.acked())),
        (vec![6, 0], vec![0, 1, 2])
    );
    assert_refused(
        rig.feed(SumsInput { number: 13 }),
        &["bolt `Sums`", "number: 13", "unlucky"],
    );
}

#[test]
fn a_rig_reports_a_guard_that_is_never_settled() {
    let mut rig = Rig::bolt(Sums::default());
    rig.feed(SumsInput { number: 1 }).unwrap();
    assert_refused(rig.finish(), &["still holds a tuple"]);
}

#[test]
fn a_rig_steps_a_spout_and_settles_its_tuples() {
    let mut rig = Rig::spout(Lines::text("rain\nwind"));
    while rig.emitted().is_empty() {
        rig.next_tuple().unwrap();
    }
    rig.fail(0).unwrap();
    assert_eq!(rig.emitted(), [""; 0]);
    (0..5).try_for_each(|_| rig.next_tuple()).unwrap();
    assert_eq!(rig.emitted(), ["rain", "wind"]);
    rig.ack(2).unwrap();
    rig.advance(Duration::from_secs(60)).unwrap();
    assert!(!rig.has_ended());
    rig.ack(1).unwrap();
    assert!(rig.has_ended());
}

#[bolt(input(item: u64), output(item: u64))]
struct Repeat(u64);

impl Bolt for Repeat {
    fn execute(&mut self, input: Input<Self>, out: &mut Output<Self>) -> Result<()> {
        (0..self.0).for_each(|_| out.emit(input.item));
        Ok(())
    }
}

fn order_with(seed: u64, items: u64, repeats: u64) -> Vec<u64> {
    let seen = Collected::new();
    let mut simulation = Simulation::new(seed, || {
        Ok(topology! {
            spout items[2] = move Iter::new(0..items);
            bolt first[3] = move Repeat(repeats);
            bolt second[3] = move Repeat(repeats);
            bolt keep = seen.sink();
            items -> shuffle -> first -> fields(item) -> second;
            [items, second] -> select(item) -> global -> keep;
        })
    })
    .with_checkpoints(Default::default());
    simulation.run().unwrap();
    seen.take()
}

#[test]
fn a_seed_decides_the_order_of_events() {
    assert_eq!(order_with(1, 200, 1), order_with(1, 200, 1));
    assert_ne!(order_with(1, 200, 1), order_with(2, 200, 1));
}

#[test]
fn one_call_may_emit_more_than_a_lane_holds() {
    for seed in 0..3 {
        assert_eq!(order_with(seed, 2, 300).len(), 2 * 2 * (300 * 300 + 1));
    }
}

#[spout(output(word: str), stream(trouble(word: str)))]
struct Server;

impl Spout for Server {
    fn next_tuple(&mut self, _: &mut Output<Self>) -> Result<Next> {
        Err("no server in a test".into())
    }
}

#[bolt(input(word: str, count: u64))]
struct Database;

impl Bolt for Database {
    fn execute(&mut self, _: Input<Self>, _: &mut Output<Self>) -> Result<()> {
        Err("no database in a test".into())
    }
}

#[test]
fn connectors_can_be_swapped_for_lists() {
    let production = || {
        topology! {
            spout words[4] = Server;
            bolt count[2] = Count;
            bolt store[2] = Database;
            bolt log = Print::new();
            words -> fields(word) -> count -> shuffle -> store;
            words.trouble -> shuffle -> log;
        }
    };
    let stored = Collected::new();
    let mut simulation = Simulation::new(0, || {
        let words = Iter::rows(["rain", "wind", "rain"].map(|word| ServerOutput { word }));
        Ok(production()
            .replace_spout("words", words)?
            .replace_bolt("store", stored.sink::<DatabaseInput>())?)
    });
    simulation.run().unwrap();
    assert_eq!(
        sorted(stored.take()),
        [("rain".into(), 2), ("wind".into(), 1)]
    );

    assert_refused(
        production().replace_spout("words", Iter::new([1])),
        &["ServerOutput", "Item<i32>"],
    );
    assert_refused(
        production().replace_bolt("store", Repeat(1)),
        &["DatabaseInput", "RepeatInput"],
    );
    assert_refused(
        production().replace_bolt("stor", Database),
        &["`stor`", "`store`"],
    );
}

#[test]
fn injected_failures_are_replayed_and_a_run_that_cannot_end_says_so() {
    let seen = Collected::new();
    let mut simulation = Simulation::new(0, || {
        Ok(topology! {
            spout lines = Lines::text("rain\n".repeat(100));
            bolt keep = seen.sink();
            lines -> shuffle -> keep;
        })
    })
    .failing("keep", 0.2);
    assert!(
        simulation
            .run()
            .unwrap()
            .component("lines")
            .unwrap()
            .total
            .failed
            > 5
    );
    assert_eq!(seen.take().len(), 100);

    let mut endless = Simulation::new(0, || {
        Ok(topology! { spout quiet = crate::recovery::Tap(std::sync::mpsc::channel().1); })
    });
    assert_refused(endless.run(), &["idle for an hour"]);
}
