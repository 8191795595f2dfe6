//! All the lanes that lead to one task.

use std::any::Any;
use std::sync::Arc;

use super::lane::{Front, Mark, Receiver, Tuples};
use super::signal::{Barrier, Closing, Signal};
use crate::error::Result;
use crate::run::metronome::Slice;
use crate::time::watermarks::Progress;
use crate::tracking::lineage::{Lineage, Visit};
use crate::tuple::field::Field;

/// How many tuples are read before their room is offered back to the sender.
const PIECE: u64 = 2048;

/// How many turns in a row a lane may miss for being ahead in event time.
const MOST_MISSED: u8 = 32;

/// Takes tuples from an inbox.
pub(crate) trait Reader {
    /// The next tuples come from this lane.
    fn turn_to(&mut self, lane: usize);
    fn is_full(&self) -> bool;

    /// Whether it keeps what it reads until the slowest lane's watermark has passed that.
    fn waits_for_time(&self) -> bool {
        false
    }
}

/// Takes the tuples of one of a bolt's inputs. Only a join has more than the first.
pub(crate) trait Reads<const INLET: usize>: Reader {
    type Fields: Field;

    /// Takes at least one tuple if it can, and stops when the slice is over.
    fn read(
        &mut self,
        tuples: Tuples<'_, Self::Fields>,
        origin: Option<&Arc<Lineage>>,
        slice: Slice<'_>,
    ) -> Result<()>;
}

/// The receiving end of a lane on its way to its task's thread, with its schema erased.
pub(crate) struct LooseLane {
    pub receiver: Box<dyn Any + Send>,
    pub inlet: usize,
    /// Whether it carries watermarks.
    pub timed: bool,
}

impl LooseLane {
    pub fn into_typed<R: Reads<INLET>, const INLET: usize>(self) -> Lane<R> {
        let receiver = self.receiver.downcast::<Receiver<R::Fields>>();
        Lane {
            source: Some(Box::new(Typed::<_, INLET>(
                *receiver.expect("`topology!` matched the schemas"),
            ))),
            time: self.timed.then_some(Progress::START),
            paused: false,
            missed: 0,
        }
    }
}

pub(crate) struct Lane<R> {
    /// Until the lane ends.
    source: Option<Box<dyn Source<R>>>,
    time: Option<Progress>,
    /// It waits for the other lanes to bring the same barrier, or for a later run.
    paused: bool,
    missed: u8,
}

impl<R> Lane<R> {
    fn has_input(&mut self) -> bool {
        !self.paused
            && self
                .source
                .as_mut()
                .is_some_and(|source| !source.is_empty())
    }

    /// Whether it leaves this turn to a lane that has only come as far as `watermark`.
    fn gives_way(&mut self, watermark: i64) -> bool {
        let is_ahead = self.time.is_some_and(|time| time.watermark > watermark);
        let gives_way = is_ahead && self.missed < MOST_MISSED;
        self.missed = if gives_way { self.missed + 1 } else { 0 };
        gives_way
    }
}

/// A receiver, whatever its schema.
trait Source<R>: Send {
    fn is_empty(&mut self) -> bool;

    /// Reads up to a barrier or the end at most, and returns that signal if it got there.
    fn read(&mut self, reader: &mut R, reading: Reading<'_>) -> Result<Option<Signal>>;
}

struct Reading<'a> {
    slice: Slice<'a>,
    finished: &'a mut Vec<Visit>,
    time: &'a mut Option<Progress>,
    count: &'a mut u64,
}

struct Typed<F: Field, const INLET: usize>(Receiver<F>);

impl<F: Field, R: Reads<INLET, Fields = F>, const INLET: usize> Source<R> for Typed<F, INLET> {
    fn is_empty(&mut self) -> bool {
        self.0.is_empty()
    }

    fn read(&mut self, reader: &mut R, reading: Reading<'_>) -> Result<Option<Signal>> {
        let (lane, slice) = (&mut self.0, reading.slice);
        let (start, horizon) = (lane.taken(), lane.horizon());
        let mut offered = start;
        let signal = loop {
            match lane.front(horizon) {
                Front::Mark(Mark::Lineage(visit)) => reading
                    .finished
                    .extend(std::mem::replace(&mut lane.visit, visit)),
                Front::Mark(Mark::Signal(Signal::Time(time))) => *reading.time = Some(time),
                Front::Mark(Mark::Signal(signal)) => break Some(signal),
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
                Front::Tuples(_) | Front::Empty => break None,
            }
        };
        if matches!(signal, Some(Signal::End(_))) {
            reading.finished.extend(lane.visit.take());
        }
        lane.offer_room();
        *reading.count += lane.taken() - start;
        Ok(signal)
    }
}

pub(crate) struct Inbox<R> {
    lanes: Vec<Lane<R>>,
    turn: usize,
    /// The visits whose tuples have all been read. Dropping them acks those tuples.
    finished: Vec<Visit>,
    barrier: Option<Barrier>,
    closing: Closing,
}

impl<R: Reader> Inbox<R> {
    pub fn new(lanes: Vec<Lane<R>>) -> Self {
        Self {
            lanes,
            turn: 0,
            finished: Vec::new(),
            barrier: None,
            closing: Closing::Exhausted,
        }
    }

    pub fn lanes(&self) -> usize {
        self.lanes.len()
    }

    pub fn has_input(&mut self) -> bool {
        self.lanes.iter_mut().any(Lane::has_input)
    }

