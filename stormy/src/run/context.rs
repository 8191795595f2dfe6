//! What a component is told about its place in the run.

use std::sync::{Arc, PoisonError};
use std::task::Waker;
use std::time::SystemTime;

use super::control::Control;
use super::meters::custom::Metric;
use super::shared::{Run, TaskState};
use crate::error::Result;

/// A task's place in its run. It is cheap to clone and keep.
#[derive(Clone)]
pub struct Context {
    pub(crate) run: Arc<Run>,
    pub(crate) state: Arc<TaskState>,
}

impl Context {
    /// The component's name in the topology.
    pub fn component(&self) -> &'static str {
        self.state.place.component
    }

    /// Which of the component's tasks this is, counting from zero.
    pub fn task_index(&self) -> usize {
        self.state.place.task
    }

    /// How many tasks the component has.
    pub fn task_count(&self) -> usize {
        self.state.siblings
    }

    /// The time by the run's clock, which a test can control.
    pub fn now(&self) -> SystemTime {
        self.run.clock.date()
    }

    /// Describes a counter or gauge of this task's own, which is shown beside stormy's.
    ///
    /// ```
    /// use stormy::metrics::Counter;
    /// use stormy::prelude::*;
    ///
    /// #[bolt(input(line: str))]
    /// struct Blanks(Counter);
    ///
    /// impl Bolt for Blanks {
    ///     fn prepare(&mut self, context: &Context) -> Result<()> {
    ///         self.0 = context.metric("lines").label("kind", "blank").counter()?;
    ///         Ok(())
    ///     }
    ///
    ///     fn execute(&mut self, input: Input<Self>, _: &mut Output<Self>) -> Result<()> {
    ///         self.0.add(input.line.is_empty().into());
    ///         Ok(())
    ///     }
    /// }
    ///
    /// let topology = topology! {
    ///     spout lines = Lines::text("rain\n\nwind");
    ///     bolt blanks = Blanks(Counter::default());
    ///
    ///     lines -> shuffle -> blanks;
    /// };
    /// let control = topology.control();
    /// topology.run()?;
    /// assert_eq!(control.metrics().custom[0].value, 1.0);
    /// # Ok::<(), stormy::Error>(())
    /// ```
    pub fn metric(&self, name: &str) -> Metric<'_> {
        Metric::new(self, name)
    }

    /// Steers the whole run.
    pub fn control(&self) -> Control {
        Control(Arc::clone(&self.run))
    }

    /// Has the next checkpoint start as soon as it can, and holds the spouts until then. It bounds the
    /// memory of a sink that keeps its records for a checkpoint.
    pub fn request_checkpoint(&self) {
        self.run.urge(self.state.round.get() + 1);
    }

    /// The one value of type `T` that this component's tasks in this process share, such as a client.
    /// The first task to ask makes it, while the others wait. It is dropped with its last user.
    pub fn shared<T: Send + Sync + 'static>(
        &self,
        make: impl FnOnce() -> Result<T>,
    ) -> Result<Arc<T>> {
        let slot = self.run.shared_slot::<T>(self.state.component);
        let mut slot = slot.lock().unwrap_or_else(PoisonError::into_inner);
        let value = slot.upgrade().map_or_else(|| make().map(Arc::new), Ok)?;
        *slot = Arc::downgrade(&value);
        Ok(value)
    }

    /// Wakes this task from any thread: an idle spout then gets a call to `next_tuple`, and a bolt a
    /// call to `end_batch`.
    pub fn waker(&self) -> Waker {
        Arc::new(TaskWaker(Arc::clone(&self.state))).into()
    }
}

impl std::fmt::Debug for Context {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(
            f,
            "task {} of {} of `{}`",
            self.task_index(),
            self.task_count(),
            self.component()
        )
    }
}

struct TaskWaker(Arc<TaskState>);

impl std::task::Wake for TaskWaker {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        self.0.woken.set(true);
        self.0.work.ring();
    }
}
