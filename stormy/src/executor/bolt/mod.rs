//! A bolt's task: reading its inbox, ticking, flushing and ending.

mod concurrent;
mod execute;
mod keyed;
mod plain;

use std::any::Any;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use self::execute::Clerk;
use super::task::{Backoff, Step, Task, run_to_end};
use crate::component::declared::DeclaredBolt;
use crate::component::output::Output;
use crate::error::Result;
use crate::run::context::Context;
use crate::run::metronome::Slice;
use crate::tracking::lineage::Lineage;
use crate::transport::inbox::{Inbox, Reader};
use crate::transport::lane::{Mark, Tuples};
use crate::tuple::schema::Schema;

/// Calls the trait that the user implemented.
trait Driver {
    type Bolt: DeclaredBolt;

    /// Returns the interval between ticks.
    fn prepare(&mut self, context: &Context) -> Result<Option<Duration>>;

    /// Takes at least one tuple, and stops when the slice is over.
    fn execute(
        &mut self,
        tuples: Tuples<'_, Fields<Self>>,
        work: Work<'_, Self::Bolt>,
    ) -> Result<()>;

    fn call(&mut self, hook: Hook, out: &mut Output<Self::Bolt>) -> Result<()>;

    fn cleanup(&mut self) -> Result<()>;

    /// Moves calls in progress along, and says whether any ended.
    fn advance(&mut self) -> Result<bool> {
        Ok(false)
    }

    fn has_calls_in_progress(&self) -> bool {
        false
    }

    fn is_full(&self) -> bool {
        false
    }
}

type Fields<D> = <<<D as Driver>::Bolt as DeclaredBolt>::In as Schema>::Fields;

#[derive(Clone, Copy, PartialEq)]
enum Hook {
    EndBatch,
    Tick,
    Flush,
    Finish,
}

/// What executing a run of tuples takes, besides the bolt.
struct Work<'a, B: DeclaredBolt> {
    out: &'a mut Output<B>,
    clerk: &'a Clerk,
    origin: Option<&'a Arc<Lineage>>,
    slice: Slice<'a>,
}

/// The way from the end of the input to the end of the task.
#[derive(Clone, Copy, PartialEq)]
enum Phase {
    Reading,
    Flushed,
    /// It has finished, and waits for its guards to be settled.
    Finished,
}

/// The parts of a task that its inbox feeds.
struct Worker<D: Driver> {
    driver: D,
    out: Output<D::Bolt>,
    clerk: Clerk,
}

impl<D: Driver> Reader<Fields<D>> for Worker<D> {
    fn read(
        &mut self,
        tuples: Tuples<'_, Fields<D>>,
        origin: Option<&Arc<Lineage>>,
        slice: Slice<'_>,
    ) -> Result<()> {
        self.out.main.anchor.lineage = origin.cloned();
        let outcome = self.driver.execute(
            tuples,
            Work {
                out: &mut self.out,
                clerk: &self.clerk,
                origin,
                slice,
            },
        );
        self.out.main.anchor.lineage = None;
        outcome
    }

    fn is_full(&self) -> bool {
        self.driver.is_full()
    }
}

struct BoltTask<D: Driver> {
    worker: Worker<D>,
    inbox: Inbox<Fields<D>>,
    context: Context,
    phase: Phase,
    tick_interval: Duration,
    next_tick: Option<Instant>,
    flush_requests: u64,
    flushes: Backoff,
    /// When it last took a tuple, if it has been too busy to take another ever since.
    full_since: Option<Instant>,
}

fn run<D: Driver>(worker: Worker<D>, lanes: Vec<Box<dyn Any + Send>>, context: &Context) {
    let lanes = lanes
        .into_iter()
        .map(|lane| *lane.downcast().expect("`topology!` matched the schemas"));
    let mut task = BoltTask {
        worker,
        inbox: Inbox::new(lanes.collect()),
        context: context.clone(),
        phase: Phase::Reading,
        tick_interval: Duration::ZERO,
        next_tick: None,
        flush_requests: 0,
        flushes: Backoff::flushes(),
        full_since: None,
    };
    run_to_end(&mut task, context);
}