    /// Whether a lane has ended for good, or else whether it has tuples that are waiting.
    pub fn activity(&mut self, lane: usize) -> Activity {
        match &mut self.lanes[lane] {
            Lane {
                source: None,
                paused: false,
                ..
            } => Activity::Ended,
            Lane { paused: true, .. } => Activity::Waiting,
            lane => match lane.has_input() {
                true => Activity::Waiting,
                false => Activity::Quiet,
            },
        }
    }

    /// Why the input has ended, if it has.
    pub fn closing(&self) -> Option<Closing> {
        let ended = self.lanes.iter().all(|lane| lane.source.is_none());
        ended.then_some(self.closing)
    }

    /// The barrier that every lane has brought, or ended before.
    pub fn aligned(&self) -> Option<Barrier> {
        let is_there = |lane: &Lane<R>| lane.paused || lane.source.is_none();
        self.barrier.filter(|_| self.lanes.iter().all(is_there))
    }

    pub fn pass_barrier(&mut self) {
        self.barrier = None;
        for lane in self.lanes.iter_mut().filter(|lane| lane.source.is_some()) {
            lane.paused = false;
        }
    }

    /// How far event time has come in the lanes that carry it, if any do.
    pub fn time(&self) -> Option<Progress> {
        Progress::of_all(self.lanes.iter().filter_map(|lane| lane.time))
    }

    /// The earliest watermark among the lanes that have input.
    fn earliest_with_input(&mut self) -> Option<i64> {
        let lanes = self.lanes.iter_mut();
        let times = lanes.filter_map(|lane| lane.time.filter(|_| lane.has_input()));
        times.map(|time| time.watermark).min()
    }

    /// Gives `reader` what each lane has, in turn, and returns how many tuples it took.
    ///
    /// A reader that waits for time gets the lanes that are behind first. Otherwise, while it works off
    /// a backlog, one lane could run ever further ahead, and all of that would be kept.
    pub fn read(&mut self, reader: &mut R, slice: Slice<'_>) -> Result<u64> {
        let mut count = 0;
        let earliest = reader
            .waits_for_time()
            .then(|| self.earliest_with_input())
            .flatten();
        for _ in 0..self.lanes.len() {
            self.turn = (self.turn + 1) % self.lanes.len();
            let lane = &mut self.lanes[self.turn];
            let is_read = lane.has_input() && !earliest.is_some_and(|time| lane.gives_way(time));
            let (true, Some(source)) = (is_read, &mut lane.source) else {
                continue;
            };
            reader.turn_to(self.turn);
            let reading = Reading {
                slice,
                finished: &mut self.finished,
                time: &mut lane.time,
                count: &mut count,
            };
            match source.read(reader, reading)? {
                Some(Signal::Barrier(barrier)) => {
                    (lane.paused, self.barrier) = (true, Some(barrier))
                }
                Some(Signal::End(closing)) => {
                    // A suspended lane will go on in a later run, so it still holds event time back.
                    (lane.source, lane.paused) = (None, closing == Closing::Suspended);
                    if let Some(time) = lane.time.as_mut().filter(|_| !lane.paused) {
                        time.idle = true;
                    }
                    self.closing = self.closing.max(closing);
                }
                Some(Signal::Time(_)) | None => {}
            }
            if slice.is_over() || reader.is_full() {
                break;
            }
        }
        Ok(count)
    }

    /// Acks every run of tuples that has been read to its end.
    pub fn ack(&mut self) {
        self.finished.clear();
    }
}

pub(crate) enum Activity {
    Quiet,
    Waiting,
    Ended,
}

#[cfg(all(test, not(stormy_loom)))]
mod tests {
    use super::*;
    use crate::run::doorbell::Doorbell;
    use crate::run::metronome::Metronome;

    /// Counts each lane's turns.
    struct Turns([u64; 2]);

    impl Reader for Turns {
        fn turn_to(&mut self, lane: usize) {
            self.0[lane] += 1;
        }

        fn is_full(&self) -> bool {
            false
        }

        fn waits_for_time(&self) -> bool {
            true
        }
    }

    /// Never runs out, and moves on by this many milliseconds a turn.
    struct Backlog(i64);

    impl Source<Turns> for Backlog {
        fn is_empty(&mut self) -> bool {
            false
        }

        fn read(&mut self, _: &mut Turns, reading: Reading<'_>) -> Result<Option<Signal>> {
            *reading.time = (reading.time).map(|time| Progress::at(time.watermark + self.0));
            Ok(None)
        }
    }

    fn turns(paces: [i64; 2]) -> [u64; 2] {
        let lanes = paces.map(|pace| Lane {
            source: Some(Box::new(Backlog(pace)) as _),
            time: Some(Progress::at(0)),
            paused: false,
            missed: 0,
        });
        let (mut inbox, mut turns) = (Inbox::new(lanes.into()), Turns([0; 2]));
        let (metronome, bell) = (Metronome::default(), Doorbell::default());
        for _ in 0..1000 {
            inbox.read(&mut turns, metronome.slice(&bell)).unwrap();
        }
        turns.0
    }

    #[test]
    fn lanes_with_a_backlog_keep_pace_in_event_time() {
        assert_eq!(turns([1, 10]), [1000, 100]);
    }

    #[test]
    fn a_lane_whose_time_stands_still_starves_no_other() {
        assert_eq!(turns([0, 1]), [1000, 31]);
    }
}
