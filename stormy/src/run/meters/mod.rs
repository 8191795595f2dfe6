//! How a task accounts for its time. Only its own thread writes here, and never per tuple.

pub(crate) mod custom;
pub(crate) mod histogram;
pub(crate) mod incidents;
pub(crate) mod queues;

use std::sync::atomic::{AtomicI64, AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use self::histogram::Recorder;
use self::incidents::Incidents;

const NEVER: u64 = u64::MAX;

/// What a task spends its time on.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Occupation {
    Idle,
    Busy,
    /// It could go on if the tasks downstream were faster.
    HeldBack,
}

pub(crate) struct Meters {
    began: Instant,
    step_began: AtomicU64,
    busy: Stopwatch,
    held_back: Stopwatch,
    /// Since when it has had work and finished none.
    owing_since: AtomicU64,
    pub latency: Recorder,
    /// A spout's messages that are neither acked nor failed.
    pub pending: AtomicU64,
    pub incidents: Incidents,
}

impl Meters {
    pub fn new(began: Instant) -> Self {
        Self {
            began,
            step_began: AtomicU64::new(0),
            busy: Stopwatch::default(),
            held_back: Stopwatch::default(),
            owing_since: AtomicU64::new(NEVER),
            latency: Recorder::default(),
            pending: AtomicU64::new(0),
            incidents: Incidents::default(),
        }
    }

    fn nanos(&self, now: Instant) -> u64 {
        (now - self.began).as_nanos() as u64
    }

    pub fn turn_to(&self, occupation: Occupation, now: Instant) {
        let now = self.nanos(now);
        self.busy.run(occupation == Occupation::Busy, now);
        self.held_back.run(occupation == Occupation::HeldBack, now);
    }

    /// A step begins. Returns the nanoseconds that it has been busy until now.
    pub fn wake(&self, now: Instant) -> u64 {
        self.step_began.store(self.nanos(now), Relaxed);
        self.turn_to(Occupation::Busy, now);
        self.incidents.renew_allowance();
        if self.owing_since.load(Relaxed) == NEVER {
            self.note_progress(now);
        }
        self.busy.at(self.nanos(now))
    }

    /// Shares the time since [`wake`](Self::wake) returned `busy_before` among the tuples executed in it.
    pub fn record_step(&self, busy_before: u64, executed: u64, now: Instant) {
        let busy = self.busy.at(self.nanos(now)).saturating_sub(busy_before);
        if let Some(each) = busy.checked_div(executed) {
            self.latency.record(each, executed);
        }
    }

    /// Stands in for the clock where a time is needed per tuple.
    pub fn step_began(&self) -> u64 {
        self.step_began.load(Relaxed)
    }

    /// An async call has ended, which started in the step that began at `began`.
    pub fn record_call(&self, began: u64) {
        let now = self.step_began();
        self.latency.record(now.saturating_sub(began), 1);
        self.owing_since.store(now, Relaxed);
    }

    /// It is no longer held back, and that wait was no stall of its own.
    pub fn resume(&self, now: Instant) {
        self.note_progress(now);
        self.turn_to(Occupation::Busy, now);
    }

    fn note_progress(&self, now: Instant) {
        self.owing_since.store(self.nanos(now), Relaxed);
    }

    pub fn note_nothing_owed(&self) {
        self.owing_since.store(NEVER, Relaxed);
    }

    pub fn busy(&self, now: Instant) -> Duration {
        self.busy.read(self.nanos(now))
    }

    pub fn held_back(&self, now: Instant) -> Duration {
        self.held_back.read(self.nanos(now))
    }

    /// How long it has been stuck through no fault of another task.
    pub fn stuck_for(&self, now: Instant) -> Duration {
        if self.held_back.is_running() {
            return Duration::ZERO;
        }
        let since = self.owing_since.load(Relaxed);
        Duration::from_nanos(self.nanos(now).saturating_sub(since))
    }
}

/// Counts a stretch that has not ended too, so a task that is stuck shows as busy.
#[derive(Default)]
struct Stopwatch {
    /// Twice the total. While it runs: one, plus twice the total less the time of the start.
    state: AtomicI64,
    /// A reader's clock can be ahead of a stop that it has not yet seen.
    most_read: AtomicU64,
}

impl Stopwatch {
    fn is_running(&self) -> bool {
        self.state.load(Relaxed) & 1 == 1
    }

    fn run(&self, running: bool, now: u64) {
        if running != self.is_running() {
            let total = self.at(now) as i64;
            let state = match running {
                true => 2 * (total - now as i64) + 1,
                false => 2 * total,
            };
            self.state.store(state, Relaxed);
        }
    }

    fn at(&self, now: u64) -> u64 {
        let state = self.state.load(Relaxed);
        ((state >> 1) + (state & 1) * now as i64).max(0) as u64
    }

    /// Never less than it was before.
    fn read(&self, now: u64) -> Duration {
        let total = self.at(now);
        Duration::from_nanos(self.most_read.fetch_max(total, Relaxed).max(total))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn time_goes_to_one_occupation_and_counts_before_it_ends() {
        let began = Instant::now();
        let (meters, second) = (Meters::new(began), Duration::from_secs(1));
        let at = |seconds| began + seconds * second;
        meters.wake(at(2));
        meters.turn_to(Occupation::HeldBack, at(5));
        assert_eq!(meters.held_back(at(7)), 2 * second);
        assert_eq!(meters.stuck_for(at(7)), Duration::ZERO);
        meters.resume(at(9));
        assert_eq!(meters.busy(at(20)), 14 * second);
        assert_eq!(meters.stuck_for(at(20)), 11 * second);
        meters.turn_to(Occupation::Idle, at(19));
        meters.note_nothing_owed();
        assert_eq!(meters.busy(at(30)), 14 * second);
        assert_eq!(meters.held_back(at(30)), 4 * second);
        assert_eq!(meters.stuck_for(at(30)), Duration::ZERO);
    }
}
