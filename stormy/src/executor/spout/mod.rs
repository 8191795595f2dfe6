//! A spout's task: calling `next_tuple`, settling messages, starting checkpoints, pausing and ending.

mod drivers;

use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use super::herald::Herald;
use super::task::{Assignment, Backoff, Task, earliest};
use crate::checkpoint::seat::{Belongings, Seat};
use crate::component::declared::Component;
use crate::component::output::Output;
use crate::component::spout::Next;
use crate::error::{Failure, FailureKind, Result};
use crate::run::context::Context;
use crate::run::meters::Occupation;
use crate::run::metronome::BEAT;
use crate::run::step::Step;
use crate::time::watermarks::Watermarks;
use crate::tracking::ledger::{LARGEST_BATCH, Settle};
use crate::transport::signal::{Barrier, Closing, Signal};

/// Calls the trait that the user implemented.
trait Driver {
    type Spout: Component;

    fn open(&mut self, context: &Context) -> Result<()>;
    fn spout(&mut self) -> &mut Self::Spout;
    fn watermarks(&mut self) -> Option<&mut Watermarks>;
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
    herald: Herald,
    seat: Option<Seat>,
    /// It has sent this barrier, and emits no more until its pending messages have been settled.
    barrier: Option<Barrier>,
    has_ended: bool,
}

fn task<'a, D: Driver + 'a>(driver: D, mut assignment: Assignment) -> Box<dyn Task + 'a> {
    let mut out = assignment.wired_output();
    out.partition = out.watermarks.add();
    Box::new(SpoutTask {
        driver,
        out,
        context: assignment.context,
        active: false,
        done: false,
        polls: Backoff::new(Duration::from_micros(50), Duration::from_millis(10)),
        flushes: Backoff::flushes(),
        herald: Herald::new(),
        seat: assignment.seat,
        barrier: None,
        has_ended: false,
    })
}

fn belongings(driver: &mut impl Driver) -> Belongings<'_> {
    Belongings {
        own: driver.spout().participant(),
        tables: Vec::new(),
    }
}

fn watermarks<'a, D: Driver>(
    driver: &'a mut D,
    out: &'a mut Output<D::Spout>,
) -> Option<&'a mut Watermarks> {
    let stamps = D::Spout::STAMPS;
    driver
        .watermarks()
        .or(stamps.then_some(&mut out.watermarks))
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
        self.done = done;
        self.context.run.set_done(&self.context.state, done);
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
        if next == Next::More
            && self.context.run.clock.now() - began < BEAT / 2
            && !self.context.run.needs_attention()
        {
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

    /// Calls `next_tuple`, and says whether the spout had anything to say.
    fn poll(&mut self, now: Instant) -> Result<bool> {
        self.context.state.starved.set(false);
        if let Some(watermarks) = watermarks(&mut self.driver, &mut self.out) {
            watermarks.set_clock(self.context.run.clock.millis());
        }
        let next = self.produce(now)?;
        let emitted = self.out.settle(&self.context);
        self.set_done(next == Next::Done);
        if let Some(seat) = &mut self.seat {
            seat.finished &= emitted == 0;
        }
        if emitted > 0 || next != Next::Idle {
            self.polls.reset();
        }
        if next == Next::Idle {
            self.polls.postpone(now);
        }
        Ok(emitted > 0 || next != Next::Idle)
    }

    /// Sends the watermark, and says when to look at it again.
    fn tell_time(&mut self, now: Instant, is_reading: bool) -> Option<Instant> {
        let watermarks = watermarks(&mut self.driver, &mut self.out)?;
        let (time, _) = watermarks.look(now, self.context.run.roster().settings.idle_timeout);
        if !is_reading {
            watermarks.excuse();
        }
        let retry = self.herald.tell(Some(time), &mut self.out, now);
        let watermark = &self.context.state.watermark;
        watermark.store(self.herald.time.watermark, Ordering::Relaxed);
        retry
    }

    /// Moves a checkpoint along, and says whether the spout has to wait for it.
    fn take_checkpoint(&mut self) -> Result<bool> {
        let Some(seat) = &mut self.seat else {
            return Ok(false);
        };
        if let Some(barrier) = seat.take_request() {
            // It has bolts let go of the tuples they hold.
            self.out.signal(Signal::Barrier(barrier));
            self.barrier = Some(barrier);
            self.context.state.starved.set(false);
        }
        if let Some(barrier) = self.barrier.take_if(|_| self.out.ledger.pending() == 0) {
            seat.submit(Some(barrier), belongings(&mut self.driver), None)?;
        }
        Ok(self.barrier.is_some())
    }

    fn end(&mut self) -> Result<()> {
        if !self.done {
            self.context.run.cut_short.set(true);
        }
        self.set_active(false)?;
        let closing = match &mut self.seat {
            Some(_) if !self.done => Closing::Suspended,
            Some(seat) => {
                seat.finished = true;
                match self.context.state.counts.emitted.get() {
                    0 => Closing::Exhausted,
                    _ => Closing::Finished,
                }
            }
            None => Closing::Finished,
        };
        self.out.signal(Signal::End(closing));
        self.has_ended = true;
        Ok(())
    }

    /// Does whatever there is to do, and says what comes next.
    fn work(&mut self, now: Instant) -> Result<Step> {
        if let Some(seat) = self.seat.as_mut().filter(|seat| seat.is_stored()) {
            seat.commit(self.driver.spout().participant())?;
        }
        if self.has_ended {
            let leave = |seat: &mut Seat| seat.leave(belongings(&mut self.driver), None);
            return self.seat.as_mut().map_or(Ok(Step::Ended), leave);
        }
        self.settle(now)?;
        if self.take_checkpoint()? {
            return Ok(Step::Wait(earliest([
                self.tell_time(now, false),
                self.out.ledger.next_deadline(),
            ])));
        }
        let stopping = self.context.run.stopping.get();
        if (self.done || stopping) && self.out.ledger.pending() == 0 {
            return self.end().map(|()| Step::Worked);
        }
        self.set_active(!stopping && !self.context.run.paused.get())?;

        let may_emit = self.active
            && !self.done
            && self.out.ledger.pending() < self.max_pending()
            && !self.context.state.muted.get()
            && !self.seat.as_ref().is_some_and(Seat::is_urged);
        let is_due = may_emit && (self.context.state.woken.take() || self.polls.is_due(now));
        let worked = is_due && self.poll(now)?;
        let retell = self.tell_time(now, may_emit);
        if worked {
            return Ok(Step::Worked);
        }
        Ok(Step::Wait(earliest([
            self.polls.due().filter(|_| may_emit),
            self.ask_for_flush(now, stopping),
            self.out.ledger.next_deadline(),
            retell,
        ])))
    }
}

impl<D: Driver> Task for SpoutTask<D> {
    fn open(&mut self) -> Result<()> {
        if let Some(seat) = &mut self.seat {
            seat.restore(belongings(&mut self.driver))?;
        }
        self.driver.open(&self.context)
    }

    fn step(&mut self, now: Instant) -> Result<Step> {
        self.context.state.meters.wake(now);
        let step = self.work(now);
        let Context { run, state } = &self.context;
        let pending = self.out.ledger.pending();
        state
            .meters
            .pending
            .store(pending as u64, Ordering::Relaxed);
        let waits_for_acks = pending >= self.max_pending() || self.barrier.is_some();
        let next = if waits_for_acks {
            Occupation::HeldBack
        } else {
            Occupation::Idle
        };
        state.meters.turn_to(next, run.clock.now());
        step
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
