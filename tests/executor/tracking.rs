//! Tuple trees: acks, failures and replays.

use std::collections::HashSet;

use stormy::prelude::*;
use stormy::{Ending, FailureKind};

use crate::support::*;

fn fan_out(copies: u64) -> Step {
    step(move |input, out| {
        (0..copies).for_each(|copy| out.emit(input.n * copies + copy));
        Ok(())
    })
}

#[test]
fn every_message_is_acked_once_and_the_report_counts_it_all() {
    let fates = Fates::new();
    let report = run(topology! {
        spout numbers = fates.spout(0..10_000);
        bolt split[2] = fan_out(3);
        bolt sink[2] = pass();
        numbers -> shuffle -> split -> all -> sink;
    });
    assert_eq!(fates.acks(), Vec::from_iter(0..10_000));
    assert_eq!(report.ending, Ending::Finished);
    let counts = report.components.iter().map(|component| {
        let total = component.total;
        (component.name, total.executed, total.emitted, total.acked)
    });
    let expected = [
        ("numbers", 0, 10_000, 10_000),
        ("split", 10_000, 30_000, 10_000),
        ("sink", 60_000, 60_000, 60_000),
    ];
    assert_eq!(Vec::from_iter(counts), expected);
}

#[test]
fn a_message_is_not_acked_while_any_branch_of_its_tree_is_unfinished() {
    let (gate, reached, seen, fates) = (Gate::new(), Log::new(), Log::new(), Fates::new());
    let handle = topology! {
        spout numbers = fates.spout(0..1);
        bolt split = pass();
        bolt quick = record(&seen);
        bolt slow = stuck(&gate, &reached);
        numbers -> shuffle -> split -> shuffle -> [quick, slow];
    }
    .start()
    .unwrap();
    seen.wait_for(1);
    reached.wait_for(1);
    sleep(50);
    assert_eq!(fates.acked.len(), 0);
    gate.open();
    join(handle).unwrap();
    assert_eq!(fates.acks(), [0]);
}

#[test]
fn failing_tuples_fails_their_own_message_once_and_no_other() {
    let fates = Fates::new();
    let report = run(topology! {
        spout numbers = fates.spout(0..10_000);
        bolt split[2] = fan_out(3);
        bolt judge[3] = fail_if(|n| n / 3 % 7 == 0);
        numbers -> shuffle -> split -> fields(n) -> judge;
    });
    assert_eq!(fates.failures(), Vec::from_iter((0..10_000).step_by(7)));
    fates.assert_each_settled_once();
    assert_eq!(fates.causes(), [(FailureKind::Failed, Some("judge")); 1429]);
    assert_eq!(report.component("numbers").unwrap().total.failed, 1429);
}

#[test]
fn a_spout_that_was_done_is_asked_again_after_a_failure() {
    let (fates, seen) = (Fates::new(), Log::new());
    let mut tried = HashSet::new();
    run(topology! {
        spout numbers = fates.spout(0..100).replaying();
        bolt judge = fail_if(move |n| tried.insert(n));
        bolt sink = record(&seen);
        numbers -> shuffle -> judge -> shuffle -> sink;
    });
    for numbers in [fates.failures(), fates.acks(), sorted(seen.take())] {
        assert_eq!(numbers, Vec::from_iter(0..100));
    }
}

#[test]
fn outcomes_reach_the_task_that_emitted_the_message() {
    let fates = [Fates::new(), Fates::new()];
    let mut spouts = fates.iter().zip([0..1000, 1000..2000]);
    run(topology! {
        spout numbers[2] = spouts.next().map(|(fates, range)| fates.spout(range)).unwrap();
        bolt judge[2] = fail_if(|n| n >= 1000);
        numbers -> shuffle -> judge;
    });
    assert_eq!(fates[0].acks(), Vec::from_iter(0..1000));
    assert_eq!(fates[1].failures(), Vec::from_iter(1000..2000));
}

/// Emits one message as a tuple on each of its streams, and leaves `fail` as it is.
#[spout(output(n: u64), stream(side(n: u64)), id = String)]
struct Pair(Log<String>);

impl Spout for Pair {
    fn next_tuple(&mut self, out: &mut Output<Self>) -> Result<Next> {
        let mut message = out.tracked("pair".to_owned());
        message.emit(1);
        message.side.emit(2);
        drop(message);
        drop(out.tracked("empty".to_owned()));
        Ok(Next::Done)
    }

    fn ack(&mut self, id: String) -> Result<()> {
        self.0.push(id);
        Ok(())
    }
}

#[test]
fn a_message_with_no_tuples_or_on_an_unwired_stream_is_acked() {
    let acked = Log::new();
    run(topology! {
        spout pair = Pair(acked.clone());
        bolt sink = pass();
        pair.side -> shuffle -> sink;
    });
    assert_eq!(sorted(acked.take()), ["empty", "pair"]);
}

#[test]
fn by_default_a_failure_on_any_stream_of_a_message_ends_the_run() {
    let acked = Log::new();
    let error = error_of(topology! {
        spout pair = Pair(acked.clone());
        bolt sink = pass();
        bolt judge = step(|input, _| {
            input.fail_with("out of stock");
            Ok(())
        });
        pair -> shuffle -> sink;
        pair.side -> shuffle -> judge;
    });
    assert_mentions(&error, &["spout `pair`", "bolt `judge`", "out of stock"]);
    assert!(error.cause().is::<Failure>());
    assert!(!acked.take().contains(&"pair".to_owned()));
}

#[test]
fn failing_an_untracked_tuple_is_an_error() {
    let error = error_of(topology! {
        spout numbers = untracked(0..10);
        bolt judge = fail_if(|n| n == 4);
        numbers -> shuffle -> judge;
    });
    assert_mentions(error, &["bolt `judge`", "n: 4", "not tracked"]);
}

#[test]
fn max_pending_is_reached_and_never_passed() {
    for limit in [1, 7, 100] {
        let (fates, guards) = (Fates::new(), Log::new());
        let handle = topology! {
            spout numbers = fates.spout(0..3 * limit as u64);
            bolt holder[2] = hand_over(&guards);
            numbers -> shuffle -> holder;
        }
        .max_pending(limit)
        .start()
        .unwrap();
        for round in 1..=3 {
            guards.wait_for(limit);
            sleep(10);
            assert_eq!(fates.emitted.len(), round * limit);
            guards.take().into_iter().for_each(|(_, held)| held.ack());
        }
        join(handle).unwrap();
        assert_eq!(fates.acks().len(), 3 * limit);
    }
}
