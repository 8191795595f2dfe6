//! The life of a task's thread.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::{Duration, Instant};

use crate::checkpoint::seat::Seat;
use crate::component::declared::Component;
use crate::component::output::Output;
use crate::error::{Error, Result, RunError};
use crate::run::context::Context;
use crate::run::step::Step;
use crate::transport::edge::LooseEdge;
use crate::transport::inbox::LooseLane;
use crate::transport::stream::Outlet;

/// A task that is faster than its sender would take a few tuples at a time, and each look takes cache
/// lines away from that sender. So while tuples keep coming, it looks no more often than this.
const SHORTEST_ROUND: Duration = Duration::from_micros(10);

/// Everything that a task is given besides its component.
pub struct Assignment {
    pub(crate) context: Context,
    /// Each with the index of the stream that it leaves.
    pub(crate) edges: Vec<(usize, LooseEdge)>,
    pub(crate) lanes: Vec<LooseLane>,
    /// Present if the run takes checkpoints.
    pub(crate) seat: Option<Seat>,
}

impl Assignment {
    pub(crate) fn wired_output<C: Component>(&mut self) -> Output<C> {
        Output::new(&self.context, |stream| {
            let edges = self.edges.extract_if(.., |(leaves, _)| *leaves == stream);
            edges.map(|(_, edge)| Outlet::Edge(edge)).collect()
        })
    }
}

/// A `Component::Kind` that can run the component `C`.
pub trait Runner<C> {
    fn task<'a>(component: C, assignment: Assignment) -> Box<dyn Task + 'a>
    where
        C: 'a;

    fn profile(_: &mut C) -> Result<Profile> {
        Ok(Profile::default())
    }

    /// Describes the tables that the runtime keeps for it, if its profile has any.
    fn table_shape(_: &C) -> Result<String> {
        Ok(String::new())
    }
}

/// What planning a run needs to know about a kind of component.
#[derive(Clone, Copy, Default)]
pub struct Profile {
    pub has_tables: bool,
    /// Whether its tables are split among its tasks by a key.
    pub has_key: bool,
    /// Whether it sends watermarks of its own.
    pub makes_time: bool,
    pub needs_time: bool,
}

pub trait Task {
    fn open(&mut self) -> Result<()>;

    /// Does at most one time slice of work.
    fn step(&mut self, now: Instant) -> Result<Step>;

    /// Whether a tuple has arrived. Senders only nudge a task for those, and ring it for all else.
    fn has_input(&mut self) -> bool;

    /// Runs after the last step, whether the task ended or the run was aborted.
    fn close(&mut self) -> Result<()>;

    /// The tuple that the last error or panic was about.
    fn take_culprit(&mut self) -> Option<String>;
}

/// A task, from opening it to closing it. An error or a panic in it ends the run, and the task is
/// dropped only after that, so what it drops is not acked.
pub(crate) struct Life<'a> {
    task: Box<dyn Task + 'a>,
    pub context: Context,
    is_open: bool,
}

enum Trouble {
    Failed,
    Panicked,
}

impl<'a> Life<'a> {
    pub fn new(task: Box<dyn Task + 'a>, context: Context) -> Self {
        Self {
            task,
            context,
            is_open: false,
        }
    }

    /// Keeps stepping on this thread, and sleeps when there is nothing to do.
    pub fn run_to_end(mut self) {
        let mut just_worked = false;
        loop {
            let began = Instant::now();
            match self.step(began) {
                Step::Worked => {
                    just_worked = true;
                    if self.task.has_input() {
                        self.context.state.work.pause(began + SHORTEST_ROUND);
                    }
                }
                Step::Wait(until) => {
                    let linger = std::mem::take(&mut just_worked);
                    self.context
                        .state
                        .work
                        .wait(linger, until, || self.task.has_input());
                }
                Step::Ended => return,
            }
        }
    }

    pub fn step(&mut self, now: Instant) -> Step {
        if !std::mem::replace(&mut self.is_open, true) {
            return self
                .attempt(|task| task.open())
                .map_or(Step::Ended, |()| Step::Worked);
        }
        let step = match self.context.run.aborted.get() {
            true => Ok(Step::Ended),
            false => self.attempt(|task| task.step(now)),
        };
        if let Ok(Step::Ended) | Err(Trouble::Failed) = step {
            self.context.state.closing.set(true);
            _ = self.attempt(|task| task.close());
        }
        step.unwrap_or(Step::Ended)
    }

    pub fn has_input(&mut self) -> bool {
        self.task.has_input()
    }

    fn attempt<T>(&mut self, call: impl FnOnce(&mut dyn Task) -> Result<T>) -> Result<T, Trouble> {
        let (trouble, cause) = match catch_unwind(AssertUnwindSafe(|| call(&mut *self.task))) {
            Ok(Ok(value)) => return Ok(value),
            Ok(Err(cause)) => (Trouble::Failed, cause),
            Err(panic) => (Trouble::Panicked, panic_error(&*panic)),
        };
        let Context { run, state } = &self.context;
        run.fail(RunError::at(state.place, self.task.take_culprit(), cause));
        Err(trouble)
    }
}

pub(crate) fn panic_error(panic: &(dyn Any + Send)) -> Error {
    let message = panic
        .downcast_ref::<&str>()
        .copied()
        .or_else(|| panic.downcast_ref::<String>().map(String::as_str));
    message.map_or_else(
        || "panicked".into(),
        |message| format!("panicked: {message}").into(),
    )
}

/// Spaces out something that repeats until it has an effect.
pub(crate) struct Backoff {
    first: Duration,
    longest: Duration,
    delay: Duration,
    due: Option<Instant>,
}

impl Backoff {
    pub const fn new(first: Duration, longest: Duration) -> Self {
        Self {
            first,
            longest,
            delay: first,
            due: None,
        }
    }

    /// For asking bolts to flush.
    pub const fn flushes() -> Self {
        Self::new(Duration::from_millis(1), Duration::from_millis(200))
    }

    pub fn reset(&mut self) {
        *self = Self::new(self.first, self.longest);
    }

    pub fn due(&self) -> Option<Instant> {
        self.due
    }

    pub fn is_due(&self, now: Instant) -> bool {
        self.due.is_none_or(|due| due <= now)
    }

    /// Returns by how much.
    pub fn postpone(&mut self, now: Instant) -> Duration {
        self.due = Some(now + self.delay);
        let longer = (2 * self.delay).min(self.longest);
        std::mem::replace(&mut self.delay, longer)
    }
}

pub(crate) fn earliest<const N: usize>(times: [Option<Instant>; N]) -> Option<Instant> {
    times.into_iter().flatten().min()
}

/// The error for guards that outlive every `flush`.
pub(crate) fn still_holds(held: u64, limit: Duration) -> Error {
    let tuples = match held {
        1 => "a tuple".into(),
        _ => format!("{held} tuples"),
    };
    format!("still holds {tuples} after being asked to flush for {limit:?}; ack or fail each guard in `flush`").into()
}
