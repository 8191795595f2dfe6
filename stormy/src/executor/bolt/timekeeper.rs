//! Event time on its way through a bolt's task.

use std::sync::atomic::Ordering;
use std::time::Instant;

use super::driver::{Driver, Worker};
use crate::component::declared::Component;
use crate::error::Result;
use crate::executor::herald::{Herald, RETRY};
use crate::executor::task::earliest;
use crate::time::watermarks::{Partition, Progress};
use crate::transport::inbox::{Activity, Inbox};

pub(super) struct Timekeeper {
    /// Of the input. It never goes back, not across a restart either.
    pub watermark: Option<i64>,
    herald: Herald,
    /// To be sent once the guards and calls from before it have gone, since they may still emit.
    waiting: Option<Progress>,
}

impl Timekeeper {
    pub fn new() -> Self {
        Self {
            watermark: None,
            herald: Herald::new(),
            waiting: None,
        }
    }

    /// Has the bolt fire what is due, and says when more may be.
    pub fn pass<D: Driver>(
        &mut self,
        worker: &mut Worker<D>,
        inbox: &Inbox<Worker<D>>,
    ) -> Result<Option<Instant>> {
        let Worker {
            driver, out, clerk, ..
        } = worker;
        let context = clerk.context();
        if context.state.duties.has_event_time {
            self.watermark = self.watermark.max(inbox.time().map(|time| time.watermark));
        }
        let watermark = self.watermark.unwrap_or(i64::MIN);
        context.state.watermark.store(watermark, Ordering::Relaxed);
        let due = driver.pass_time(watermark, clerk, out)?;
        Ok(due.and_then(|due| context.run.clock.instant_of(due)))
    }

    /// Sends the watermark after all that was emitted, and says when to look at it again.
    pub fn tell<D: Driver>(
        &mut self,
        worker: &mut Worker<D>,
        inbox: &mut Inbox<Worker<D>>,
        now: Instant,
    ) -> Option<Instant> {
        let (time, look_again) = if D::Bolt::STAMPS {
            Self::own_time(worker, inbox, now)
        } else {
            let input = worker
                .clerk
                .context()
                .state
                .duties
                .has_event_time
                .then(|| inbox.time());
            (worker.driver.time_out_of(input.flatten())?, None)
        };
        let ready = if worker.clerk.is_clear() {
            self.waiting = None;
            Some(time)
        } else if worker.clerk.start_era() {
            self.waiting.replace(time)
        } else {
            None
        };
        let retell = self.herald.tell(ready, &mut worker.out, now);
        earliest([
            look_again,
            retell,
            self.herald.news(time).map(|_| now + RETRY),
        ])
    }

    /// For a bolt with an `event_time(..)`: each of its lanes is a partition.
    fn own_time<D: Driver>(
        worker: &mut Worker<D>,
        inbox: &mut Inbox<Worker<D>>,
        now: Instant,
    ) -> (Progress, Option<Instant>) {
        let (run, watermarks) = (&worker.clerk.context().run, &mut worker.out.watermarks);
        for lane in 0..inbox.lanes() {
            match inbox.activity(lane) {
                Activity::Ended => watermarks.end(Partition(lane)),
                Activity::Quiet if !run.paused.get() => {}
                Activity::Quiet | Activity::Waiting => watermarks.keep_alive(Partition(lane)),
            }
        }
        watermarks.look(now, run.roster().settings.idle_timeout)
    }
}
