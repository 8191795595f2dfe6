//! A spout of numbered tuples that a test can watch.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

use stormy::prelude::*;

use crate::place::Place;

#[derive(Default)]
pub struct Counts {
    emitted: AtomicU64,
    acked: AtomicU64,
}

impl Counts {
    pub fn emitted(&self) -> u64 {
        self.emitted.load(SeqCst)
    }

    pub fn acked(&self) -> u64 {
        self.acked.load(SeqCst)
    }
}

/// Emits its ids and then idles, so that nothing asks the sink to flush. A failure ends the run.
#[spout(output(id: u64, text: str), id = u64)]
pub struct Feed {
    ids: Range<u64>,
    counts: Arc<Counts>,
}

impl Feed {
    pub fn new(ids: Range<u64>) -> (Self, Arc<Counts>) {
        let counts = Arc::<Counts>::default();
        (
            Self {
                ids,
                counts: counts.clone(),
            },
            counts,
        )
    }
}

impl Spout for Feed {
    fn next_tuple(&mut self, out: &mut Output<Self>) -> Result<Next> {
        let Some(id) = self.ids.next() else {
            return Ok(Next::Idle);
        };
        out.emit_tracked(id, (id, "rain\non rain"));
        self.counts.emitted.fetch_add(1, SeqCst);
        Ok(Next::More)
    }

    fn ack(&mut self, _: u64) -> Result<()> {
        self.counts.acked.fetch_add(1, SeqCst);
        Ok(())
    }
}

/// What follows the id in each of a feed's records, as comma-separated values.
pub const TAIL: &str = ",\"rain\non rain\"\n";

/// The ids in all published files, in order, after checking that no record is torn.
#[track_caller]
pub fn published_ids(place: &Place) -> Vec<u64> {
    let mut ids = Vec::new();
    for (name, text) in place.published() {
        assert!(text.ends_with(TAIL), "{name} is torn or empty");
        ids.extend(
            text.split_terminator(TAIL)
                .map(|id| id.parse::<u64>().unwrap()),
        );
    }
    ids.sort_unstable();
    ids
}

#[track_caller]
pub fn assert_each_once(ids: &[u64], count: u64) {
    let wrong = ids.iter().zip(0..).find(|(id, expected)| *id != expected);
    assert_eq!((wrong, ids.len() as u64), (None, count));
}
