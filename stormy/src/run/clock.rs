//! The time that a run goes by.

use std::sync::{Mutex, OnceLock, PoisonError};
use std::time::{Duration, Instant, SystemTime};

use crate::time::EventTime;

/// The machine's clock, unless a test has stopped it.
#[derive(Default)]
pub(crate) struct Clock(OnceLock<Mutex<(Instant, SystemTime)>>);

impl Clock {
    fn stopped(&self) -> Option<(Instant, SystemTime)> {
        let stopped = self.0.get()?.lock();
        Some(*stopped.unwrap_or_else(PoisonError::into_inner))
    }

    /// From here on it moves only by `advance`.
    pub fn stop_at(&self, date: SystemTime) {
        self.0.get_or_init(|| Mutex::new((Instant::now(), date)));
    }

    pub fn advance(&self, by: Duration) {
        let mut stopped = self
            .0
            .get()
            .expect("stopped")
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        *stopped = (stopped.0 + by, stopped.1 + by);
    }

    pub fn now(&self) -> Instant {
        self.stopped().map_or_else(Instant::now, |(now, _)| now)
    }

    pub fn date(&self) -> SystemTime {
        self.stopped()
            .map_or_else(SystemTime::now, |(_, date)| date)
    }

    /// The date, in milliseconds since the epoch.
    pub fn millis(&self) -> i64 {
        self.date().millis()
    }

    /// When [`millis`](Self::millis) will reach `due`.
    pub fn instant_of(&self, due: i64) -> Option<Instant> {
        let left = due.saturating_sub(self.millis()).max(0);
        self.now().checked_add(Duration::from_millis(left as u64))
    }
}
