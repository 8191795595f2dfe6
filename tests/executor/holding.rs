//! Guards, several anchors, and `flush`.

use std::time::Duration;

use stormy::prelude::*;
use stormy::{Ending, FailureKind};

use crate::support::*;

/// Emits the sum of each `size` tuples, or of fewer when it is flushed, anchored to them all.
#[bolt(input(n: u64), output(n: u64))]
struct Sum {
    size: usize,
    sum: u64,
    held: Vec<Held>,
}

fn sum_of(size: usize) -> Sum {
    Sum {
        size,
        sum: 0,
        held: Vec::new(),
    }
}

impl Bolt for Sum {
    fn execute(&mut self, input: Input<Self>, out: &mut Output<Self>) -> Result<()> {
        self.sum += input.n;
        self.held.push(input.hold());
        if self.held.len() == self.size {
            self.flush(out)?;
        }
        Ok(())
    }

    fn flush(&mut self, out: &mut Output<Self>) -> Result<()> {
        if !self.held.is_empty() {
            out.anchored(&self.held).emit(std::mem::take(&mut self.sum));
            self.held.drain(..).for_each(Held::ack);
        }
        Ok(())
    }
}

#[test]
fn a_guard_settles_its_own_message_from_another_thread() {
    let (fates, guards) = (Fates::new(), Log::new());
    let handle = topology! {
        spout numbers = fates.spout(0..4).never_done();
        bolt holder = hand_over(&guards);
        numbers -> shuffle -> holder;
    }
    .start()
    .unwrap();
    guards.wait_for(4);
    let [kept, acked, failed, dropped] = guards.take().try_into().unwrap();

    acked.1.ack();
    fates.acked.wait_for(1);
    failed.1.fail_with("no room");
    drop(dropped);
    fates.failed.wait_for(2);
    assert_eq!((fates.acks(), fates.failures()), (vec![1], vec![2, 3]));
    let kinds = [FailureKind::Failed, FailureKind::Dropped];
    assert_eq!(fates.causes(), kinds.map(|kind| (kind, Some("holder"))));
    assert_eq!(fates.failed.entries()[0].1.reason(), Some("no room"));

    kept.1.ack();
    fates.acked.wait_for(2);
    handle.stop();
    join(handle).unwrap();
    fates.assert_each_settled_once();
}

#[test]
fn tuples_that_share_a_guard_share_its_fate_and_no_others_do() {
    for seed in 0..8 {
        let mut random = fastrand::Rng::with_seed(seed);
        // A message is acked at once, or has its two tuples join the guard that is acked or the one that fails.
        let share = 1 << (seed % 4 * 2);
        let places = Vec::from_iter((0..3000).map(|_| random.usize(..2 + share)));
        let with_place = |place| Vec::from_iter((0..3000).filter(|&n| places[n as usize] == place));
        let (fates, guards, seen) = (Fates::new(), Log::new(), Log::new());
        guards.entries().extend([None, None]);
        let (shared, all_places, count) = (guards.clone(), places.clone(), seen.clone());
        let handle = topology! {
            spout numbers = fates.spout(0..3000).never_done();
            bolt twice[2] = step(|input, out| {
                out.emit(input.n);
                out.emit(input.n);
                Ok(())
            });
            bolt holder = step(move |input, _| {
                if let Some(guard) = shared.entries().get_mut(all_places[input.n as usize]) {
                    input.hold_with(guard);
                }
                count.push(());
                Ok(())
            });
            numbers -> shuffle -> twice -> global -> holder;
        }
        .start()
        .unwrap();
        seen.wait_for(6000);
        fates
            .acked
            .wait_for(3000 - with_place(0).len() - with_place(1).len());
        assert!(fates.acks().iter().all(|&n| places[n as usize] > 1));

        let [acked, failed] = guards.take().try_into().unwrap();
        failed.unwrap().fail();
        acked.unwrap().ack();
        handle.stop();
        let report = join(handle).unwrap();
        assert_eq!(fates.failures(), with_place(1), "seed {seed}");
        fates.assert_each_settled_once();
        let holder = report.components.last().unwrap().total;
        let failed = 2 * with_place(1).len() as u64;
        assert_eq!((holder.acked, holder.failed), (6000 - failed, failed));
    }
}

