//! Tells the tasks downstream how far event time has come.

use std::time::{Duration, Instant};

use crate::component::declared::Component;
use crate::component::output::Output;
use crate::time::watermarks::Progress;
use crate::transport::signal::Signal;

/// How soon a watermark that had to wait is looked at again.
pub(super) const RETRY: Duration = Duration::from_millis(10);

pub(super) struct Herald {
    pub time: Progress,
    /// Whether every task has been told of `time`.
    is_known: bool,
}

impl Herald {
    pub fn new() -> Self {
        Self {
            time: Progress::START,
            is_known: true,
        }
    }

    /// What would be told of `time`. A watermark never goes back.
    pub fn news(&self, time: Progress) -> Option<Progress> {
        let watermark = time.watermark.max(self.time.watermark);
        Some(Progress { watermark, ..time }).filter(|&time| time != self.time)
    }

    /// Returns when to call again, if a task could not be told.
    pub fn tell<C: Component>(
        &mut self,
        time: Option<Progress>,
        out: &mut Output<C>,
        now: Instant,
    ) -> Option<Instant> {
        if let Some(news) = time.and_then(|time| self.news(time)) {
            (self.time, self.is_known) = (news, false);
        }
        self.is_known = self.is_known || out.signal(Signal::Time(self.time));
        (!self.is_known).then(|| now + RETRY)
    }
}
