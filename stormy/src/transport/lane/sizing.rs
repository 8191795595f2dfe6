//! How much a lane holds.

use std::time::Duration;

use crate::run::shared::TaskState;

/// How much work may wait for a task, and how many tuples may whatever its pace.
#[derive(Clone, Copy)]
pub struct Backlog {
    work: Duration,
    at_first: u64,
    at_least: u64,
}

impl Backlog {
    /// For tuples that another task could take: whatever waits for a slow task waits needlessly.
    pub const SHORT: Self = Self {
        work: Duration::from_millis(4),
        at_first: 2,
        at_least: 1,
    };
    /// For tuples with one place to go: enough to absorb bursts, and little enough to drain on a stop.
    pub const LONG: Self = Self {
        work: Duration::from_millis(250),
        at_first: 256,
        at_least: 16,
    };
}

/// What both ends of a lane are built from.
#[derive(Clone, Copy)]
pub(crate) struct LaneSpec {
    /// How many lanes the run has, and how many lead to this lane's task.
    pub in_run: usize,
    pub into_task: usize,
    pub backlog: Backlog,
}

impl LaneSpec {
    /// The bytes that a lane may take, for tuples and for text each. Lanes share 10 MiB until that would
    /// leave them too short to be worth waking a thread for, and from there on up to 128 MiB.
    pub(super) fn budget(self) -> usize {
        let share = |all: usize| all / self.in_run;
        let least = share(128 << 20).clamp(1 << 10, 8 << 10);
        share(10 << 20).clamp(least, 512 << 10)
    }

    /// How many tuples may be queued: what the receiver gets through in the backlog's time. It opens
    /// gradually as tuples are `taken`, so a task that is slow from its first tuple never gets many.
    pub fn window(self, receiver: &TaskState, taken: u64) -> u64 {
        let Self {
            into_task, backlog, ..
        } = self;
        let proven = backlog.at_first.saturating_add(taken.saturating_mul(2));
        let per_tuple = receiver.pace.get().saturating_mul(into_task as u64);
        let timely = (backlog.work.as_nanos() as u64)
            .checked_div(per_tuple)
            .unwrap_or(u64::MAX);
        timely.max(backlog.at_least).min(proven)
    }
}
