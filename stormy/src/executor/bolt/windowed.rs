//! Calls `WindowBolt`.

use std::time::Duration;

use super::driver::{Driver, Executes, Hook, Scout, TuplesOf, Work};
use super::execute::Clerk;
use super::timeline::Timeline;
use crate::checkpoint::seat::Belongings;
use crate::component::declared::kind;
use crate::component::input::Input;
use crate::component::output::Output;
use crate::component::window::WindowBolt;
use crate::error::Result;
use crate::executor::task::{Assignment, Profile, Runner, Task};
use crate::run::context::Context;
use crate::state::stored::table_shape;
use crate::state::table::{At, NO_GUESSES};
use crate::state::timed::Timed;
use crate::time::panes::{Panes, Plan};
use crate::time::watermarks::Progress;
use crate::tuple::hash::KeyOf;
use crate::tuple::schema::Schema;

impl<B: WindowBolt> Runner<B> for kind::WindowBolt {
    fn task<'a>(bolt: B, assignment: Assignment) -> Box<dyn Task + 'a>
    where
        B: 'a,
    {
        let windows = bolt.windows();
        let driver = Windowed {
            bolt,
            timeline: Timeline::new(B::EVENT_TIME, windows.lateness, &assignment.context),
            plan: Plan::new(windows),
            table: Timed::new(),
        };
        super::task(driver, assignment)
    }

    fn profile(bolt: &mut B) -> Result<Profile> {
        let windows = bolt.windows();
        windows.check()?;
        if windows.counts && B::EVENT_TIME {
            return Err(
                "count windows go by order of arrival, so write `window` without a field".into(),
            );
        }
        let mut profile = Timeline::profile(B::EVENT_TIME, !B::Key::NAMES.is_empty());
        profile.makes_time &= !windows.counts;
        Ok(profile)
    }

    fn table_shape(bolt: &B) -> Result<String> {
        let time = if B::EVENT_TIME {
            "event time"
        } else {
            "arrival"
        };
        let table = table_shape::<B::Key, B::State>()?;
        Ok(format!("{table} for {} by {time}", bolt.windows()))
    }
}

struct Windowed<B: WindowBolt> {
    bolt: B,
    plan: Plan<B::State>,
    table: Timed<B::Key, Panes<B::State>>,
    timeline: Timeline,
}

impl<B: WindowBolt> Windowed<B> {
    /// For all but a tuple that goes into just one of its key's newest panes.
    #[inline(never)]
    fn add(
        &mut self,
        at: At,
        time: Result<Option<i64>>,
        input: &Input<B>,
        out: &mut Output<B>,
    ) -> Result<()> {
        let (panes, counts) = (self.table.get_mut(at), self.plan.windows.counts);
        let added = time.and_then(|time| {
            let Some(mut time) = time else { return Ok(()) };
            if counts {
                time = panes.counted;
                panes.counted += 1;
            }
            panes.add(&self.plan, time, |state| {
                self.bolt.add(input.again(), state)
            })
        });
        let limit = if counts { panes.counted } else { i64::MIN };
        let fired = self.fire(at, limit, out);
        added.and(fired)
    }

    /// Fires a key's windows that end by `limit`, and schedules the next.
    fn fire(&mut self, at: At, limit: i64, out: &mut Output<B>) -> Result<()> {
        let mut outcome = Ok(());
        while outcome.is_ok()
            && let Some((window, state)) = self.table.get_mut(at).pop(&self.plan, limit)
        {
            outcome = self.bolt.fire(self.table.key_row(at), window, state, out);
        }
        let next = self.table.get_mut(at).next_end(&self.plan);
        // Only a tuple or the end of the input closes a count window.
        let counts = self.plan.windows.counts;
        self.table
            .schedule(at, next.map(|end| if counts { i64::MAX } else { end }));
        outcome
    }

    fn fire_due(&mut self, limit: i64, out: &mut Output<B>) -> Result<()> {
        while let Some((at, due)) = self.table.pop_due(limit, Panes::prefetch) {
            self.fire(at, due, out)?;
        }
        Ok(())
    }
}

impl<B: WindowBolt> Executes for Windowed<B> {
    type In = B::In;

    #[inline(always)]
    fn execute(&mut self, mut tuples: TuplesOf<'_, B::In>, work: Work<'_, B>) -> Result<()> {
        let Work {
            out,
            clerk,
            origin,
            slice,
        } = work;
        let (desk, arrival) = (clerk.desk(origin), self.timeline.arrival());
        let guesses = &mut { NO_GUESSES };
        let mut scout = Scout::new(guesses);
        while let Some((tuple, lead)) = scout.next(&mut tuples, self.table.table()) {
            let slots = tuple.slots();
            let (at, _) = self.table.open(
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
                |input, out| {
                    let time = self
                        .timeline
                        .admit::<B, B::In>(&input, arrival, "late", out);
                    if let Ok(Some(time)) = time
                        && let Some(state) = self.table.get_mut(at).current(&self.plan, time)
                    {
                        return self.bolt.add(input, state);
                    }
                    self.add(at, time, &input, out)
                },
            )?;
            if slice.is_over() {
                break;
            }
        }
        Ok(())
    }
}

impl<B: WindowBolt> Driver for Windowed<B> {
    type Bolt = B;

    fn waits_for_time(&self) -> bool {
        B::EVENT_TIME
    }

    fn prepare(&mut self, context: &Context) -> Result<Option<Duration>> {
        self.bolt.prepare(context).map(|()| None)
    }

    fn call(&mut self, hook: Hook, out: &mut Output<B>) -> Result<()> {
        match hook {
            Hook::Finish => self.fire_due(i64::MAX, out),
            Hook::EndBatch | Hook::Tick | Hook::Flush => Ok(()),
        }
    }

    fn pass_time(&mut self, watermark: i64, _: &Clerk, out: &mut Output<B>) -> Result<Option<i64>> {
        if self.plan.windows.counts {
            return Ok(None);
        }
        let closed = self.timeline.advance(watermark);
        self.timeline.horizon = self.plan.windows.horizon(closed);
        self.fire_due(closed, out)?;
        Ok(self.timeline.wake(self.table.next_due()))
    }

    fn time_out_of(&self, input: Option<Progress>) -> Option<Progress> {
        match self.plan.windows.counts {
            true => input,
            false => Some(self.timeline.output(input, 0)),
        }
    }

    fn belongings(&mut self) -> Belongings<'_> {
        Belongings {
            own: self.bolt.participant(),
            tables: vec![&mut self.table],
        }
    }

    fn keys(&self) -> usize {
        self.table.len()
    }

    fn cleanup(&mut self) -> Result<()> {
        self.bolt.cleanup()
    }
}
