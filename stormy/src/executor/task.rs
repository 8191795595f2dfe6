//! The life of a task's thread.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::{Duration, Instant};

use crate::component::declared::Component;
use crate::component::output::Output;
use crate::error::{Error, Result, RunError};
use crate::run::context::Context;
use crate::transport::edge::LooseEdge;

/// Everything that a task is given besides its component.
pub struct Assignment {
    pub(crate) context: Context,
    /// Each with the index of the stream that it leaves.
    pub(crate) edges: Vec<(usize, LooseEdge)>,
    /// A `Receiver` per lane that leads here.
    pub(crate) lanes: Vec<Box<dyn Any + Send>>,
}

/// A `Component::Kind` that can run the component `C`.
pub trait Runner<C> {
    fn run(component: C, assignment: Assignment);
}

pub(crate) enum Step {
    /// It did something, and may have more to do.
    Worked,
    /// It has nothing to do until its doorbell rings, or until this time.
    Wait(Option<Instant>),
    Ended,
}

pub(crate) trait Task {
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

pub(crate) fn wired_output<C: Component>(
    context: &Context,
    mut edges: Vec<(usize, LooseEdge)>,
) -> Output<C> {
    let mut out = Output::<C>::new(context);
    out.each_stream(|index, stream| {
        edges
            .extract_if(.., |(leaves, _)| *leaves == index)
            .for_each(|(_, edge)| stream.attach(edge));
    });
    out
}

/// The task is dropped only after its error has aborted the run, so what it drops is not acked.
pub(crate) fn run_to_end(task: &mut dyn Task, context: &Context) {
    match attempt(task, context, |task| task.open()) {
        Outcome::Done => {}
        Outcome::Failed | Outcome::Panicked => return,
    }
    if attempt(task, context, |task| keep_stepping(task, context)) != Outcome::Panicked {
        context.state.closing.set(true);
        attempt(task, context, |task| task.close());
    }
}

fn keep_stepping(task: &mut dyn Task, context: &Context) -> Result<()> {
    let mut just_worked = false;
    while !context.run.aborted.get() {
        match task.step(Instant::now())? {
            Step::Worked => just_worked = true,
            Step::Wait(until) => {
                context
                    .state
                    .work
                    .wait(std::mem::take(&mut just_worked), until, || task.has_input())
            }
            Step::Ended => break,
        }
    }
    Ok(())
}

#[derive(PartialEq)]
enum Outcome {
    Done,
    Failed,
    Panicked,
}

fn attempt(
    task: &mut dyn Task,
    context: &Context,
    call: impl FnOnce(&mut dyn Task) -> Result<()>,
) -> Outcome {
    let (outcome, cause) = match catch_unwind(AssertUnwindSafe(|| call(task))) {
        Ok(Ok(())) => return Outcome::Done,
        Ok(Err(cause)) => (Outcome::Failed, cause),
        Err(panic) => (Outcome::Panicked, panic_error(&*panic)),
    };
    context.run.fail(RunError::at(
        context.state.place,
        task.take_culprit(),
        cause,
    ));
    outcome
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

    pub fn postpone(&mut self, now: Instant) {
        self.due = Some(now + self.delay);
        self.delay = (2 * self.delay).min(self.longest);
    }
}

pub(crate) fn earliest<const N: usize>(times: [Option<Instant>; N]) -> Option<Instant> {
    times.into_iter().flatten().min()
}
