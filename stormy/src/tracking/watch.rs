//! What a time-out needs to know about a message.

use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};
use std::time::{Duration, Instant};

/// The whereabouts and age of one message. A watched message has a batch to itself, so that a slow
/// tuple never times out its neighbours.
pub(crate) struct Watch {
    /// Per component, how many runs of the message's tuples it has queued, in hand or held.
    visits: Box<[AtomicU32]>,
    emitted: Instant,
    /// When a bolt last extended the deadline, in microseconds after `emitted`.
    restarted: AtomicU64,
}

impl Watch {
    pub fn new(components: usize, emitted: Instant) -> Self {
        let visits = (0..components).map(|_| AtomicU32::new(0)).collect();
        Self {
            visits,
            emitted,
            restarted: AtomicU64::new(0),
        }
    }

    pub fn enter(&self, component: usize) {
        self.visits[component].fetch_add(1, Ordering::Relaxed);
    }

    pub fn leave(&self, component: usize) {
        self.visits[component].fetch_sub(1, Ordering::Relaxed);
    }

    /// The component furthest upstream that still has one of the message's tuples.
    pub fn whereabouts(&self) -> Option<usize> {
        self.visits
            .iter()
            .position(|visits| visits.load(Ordering::Relaxed) > 0)
    }

    pub fn restart(&self, now: Instant) {
        self.restarted
            .fetch_max((now - self.emitted).as_micros() as u64, Ordering::Relaxed);
    }

    /// When the time-out began to run.
    pub fn started(&self) -> Instant {
        self.emitted + Duration::from_micros(self.restarted.load(Ordering::Relaxed))
    }
}
