//! Pairs of numbers are mapped to 1,024 keys, exchanged by key and summed.

use std::ops::Range;

pub const TUPLES: u64 = 100_000_000;
pub const KEYS: u64 = 1024;
/// How many tuples a source makes at a time.
pub const BATCH: usize = 8192;

/// The ids that one of `sources` parallel sources emits.
pub fn share(index: usize, sources: usize) -> Range<u64> {
    let boundary = |part: usize| TUPLES * part as u64 / sources as u64;
    boundary(index)..boundary(index + 1)
}

/// The value that a source emits beside `id`.
#[inline]
pub fn value(id: u64) -> u64 {
    id & 0xffff
}

/// The map stage, from `(id, value)` to `(key, value)`.
#[inline]
pub fn map(id: u64, value: u64) -> (u64, u64) {
    (
        id.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - KEYS.ilog2()),
        3 * value + 1,
    )
}

/// Prints each key and its sum, in key order.
pub fn print(sums: impl IntoIterator<Item = (u64, u64)>) {
    let mut sums = Vec::from_iter(sums);
    sums.sort_unstable();
    let lines: String = sums
        .iter()
        .map(|(key, sum)| format!("{key}\t{sum}\n"))
        .collect();
    print!("{lines}");
}
