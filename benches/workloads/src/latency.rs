//! One paced source, one map stage, and an exchange by key into two sinks.

use std::error::Error;
use std::thread;
use std::time::{Duration, Instant};

pub const SINKS: usize = 2;
/// Gives a pipeline time to start before the first tuple is due.
const LEAD_TIME: Duration = Duration::from_millis(50);
/// Tuples due in this first part of the run are not measured.
const WARM_UP: Duration = Duration::from_millis(200);
const MEASURED: Duration = Duration::from_millis(1500);

/// When each tuple is due. Latency counts from then, so a stalled source hides nothing.
#[derive(Clone, Copy)]
pub struct Schedule {
    start: Instant,
    nanos_apart: u64,
}

impl Schedule {
    /// A schedule that is about to start, at the tuples per second given on the command line.
    pub fn from_args() -> Result<Self, Box<dyn Error + Send + Sync>> {
        let rate = std::env::args()
            .nth(1)
            .and_then(|rate| rate.parse::<u64>().ok());
        let Some(rate @ 1_000..=1_000_000_000) = rate else {
            return Err("give the tuples per second, from 1000 to 1000000000".into());
        };
        Ok(Self {
            start: Instant::now() + LEAD_TIME,
            nanos_apart: 1_000_000_000 / rate,
        })
    }

    /// Yields each id once it is due, sleeping while none is.
    pub fn ids(self) -> impl Iterator<Item = u64> + Send {
        let mut now = Instant::now();
        (0..self.tuples_in(WARM_UP + MEASURED)).inspect(move |&id| {
            let due = self.due(id);
            if now < due {
                thread::sleep(due.saturating_duration_since(Instant::now()));
                now = Instant::now();
            }
        })
    }

    fn due(self, id: u64) -> Instant {
        self.start + Duration::from_nanos(id * self.nanos_apart)
    }

    fn tuples_in(self, time: Duration) -> u64 {
        time.as_nanos() as u64 / self.nanos_apart
    }
}

/// The map stage.
#[inline]
pub fn key(id: u64) -> u64 {
    crate::keyed_sum::map(id, 0).0
}

/// What one sink has seen.
pub struct Arrivals {
    schedule: Schedule,
    first_measured: u64,
    latencies: Vec<Duration>,
    checksum: u64,
}

impl Arrivals {
    pub fn new(schedule: Schedule) -> Self {
        Self {
            schedule,
            first_measured: schedule.tuples_in(WARM_UP),
            latencies: Vec::with_capacity(schedule.tuples_in(MEASURED) as usize),
            checksum: 0,
        }
    }

    #[inline]
    pub fn record(&mut self, key: u64, id: u64) {
        self.checksum += key ^ id;
        if id >= self.first_measured {
            self.latencies.push(self.schedule.due(id).elapsed());
        }
    }
}

/// Prints the 99th percentile in microseconds, then a summary of the tuples that arrived.
pub fn print(sinks: impl IntoIterator<Item = Arrivals>) {
    let (mut latencies, mut checksum) = (Vec::new(), 0);
    for sink in sinks {
        latencies.extend(sink.latencies);
        checksum += sink.checksum;
    }
    let count = latencies.len();
    let (_, p99, _) = latencies.select_nth_unstable(count * 99 / 100);
    println!("{}", p99.as_secs_f64() * 1e6);
    println!("{count} tuples, checksum {checksum}");
}
