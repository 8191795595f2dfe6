//! Calls `KeyedBolt`, with the state of each tuple's key, and fires its timers.

use std::collections::BTreeSet;
use std::time::Duration;

use super::driver::{Driver, Executes, Hook, Scout, TuplesOf, Work};
use super::execute::Clerk;
use crate::checkpoint::seat::Belongings;
use crate::component::declared::kind;
use crate::component::keyed::{KeyedBolt, States};
use crate::component::output::Output;
use crate::component::timer::{Alarm, Request, Requests, Timer};
use crate::error::Result;
use crate::executor::task::{Assignment, Profile, Runner, Task};
use crate::run::context::Context;
use crate::state::journaled::Journaled;
use crate::state::stored::table_shape;
use crate::state::table::{At, NO_GUESSES};
use crate::state::timed::Timed;
use crate::tuple::hash::KeyOf;
use crate::tuple::schema::Schema;

impl<B: KeyedBolt> Runner<B> for kind::KeyedBolt {
    fn task<'a>(bolt: B, assignment: Assignment) -> Box<dyn Task + 'a>
    where
        B: 'a,
    {
        let context = &assignment.context;
        let mut states = Journaled::new();
        let expiry = bolt.expiry();
        if let Some(life) = expiry {
            states.expire_after(life, context.run.clock.millis());
        }
        let driver = Keyed {
            bolt,
            states: States(states),
            timers: [Timed::new(), Timed::new()],
            expires: expiry.is_some(),
            is_finishing: false,
            context: context.clone(),
        };
        super::task(driver, assignment)
    }

    fn profile(_: &mut B) -> Result<Profile> {
        Ok(Profile {
            has_tables: true,
            has_key: true,
            ..Profile::default()
        })
    }

    fn table_shape(_: &B) -> Result<String> {
        table_shape::<B::Key, B::State>()
    }
}

const CLOCK: usize = 0;
const EVENT: usize = 1;

struct Keyed<B: KeyedBolt> {
    bolt: B,
    states: States<B>,
    /// By the clock, and by event time. They have tables of their own, so other keys pay nothing for them.
    timers: [Timed<B::Key, BTreeSet<i64>>; 2],
    expires: bool,
    is_finishing: bool,
    context: Context,
}

impl<B: KeyedBolt> Keyed<B> {
    /// Does what a call asked for its key.
    #[inline(never)]
    fn obey(&mut self, at: At, requests: Requests) -> Result<()> {
        let entry = self.states.0.entry(at);
        let mut change = |domain: usize, change: &dyn Fn(&mut BTreeSet<i64>)| {
            let timers = &mut self.timers[domain];
            let (at, times) = timers.open_key(entry.hash(), entry.key.slots());
            change(times);
            let first = times.first().copied();
            timers.schedule(at, first);
        };
        let parts = |timer| match timer {
            Timer::Clock(time) => (CLOCK, time),
            Timer::Event(time) => (EVENT, time),
        };
        let mut clears = false;
        for request in requests {
            match request {
                Request::Set(Timer::Event(_)) if !self.context.state.duties.has_event_time => {
                    return Err("it sets a timer by event time, but no component before it has an `event_time(..)`".into());
                }
                Request::Set(_) if self.is_finishing => {}
                Request::Set(timer) => {
                    change(parts(timer).0, &|times| _ = times.insert(parts(timer).1))
                }
                Request::Cancel(timer) => {
                    change(parts(timer).0, &|times| _ = times.remove(&parts(timer).1))
                }
                Request::Clear => {
                    clears = true;
                    change(CLOCK, &BTreeSet::clear);
                    change(EVENT, &BTreeSet::clear);
                }
            }
        }
        if clears {
            self.states.0.remove(at);
        }
        Ok(())
    }

