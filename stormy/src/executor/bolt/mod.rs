//! A bolt's task: reading its inbox, ticking, flushing, passing barriers and ending.

mod concurrent;
mod driver;
mod execute;
mod joined;
mod keyed;
mod plain;
mod timekeeper;
mod timeline;
mod windowed;

use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use self::driver::{Driver, Executes, Hook, Worker};
use self::execute::Clerk;
use self::timekeeper::Timekeeper;
use super::task::{Assignment, Backoff, Task, earliest, still_holds};
use crate::checkpoint::seat::Seat;
use crate::component::declared::Component;
use crate::component::output::Output;
use crate::error::Result;
use crate::run::context::Context;
use crate::run::meters::Occupation;
use crate::run::step::Step;
use crate::transport::inbox::{Inbox, Lane, LooseLane, Reader};
use crate::transport::signal::{Barrier, Closing, Signal};

#[derive(Clone, Copy, PartialEq)]
enum Phase {
    Reading,
    /// It has been flushed for a barrier, and has waited this long for these guards.
    AtBarrier {
        held: u64,
        waited: Duration,
    },
    /// Its input has ended.
    Flushed,
    /// It has finished, and waits for its guards to be settled.
    Finished(Closing),
    Ended,
}

struct BoltTask<D: Driver> {
    worker: Worker<D>,
    inbox: Inbox<Worker<D>>,
    context: Context,
    phase: Phase,
    tick_interval: Duration,
    next_tick: Option<Instant>,
    flush_requests: u64,
    flushes: Backoff,
    /// When it last took a tuple, if it has been too busy to take another ever since.
    full_since: Option<Instant>,
    time: Timekeeper,
    seat: Option<Seat>,
}

/// The task of a bolt with one input.
fn task<'a, D: Executes + 'a>(driver: D, mut assignment: Assignment) -> Box<dyn Task + 'a> {
    let out = assignment.wired_output();
    task_with(driver, out, assignment, LooseLane::into_typed::<_, 0>)
}

fn task_with<'a, D: Driver + 'a>(
    driver: D,
    mut out: Output<D::Bolt>,
    Assignment {
        context,
        lanes,
        seat,
        ..
    }: Assignment,
    typed: fn(LooseLane) -> Lane<Worker<D>>,
) -> Box<dyn Task + 'a> {
    if D::Bolt::STAMPS {
        lanes.iter().for_each(|_| _ = out.watermarks.add());
    }
    Box::new(BoltTask {
        worker: Worker {
            driver,
            out,
            clerk: Clerk::new(&context),
            dice: fastrand::Rng::with_seed(
                context.run.roster().seed
                    ^ (context.state.component << 10 | context.task_index()) as u64,
            ),
        },
        inbox: Inbox::new(lanes.into_iter().map(typed).collect()),
        context,
        phase: Phase::Reading,
        tick_interval: Duration::ZERO,
        next_tick: None,
        flush_requests: 0,
        flushes: Backoff::flushes(),
        full_since: None,
        time: Timekeeper::new(),
        seat,
    })
}

impl<D: Driver> BoltTask<D> {
    fn call(&mut self, hook: Hook) -> Result<()> {
        self.worker.driver.call(hook, &mut self.worker.out)
    }

