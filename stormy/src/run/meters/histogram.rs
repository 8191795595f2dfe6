//! Latencies, counted in buckets that are at most a third wider than the one before.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

const STEPS: [u64; 10] = [10, 12, 15, 20, 25, 30, 40, 50, 60, 80];
const BUCKETS: usize = 12 * STEPS.len() + 1;

/// The largest number of nanoseconds in each bucket, from 1 to 1,000 seconds. The last bucket also
/// takes all that is longer.
const BOUNDS: [u64; BUCKETS] = {
    let (mut bounds, mut at) = ([0; BUCKETS], 0);
    while at < BUCKETS {
        bounds[at] = STEPS[at % STEPS.len()] * 10_u64.pow((at / STEPS.len()) as u32) / 10;
        at += 1;
    }
    bounds
};

/// A histogram that one thread writes and any thread reads.
pub(crate) struct Recorder {
    counts: [AtomicU64; BUCKETS],
    /// The bits of a float, since a million messages in flight add up to centuries within hours.
    seconds: AtomicU64,
}

impl Default for Recorder {
    fn default() -> Self {
        Self {
            counts: [const { AtomicU64::new(0) }; BUCKETS],
            seconds: AtomicU64::new(0),
        }
    }
}

impl Recorder {
    /// Notes that `count` things took `nanos` each.
    pub fn record(&self, nanos: u64, count: u64) {
        let bucket = BOUNDS.partition_point(|&bound| bound < nanos);
        let bucket = &self.counts[bucket.min(BUCKETS - 1)];
        bucket.store(bucket.load(Relaxed) + count, Relaxed);
        let seconds = self.seconds() + nanos as f64 * count as f64 * 1e-9;
        self.seconds.store(seconds.to_bits(), Relaxed);
    }

    fn seconds(&self) -> f64 {
        f64::from_bits(self.seconds.load(Relaxed))
    }

    pub fn read(&self) -> Histogram {
        Histogram {
            counts: self.counts.each_ref().map(|count| count.load(Relaxed)),
            seconds: self.seconds(),
        }
    }
}

/// How long tuples or messages took.
#[derive(Clone, PartialEq)]
pub struct Histogram {
    counts: [u64; BUCKETS],
    pub(crate) seconds: f64,
}

impl Default for Histogram {
    fn default() -> Self {
        Recorder::default().read()
    }
}

impl Histogram {
    /// How many it has counted.
    pub fn count(&self) -> u64 {
        self.counts.iter().sum()
    }

    /// The time within which `percent` of them were done, or `None` if there were none.
    pub fn percentile(&self, percent: f64) -> Option<Duration> {
        let mut rank = self.count() as f64 * (percent / 100.0).clamp(0.0, 1.0);
        let mut floor = 0;
        for (&count, bound) in self.counts.iter().zip(BOUNDS) {
            if count > 0 && rank <= count as f64 {
                let within = (bound - floor) as f64 * rank / count as f64;
                return Some(Duration::from_nanos(floor + within.ceil() as u64));
            }
            rank -= count as f64;
            floor = bound;
        }
        None
    }

    /// How many took at most `nanos`, which is a bucket's bound.
    pub(crate) fn count_within(&self, nanos: u64) -> u64 {
        let buckets = BOUNDS.partition_point(|&bound| bound <= nanos);
        self.counts[..buckets].iter().sum()
    }

    pub(crate) fn plus(&self, other: &Self) -> Self {
        Self {
            counts: std::array::from_fn(|at| self.counts[at] + other.counts[at]),
            seconds: self.seconds + other.seconds,
        }
    }

    pub(crate) fn minus(&self, other: &Self) -> Self {
        Self {
            counts: std::array::from_fn(|at| self.counts[at].saturating_sub(other.counts[at])),
            seconds: self.seconds - other.seconds,
        }
    }
}

impl std::fmt::Debug for Histogram {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Histogram")
            .field("count", &self.count())
            .field("p50", &self.percentile(50.0))
            .field("p99", &self.percentile(99.0))
            .finish()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn percentiles_are_close_to_those_of_the_sorted_values() {
        let mut random = fastrand::Rng::with_seed(5);
        let mut values = Vec::from_iter((0..20_000).map(|_| 2_f64.powf(5.0 + 30.0 * random.f64())));
        let recorder = Recorder::default();
        values.iter().for_each(|&it| recorder.record(it as u64, 3));
        values.sort_by(f64::total_cmp);
        for percent in [1, 25, 50, 90, 99] {
            let found = recorder.read().percentile(percent as f64).unwrap();
            let ratio = found.as_nanos() as f64 / values[200 * percent];
            assert!((0.9..1.1).contains(&ratio), "p{percent}: {ratio}");
        }
    }

    #[test]
    fn no_time_is_out_of_range() {
        let recorder = Recorder::default();
        assert_eq!(recorder.read().percentile(50.0), None);
        recorder.record(0, 1);
        recorder.record(u64::MAX, 1);
        let histogram = recorder.read();
        assert_eq!(histogram.percentile(0.0), Some(Duration::ZERO));
        assert_eq!(histogram.percentile(100.0), Some(Duration::from_secs(1000)));
    }
}
