//! The order of a task's calls, ticks, and the end of the input.

use std::task::Waker;
use std::time::Duration;

use stormy::prelude::*;

use crate::support::*;

/// Notes each call, and makes one of them go wrong.
#[derive(Clone)]
struct Diary {
    calls: Log<&'static str>,
    trouble: Option<(&'static str, Trouble)>,
}

#[derive(Clone, Copy, PartialEq)]
enum Trouble {
    Error,
    Panic,
}

impl Diary {
    fn new(trouble: Option<(&'static str, Trouble)>) -> Self {
        Self {
            calls: Log::new(),
            trouble,
        }
    }

    fn note(&self, call: &'static str) -> Result<()> {
        self.calls.push(call);
        match self.trouble {
            Some((at, Trouble::Error)) if at == call => Err(format!("trouble in {call}").into()),
            Some((at, Trouble::Panic)) if at == call => panic!("trouble in {call}"),
            _ => Ok(()),
        }
    }

    /// The calls, each run of the same one taken as one.
    fn outline(&self) -> Vec<&'static str> {
        let mut calls = self.calls.entries().clone();
        calls.dedup();
        calls
    }
}

/// Emits one message, and then gives this answer.
#[spout(output(n: u64), id = ())]
struct Source(Diary, Option<u64>, Next);

impl Spout for Source {
    fn open(&mut self, _: &Context) -> Result<()> {
        self.0.note("open")
    }

    fn activate(&mut self) -> Result<()> {
        self.0.note("activate")
    }

    fn next_tuple(&mut self, out: &mut Output<Self>) -> Result<Next> {
        if let Some(n) = self.1.take() {
            out.emit_tracked((), n);
        }
        self.0.note("next_tuple").map(|()| self.2)
    }

    fn ack(&mut self, (): ()) -> Result<()> {
        self.0.note("ack")
    }

    fn fail(&mut self, (): (), _: &Failure) -> Result<()> {
        self.0.note("fail")
    }

    fn deactivate(&mut self) -> Result<()> {
        self.0.note("deactivate")
    }

    fn close(&mut self) -> Result<()> {
        self.0.note("close")
    }
}

#[bolt(input(n: u64))]
struct Sink(Diary);

impl Bolt for Sink {
    fn prepare(&mut self, _: &Context) -> Result<()> {
        self.0.note("prepare")
    }

    fn execute(&mut self, _: Input<Self>, _: &mut Output<Self>) -> Result<()> {
        self.0.note("execute")
    }

    fn end_batch(&mut self, _: &mut Output<Self>) -> Result<()> {
        self.0.note("end_batch")
    }

    fn flush(&mut self, _: &mut Output<Self>) -> Result<()> {
        self.0.note("flush")
    }

    fn finish(&mut self, _: &mut Output<Self>) -> Result<()> {
        self.0.note("finish")
    }

