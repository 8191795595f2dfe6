//! What is queued stays within a number of bytes, whatever is emitted.

use std::marker::PhantomData;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use stormy::prelude::*;

use crate::support::*;

const MIB: usize = 1 << 20;
/// With room to spare under the 50 MiB that a whole process may take.
const BOUND: usize = 24 * MIB;

/// Counts the bytes that have been emitted and not yet executed.
#[derive(Default)]
struct Meter {
    queued: AtomicUsize,
    peak: AtomicUsize,
    executed: AtomicUsize,
}

impl Meter {
    fn emitting(&self, bytes: usize) {
        let queued = self.queued.fetch_add(bytes, SeqCst) + bytes;
        self.peak.fetch_max(queued, SeqCst);
    }

    fn wait_for_standstill(&self) {
        let mut before = usize::MAX;
        while std::mem::replace(&mut before, self.queued.load(SeqCst)) != before {
            sleep(20);
        }
    }
}

/// Stands still a fifth of the way in, when the queues have grown to suit a fast reader.
#[bolt(input = S)]
struct Stall<S: Schema> {
    meter: Arc<Meter>,
    load: Load,
    seen: usize,
    schema: PhantomData<fn(S)>,
}

impl<S: Schema> Bolt for Stall<S> {
    fn execute(&mut self, _: Input<Self>, _: &mut Output<Self>) -> Result<()> {
        self.meter.queued.fetch_sub(self.load.bytes, SeqCst);
        self.meter.executed.fetch_add(1, SeqCst);
        self.seen += 1;
        if self.seen == self.load.tuples / 5 {
            self.meter.wait_for_standstill();
        }
        Ok(())
    }
}

#[derive(Clone, Copy)]
struct Load {
    tuples: usize,
    bytes: usize,
    copies: usize,
}

impl Load {
    fn sink<S: Schema>(self, meter: &Arc<Meter>) -> Stall<S> {
        Stall {
            meter: Arc::clone(meter),
            load: self,
            seen: 0,
            schema: PhantomData,
        }
    }

    fn each_tuple(self, meter: &Meter, mut emit: impl FnMut()) {
        for _ in 0..self.tuples {
            meter.emitting(self.bytes * self.copies);
            emit();
        }
    }

    #[track_caller]
    fn check(self, meter: &Meter) {
        assert_eq!(meter.executed.load(SeqCst), self.tuples * self.copies);
        // The tuple being emitted is counted before any of its copies is queued.
        let peak = meter.peak.load(SeqCst) - self.bytes * self.copies;
        assert!(peak < BOUND, "{} MiB were queued", peak / MIB);
    }
}

#[derive(Clone, serde::Serialize)]
struct Samples(Vec<String>);

/// Emits its whole load from one call, on whichever stream is wired.
#[bolt(input(n: u64), stream(text(text: str), owned(samples: Samples)))]
struct Burst(Load, Arc<Meter>);

impl Bolt for Burst {
    fn execute(&mut self, _: Input<Self>, out: &mut Output<Self>) -> Result<()> {
        let text = "x".repeat(self.0.bytes);
        self.0.each_tuple(&self.1, || match out.text.is_wired() {
            true => out.text.emit(&text),
            false => out.owned.emit(Samples(vec![text.clone()])),
        });
        Ok(())
    }
}

fn broadcast_text(load: Load) {
    let (meter, fates) = (Arc::default(), Fates::new());
    run(topology! {
        spout one = fates.spout(0..1);
        bolt burst = Burst(load, Arc::clone(&meter));
        bolt sink[load.copies] = load.sink(&meter);
        one -> shuffle -> burst;
        burst.text -> all -> sink;
    });
    load.check(&meter);
    assert_eq!(fates.acks(), [0]);
}

#[test]
fn one_call_that_emits_a_great_deal_waits_for_room() {
    broadcast_text(Load {
        tuples: 100_000,
        bytes: 1000,
        copies: 1,
    });
}

#[test]
fn many_receivers_share_the_bound() {
    broadcast_text(Load {
        tuples: 500,
        bytes: 8000,
        copies: 100,
    });
}

#[test]
fn huge_tuples_are_not_queued_for_every_receiver_at_once() {
    let load = Load {
        tuples: 10,
        bytes: 4 * MIB,
        copies: 12,
    };
    broadcast_text(load);
}

#[test]
fn memory_that_a_users_type_owns_is_counted() {
    let meter = Arc::default();
    let load = Load {
        tuples: 2000,
        bytes: 100_000,
        copies: 1,
    };
    run(topology! {
        spout one = untracked(0..1);
        bolt burst = Burst(load, Arc::clone(&meter));
        bolt sink = load.sink(&meter);
        one -> shuffle -> burst;
        burst.owned -> global -> sink;
    });
    load.check(&meter);
}

#[test]
fn a_blocked_sink_stops_an_endless_spout_through_a_chain() {
    let (gate, reached, fates) = (Gate::new(), Log::new(), Fates::new());
    let handle = topology! {
        spout numbers = fates.spout(0..);
        bolt first[2] = pass();
        bolt second[2] = pass();
        bolt sink = stuck(&gate, &reached);
        numbers -> shuffle -> first -> fields(n) -> second -> global -> sink;
    }
    .start()
    .unwrap();
    reached.wait_for(1);
    let mut before = 0;
    wait_until(|| {
        sleep(50);
        std::mem::replace(&mut before, fates.emitted.len()) == before
    });
    handle.stop();
    gate.open();
    join(handle).unwrap();
    assert_eq!(fates.acks(), fates.emitted.take());
}
