//! Which tuples of a join meet, and one side's tuples that wait for partners.

use std::fmt;
use std::ops::Range;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::{floor, millis};
use crate::error::Result;
use crate::memory::prefetch_whole;

/// Which tuples with one key a [`JoinBolt`](crate::JoinBolt) pairs up.
///
/// Durations are whole milliseconds. They are event time if the bolt's attribute says `window(field)`,
/// and the time of arrival if it says `window`.
#[derive(Clone, Copy, Debug)]
pub struct Join {
    reach: Reach,
    pub(crate) lateness: i64,
}

#[derive(Clone, Copy, Debug)]
enum Reach {
    Window(i64),
    /// The least and the most by which the right tuple is later.
    Interval(i64, i64),
}

impl Join {
    /// Those in the same tumbling window.
    pub fn window(length: Duration) -> Self {
        Self {
            reach: Reach::Window(millis(length)),
            lateness: 0,
        }
    }

    /// Those where the right tuple's time is in `[left - before, left + after)`.
    pub fn interval(before: Duration, after: Duration) -> Self {
        Self {
            reach: Reach::Interval(-millis(before), millis(after) - 1),
            lateness: 0,
        }
    }

    /// Keeps each tuple until the watermark is this far past its last possible partner, for tuples that
    /// come out of order. The default is zero.
    pub fn lateness(self, allowed: Duration) -> Self {
        Self {
            lateness: millis(allowed),
            ..self
        }
    }

    pub(crate) fn check(self) -> Result<()> {
        match self.reach {
            Reach::Window(0) | Reach::Interval(0, -1) => {
                Err("its window or interval has no length, so no tuples could meet".into())
            }
            _ => Ok(()),
        }
    }

    /// The times of the other side's tuples that pair with one at `time`.
    #[inline(always)]
    pub(crate) fn partners(self, is_left: bool, time: i64) -> Range<i64> {
        match (self.reach, is_left) {
            (Reach::Window(length), _) => floor(time, length)..floor(time, length) + length,
            (Reach::Interval(least, most), true) => time + least..time + most + 1,
            (Reach::Interval(least, most), false) => time - most..time - least + 1,
        }
    }

    /// The earliest time that is not late once tuples due by `closed` have gone.
    pub(crate) fn horizon(self, closed: i64) -> i64 {
        match self.reach {
            Reach::Window(length) => floor(closed, length),
            Reach::Interval(..) => closed,
        }
    }

    /// How long a tuple may be kept after its own time, apart from the lateness.
    pub(crate) fn longest_wait(self) -> i64 {
        match self.reach {
            Reach::Window(length) => length,
            Reach::Interval(least, most) => most.max(-least) + 1,
        }
    }
}

/// Checkpoints store this, to notice when it changes.
impl fmt::Display for Join {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.reach {
            Reach::Window(length) => write!(f, "windows of {length} ms"),
            Reach::Interval(least, most) => write!(f, "the interval [{least}, {}) ms", most + 1),
        }
    }
}

/// One side's tuples with one key, in order of time.
#[derive(Serialize, Deserialize)]
pub(crate) struct Waiting<T>(SmallVec<[Waiter<T>; 1]>);

/// A time, whether the tuple has had a partner, and the tuple.
#[derive(Serialize, Deserialize)]
struct Waiter<T>(i64, bool, T);

impl<T> Default for Waiting<T> {
    fn default() -> Self {
        Self(SmallVec::new())
    }
}

impl<T> Waiting<T> {
    #[inline]
    pub fn add(&mut self, time: i64, is_paired: bool, tuple: T) {
        let waiter = Waiter(time, is_paired, tuple);
        if self.0.last().is_none_or(|last| last.0 <= time) {
            self.0.push(waiter);
        } else {
            let at = self.0.partition_point(|other| other.0 <= time);
            self.0.insert(at, waiter);
        }
    }

    /// The tuples within `times`, each of which then counts as paired.
    #[inline]
    pub fn pair(&mut self, times: Range<i64>) -> impl Iterator<Item = &T> {
        let first = self.0.partition_point(|waiter| waiter.0 < times.start);
        let within = self.0[first..]
            .iter_mut()
            .take_while(move |waiter| waiter.0 < times.end);
        within.map(|Waiter(_, is_paired, tuple)| {
            *is_paired = true;
            &*tuple
        })
    }

    #[inline]
    pub fn prefetch(&self) {
        prefetch_whole(self.0.as_ptr());
    }

    pub fn first_time(&self) -> Option<i64> {
        self.0.first().map(|waiter| waiter.0)
    }

    /// Removes the tuples whose times are over, and gives those that never had a partner.
    pub fn release(&mut self, is_over: impl Fn(i64) -> bool) -> impl Iterator<Item = T> {
        let over = self.0.partition_point(|waiter| is_over(waiter.0));
        self.0
            .drain(..over)
            .filter_map(|Waiter(_, is_paired, tuple)| (!is_paired).then_some(tuple))
    }
}
