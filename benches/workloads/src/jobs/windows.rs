//! Sums for each key in sliding windows and in sessions, with 100,000 events to a second.

use std::time::Duration;

use super::{mix, numbers, pick};
use crate::source;

pub const LENGTH: Duration = Duration::from_secs(10);
pub const SLIDE: Duration = Duration::from_secs(1);
/// Three times a user's mean gap, so that a session has about 20 events.
pub const GAP: Duration = Duration::from_millis(300);

/// A key, a time and a value, or a key, the start of a window and its sum.
pub type Event = (u64, u64, u64);

/// There are 1,024 pages.
#[inline]
pub fn by_page(id: u64) -> Event {
    let (page, value) = numbers::pair(id);
    (page, source::time(id), value)
}

/// There are 10,000 users.
#[inline]
pub fn by_user(id: u64) -> Event {
    (pick(mix(id), 10_000), source::time(id), mix(id) >> 44)
}

#[inline]
pub fn digest((key, start, sum): Event) -> u64 {
    super::digest(super::digest(key, start), sum)
}
