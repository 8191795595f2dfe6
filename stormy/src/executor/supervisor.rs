//! Starts a run's threads, keeps their time, and ends a run that cannot end by itself.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use super::task::{panic_error, still_holds};
use crate::checkpoint::coordinator::Coordinator;
use crate::component::declared::Launch;
use crate::error::RunError;
use crate::run::context::Context;
use crate::run::metronome::BEAT;
use crate::run::report::Report;
use crate::run::shared::{Run, TaskState};
use crate::run::step::Step;

/// How often the run is checked for a stall.
const ROUND: Duration = Duration::from_millis(100);
/// How long an aborted run waits for a task to come back from user code.
const STUCK: Duration = Duration::from_secs(1);

/// The bodies of a run's threads.
pub(crate) struct Crew<'run> {
    pub tasks: Vec<(Context, Launch<'run>)>,
    pub coordinator: Option<Coordinator>,
}

/// Runs the tasks to their end. Only tasks that borrow nothing can be left behind, so with any other
/// stuck in user code this returns when it does.
pub(crate) fn supervise(
    run: &Arc<Run>,
    Crew { tasks, coordinator }: Crew<'_>,
) -> Result<Report, RunError> {
    let began = Instant::now();
    thread::scope(|scope| {
        if let Some(coordinator) = coordinator {
            let builder = thread::Builder::new().name("stormy-checkpoints".into());
            if let Err(error) = builder.spawn_scoped(scope, || coordinate(run, coordinator)) {
                run.fail(RunError::new(format!("cannot start a thread: {error}")));
            }
        }
        for (context, launch) in tasks {
            let builder = thread::Builder::new().name(format!(
                "{}-{}",
                context.component(),
                context.task_index()
            ));
            let state = Arc::clone(&context.state);
            let spawned = match launch {
                Launch::Free(body) => builder.spawn(move || live(body, &context)).map(drop),
                Launch::Borrowing(body) => builder
                    .spawn_scoped(scope, move || live(body, &context))
                    .map(drop),
            };
            if let Err(error) = spawned {
                run.fail(RunError::at(
                    state.place,
                    None,
                    format!("cannot start a thread: {error}"),
                ));
                state.ended.set(true);
            }
        }
        Supervisor::new(run).watch();
    });
    conclude(run, began)
}

pub(crate) fn conclude(run: &Run, began: Instant) -> Result<Report, RunError> {
    run.shut_down_tokio();
    run.take_error()
        .map_or_else(|| Ok(Report::of(run, run.clock.now() - began)), Err)
}

fn live(body: impl FnOnce(), Context { run, state }: &Context) {
    // The task catches its own panics, but not those of dropping the component.
    if let Err(panic) = catch_unwind(AssertUnwindSafe(body)) {
        run.fail(RunError::at(state.place, None, panic_error(&*panic)));
    }
    state.ended.set(true);
    run.envoy.ring();
    run.supervisor.ring();
}

fn coordinate(run: &Run, mut coordinator: Coordinator) {
    let outcome = catch_unwind(AssertUnwindSafe(|| {
        while !run.aborted.get() {
            match coordinator.step(Instant::now())? {
                Step::Worked => {}
                Step::Wait(until) => run.coordinator.wait(false, until, || false),
                Step::Ended => break,
            }
        }
        Ok(())
    }));
    if let Err(cause) = outcome.unwrap_or_else(|panic| Err(panic_error(&*panic))) {
        run.fail(RunError::new(cause));
    }
}

pub(crate) struct Supervisor {
    run: Arc<Run>,
    next_round: Instant,
    stopped: Option<Instant>,
    aborted: Option<Instant>,
    stall: Stall,
}

/// How long the run has gone without progress while only held tuples keep it from any.
#[derive(Default)]
struct Stall {
    progress: u64,
    lasted: Duration,
}

impl Supervisor {
    pub fn new(run: &Arc<Run>) -> Self {
        Self {
            run: Arc::clone(run),
            next_round: run.clock.now() + ROUND,
            stopped: None,
            aborted: None,
            stall: Stall::default(),
        }
    }

    /// Ends a run that is stalled or overdue. Returns when to look again, unless it is time to give up.
    pub fn look(&mut self, now: Instant) -> Option<Instant> {
        if self.next_round <= now {
            self.next_round = now + ROUND;
            self.check_stall();
        }
        (!self.is_out_of_time(now)).then_some(self.next_round)
    }

    fn running(&self) -> impl Iterator<Item = &TaskState> + Clone {
        self.run
            .roster()
            .tasks
            .iter()
            .map(|task| &**task)
            .filter(|task| !task.ended.get())
    }

    fn watch(&mut self) {
        let mut next_beat = None;

        while self.running().next().is_some() {
            let now = Instant::now();
            if next_beat.take_if(|beat| *beat <= now).is_some() {
                self.run.metronome.beat();
            }
            if self.run.metronome.is_wanted() {
                next_beat.get_or_insert(now + BEAT);
            }
            let Some(next_round) = self.look(now) else {
                return;
            };
            self.run
                .supervisor
                .wait(false, next_beat.or(Some(next_round)), || false);
        }
    }

    /// Enforces the drain deadline, and says when to stop waiting for the tasks of an aborted run.
    fn is_out_of_time(&mut self, now: Instant) -> bool {
        let limit = self.run.roster().settings.drain_deadline;
        if self.run.aborted.get() {
            let waited = now - *self.aborted.get_or_insert(now);
            return waited >= STUCK
                && (waited >= limit || !self.running().any(|task| task.closing.get()));
        }
        if self.run.stopping.get() && now - *self.stopped.get_or_insert(now) >= limit {
            // Those upstream of the culprit are only waiting for it.
            let busy = self
                .running()
                .filter(|task| !task.place.is_spout && (!task.idle.get() || task.held.get() > 0));
            let passed = format!("when the drain deadline of {limit:?} passed");
            match busy
                .last()
                .or(self.running().find(|task| !task.leaving.get()))
            {
                Some(task) => self.run.fail(RunError::at(
                    task.place,
                    None,
                    format!("still had work {passed}"),
                )),
                None if self.running().next().is_none() => {}
                None => self.run.fail(RunError::new(format!(
                    "the last checkpoint was not yet stored {passed}"
                ))),
            }
        }
        false
    }

    fn check_stall(&mut self) {
        let counts = |task: &TaskState| {
            task.counts.executed.get() + task.counts.acked.get() + task.counts.failed.get()
        };
        let progress = self
            .running()
            .map(|task| counts(task).wrapping_add(task.held.get() << 40))
            .fold(0, u64::wrapping_add);
        let holder = self
            .running()
            .find(|task| task.held.get() > 0)
            .map(|task| (task.place, task.held.get()));
        let starved = self
            .running()
            .all(|task| !task.place.is_spout || task.starved.get() || task.leaving.get());
        let Some((place, held)) = holder.filter(|_| starved && progress == self.stall.progress)
        else {
            self.stall = Stall {
                progress,
                lasted: Duration::ZERO,
            };
            return;
        };
        // Time that a bolt spends at work, in `flush` above all, does not count.
        if self
            .running()
            .all(|task| task.place.is_spout || task.idle.get())
        {
            self.stall.lasted += ROUND;
        }
        let limit = self.run.roster().settings.hold_limit;
        if self.stall.lasted >= limit && !self.run.aborted.get() {
            let cause = still_holds(held, limit);
            self.run.fail(RunError::at(place, None, cause));
        }
    }
}