#[test]
fn an_emit_is_anchored_to_no_tuple_that_joins_the_guard_later() {
    let (fates, mut guard) = (Fates::new(), None);
    run(topology! {
        spout numbers = fates.spout(0..6);
        bolt gather = step(move |input, out| {
            input.hold_with(&mut guard);
            match input.n {
                2 => out.anchored(&guard).emit(0),
                5 => guard.take().unwrap().ack(),
                _ => {}
            }
            Ok(())
        });
        bolt judge = fail_if(|_| true);
        numbers -> global -> gather -> shuffle -> judge;
    });
    assert_eq!(
        (fates.failures(), fates.acks()),
        (vec![0, 1, 2], vec![3, 4, 5])
    );
}

/// Holds all its input, and answers each tuple on its own when it is flushed.
#[bolt(input(n: u64), output(n: u64))]
struct Answers(Vec<(u64, Held)>);

impl Bolt for Answers {
    fn execute(&mut self, input: Input<Self>, _: &mut Output<Self>) -> Result<()> {
        self.0.push((input.n, input.hold()));
        Ok(())
    }

    fn flush(&mut self, out: &mut Output<Self>) -> Result<()> {
        // Some are out of order.
        self.0.chunks_mut(100).step_by(2).for_each(<[_]>::reverse);
        for (n, held) in self.0.drain(..) {
            out.anchored([&held]).emit(n);
            held.ack();
        }
        Ok(())
    }
}

#[test]
fn each_answer_to_a_held_tuple_keeps_and_fails_its_own_message() {
    let (fates, guards) = (Fates::new(), Log::new());
    let handle = topology! {
        spout numbers = fates.spout(0..1000);
        bolt answers = Answers(Vec::new());
        bolt holder = hand_over(&guards);
        numbers -> shuffle -> answers -> shuffle -> holder;
    }
    .start()
    .unwrap();
    guards.wait_for(1000);
    assert_eq!(fates.acked.len(), 0);
    let (kept, rest): (Vec<_>, _) = guards.take().into_iter().partition(|(n, _)| n % 10 == 0);
    rest.into_iter().for_each(|(_, held)| held.ack());
    fates.acked.wait_for(900);
    kept.into_iter().for_each(|(_, held)| held.fail());
    join(handle).unwrap();
    assert_eq!(fates.failures(), Vec::from_iter((0..1000).step_by(10)));
    fates.assert_each_settled_once();
}

#[test]
fn a_tuple_with_several_anchors_keeps_and_fails_all_their_messages() {
    let (fates, guards) = (Fates::new(), Log::new());
    let handle = topology! {
        spout numbers = fates.spout(0..6).never_done();
        bolt sum = sum_of(3);
        bolt between = pass();
        bolt holder = hand_over(&guards);
        numbers -> shuffle -> sum -> shuffle -> between -> shuffle -> holder;
    }
    .start()
    .unwrap();
    guards.wait_for(2);
    sleep(20);
    assert_eq!(fates.acked.len(), 0);
    let [first, second] = guards.take().try_into().unwrap();
    assert_eq!((first.0, second.0), (3, 12));
    first.1.fail();
    second.1.ack();
    handle.stop();
    join(handle).unwrap();
    assert_eq!(fates.failures(), [0, 1, 2]);
    assert_eq!(fates.acks(), [3, 4, 5]);
}

#[test]
fn anchors_may_come_from_different_spouts_and_include_the_current_input() {
    let (left, right) = (Fates::new(), Fates::new());
    let mut first = None;
    run(topology! {
        spout one = left.spout(1..2);
        spout other = right.spout(2..3);
        bolt pair = step(move |input, out| {
            match first.take() {
                None => first = Some(input.hold()),
                Some(held) => {
                    out.anchored([&held]).emit(0);
                    held.ack();
                }
            }
            Ok(())
        });
        bolt judge = fail_if(|_| true);
        [one, other] -> global -> pair -> shuffle -> judge;
    });
    assert_eq!((left.failures(), right.failures()), (vec![1], vec![2]));
}

/// Three bolts in a row that let go of nothing unless they are flushed.
fn hoarders(spout: Numbers, sums: &Log<u64>) -> stormy::Topology<'static, 'static> {
    topology! {
        spout numbers = spout;
        bolt first[2] = sum_of(usize::MAX);
        bolt second[2] = sum_of(usize::MAX);
        bolt third = sum_of(usize::MAX);
        bolt sink = record(sums);
        numbers -> shuffle -> first -> fields(n) -> second -> global -> third -> global -> sink;
    }
}