    fn fire(
        &mut self,
        domain: usize,
        limit: i64,
        clerk: &Clerk,
        out: &mut Output<B>,
    ) -> Result<()> {
        while let Some((at, due)) = self.timers[domain].pop_due(limit, |_| {})
            && !self.context.run.aborted.get()
        {
            let timers = &mut self.timers[domain];
            let times = timers.get_mut(at);
            // A key is still listed under a timer that it has cancelled.
            let time = times
                .first()
                .copied()
                .filter(|&time| time.min(i64::MAX - 1) <= due);
            time.inspect(|time| _ = times.remove(time));
            let next = times.first().copied();
            let state = time.map(|time| {
                let (hash, key) = timers.key(at);
                (time, self.states.0.open_key(hash, key))
            });
            timers.schedule(at, next);
            let Some((time, (at, entry))) = state else {
                continue;
            };
            let mut desk = clerk.desk(None);
            let alarm = Alarm {
                key: B::Key::from_fields(entry.key.view()),
                timer: [Timer::Clock, Timer::Event][domain](time),
                desk: &desk,
            };
            self.bolt.timer(alarm, &mut entry.value, out)?;
            self.obey(at, std::mem::take(desk.requests.get_mut()))?;
        }
        Ok(())
    }
}

impl<B: KeyedBolt> Executes for Keyed<B> {
    type In = B::In;

    #[inline(always)]
    fn execute(&mut self, mut tuples: TuplesOf<'_, B::In>, work: Work<'_, B>) -> Result<()> {
        let Work {
            out,
            clerk,
            origin,
            slice,
        } = work;
        if self.expires {
            self.states.0.expire(self.context.run.clock.millis());
        }
        let mut desk = clerk.desk(origin);
        let guesses = &mut { NO_GUESSES };
        let mut scout = Scout::new(guesses);
        while let Some((tuple, lead)) = scout.next(&mut tuples, self.states.0.table()) {
            let slots = tuple.slots();
            let (at, entry) = self.states.0.open(
                lead,
                #[inline(always)]
                |key| B::Key::matches(key.slots(), slots),
                || B::Key::extract(slots),
            );
            clerk.execute(
                tuple,
                &desk,
                out,
                #[inline(always)]
                |input, out| self.bolt.execute(input, &mut entry.value, out),
            )?;
            if !desk.requests.get_mut().is_empty() {
                self.obey(at, std::mem::take(desk.requests.get_mut()))?;
            }
            if slice.is_over() {
                break;
            }
        }
        Ok(())
    }
}

impl<B: KeyedBolt> Driver for Keyed<B> {
    type Bolt = B;

    fn prepare(&mut self, context: &Context) -> Result<Option<Duration>> {
        self.bolt.prepare(context)?;
        Ok(self.bolt.tick_interval())
    }

    fn call(&mut self, hook: Hook, out: &mut Output<B>) -> Result<()> {
        match hook {
            Hook::EndBatch => self.bolt.end_batch(out),
            Hook::Tick => self.bolt.tick(&mut self.states, out),
            Hook::Flush => self.bolt.flush(&mut self.states, out),
            Hook::Finish => {
                // A timer has no tuple to hold, so any clerk will do.
                let clerk = Clerk::new(&self.context);
                self.is_finishing = true;
                self.fire(EVENT, i64::MAX, &clerk, out)?;
                self.fire(CLOCK, i64::MAX, &clerk, out)?;
                let mut states = self.states.iter_mut();
                states.try_for_each(|(key, state)| self.bolt.finish(key, state, out))
            }
        }
    }

    fn pass_time(
        &mut self,
        watermark: i64,
        clerk: &Clerk,
        out: &mut Output<B>,
    ) -> Result<Option<i64>> {
        if !self.expires && self.timers.iter().all(|timers| timers.len() == 0) {
            return Ok(None);
        }
        let now = self.context.run.clock.millis();
        self.states.0.expire(now);
        self.fire(CLOCK, now, clerk, out)?;
        self.fire(EVENT, watermark, clerk, out)?;
        let due = [self.states.0.expire(now), self.timers[CLOCK].next_due()];
        Ok(due.into_iter().flatten().min())
    }

    fn belongings(&mut self) -> Belongings<'_> {
        let [clock, event] = &mut self.timers;
        Belongings {
            own: self.bolt.participant(),
            tables: vec![&mut self.states.0, clock, event],
        }
    }

    fn keys(&self) -> usize {
        self.states.len()
    }

    fn cleanup(&mut self) -> Result<()> {
        self.bolt.cleanup()
    }
}
