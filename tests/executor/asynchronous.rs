//! Spouts and bolts that await.

use std::cell::Cell;
use std::time::Duration;

use stormy::prelude::*;
use stormy::{Ending, FailureKind};
use tokio::sync::mpsc;

use crate::support::*;

async fn nap(milliseconds: u64) {
    tokio::time::sleep(Duration::from_millis(milliseconds)).await;
}

type Call<'a> = std::pin::Pin<Box<dyn Future<Output = Result<()>> + 'a>>;

/// Emits each number before it awaits its closure, and that plus a million afterwards.
#[bolt(async, input(n: u64), output(n: u64))]
struct Awaiting {
    limit: usize,
    ordered: bool,
    call: Box<dyn Fn(u64) -> Call<'static> + Send>,
    running: Cell<usize>,
    peaks: Log<usize>,
}

const AFTER: u64 = 1_000_000;

fn awaiting<F: Future<Output = Result<()>> + 'static>(
    limit: usize,
    ordered: bool,
    call: impl Fn(u64) -> F + Send + 'static,
) -> Awaiting {
    Awaiting {
        limit,
        ordered,
        call: Box::new(move |n| Box::pin(call(n))),
        running: Cell::new(0),
        peaks: Log::new(),
    }
}

impl AsyncBolt for Awaiting {
    fn concurrency(&self) -> usize {
        self.limit
    }

    fn ordered(&self) -> bool {
        self.ordered
    }

    async fn execute(&self, input: Input<'_, Self>, out: &mut Output<Self>) -> Result<()> {
        self.running.update(|running| running + 1);
        self.peaks.push(self.running.get());
        out.emit(input.n);
        (self.call)(input.n).await?;
        out.emit(input.n + AFTER);
        self.running.update(|running| running - 1);
        Ok(())
    }
}

fn through(bolt: Awaiting, spout: Numbers, sink: Step) -> stormy::Topology<'static, 'static> {
    topology! {
        spout numbers = spout;
        bolt call = bolt;
        bolt sink = sink;
        numbers -> shuffle -> call -> shuffle -> sink;
    }
}

async fn uneven(n: u64) -> Result<()> {
    nap(n * 7 % 5).await;
    Ok(())
}

async fn until(condition: impl Fn() -> bool) -> Result<()> {
    while !condition() {
        nap(1).await;
    }
    Ok(())
}

#[test]
fn an_ordered_bolt_emits_in_the_order_of_its_inputs() {
    let (fates, seen) = (Fates::new(), Log::new());
    run(through(
        awaiting(16, true, uneven),
        fates.spout(0..300),
        record(&seen),
    ));
    let expected = (0..300).flat_map(|n| [n, n + AFTER]);
    assert_eq!(seen.take(), Vec::from_iter(expected));
    assert_eq!(fates.acks(), Vec::from_iter(0..300));
}

#[test]
fn an_unordered_bolt_emits_and_acks_past_a_slow_call() {
    let (fates, seen) = (Fates::new(), Log::new());
    let acked = fates.acked.clone();
    let bolt = awaiting(4, false, move |n| {
        let acked = acked.clone();
        until(move || n > 0 || acked.len() == 99)
    });
    run(through(bolt, fates.spout(0..100), record(&seen)));
    assert_eq!(seen.take().last(), Some(&AFTER));
    assert_eq!(fates.acked.take().last(), Some(&0));
}

#[test]
fn the_concurrency_limit_is_reached_and_never_passed() {
    for (limit, ordered) in [(1, true), (10, true), (10, false), (500, false)] {
        let peaks = Log::new();
        let started = peaks.clone();
        let mut bolt = awaiting(limit, ordered, move |_| {
            let started = started.clone();
            until(move || started.len() >= limit)
        });
        bolt.peaks = peaks.clone();
        run(through(bolt, Fates::new().spout(0..1000), pass()));
        assert_eq!(peaks.take().into_iter().max(), Some(limit));
    }
}

#[test]
fn what_each_call_emits_is_anchored_to_its_own_input() {
    for ordered in [true, false] {
        let fates = Fates::new();
        let judge = fail_if(|n| n >= AFTER && n % 4 == 0);
        run(through(
            awaiting(16, ordered, uneven),
            fates.spout(0..200),
            judge,
        ));
        assert_eq!(fates.failures(), Vec::from_iter((0..200).step_by(4)));
        fates.assert_each_settled_once();
    }
}

#[test]
fn an_error_or_a_panic_names_its_tuple_and_drops_the_other_calls() {
    let troubles: [fn() -> Result<()>; 2] = [|| Err("broken".into()), || panic!("broken")];
    for trouble in troubles {
        let fates = Fates::new();
        let bolt = awaiting(8, true, move |n| async move {
            nap(if n == 3 { 1 } else { 3_600_000 }).await;
            trouble()
        });
        let error = error_of(through(bolt, fates.spout(0..), pass()));
        assert_mentions(error, &["bolt `call`", "n: 3", "broken"]);
        assert_eq!(fates.failures(), fates.emitted.take());
    }
}