    fn cleanup(&mut self) -> Result<()> {
        self.0.note("cleanup")
    }
}

const SPOUT_CALLS: [&str; 6] = [
    "open",
    "activate",
    "next_tuple",
    "ack",
    "deactivate",
    "close",
];
const BOLT_CALLS: [&str; 6] = [
    "prepare",
    "execute",
    "end_batch",
    "flush",
    "finish",
    "cleanup",
];

fn pair(spout: &Diary, bolt: &Diary) -> stormy::Topology<'static, 'static> {
    topology! {
        spout source = Source(spout.clone(), Some(1), Next::Done);
        bolt sink = Sink(bolt.clone());
        source -> shuffle -> sink;
    }
}

#[test]
fn calls_come_in_order() {
    let (spout, bolt) = (Diary::new(None), Diary::new(None));
    run(pair(&spout, &bolt));
    assert_eq!(spout.calls.take(), SPOUT_CALLS);
    assert_eq!(bolt.calls.take(), BOLT_CALLS);
}

#[test]
fn trouble_in_any_call_ends_the_run_and_only_a_sound_task_is_closed() {
    for (component, calls) in [("source", SPOUT_CALLS), ("sink", BOLT_CALLS)] {
        for (call, trouble) in calls
            .into_iter()
            .flat_map(|call| [(call, Trouble::Error), (call, Trouble::Panic)])
        {
            let (troubled, other) = (Diary::new(Some((call, trouble))), Diary::new(None));
            let error = error_of(match component {
                "source" => pair(&troubled, &other),
                _ => pair(&other, &troubled),
            });
            assert_eq!(error.component(), Some(component));
            assert_mentions(error, &[&format!("trouble in {call}")]);

            let is_closed = trouble == Trouble::Error && call != calls[0];
            let last = if is_closed { calls[5] } else { call };
            assert_eq!(troubled.outline().last(), Some(&last), "after {call}");
        }
    }
}

#[test]
fn a_failed_run_is_not_the_end_of_the_input() {
    let spout = Diary::new(Some(("next_tuple", Trouble::Error)));
    let bolt = Diary::new(None);
    error_of(pair(&spout, &bolt));
    assert!(!bolt.outline().contains(&"finish"));
    assert_eq!(spout.outline()[3..], ["deactivate", "fail", "close"]);
}

#[test]
fn a_pause_deactivates_the_spout_and_its_messages_still_settle() {
    let (diary, guards) = (Diary::new(None), Log::new());
    let reaches = |call| wait_until(|| diary.outline().last() == Some(&call));
    let handle = topology! {
        spout source = Source(diary.clone(), Some(1), Next::Idle);
        bolt holder = hand_over(&guards);
        source -> shuffle -> holder;
    }
    .start()
    .unwrap();
    guards.wait_for(1);
    handle.pause();
    reaches("deactivate");
    guards.take().into_iter().for_each(|(_, held)| held.ack());
    reaches("ack");
    sleep(30);
    handle.resume();
    reaches("next_tuple");
    handle.stop();
    join(handle).unwrap();
    let active = ["activate", "next_tuple", "deactivate"];
    let expected = [&["open"][..], &active, &["ack"], &active, &["close"]];
    assert_eq!(diary.outline(), expected.concat());
}

#[bolt(input(n: u64))]
struct Introduce(Log<Context>, Log<()>);

impl Bolt for Introduce {
    fn prepare(&mut self, context: &Context) -> Result<()> {
        self.0.push(context.clone());
        Ok(())
    }

    fn execute(&mut self, _: Input<Self>, _: &mut Output<Self>) -> Result<()> {
        Ok(())
    }

    fn end_batch(&mut self, _: &mut Output<Self>) -> Result<()> {
        self.1.push(());
        Ok(())
    }
}

#[test]
fn each_task_knows_its_place_and_can_be_woken() {
    let (contexts, batches) = (Log::new(), Log::new());
    let handle = topology! {
        spout numbers = Fates::new().spout(0..0).never_done();
        bolt sink[2] = Introduce(contexts.clone(), batches.clone());
        numbers -> shuffle -> sink;
    }
    .tasks("sink", 3)
    .start()
    .unwrap();
    contexts.wait_for(3);
    let contexts = contexts.take();
    let places = contexts
        .iter()
        .map(|it| (it.component(), it.task_index(), it.task_count()));
    assert_eq!(sorted(places), [0, 1, 2].map(|task| ("sink", task, 3)));

    let client = contexts[0].shared(|| Ok("first")).unwrap();
    assert_eq!(contexts[1].shared(|| Ok("second")).unwrap(), client);

    contexts.iter().map(Context::waker).for_each(Waker::wake);
    batches.wait_for(3);
    contexts[0].control().stop();
    join(handle).unwrap();
}

/// Reports each key's running total on every tick, and that plus a thousand at the end.
#[bolt(input(n: u64), output(n: u64), key(n))]
struct Totals;

impl KeyedBolt for Totals {
    type State = u64;

