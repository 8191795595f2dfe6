//! Time slices without reading the clock.
//!
//! A task must look up from its tuples every so often, to hand out acks, fire ticks and notice a
//! stop. It cannot know how long the next tuple will take, so the supervisor counts beats while any
//! task is busy, and a task compares that count after each tuple.

use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};
use std::time::Duration;

use crossbeam_utils::CachePadded;

use super::doorbell::Doorbell;

pub(crate) const BEAT: Duration = Duration::from_millis(2);

#[derive(Default)]
pub(crate) struct Metronome {
    beats: CachePadded<AtomicU32>,
    wanted: AtomicBool,
    /// A simulation has no beats, and sets this to have each slice take one tuple.
    pub hurried: AtomicBool,
}

/// A stretch of work that ends at the next beat.
#[derive(Clone, Copy)]
pub struct Slice<'a> {
    beats: &'a AtomicU32,
    began: u32,
}

impl Metronome {
    pub fn slice(&self, supervisor: &Doorbell) -> Slice<'_> {
        let began = self.beats.load(Ordering::SeqCst);
        if !self.is_wanted() && !self.wanted.swap(true, Ordering::SeqCst) {
            supervisor.ring();
        }
        let slice = Slice {
            beats: &self.beats,
            began,
        };
        if self.hurried.load(Ordering::Relaxed) {
            slice.spent()
        } else {
            slice
        }
    }

    pub fn is_wanted(&self) -> bool {
        self.wanted.load(Ordering::SeqCst)
    }

    /// Ends every slice. A slice that found `wanted` set began before the count below.
    pub fn beat(&self) {
        self.wanted.store(false, Ordering::SeqCst);
        self.beats.fetch_add(1, Ordering::SeqCst);
    }
}

impl Slice<'_> {
    /// A slice that is over from the start.
    pub(crate) fn spent(self) -> Self {
        Self {
            began: self.began.wrapping_sub(1),
            ..self
        }
    }

    #[inline(always)]
    pub fn is_over(self) -> bool {
        self.beats.load(Ordering::Relaxed) != self.began
    }
}
