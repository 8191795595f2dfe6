//! From what `topology!` expands to, to running tasks.

#[doc(hidden)]
pub(crate) mod builder;
#[doc(hidden)]
pub(crate) mod checks;
pub(crate) mod handle;
pub(crate) mod lower;
pub(crate) mod outline;
#[doc(hidden)]
pub(crate) mod port;
pub(crate) mod recovery;
mod replace;
pub(crate) mod survey;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use self::builder::Graph;
use self::handle::Handle;
use self::recovery::Keeping;
use crate::checkpoint::{LocalDirectory, Store};
use crate::error::RunError;
use crate::executor::supervisor::supervise;
use crate::run::control::Control;
use crate::run::report::Report;
use crate::run::settings::Settings;
use crate::run::shared::Run;

/// A checked graph of spouts and bolts, made by [`topology!`](crate::topology).
///
/// The expressions that build its components may borrow for `'build`, which lasts until it starts.
/// The components themselves may borrow for `'run`.
#[must_use = "a topology does nothing until it is run or started"]
pub struct Topology<'build, 'run> {
    graph: Graph<'build, 'run>,
    pub(crate) settings: Settings,
    pub(crate) keeping: Keeping,
    pub(crate) run: Arc<Run>,
}

impl Topology<'_, '_> {
    /// Stops calling a spout task's `next_tuple` while this many of its messages are pending. By
    /// default only back-pressure limits them.
    pub fn max_pending(mut self, messages: usize) -> Self {
        self.settings.max_pending = Some(messages);
        self
    }

    /// Fails a message that is still pending after this long. It is off by default. With it each
    /// message is tracked on its own, which costs throughput.
    pub fn message_timeout(mut self, timeout: Duration) -> Self {
        self.settings.message_timeout = Some(timeout);
        self
    }

    /// How long a stop may take to drain before the run ends with an error. The default is 30 seconds.
    pub fn drain_deadline(mut self, deadline: Duration) -> Self {
        self.settings.drain_deadline = deadline;
        self
    }

    /// How long the run waits for [held](crate::Input::hold) tuples when nothing else can go on, before
    /// it ends with an error. Time spent inside `flush` does not count. The default is 5 seconds.
    pub fn hold_limit(mut self, limit: Duration) -> Self {
        self.settings.hold_limit = limit;
        self
    }

    /// Overrides the number of tasks of a component that was declared as `name[n]`.
    pub fn tasks(mut self, component: &str, count: usize) -> Self {
        self.settings
            .task_counts
            .push((component.to_owned(), count));
        self
    }

    /// Caps the number of tasks of every component, however it was set.
    pub fn max_tasks(mut self, count: usize) -> Self {
        self.settings.max_tasks = count;
        self
    }

    /// How long a bolt may have work and finish none before the run's [health](crate::metrics::Health)
    /// is stalled. The run goes on all the same. The default is a minute.
    pub fn stall_limit(mut self, limit: Duration) -> Self {
        self.settings.stall_limit = limit;
        self
    }

    /// Logs every tuple that the component emits, at the level `INFO` under the target `stormy::tuples`.
    pub fn log_tuples(mut self, component: &str) -> Self {
        self.settings.logged.push(component.to_owned());
        self
    }

    /// Takes checkpoints, keeps them in this directory, and goes on from the last one there.
    ///
    /// Without this or [`state_store`](Self::state_store), a run takes checkpoints if a spout that keeps its
    /// position outside the process feeds state or files. They then go under `.stormy` in the working
    /// directory.
    pub fn state_dir(self, path: impl Into<PathBuf>) -> Self {
        self.state_store(LocalDirectory::new(path))
    }

    /// Like [`state_dir`](Self::state_dir), for another kind of store.
    pub fn state_store(mut self, store: impl Store + 'static) -> Self {
        self.keeping.store = Some(Box::new(store));
        self
    }

    /// Takes no checkpoints, whatever else is set. State then ends with the run.
    pub fn without_checkpoints(mut self) -> Self {
        self.keeping.is_off = true;
        self
    }

    /// How often a checkpoint starts. The default is every second.
    pub fn checkpoint_interval(mut self, interval: Duration) -> Self {
        self.settings.checkpoint_interval = interval.max(Duration::from_millis(1));
        self
    }

    /// Drops a component's stored state if it no longer fits: the component is gone, its state has
    /// another type, or it has state per task and another number of tasks. State that fits is kept.
    pub fn forget(mut self, component: &str) -> Self {
        self.keeping.forget.push(component.to_owned());
        self
    }

    /// Restores a component's state although its type has changed, for a change that serde can bridge,
    /// such as a new field with `#[serde(default)]`.
    pub fn migrate(mut self, component: &str) -> Self {
        self.keeping.migrate.push(component.to_owned());
        self
    }

    /// How long a partition or task may be silent before it stops holding the watermark back. The default
    /// is 10 seconds.
    pub fn idle_timeout(mut self, timeout: Duration) -> Self {
        self.settings.idle_timeout = timeout.max(Duration::from_millis(1));
        self
    }

    /// Steers the run once it starts, for instance from a signal handler while [`run`](Self::run) blocks.
    pub fn control(&self) -> Control {
        Control(Arc::clone(&self.run))
    }

    /// Runs the topology, and blocks until every spout is done and everything has drained.
    pub fn run(self) -> Result<Report, RunError> {
        let (run, crew) = lower::lower(self)?.into_crew();
        supervise(&run, crew)
    }
}

impl Topology<'_, 'static> {
    /// Starts the topology on threads of its own. It blocks only to read the last checkpoint, so it
    /// suits a tokio program.
    pub fn start(self) -> Result<Handle, RunError> {
        let (run, crew) = lower::lower(self)?.into_crew();
        Handle::spawn(run, crew)
    }
}
