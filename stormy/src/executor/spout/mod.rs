//! A spout's task: calling `next_tuple`, settling messages, pausing and ending.

mod drivers;

use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use super::task::{Assignment, Backoff, Step, Task, earliest, run_to_end, wired_output};
use crate::component::declared::Component;
use crate::component::output::Output;
use crate::component::spout::Next;
use crate::error::{Failure, FailureKind, Result};
use crate::run::context::Context;
use crate::run::metronome::BEAT;
use crate::tracking::ledger::{LARGEST_BATCH, Settle};
use crate::transport::lane::Mark;

/// Calls the trait that the user implemented.
trait Driver {
    type Spout: Component;

    fn open(&mut self, context: &Context) -> Result<()>;
    fn activate(&mut self) -> Result<()>;
    fn next_tuple(&mut self, out: &mut Output<Self::Spout>) -> Result<Next>;
    fn ack(&mut self, id: Id<Self>) -> Result<()>;
    fn fail(&mut self, id: Id<Self>, cause: &Failure) -> Result<()>;
    fn deactivate(&mut self) -> Result<()>;
    fn close(&mut self) -> Result<()>;
}

type Id<D> = <<D as Driver>::Spout as Component>::Id;

struct SpoutTask<D: Driver> {
    driver: D,
    out: Output<D::Spout>,
    context: Context,
    active: bool,
    done: bool,
    polls: Backoff,
    flushes: Backoff,
}

fn run<D: Driver>(driver: D, Assignment { context, edges, .. }: Assignment) {
    let mut task = SpoutTask {
        driver,
        out: wired_output(&context, edges),
        context: context.clone(),
        active: false,
        done: false,
        polls: Backoff::new(Duration::from_micros(50), Duration::from_millis(10)),
        flushes: Backoff::flushes(),
    };
    run_to_end(&mut task, &context);
}

/// Passes outcomes on to the spout, and counts them.
struct Outcomes<'a, D> {
    driver: &'a mut D,
    failed: u64,
}

impl<D: Driver> Settle<Id<D>> for Outcomes<'_, D> {
    #[inline(always)]
    fn ack(&mut self, id: Id<D>) -> Result<()> {
        self.driver.ack(id)
    }

    fn fail(&mut self, id: Id<D>, cause: &Failure) -> Result<()> {
        self.failed += 1;
        self.driver.fail(id, cause)
    }
}

impl<D: Driver> SpoutTask<D> {
    fn settle(&mut self, now: Instant) -> Result<()> {
        let before = self.out.ledger.pending();
        let mut outcomes = Outcomes {
            driver: &mut self.driver,
            failed: 0,
        };
        let outcome = self.out.ledger.settle(now, &mut outcomes);
        let (settled, failed) = ((before - self.out.ledger.pending()) as u64, outcomes.failed);
        if settled > 0 {
            self.context.state.counts.acked.add(settled - failed);
            self.context.state.counts.failed.add(failed);
            self.flushes.reset();
            self.polls.reset();
        }
        if failed > 0 {
            self.set_done(false);
        }
        outcome
    }

    fn set_done(&mut self, done: bool) {
        let with_input = &self.context.run.spouts_with_input;
        match (std::mem::replace(&mut self.done, done), done) {
            (false, true) if with_input.fetch_sub(1, Ordering::SeqCst) == 1 => {
                self.context.run.alert()
            }
            (true, false) => _ = with_input.fetch_add(1, Ordering::SeqCst),
            _ => {}
        }
    }

    fn set_active(&mut self, active: bool) -> Result<()> {
        match (std::mem::replace(&mut self.active, active), active) {
            (false, true) => self.driver.activate(),
            (true, false) => self.driver.deactivate(),
            _ => Ok(()),
        }
    }

    fn max_pending(&self) -> usize {
        self.context
            .run
            .roster()
            .settings
            .max_pending
            .unwrap_or(usize::MAX)
    }

    /// Calls `next_tuple` for up to a time slice, and returns its last answer.
    fn produce(&mut self, began: Instant) -> Result<Next> {
        // The first call stands apart: an idle spout should not start the metronome, and a slow one
        // should get its acks between any two calls.
        let mut next = self.next_tuple()?;
        if next == Next::More && began.elapsed() < BEAT / 2 && !self.context.run.needs_attention() {
            let (slice, max_pending) = (self.context.run.slice(), self.max_pending());
            for _ in 1..LARGEST_BATCH {
                if next != Next::More || slice.is_over() || self.out.ledger.pending() >= max_pending
                {
                    break;
                }
                next = self.driver.next_tuple(&mut self.out)?;
            }
        }
        Ok(next)
    }

    #[inline(never)]
    fn next_tuple(&mut self) -> Result<Next> {
        self.driver.next_tuple(&mut self.out)
    }

    /// Asks bolts to flush if this spout can go no further until they do, and says when it will again.
    fn ask_for_flush(&mut self, now: Instant, stopping: bool) -> Option<Instant> {
        let Context { run, state } = &self.context;
        let all_done = run.spouts_with_input.load(Ordering::SeqCst) == 0;
        let stuck = self.out.ledger.all_are_held()
            && (stopping || all_done || self.out.ledger.pending() >= self.max_pending());
        state
            .starved
            .set(stuck && self.out.ledger.next_deadline().is_none());
        if stuck && self.flushes.is_due(now) {
            run.request_flush();
            self.flushes.postpone(now);
        }
        self.flushes.due().filter(|_| stuck)
    }
}

impl<D: Driver> Task for SpoutTask<D> {
    fn open(&mut self) -> Result<()> {
        self.driver.open(&self.context)
    }

    fn step(&mut self, now: Instant) -> Result<Step> {
        self.settle(now)?;
        let stopping = self.context.run.stopping.get();
        if (self.done || stopping) && self.out.ledger.pending() == 0 {
            if !self.done {
                self.context.run.cut_short.set(true);
            }
            self.set_active(false)?;
            self.out.broadcast(|| Mark::End);
            return Ok(Step::Ended);
        }
        self.set_active(!stopping && !self.context.run.paused.get())?;

        let may_emit = self.active && !self.done && self.out.ledger.pending() < self.max_pending();
        if may_emit && (self.context.state.woken.take() || self.polls.is_due(now)) {
            self.context.state.starved.set(false);
            let next = self.produce(now)?;
            let emitted = self.out.settle(&self.context);
            self.set_done(next == Next::Done);
            if emitted > 0 || next != Next::Idle {
                self.polls.reset();
            }
            if next == Next::Idle {
                self.polls.postpone(now);
            }
            if emitted > 0 || next != Next::Idle {
                return Ok(Step::Worked);
            }
        }
        let next_poll = self.polls.due().filter(|_| may_emit);
        Ok(Step::Wait(earliest([
            next_poll,
            self.ask_for_flush(now, stopping),
            self.out.ledger.next_deadline(),
        ])))
    }

    fn has_input(&mut self) -> bool {
        false
    }

    fn close(&mut self) -> Result<()> {
        let deactivated = self.set_active(false);
        let cause = Failure::new(FailureKind::Aborted, None);
        for id in self.out.ledger.abandon() {
            self.context.state.counts.failed.add(1);
            // The run has already ended, and by default `fail` only returns the cause.
            _ = self.driver.fail(id, &cause);
        }
        deactivated.and(self.driver.close())
    }

    fn take_culprit(&mut self) -> Option<String> {
        None
    }
}