#[test]
fn a_call_that_never_ends_is_named_by_a_time_out_and_by_the_drain_deadline() {
    let fates = Fates::new();
    let bolt = awaiting(8, true, |_| std::future::pending());
    let handle = through(bolt, fates.spout(0..1), pass())
        .message_timeout(Duration::from_millis(500))
        .drain_deadline(Duration::from_millis(200))
        .start()
        .unwrap();
    fates.failed.wait_for(1);
    assert_eq!(fates.causes(), [(FailureKind::TimedOut, Some("call"))]);
    handle.stop();
    assert_mentions(
        join(handle).unwrap_err(),
        &["bolt `call`", "drain deadline"],
    );
}

/// Awaits in every method, and holds its tuples until it is flushed.
#[bolt(async, input(n: u64), output(n: u64))]
struct Hooks(Log<&'static str>, Log<Held>);

impl Hooks {
    async fn note(&self, call: &'static str) -> Result<()> {
        tokio::spawn(nap(1)).await?;
        self.0.push(call);
        Ok(())
    }
}

impl AsyncBolt for Hooks {
    async fn prepare(&mut self, _: &Context) -> Result<()> {
        self.note("prepare").await
    }

    async fn execute(&self, input: Input<'_, Self>, _: &mut Output<Self>) -> Result<()> {
        until(|| self.0.entries().contains(&"tick")).await?;
        self.note("execute").await?;
        self.1.push(input.hold());
        Ok(())
    }

    fn tick_interval(&self) -> Option<Duration> {
        Some(Duration::from_millis(2))
    }

    /// Takes longer than its interval.
    async fn tick(&self, _: &mut Output<Self>) -> Result<()> {
        nap(5).await;
        self.note("tick").await
    }

    async fn flush(&self, _: &mut Output<Self>) -> Result<()> {
        self.note("flush").await?;
        self.1.take().into_iter().for_each(Held::ack);
        Ok(())
    }

    async fn finish(&self, out: &mut Output<Self>) -> Result<()> {
        self.note("finish").await?;
        out.emit(AFTER);
        Ok(())
    }

    async fn cleanup(&mut self) -> Result<()> {
        self.note("cleanup").await
    }
}

#[test]
fn every_hook_of_a_bolt_may_await() {
    let (fates, calls, seen) = (Fates::new(), Log::new(), Log::new());
    run(topology! {
        spout numbers = fates.spout(0..3);
        bolt hooks = Hooks(calls.clone(), Log::new());
        bolt sink = record(&seen);
        numbers -> shuffle -> hooks -> shuffle -> sink;
    });
    let mut calls = calls.take();
    assert_eq!(calls.last_chunk(), Some(&["finish", "cleanup"]));
    calls.retain(|&call| call != "tick");
    calls.dedup();
    assert_eq!(calls, ["prepare", "execute", "flush", "finish", "cleanup"]);
    assert_eq!((fates.acks(), seen.take()), (vec![0, 1, 2], vec![AFTER]));
}

#[spout(async, output(n: u64), id = u64)]
struct Received(mpsc::Receiver<u64>, Log<u64>);

impl AsyncSpout for Received {
    async fn next_tuple(&mut self, out: &mut Output<Self>) -> Result<Next> {
        let Some(n) = self.0.recv().await else {
            return Ok(Next::Done);
        };
        out.emit_tracked(n, n);
        Ok(Next::More)
    }

    async fn ack(&mut self, id: u64) -> Result<()> {
        nap(0).await;
        self.1.push(id);
        Ok(())
    }
}

fn receiving(acked: &Log<u64>, seen: &Log<u64>) -> (mpsc::Sender<u64>, stormy::Handle) {
    let (sender, receiver) = mpsc::channel(4);
    let topology = topology! {
        spout received = Received(receiver, acked.clone());
        bolt sink = record(seen);
        received -> shuffle -> sink;
    };
    (sender, topology.start().unwrap())
}

#[tokio::test]
async fn a_spout_is_fed_from_the_programs_own_runtime() {
    let (acked, seen) = (Log::new(), Log::new());
    let (sender, handle) = receiving(&acked, &seen);
    for n in 0..100 {
        sender.send(n).await.unwrap();
    }
    drop(sender);
    assert_eq!(handle.await.unwrap().ending, Ending::Finished);
    assert_eq!(seen.take(), Vec::from_iter(0..100));
    assert_eq!(sorted(acked.take()), Vec::from_iter(0..100));
}

#[test]
fn a_spout_that_waits_for_input_can_be_stopped() {
    let (acked, seen) = (Log::new(), Log::new());
    let (sender, handle) = receiving(&acked, &seen);
    sender.blocking_send(7).unwrap();
    seen.wait_for(1);
    handle.stop();
    assert_eq!(join(handle).unwrap().ending, Ending::Stopped);
    assert_eq!(acked.take(), [7]);
}
