//! What a finished run tells about itself.

use std::time::{Duration, Instant};

use super::shared::{Run, TaskState};

/// What a run did.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Report {
    /// Why it ended.
    pub ending: Ending,
    /// How long it ran.
    pub elapsed: Duration,
    /// Its components, each after those that feed it.
    pub components: Vec<ComponentReport>,
    /// Its last checkpoint, if it took any.
    pub checkpoint: Option<CheckpointReport>,
}

/// A checkpoint that has been stored.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct CheckpointReport {
    /// The number in its file's name.
    pub number: u64,
    /// How many keys have state, timers or open windows in it.
    pub keys: u64,
    /// The size of its file, which may hold only what changed.
    pub bytes: u64,
    /// From asking for it until it was stored.
    pub took: Duration,
    /// When it was stored, or last found to need no change.
    pub taken: Instant,
}

/// Why a run ended, when it was not an error.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Ending {
    /// Every spout was done, and everything drained.
    Finished,
    /// It was stopped, and everything drained.
    Stopped,
    /// It was cancelled, and did not drain.
    Cancelled,
}

/// What one component did.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ComponentReport {
    /// Its name in the topology.
    pub name: &'static str,
    /// The sums over its tasks.
    pub total: Tally,
    /// The counts of each task.
    pub tasks: Vec<Tally>,
}

/// Exact counts for a task or a component.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize)]
#[non_exhaustive]
pub struct Tally {
    /// Tuples emitted, on any stream.
    pub emitted: u64,
    /// Tuples that a bolt was given.
    pub executed: u64,
    /// A spout's messages, or a bolt's tuples, that were acked.
    pub acked: u64,
    /// A spout's messages, or a bolt's tuples, that failed.
    pub failed: u64,
    /// Tuples that a bolt sent to its `errors` stream.
    pub errors: u64,
    /// Tuples that came too late for their windows.
    pub late: u64,
}

impl Report {
    pub(crate) fn of(run: &Run, elapsed: Duration) -> Self {
        let ending = match (run.aborted.get(), run.cut_short.get()) {
            (true, _) => Ending::Cancelled,
            (false, true) => Ending::Stopped,
            (false, false) => Ending::Finished,
        };
        let by_component = run
            .roster()
            .tasks
            .chunk_by(|a, b| a.component == b.component);
        let components = by_component.map(|states| {
            let tasks: Vec<Tally> = states.iter().map(|task| Tally::of(task)).collect();
            let total = tasks.iter().fold(Tally::default(), Tally::plus);
            ComponentReport {
                name: states[0].place.component,
                total,
                tasks,
            }
        });
        Self {
            ending,
            elapsed,
            components: components.collect(),
            checkpoint: run.last_checkpoint(),
        }
    }

    /// The component of that name.
    pub fn component(&self, name: &str) -> Option<&ComponentReport> {
        self.components
            .iter()
            .find(|component| component.name == name)
    }
}

impl Tally {
    pub(crate) fn of(task: &TaskState) -> Self {
        let counts = &task.counts;
        Self {
            emitted: counts.emitted.get(),
            executed: counts.executed.get(),
            acked: counts.acked.get(),
            failed: counts.failed.get(),
            errors: counts.errors.get(),
            late: counts.late.get(),
        }
    }

    pub(crate) fn plus(self, other: &Self) -> Self {
        Self {
            emitted: self.emitted + other.emitted,
            executed: self.executed + other.executed,
            acked: self.acked + other.acked,
            failed: self.failed + other.failed,
            errors: self.errors + other.errors,
            late: self.late + other.late,
        }
    }
}
