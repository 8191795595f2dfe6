//! Where watermarks come from, and how several become one.

use std::time::{Duration, Instant};

/// A time further ahead of the clock than this moves no watermark, or one wrong clock would make all
/// other tuples late.
const CLOCK_SKEW: i64 = 60_000;

/// An idle time-out takes at least this many looks, so one long stall is not taken for silence.
const LOOKS: u32 = 8;

/// How far event time has come in a stream.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Progress {
    pub watermark: i64,
    /// An idle stream holds no others back.
    pub idle: bool,
}

impl Progress {
    pub const START: Self = Self::at(i64::MIN);

    pub const fn at(watermark: i64) -> Self {
        Self {
            watermark,
            idle: false,
        }
    }

    /// That of the slowest stream that is not idle, or of the fastest if all are.
    pub fn of_all(streams: impl Iterator<Item = Self>) -> Option<Self> {
        streams.reduce(|a, b| match (a.idle, b.idle) {
            (false, false) => Self::at(a.watermark.min(b.watermark)),
            (false, true) => a,
            (true, false) => b,
            (true, true) if a.watermark < b.watermark => b,
            (true, true) => a,
        })
    }
}

/// Follows event time in each partition that a spout task reads. The task's watermark is that of its
/// slowest partition, so a fast one makes no tuples late. See [`Spout::watermarks`](crate::Spout::watermarks).
#[derive(Debug)]
pub struct Watermarks {
    partitions: Vec<Option<Track>>,
    /// For how long there has been no partition.
    vacant: Duration,
    latest_allowed: i64,
    looked: Option<Instant>,
}

/// One partition of a [`Watermarks`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Partition(pub(crate) usize);

#[derive(Debug)]
struct Track {
    latest: i64,
    heard: bool,
    silent: Duration,
}

impl Default for Watermarks {
    fn default() -> Self {
        Self {
            partitions: Vec::new(),
            vacant: Duration::ZERO,
            latest_allowed: i64::MIN,
            looked: None,
        }
    }
}

impl Watermarks {
    /// Adds a partition, which holds the watermark back until it has a time or is idle.
    pub fn add(&mut self) -> Partition {
        let free = self.partitions.iter().position(Option::is_none);
        let at = free.unwrap_or_else(|| {
            self.partitions.push(None);
            self.partitions.len() - 1
        });
        self.partitions[at] = Some(Track {
            latest: i64::MIN,
            heard: true,
            silent: Duration::ZERO,
        });
        Partition(at)
    }

    /// Removes a partition that this task no longer reads.
    pub fn remove(&mut self, partition: Partition) {
        self.partitions[partition.0] = None;
    }

    /// Notes the time of a tuple that has been emitted.
    #[inline(always)]
    pub fn observe(&mut self, partition: Partition, time: i64) {
        if let Some(Some(track)) = self.partitions.get_mut(partition.0) {
            track.heard = true;
            if time <= self.latest_allowed {
                track.latest = track.latest.max(time);
            }
        }
    }

    /// Says that a partition is not idle, although nothing was emitted: it has a backlog.
    pub fn keep_alive(&mut self, partition: Partition) {
        self.observe(partition, i64::MIN);
    }

    /// Says that a partition has ended, so that nothing waits for it.
    pub(crate) fn end(&mut self, partition: Partition) {
        if let Some(track) = &mut self.partitions[partition.0] {
            (track.heard, track.silent) = (false, Duration::MAX);
        }
    }

    /// Must come before the tuples of that moment are observed.
    pub(crate) fn set_clock(&mut self, now: i64) {
        self.latest_allowed = now + CLOCK_SKEW;
    }

    /// Does not count the time since the last look as silence.
    pub(crate) fn excuse(&mut self) {
        self.looked = None;
    }

    /// Returns the progress, and when to look again for partitions that have become idle.
    pub(crate) fn look(&mut self, now: Instant, timeout: Duration) -> (Progress, Option<Instant>) {
        let since = self.looked.replace(now);
        let elapsed = since.map_or(Duration::ZERO, |since| (now - since).min(timeout / LOOKS));
        let mut any_active = false;
        let tracks = self.partitions.iter_mut().flatten().map(|track| {
            track.silent = match std::mem::take(&mut track.heard) {
                true => Duration::ZERO,
                false => track.silent.saturating_add(elapsed),
            };
            let idle = track.silent > timeout;
            any_active |= !idle;
            Progress {
                watermark: track.latest,
                idle,
            }
        });
        let progress = Progress::of_all(tracks);
        self.vacant = progress.map_or(self.vacant + elapsed, |_| Duration::ZERO);
        let progress = progress.unwrap_or(Progress {
            watermark: i64::MIN,
            idle: self.vacant > timeout,
        });
        let again = now.checked_add(timeout / LOOKS);
        (progress, again.filter(|_| any_active || !progress.idle))
    }
}
