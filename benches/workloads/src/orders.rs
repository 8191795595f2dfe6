//! An inner join of orders and payments, in tumbling windows of event time.
//!
//! A window has 100,000 of each. A payment is for one of the last thousand orders or so, so an order has
//! none, one or several, and a few are in another window.

use std::error::Error;
use std::time::Duration;

use crate::source;

pub const WINDOW: Duration = Duration::from_secs(1);

/// An order's number, a time, and the order's customer or the payment's cents.
pub type Row = (u64, u64, u64);

/// The argument: how many events the two sides have together.
pub fn events_from_arguments() -> Result<u64, Box<dyn Error + Send + Sync>> {
    Ok(std::env::args().nth(1).ok_or("usage: EVENTS")?.parse()?)
}

#[inline]
fn scramble(id: u64) -> u64 {
    let mixed = id.wrapping_mul(0x9e37_79b9_7f4a_7c15);
    (mixed ^ mixed >> 32).wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

#[inline]
pub fn order(id: u64) -> Row {
    (id, source::time(id), scramble(id) >> 44)
}

#[inline]
pub fn payment(id: u64) -> Row {
    let order = id.saturating_sub(scramble(id) >> 54);
    (order, source::time(id), id & 0xffff)
}
