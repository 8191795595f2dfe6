//! The parts of a job that both sides of a benchmark share, so that only the engines differ.

pub mod ads;
pub mod jobs;
pub mod keyed_sum;
pub mod latency;
pub mod memory;
pub mod orders;
pub mod source;
pub mod tally;
