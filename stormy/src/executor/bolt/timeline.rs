//! The time that windows and joins go by, and what happens to a tuple that is behind it.

use crate::component::declared::Stamped;
use crate::component::output::Output;
use crate::error::Result;
use crate::executor::task::Profile;
use crate::run::context::Context;
use crate::time::watermarks::Progress;
use crate::time::{check_range, floor};
use crate::tuple::schema::{Row, Schema};

/// How often a bolt that goes by the clock tells those after it the time, in milliseconds.
const PULSE: i64 = 100;

pub(super) struct Timeline {
    by_events: bool,
    lateness: i64,
    /// Whatever ends by this time has fired.
    pub closed: i64,
    /// The earliest time that is not late.
    pub horizon: i64,
    context: Context,
}

impl Timeline {
    pub fn new(by_events: bool, lateness: i64, context: &Context) -> Self {
        Self {
            by_events,
            lateness,
            closed: i64::MIN,
            horizon: i64::MIN,
            context: context.clone(),
        }
    }

    pub fn profile(by_events: bool, has_key: bool) -> Profile {
        Profile {
            has_tables: true,
            has_key,
            makes_time: !by_events,
            needs_time: by_events,
        }
    }

    /// The time of tuples that arrive now. They are not late even if the clock was set back.
    pub fn arrival(&self) -> i64 {
        self.context.run.clock.millis().max(self.closed)
    }

    /// Moves on to the watermark or the clock, and returns the time that is then closed.
    pub fn advance(&mut self, watermark: i64) -> i64 {
        self.closed = match self.by_events {
            true => watermark.saturating_sub(self.lateness),
            false => self.arrival(),
        };
        self.closed
    }

    /// When by the clock to look again, if something is `due` then.
    pub fn wake(&self, due: Option<i64>) -> Option<i64> {
        (!self.by_events).then(|| {
            due.unwrap_or(i64::MAX)
                .min(floor(self.closed, PULSE) + PULSE)
        })
    }

    /// The progress of results that may be as much as `delay` behind what is closed.
    pub fn output(&self, input: Option<Progress>, delay: i64) -> Progress {
        Progress {
            watermark: self.closed.saturating_sub(delay),
            idle: self.by_events && input.is_some_and(|input| input.idle),
        }
    }

    /// The tuple's time, unless it is late and has been sent to the stream of that name.
    #[inline(always)]
    pub fn admit<B: Stamped<S>, S: Schema>(
        &self,
        row: &Row<'_, S>,
        arrival: i64,
        late: &str,
        out: &mut Output<B>,
    ) -> Result<Option<i64>> {
        if !B::EVENT_TIME {
            return Ok(Some(arrival));
        }
        match check_range(B::time_of(row))? {
            time if time >= self.horizon => Ok(Some(time)),
            time => self.turn_away(row, time, late, out).map(|()| None),
        }
    }

    #[cold]
    fn turn_away<B: Stamped<S>, S: Schema>(
        &self,
        row: &Row<'_, S>,
        time: i64,
        late: &str,
        out: &mut Output<B>,
    ) -> Result<()> {
        self.context.state.counts.late.add(1);
        let stream = B::late(out);
        if !stream.is_wired() {
            let (bolt, watermark) = (self.context.component(), self.closed + self.lateness);
            return Err(format!(
                "its time {time} is too late, {} ms behind the watermark; allow more `lateness`, or add an edge from `{bolt}.{late}`",
                watermark - time
            )
            .into());
        }
        stream.emit_row(crate::tuple::schema::copy_row::<S>(row));
        Ok(())
    }
}