    fn execute(&mut self, input: Input<Self>, total: &mut u64, _: &mut Output<Self>) -> Result<()> {
        *total += input.n;
        Ok(())
    }

    fn tick_interval(&self) -> Option<Duration> {
        Some(Duration::from_millis(5))
    }

    fn tick(&mut self, states: &mut States<Self>, out: &mut Output<Self>) -> Result<()> {
        states.iter_mut().for_each(|(_, total)| out.emit(*total));
        Ok(())
    }

    fn finish(&mut self, _: Key<Self>, total: &mut u64, out: &mut Output<Self>) -> Result<()> {
        out.emit(1000 + *total);
        Ok(())
    }
}

#[test]
fn an_idle_keyed_bolt_ticks_with_its_states_and_finishes_once_for_each_key() {
    let seen = Log::new();
    let handle = topology! {
        spout numbers = Fates::new().spout([5, 7, 5].into_iter()).never_done();
        bolt totals[2] = Totals;
        bolt sink = record(&seen);
        numbers -> fields(n) -> totals -> global -> sink;
    }
    .start()
    .unwrap();
    wait_until(|| seen.entries().iter().filter(|&&total| total == 10).count() >= 3);
    handle.stop();
    join(handle).unwrap();
    let last = seen.take().into_iter().filter(|&total| total > 1000);
    assert_eq!(sorted(last), [1007, 1010]);
}

/// Emits the sum so far on every tick, and at the end. One that ticks is slow.
#[bolt(input(n: u64), output(n: u64))]
#[derive(Default)]
struct Adder {
    ticks: Option<Duration>,
    sum: u64,
}

impl Bolt for Adder {
    fn execute(&mut self, input: Input<Self>, _: &mut Output<Self>) -> Result<()> {
        self.sum += input.n;
        self.ticks.inspect(|_| sleep(1));
        Ok(())
    }

    fn tick_interval(&self) -> Option<Duration> {
        self.ticks
    }

    fn tick(&mut self, out: &mut Output<Self>) -> Result<()> {
        self.finish(out)
    }

    fn finish(&mut self, out: &mut Output<Self>) -> Result<()> {
        out.emit(self.sum);
        Ok(())
    }
}

#[test]
fn a_bolt_whose_queue_is_never_empty_still_ticks() {
    let seen = Log::new();
    let handle = topology! {
        spout numbers = untracked(0..);
        bolt busy = Adder { ticks: Some(Duration::from_millis(5)), sum: 0 };
        bolt sink = record(&seen);
        numbers -> shuffle -> busy -> shuffle -> sink;
    }
    .start()
    .unwrap();
    seen.wait_for(5);
    handle.control().cancel();
    join(handle).unwrap();
}

#[test]
fn a_bolt_finishes_after_all_that_feed_it_have() {
    let seen = Log::new();
    run(topology! {
        spout numbers[2] = untracked(1..=100);
        bolt partial[3] = Adder::default();
        bolt total = Adder::default();
        bolt sink = record(&seen);
        numbers -> shuffle -> partial -> global -> total -> global -> sink;
        numbers -> global -> total;
    });
    assert_eq!(seen.take(), [4 * 5050]);
}

#[bolt(input(item: u64))]
struct Borrower<'a>(&'a mut Vec<u64>);

impl Bolt for Borrower<'_> {
    fn execute(&mut self, input: Input<Self>, _: &mut Output<Self>) -> Result<()> {
        self.0.push(input.item);
        Ok(())
    }
}

#[test]
fn components_may_borrow_for_the_length_of_a_run() {
    let (numbers, mut copy) = (vec![1_u64, 2, 3], Vec::new());
    topology! {
        spout numbers = Iter::new(numbers.iter().copied());
        bolt copy = Borrower(&mut copy);
        numbers -> shuffle -> copy;
    }
    .run()
    .unwrap();
    assert_eq!(copy, numbers);
}
