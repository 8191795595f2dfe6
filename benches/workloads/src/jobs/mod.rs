//! The small jobs that each put one feature to work. A tuple's content follows from its id alone, and
//! each job ends in a [`Tally`] of every field of its results.

pub mod keys;
pub mod numbers;
pub mod records;
#[cfg(feature = "service")]
pub mod service;
pub mod windows;

use std::error::Error;
use std::sync::OnceLock;
use std::time::Instant;

use crate::source;
use crate::tally::{self, Tally};

/// The job that the arguments `JOB TUPLES` ask for.
pub struct Job {
    pub name: &'static str,
    pub tuples: u64,
    /// How many tasks each component has, or how many workers there are.
    pub tasks: usize,
    pub texts: keys::Texts,
    pub records: records::Samples,
    /// A job that sets this is measured by it, rather than by its rate.
    pub first_result: OnceLock<Instant>,
}

impl Job {
    pub fn from_arguments() -> Result<&'static Self, Box<dyn Error + Send + Sync>> {
        let [_, name, tuples] = &Vec::from_iter(std::env::args())[..] else {
            return Err("usage: JOB TUPLES".into());
        };
        let (name, tasks) = match name.strip_prefix("tasks_") {
            Some(tasks) => ("tasks", tasks.parse()?),
            None => (&*name.clone().leak(), cores()),
        };
        Ok(Box::leak(Box::new(Self {
            name,
            tuples: tuples.parse()?,
            tasks,
            texts: keys::Texts::default(),
            records: records::Samples::default(),
            first_result: OnceLock::new(),
        })))
    }

    /// Prints millions of tuples a second or microseconds to the first result, and then the answer.
    pub fn print(&self, start: Instant, tallies: &[Tally]) {
        match self.first_result.get() {
            Some(&first) => println!("{}", (first - start).as_secs_f64() * 1e6),
            None => source::print_rate(self.tuples, start.elapsed()),
        }
        tally::print(tallies);
    }
}

pub fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

/// Makes a number look random. The compiler can neither vectorise a wide product nor sum a run of
/// them in closed form.
#[inline]
pub fn mix(number: u64) -> u64 {
    let product = u128::from(number ^ 0xa076_1d64_78bd_642f) * 0x9e37_79b9_7f4a_7c15;
    product as u64 ^ (product >> 64) as u64
}

/// One of `0..choices`, by the low half of `random`.
#[inline]
pub fn pick(random: u64, choices: u64) -> u64 {
    (u64::from(random as u32) * choices) >> 32
}

/// The digest of two fields.
#[inline]
pub fn digest(first: u64, second: u64) -> u64 {
    mix(first.rotate_left(32) ^ second)
}