impl<D: Driver> BoltTask<D> {
    fn call(&mut self, hook: Hook) -> Result<()> {
        self.worker.driver.call(hook, &mut self.worker.out)
    }

    /// Executes what has arrived, and returns how many tuples that was.
    fn read(&mut self, now: Instant) -> Result<u64> {
        let Context { run, state } = &self.context;
        let count = self.inbox.read(&mut self.worker, run.slice())?;
        if count > 0 {
            state.counts.executed.add(count);
            let ended = Instant::now();
            let pace = (ended - self.full_since.unwrap_or(now)).as_nanos() as u64 / count;
            // A slow tuple counts at once, and is forgotten gradually.
            state.pace.set(pace.max(state.pace.get() / 2).max(1));
            self.full_since = self.worker.is_full().then_some(ended);
        }
        Ok(count)
    }

    fn tick_if_due(&mut self, now: Instant) -> Result<()> {
        let Some(due) = self.next_tick.filter(|&due| due <= now) else {
            return Ok(());
        };
        // Ticks keep their rhythm, but missed ones are not made up.
        let on_time = due
            .checked_add(self.tick_interval)
            .filter(|&next| next > now);
        self.next_tick = on_time.or_else(|| now.checked_add(self.tick_interval));
        self.call(Hook::Tick)
    }

    fn flush_if_asked(&mut self) -> Result<()> {
        let requests = self.context.run.flush_requests.load(Ordering::SeqCst);
        let asked = std::mem::replace(&mut self.flush_requests, requests) != requests;
        if asked && self.worker.clerk.held() > 0 {
            self.call(Hook::Flush)
        } else {
            Ok(())
        }
    }

    /// Takes the next step after the end of the input.
    fn wind_down(&mut self, now: Instant) -> Result<Step> {
        match self.phase {
            Phase::Reading => {
                self.call(Hook::Flush)?;
                self.phase = Phase::Flushed;
            }
            Phase::Flushed => {
                self.next_tick = None;
                self.call(Hook::Finish)?;
                self.phase = Phase::Finished;
            }
            Phase::Finished if self.worker.clerk.held() == 0 => return Ok(Step::Ended),
            Phase::Finished if self.flushes.is_due(now) => {
                self.flushes.postpone(now);
                self.call(Hook::Flush)?;
            }
            Phase::Finished => return Ok(Step::Wait(self.flushes.due())),
        }
        Ok(Step::Worked)
    }
}

impl<D: Driver> Task for BoltTask<D> {
    fn open(&mut self) -> Result<()> {
        if let Some(interval) = self.worker.driver.prepare(&self.context)? {
            self.tick_interval = interval.max(Duration::from_millis(1));
            self.next_tick = Instant::now().checked_add(self.tick_interval);
        }
        Ok(())
    }

    fn step(&mut self, now: Instant) -> Result<Step> {
        self.context.state.idle.set(false);
        let has_input = self.has_input();
        let executed = if has_input { self.read(now)? } else { 0 };
        if self.context.state.woken.take() || executed > 0 {
            self.call(Hook::EndBatch)?;
        }
        self.tick_if_due(now)?;
        self.flush_if_asked()?;
        let step = if self.worker.driver.advance()? || has_input {
            Step::Worked
        } else if self.inbox.has_ended()
            && !self.worker.driver.has_calls_in_progress()
            && !self.context.run.aborted.get()
        {
            self.wind_down(now)?
        } else {
            Step::Wait(self.next_tick)
        };

        self.worker.out.settle(&self.context);
        // Before the acks, so that a spout which finds its messages held knows whom to ask.
        self.context.state.held.set(self.worker.clerk.held());
        self.inbox.ack();
        match step {
            Step::Worked => {}
            Step::Wait(_) => self
                .context
                .state
                .idle
                .set(!self.worker.driver.has_calls_in_progress()),
            Step::Ended => self.worker.out.broadcast(|| Mark::End),
        }
        Ok(step)
    }

    fn has_input(&mut self) -> bool {
        !self.worker.is_full() && !self.inbox.is_empty()
    }

    fn close(&mut self) -> Result<()> {
        self.worker.driver.cleanup()
    }

    fn take_culprit(&mut self) -> Option<String> {
        self.worker.clerk.take_culprit()
    }
}
