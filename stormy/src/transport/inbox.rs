//! All the lanes that lead to one task.

use std::sync::Arc;

use super::lane::{Front, Mark, Receiver, Tuples};
use crate::error::Result;
use crate::run::metronome::Slice;
use crate::tracking::lineage::{Lineage, Visit};
use crate::tuple::field::Field;

/// How many tuples are read before their room is offered back to the sender.
const PIECE: u64 = 2048;

/// Takes tuples from an inbox.
pub(crate) trait Reader<F: Field> {
    /// Takes at least one tuple if it can, and stops when the slice is over.
    fn read(
        &mut self,
        tuples: Tuples<'_, F>,
        origin: Option<&Arc<Lineage>>,
        slice: Slice<'_>,
    ) -> Result<()>;

    fn is_full(&self) -> bool;
}

pub(crate) struct Inbox<F: Field> {
    /// The lanes that have not ended.
    lanes: Vec<Receiver<F>>,
    turn: usize,
    /// The visits whose tuples have all been read. Dropping them acks those tuples.
    finished: Vec<Visit>,
}

impl<F: Field> Inbox<F> {
    pub fn new(lanes: Vec<Receiver<F>>) -> Self {
        Self {
            lanes,
            turn: 0,
            finished: Vec::new(),
        }
    }

    pub fn is_empty(&mut self) -> bool {
        self.lanes.iter_mut().all(Receiver::is_empty)
    }

    pub fn has_ended(&self) -> bool {
        self.lanes.is_empty()
    }

    /// Gives `reader` what each lane has, in turn, and returns how many tuples it took.
    pub fn read(&mut self, reader: &mut impl Reader<F>, slice: Slice<'_>) -> Result<u64> {
        let mut count = 0;
        for _ in 0..self.lanes.len() {
            self.turn = (self.turn + 1) % self.lanes.len();
            let lane = &mut self.lanes[self.turn];
            if lane.is_empty() {
                continue;
            }
            let before = lane.taken();
            let ended = Self::read_lane(lane, &mut self.finished, reader, slice)?;
            count += lane.taken() - before;
            if ended {
                self.finished
                    .extend(self.lanes.swap_remove(self.turn).visit);
            }
            if slice.is_over() || reader.is_full() {
                break;
            }
        }
        Ok(count)
    }

    /// Returns whether the lane has ended.
    fn read_lane(
        lane: &mut Receiver<F>,
        finished: &mut Vec<Visit>,
        reader: &mut impl Reader<F>,
        slice: Slice<'_>,
    ) -> Result<bool> {
        let (start, horizon) = (lane.taken(), lane.horizon());
        let mut offered = start;
        loop {
            match lane.front(horizon) {
                Front::Mark(Mark::End) => return Ok(true),
                Front::Mark(Mark::Lineage(visit)) => {
                    finished.extend(std::mem::replace(&mut lane.visit, visit))
                }
                Front::Tuples(end)
                    if !reader.is_full() && (lane.taken() == start || !slice.is_over()) =>
                {
                    let (tuples, origin) = lane.tuples(end.min(offered + PIECE));
                    reader.read(tuples, origin, slice)?;
                    if lane.taken() == offered + PIECE {
                        offered = lane.taken();
                        lane.offer_room();
                    }
                }
                Front::Tuples(_) | Front::Empty => break,
            }
        }
        lane.offer_room();
        Ok(false)
    }

    /// Acks every run of tuples that has been read to its end.
    pub fn ack(&mut self) {
        self.finished.clear();
    }
}
