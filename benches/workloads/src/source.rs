//! Numbered events, which parallel sources take in turn so that all move through time together.

use std::iter::StepBy;
use std::ops::Range;
use std::time::Duration;

const FIRST_TIME: u64 = 1_700_000_000_000;
const EVENTS_PER_MILLISECOND: u64 = 100;

pub type Ids = StepBy<Range<u64>>;

/// The ids below `events` that one of `sources` emits.
pub fn share(events: u64, index: usize, sources: usize) -> Ids {
    (index as u64..events).step_by(sources)
}

/// An event's time, in milliseconds.
#[inline]
pub fn time(id: u64) -> u64 {
    FIRST_TIME + id / EVENTS_PER_MILLISECOND
}

/// Prints millions of events per second.
pub fn print_rate(events: u64, took: Duration) {
    println!("{}", events as f64 / 1e6 / took.as_secs_f64());
}