#[test]
fn bolts_are_flushed_when_the_spouts_are_done() {
    let (fates, sums) = (Fates::new(), Log::new());
    run(hoarders(fates.spout(0..1000), &sums));
    assert_eq!(fates.acks(), Vec::from_iter(0..1000));
    assert_eq!(sums.take().iter().sum::<u64>(), 499_500);
}

#[test]
fn bolts_are_flushed_at_max_pending() {
    let (fates, sums) = (Fates::new(), Log::new());
    run(hoarders(fates.spout(0..200), &sums).max_pending(10));
    assert_eq!(fates.acks(), Vec::from_iter(0..200));
}

#[test]
fn bolts_are_flushed_on_a_stop_and_not_before() {
    let (fates, sums) = (Fates::new(), Log::new());
    let spout = fates.spout(0..10).never_done();
    let handle = hoarders(spout, &sums).start().unwrap();
    fates.emitted.wait_for(10);
    sleep(50);
    assert_eq!(sums.len(), 0);
    handle.stop();
    assert_eq!(join(handle).unwrap().ending, Ending::Stopped);
    assert_eq!(fates.acks(), Vec::from_iter(0..10));
}

#[test]
fn untracked_tuples_are_flushed_at_the_end_of_the_input() {
    let sums = Log::new();
    run(topology! {
        spout numbers = untracked(0..10);
        bolt sum = sum_of(4);
        bolt sink = record(&sums);
        numbers -> shuffle -> sum -> shuffle -> sink;
    });
    assert_eq!(sums.take(), [6, 22, 17]);
}

/// Lets go of one tuple for each `flush`, after a nap.
#[bolt(input(n: u64))]
struct Reluctant {
    nap: u64,
    held: Vec<Held>,
}

impl Bolt for Reluctant {
    fn execute(&mut self, input: Input<Self>, _: &mut Output<Self>) -> Result<()> {
        self.held.push(input.hold());
        Ok(())
    }

    fn flush(&mut self, _: &mut Output<Self>) -> Result<()> {
        if let Some(held) = self.held.pop() {
            sleep(self.nap);
            held.ack();
        }
        Ok(())
    }
}

#[test]
fn flush_repeats_while_tuples_are_held() {
    let fates = Fates::new();
    let report = run(topology! {
        spout numbers = fates.spout(0..5);
        spout others = untracked(0..5);
        bolt holder = Reluctant { nap: 0, held: Vec::new() };
        [numbers, others] -> shuffle -> holder;
    });
    assert_eq!(fates.acks().len(), 5);
    assert_eq!(report.component("holder").unwrap().total.acked, 10);
}

#[test]
fn time_inside_flush_does_not_count_towards_the_hold_limit() {
    let fates = Fates::new();
    let topology = topology! {
        spout numbers = fates.spout(0..1);
        bolt holder = Reluctant { nap: 1500, held: Vec::new() };
        numbers -> shuffle -> holder;
    };
    run(topology.hold_limit(Duration::from_secs(1)));
    assert_eq!(fates.acks(), [0]);
}

#[test]
fn a_leaked_guard_is_an_error_that_names_its_bolt() {
    let (fates, guards) = (Fates::new(), Log::new());
    let done = topology! {
        spout numbers = fates.spout(0..3);
        bolt leaky = hand_over(&guards);
        numbers -> shuffle -> leaky;
    };
    let at_max_pending = topology! {
        spout numbers = fates.spout(0..);
        bolt leaky = hand_over(&guards);
        numbers -> shuffle -> leaky;
    };
    let not_tracked = topology! {
        spout numbers = untracked(0..3);
        bolt leaky = hand_over(&guards);
        numbers -> shuffle -> leaky;
    };
    for topology in [done, at_max_pending.max_pending(3), not_tracked] {
        let error = error_of(topology.hold_limit(Duration::from_millis(100)));
        assert_mentions(error, &["bolt `leaky`", "still holds", "flush"]);
    }
    assert_eq!(fates.acked.len(), 0);
    fates.assert_each_settled_once();
}

#[test]
fn dropping_the_guard_of_an_untracked_tuple_is_an_error() {
    let error = error_of(topology! {
        spout numbers = untracked(0..1);
        bolt careless = step(|input, _| {
            drop(input.hold());
            Ok(())
        });
        numbers -> shuffle -> careless;
    });
    assert_mentions(error, &["bolt `careless`", "dropped", "not tracked"]);
}
