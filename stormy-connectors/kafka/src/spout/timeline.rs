//! Event time in one partition.
//!
//! A record's time counts only once it and all before it are settled, so a retry is never late.

use std::collections::VecDeque;

use stormy::{Partition, Watermarks};

pub(super) struct Timeline {
    pub partition: Partition,
    /// The offsets and times of emitted records that may move the watermark.
    pending: VecDeque<(i64, i64)>,
    /// A time up to this one can add nothing.
    covered: i64,
}

impl Timeline {
    pub fn new(watermarks: &mut Watermarks) -> Self {
        Self {
            partition: watermarks.add(),
            pending: VecDeque::new(),
            covered: i64::MIN,
        }
    }

    /// A time after `now` may come from a wrong clock and be ignored, so it stands for no other.
    #[inline]
    pub fn note(&mut self, offset: i64, time: i64, now: i64) {
        if time > self.covered {
            self.pending.push_back((offset, time));
            if time <= now {
                self.covered = time;
            }
        }
    }

    /// Passes on the times of the records before `position`.
    pub fn release(&mut self, position: i64, watermarks: &mut Watermarks) {
        while let Some((_, time)) = self.pending.pop_front_if(|(offset, _)| *offset < position) {
            watermarks.observe(self.partition, time);
        }
    }
}
