//! Tuples of a key and a value, and the steps that they go through.

use super::{mix, pick};

pub const KEYS: u64 = 1024;
/// How many tuples a bolt holds before it settles them together.
pub const HELD: usize = 1000;

pub type Pair = (u64, u64);

/// A value is small enough to be summed.
#[inline]
fn among(keys: u64, random: u64) -> Pair {
    (pick(random, keys), random >> 44)
}

#[inline]
pub fn pair(id: u64) -> Pair {
    among(KEYS, mix(id))
}

#[inline]
pub fn ten_keys(id: u64) -> Pair {
    among(10, mix(id))
}

/// Goes round the keys, which are scattered over all numbers.
#[inline]
pub fn ten_million_keys(id: u64) -> Pair {
    (mix(id % 10_000_000), pair(id).1)
}

/// Nine tuples in ten have one key.
#[inline]
pub fn hot_key(id: u64) -> Pair {
    let (key, value) = among(10 * KEYS, mix(id));
    (key.min(KEYS), value)
}

#[inline]
pub fn step(key: u64, value: u64) -> Pair {
    among(KEYS, mix(key << 20 | value))
}

/// The task for a key, where the job itself chooses.
#[inline]
pub fn task_of(key: u64, tasks: u64) -> u64 {
    key * tasks / KEYS
}

/// Whether the first attempt at a tuple fails, as one in a hundred do.
#[inline]
pub fn fails(value: u64) -> bool {
    value.is_multiple_of(100)
}