    /// Executes what has arrived, and returns how many tuples that was.
    fn read(&mut self, now: Instant) -> Result<u64> {
        let Context { run, state } = &self.context;
        if D::Bolt::STAMPS {
            self.worker.out.watermarks.set_clock(run.clock.millis());
        }
        let count = self.inbox.read(&mut self.worker, run.slice())?;
        if count > 0 {
            state.counts.executed.add(count);
            let ended = run.clock.now();
            let pace = (ended - self.full_since.unwrap_or(now)).as_nanos() as u64 / count;
            // A slow tuple counts at once, and is forgotten gradually.
            state.pace.set(pace.max(state.pace.get() / 2).max(1));
            self.full_since = self.worker.is_full().then_some(ended);
            if let Some(seat) = &mut self.seat {
                seat.finished = false;
            }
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
        // Slow async ticks, one after another, would keep a barrier waiting for good.
        if self.inbox.aligned().is_some() && self.worker.driver.has_calls_in_progress() {
            return Ok(());
        }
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

    /// Lets go of all that has been done, and says when the watermark needs another look.
    fn hand_over(&mut self, now: Instant) -> Option<Instant> {
        self.worker.out.settle(&self.context);
        // Before the acks, so that a spout which finds its messages held knows whom to ask.
        self.context.state.held.set(self.worker.clerk.held());
        self.context
            .state
            .keys
            .set(self.worker.driver.keys() as u64);
        self.worker.clerk.count_acks();
        self.inbox.ack();
        self.time.tell(&mut self.worker, &mut self.inbox, now)
    }

    /// Takes the next step at a barrier that all lanes have brought.
    fn meet(&mut self, barrier: Barrier, now: Instant) -> Result<Step> {
        if self.seat.as_ref().is_some_and(Seat::awaits_word) {
            return Ok(Step::Wait(None));
        }
        let held = self.worker.clerk.held();
        let waited = match self.phase {
            Phase::AtBarrier { .. } if held == 0 => return self.pass(barrier, now),
            Phase::AtBarrier { .. } if !self.flushes.is_due(now) => {
                return Ok(Step::Wait(self.flushes.due()));
            }
            Phase::AtBarrier {
                held: before,
                waited,
            } if held >= before => waited,
            _ => Duration::ZERO,
        };
        let limit = self.context.run.roster().settings.hold_limit;
        if waited > limit {
            return Err(still_holds(held, limit));
        }
        self.call(Hook::Flush)?;
        let waited = waited + self.flushes.postpone(self.context.run.clock.now());
        self.phase = Phase::AtBarrier { held, waited };
        Ok(Step::Worked)
    }

    fn pass(&mut self, barrier: Barrier, now: Instant) -> Result<Step> {
        self.hand_over(now);
        // Sent first, so that the tasks downstream write their state while this one does.
        self.worker.out.signal(Signal::Barrier(barrier));
        let seat = self
            .seat
            .as_mut()
            .ok_or("a barrier came in a run without checkpoints")?;
        seat.submit(
            Some(barrier),
            self.worker.driver.belongings(),
            self.time.watermark,
        )?;
        self.inbox.pass_barrier();
        self.flushes.reset();
        self.phase = Phase::Reading;
        Ok(Step::Worked)
    }

    /// Takes the next step after the end of the input.
    fn wind_down(&mut self, closing: Closing, now: Instant) -> Result<Step> {
        match self.phase {
            Phase::Reading | Phase::AtBarrier { .. } => {
                self.call(Hook::Flush)?;
                self.phase = Phase::Flushed;
            }
            Phase::Flushed => {
                self.next_tick = None;
                self.phase = Phase::Finished(self.finish(closing)?);
            }
            Phase::Finished(closing) if self.worker.clerk.held() == 0 => {
                self.hand_over(now);
                self.worker.out.signal(Signal::End(closing));
                self.phase = Phase::Ended;
            }
            Phase::Finished(_) if self.flushes.is_due(now) => {
                self.flushes.postpone(now);
                self.call(Hook::Flush)?;
            }
            Phase::Finished(_) | Phase::Ended => return Ok(Step::Wait(self.flushes.due())),
        }
        Ok(Step::Worked)
    }

    /// Emits final results if they are due, and says how its own streams end.
    fn finish(&mut self, closing: Closing) -> Result<Closing> {
        if let Some(seat) = &mut self.seat {
            let would_repeat = closing == Closing::Exhausted && seat.finished && seat.publishes;
            if closing == Closing::Suspended || would_repeat {
                return Ok(closing);
            }
            seat.finished = true;
        }
        self.call(Hook::Finish).map(|()| Closing::Finished)
    }

    /// Publishes how the time of a step was spent.
    fn account_for(&self, busy_before: u64, executed_before: u64) {
        let Context { run, state } = &self.context;
        let now = run.clock.now();
        if !D::TIMES_CALLS {
            let executed = state.counts.executed.get() - executed_before;
            state.meters.record_step(busy_before, executed, now);
        }
        if !self.worker.driver.has_calls_in_progress() {
            state.meters.note_nothing_owed();
        }
        if !self.worker.is_full() {
            state.meters.turn_to(Occupation::Idle, now);
        }
    }

    /// Does whatever there is to do, and says what comes next.
    fn work(&mut self, now: Instant) -> Result<Step> {
        let has_input = self.has_input();
        let executed = if has_input { self.read(now)? } else { 0 };
        if self.context.state.woken.take() || executed > 0 {
            self.call(Hook::EndBatch)?;
        }
        let due = self.time.pass(&mut self.worker, &self.inbox)?;
        self.tick_if_due(now)?;
        self.flush_if_asked()?;
        let is_free =
            !self.worker.driver.has_calls_in_progress() && !self.context.run.aborted.get();
        if self.worker.driver.advance()? || has_input {
            Ok(Step::Worked)
        } else if let Some(barrier) = self.inbox.aligned().filter(|_| is_free) {
            self.meet(barrier, now)
        } else if let Some(closing) = self.inbox.closing().filter(|_| is_free) {
            self.wind_down(closing, now)
        } else {
            Ok(Step::Wait(earliest([self.next_tick, due])))
        }
    }
}

impl<D: Driver> Task for BoltTask<D> {
    fn open(&mut self) -> Result<()> {
        self.context.state.meters.wake(self.context.run.clock.now());
        if let Some(seat) = &mut self.seat {
            self.time.watermark = seat.restore(self.worker.driver.belongings())?;
        }
        if let Some(interval) = self.worker.driver.prepare(&self.context)? {
            self.tick_interval = interval.max(Duration::from_millis(1));
            self.next_tick = self.context.run.clock.now().checked_add(self.tick_interval);
        }
        // What was late before a restart is late for the first tuple after it.
        self.time.pass(&mut self.worker, &self.inbox).map(drop)
    }

    fn step(&mut self, now: Instant) -> Result<Step> {
        self.context.state.idle.set(false);
        let busy_before = self.context.state.meters.wake(now);
        let executed_before = self.context.state.counts.executed.get();
        let driver = &mut self.worker.driver;
        if let Some(seat) = self
            .seat
            .as_mut()
            .filter(|seat| seat.is_stored() && !driver.has_calls_in_progress())
        {
            seat.commit(driver.belongings().own)?;
        }
        let step = if self.phase == Phase::Ended {
            let leave = |seat: &mut Seat| seat.leave(driver.belongings(), self.time.watermark);
            self.seat.as_mut().map_or(Ok(Step::Ended), leave)?
        } else {
            match (self.work(now)?, self.phase) {
                (step, Phase::Ended) => step,
                (Step::Wait(until), _) => Step::Wait(earliest([until, self.hand_over(now)])),
                (step, _) => {
                    self.hand_over(now);
                    step
                }
            }
        };
        if let Step::Wait(_) = step {
            let is_idle = !self.worker.driver.has_calls_in_progress();
            self.context.state.idle.set(is_idle);
        }
        self.account_for(busy_before, executed_before);
        Ok(step)
    }

    fn has_input(&mut self) -> bool {
        !self.worker.is_full() && self.inbox.has_input()
    }

    fn close(&mut self) -> Result<()> {
        self.worker.driver.cleanup()
    }

    fn take_culprit(&mut self) -> Option<String> {
        self.worker.clerk.take_culprit()
    }
}
