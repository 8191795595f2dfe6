//! A topology that sets, increments and pushes without end, and the check of what it left.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use stormy::prelude::*;
use stormy::{Handle, Report, RunError, Topology};
use stormy_redis::Redis;
use stormy_redis::redis::{Commands, ConnectionLike};

use super::wait_until;

pub const KEYS: u64 = 200;

/// Half of the keys share the slot of `hot`.
pub fn key(number: u64) -> String {
    match number % KEYS {
        even if even % 2 == 0 => format!("{{hot}}{even}"),
        odd => format!("cold{odd}"),
    }
}

/// Counts from zero. It replays nothing, so a failed tuple ends the run.
#[spout(output(key: str, value: u64, one: u64), id = u64)]
struct Numbers<F: FnMut(u64)> {
    next: u64,
    /// How many it emits between short rests.
    burst: u64,
    on_ack: F,
}

impl<F: FnMut(u64)> Spout for Numbers<F> {
    fn next_tuple(&mut self, out: &mut Output<Self>) -> Result<Next> {
        out.emit_tracked(self.next, (key(self.next), self.next, 1));
        self.next += 1;
        let rests = self.next.is_multiple_of(self.burst);
        Ok(if rests { Next::Idle } else { Next::More })
    }

    fn ack(&mut self, number: u64) -> Result<()> {
        (self.on_ack)(number);
        Ok(())
    }
}

pub fn writes(
    redis: &Redis,
    burst: u64,
    on_ack: impl FnMut(u64) + Send + 'static,
) -> Topology<'_, 'static> {
    topology! {
        spout numbers = Numbers { next: 0, burst, on_ack };
        bolt set[2] = redis.strings().prefix("last:").store();
        bolt increment[2] = redis.strings().prefix("count:").increment();
        bolt push[2] = redis.lists().prefix("all:").store();

        numbers -> fields(key) -> [set, push];
        numbers -> select(key, one as value) -> shuffle -> increment;
    }
}

/// What [`writes`] left under one key.
#[derive(Debug, PartialEq)]
pub struct Written {
    pub last: Option<u64>,
    pub count: u64,
    pub all: Vec<u64>,
}

impl Written {
    pub fn read(reader: &mut impl ConnectionLike, number: u64) -> Self {
        let key = key(number);
        let count: Option<u64> = reader.get(format!("count:{key}")).unwrap();
        Self {
            last: reader.get(format!("last:{key}")).unwrap(),
            count: count.unwrap_or(0),
            all: reader.lrange(format!("all:{key}"), 0, -1).unwrap(),
        }
    }
}

/// [`writes`], running in the background.
pub struct Load {
    pub run: Handle,
    acked: Arc<AtomicU64>,
}

impl Load {
    /// Returns once every key has been written.
    pub fn start(redis: &Redis) -> Self {
        let acked = Arc::<AtomicU64>::default();
        let counter = acked.clone();
        let topology = writes(redis, 50, move |_| {
            _ = counter.fetch_add(1, Ordering::Relaxed)
        });
        let run = topology.max_pending(500).start().unwrap();
        let load = Self { run, acked };
        load.goes_on();
        load
    }

    /// Waits for more acks than can be pending now, so some are for writes yet to be made.
    #[track_caller]
    pub fn goes_on(&self) {
        let goal = self.acked.load(Ordering::Relaxed) + 1_000;
        wait_until("more tuples are acked", || {
            self.acked.load(Ordering::Relaxed) >= goal || self.run.is_finished()
        });
    }

    pub fn join(self) -> Result<Report, RunError> {
        wait_until("the run ends", || self.run.is_finished());
        self.run.join()
    }

    /// Stops, and checks that every tuple was acked and took effect once, in order.
    #[track_caller]
    pub fn check<R: ConnectionLike>(self, reader: impl FnOnce() -> R) {
        self.goes_on();
        self.run.stop();
        let numbers = self.join().unwrap().component("numbers").unwrap().total;
        assert_eq!(numbers.acked, numbers.emitted);
        let mut reader = reader();
        for first in 0..KEYS {
            let all: Vec<_> = (first..numbers.acked).step_by(KEYS as usize).collect();
            let (last, count) = (all.last().copied(), all.len() as u64);
            assert_eq!(
                Written::read(&mut reader, first),
                Written { last, count, all }
            );
        }
    }
}
