//! Event time, and the windows that are cut from it.
//!
//! A time is a number of milliseconds, by convention since the Unix epoch. A watermark says that no
//! earlier time is expected any more.

pub(crate) mod pairing;
pub(crate) mod panes;
pub(crate) mod watermarks;
pub(crate) mod windows;

use std::time::{Duration, SystemTime};

use crate::error::Result;

/// Times and durations stay below this, so that sums of a few never overflow.
const FARTHEST: i64 = 1 << 60;

/// A type that a field named by `event_time(..)` or `window(..)` can have.
#[diagnostic::on_unimplemented(
    message = "a field of type `{Self}` cannot be an event time",
    note = "use `i64` or `u64` milliseconds or `SystemTime`, or implement `EventTime`"
)]
pub trait EventTime {
    /// Milliseconds, by convention since the Unix epoch.
    fn millis(&self) -> i64;
}

impl EventTime for i64 {
    #[inline(always)]
    fn millis(&self) -> i64 {
        *self
    }
}

impl EventTime for u64 {
    #[inline(always)]
    fn millis(&self) -> i64 {
        i64::try_from(*self).unwrap_or(i64::MAX)
    }
}

impl EventTime for SystemTime {
    fn millis(&self) -> i64 {
        match self.duration_since(Self::UNIX_EPOCH) {
            Ok(after) => millis(after),
            Err(before) => -millis(before.duration() + Duration::from_nanos(999_999)),
        }
    }
}

pub(crate) fn millis(duration: Duration) -> i64 {
    duration.as_millis().min(FARTHEST as u128) as i64
}

#[inline(always)]
pub(crate) fn check_range(time: i64) -> Result<i64> {
    #[cold]
    fn out_of_range(time: i64) -> crate::Error {
        format!("the time {time} is too far from the epoch to be in milliseconds").into()
    }
    if (-FARTHEST..FARTHEST).contains(&time) {
        Ok(time)
    } else {
        Err(out_of_range(time))
    }
}

/// The last multiple of `step` that is not after `time`.
#[inline]
pub(crate) fn floor(time: i64, step: i64) -> i64 {
    time.saturating_sub(time.rem_euclid(step))
}
