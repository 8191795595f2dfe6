//! The queue from one task to another, along one edge.
//!
//! Tuples travel in one ring. Everything else travels in a second ring, as marks pinned to positions
//! in the first, so the loop over tuples has nothing to tell apart.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::pages::Pages;
use super::ring::{self, Consumer, Drain, Positions, Producer};
use crate::run::doorbell::Doorbell;
use crate::run::shared::TaskState;
use crate::time::watermarks::Progress;
use crate::tracking::lineage::{Anchor, Lineage, Visit};
use crate::tuple::field::Field;

/// How much work may wait for a task, and how many tuples may whatever its pace.
#[derive(Clone, Copy)]
pub struct Backlog {
    work: Duration,
    at_first: u64,
    at_least: u64,
}

impl Backlog {
    /// For tuples that another task could take: whatever waits for a slow task waits needlessly.
    pub const SHORT: Self = Self {
        work: Duration::from_millis(4),
        at_first: 2,
        at_least: 1,
    };
    /// For tuples with one place to go: enough to absorb bursts, and little enough to drain on a stop.
    pub const LONG: Self = Self {
        work: Duration::from_millis(250),
        at_first: 256,
        at_least: 16,
    };
}

/// What both ends of a lane are built from.
#[derive(Clone, Copy)]
pub(crate) struct LaneSpec {
    /// How many lanes the run has, and how many lead to this lane's task.
    pub in_run: usize,
    pub into_task: usize,
    pub backlog: Backlog,
}

impl LaneSpec {
    /// The bytes that a lane may take, for tuples and for text each. Lanes share 10 MiB until that would
    /// leave them too short to be worth waking a thread for, and from there on up to 128 MiB.
    fn budget(self) -> usize {
        let share = |all: usize| all / self.in_run;
        let least = share(128 << 20).clamp(1 << 10, 8 << 10);
        share(10 << 20).clamp(least, 512 << 10)
    }

    /// How many tuples may be queued: what the receiver gets through in the backlog's time. It opens
    /// gradually as tuples are `taken`, so a task that is slow from its first tuple never gets many.
    pub fn window(self, receiver: &TaskState, taken: u64) -> u64 {
        let Self {
            into_task, backlog, ..
        } = self;
        let proven = backlog.at_first.saturating_add(taken.saturating_mul(2));
        let per_tuple = receiver.pace.get().saturating_mul(into_task as u64);
        let timely = (backlog.work.as_nanos() as u64)
            .checked_div(per_tuple)
            .unwrap_or(u64::MAX);
        timely.max(backlog.at_least).min(proven)
    }
}

pub(crate) enum Mark {
    /// The tuples from here on have this origin.
    Lineage(Option<Visit>),
    Signal(Signal),
}

/// What a task tells every task that it feeds.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) enum Signal {
    Time(Progress),
    /// The tuples before this belong to a checkpoint, and those after it do not.
    Barrier(Barrier),
    /// The sender has sent everything.
    End(Closing),
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Barrier {
    pub round: u64,
    /// Whether tables are to be written whole, rather than their changes.
    pub whole: bool,
}

/// Why a stream ended. Where streams meet, the last of these that applies to any of them holds.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum Closing {
    /// Its input was at its end when the run began.
    Exhausted,
    Finished,
    /// A later run will go on from here.
    Suspended,
}

#[repr(C)]
struct Entry<Slots> {
    slots: Slots,
    /// The low half of the key's hash, if the bolt has a key.
    hash: u32,
    /// Which message of its lineage's batch it descends from.
    message: u32,
}

/// The text of tuples that outlive their sender.
type Bequest = Arc<OnceLock<Vec<Vec<u8>>>>;

pub(crate) fn lane<F: Field>(
    from: &Arc<TaskState>,
    to: &Arc<TaskState>,
    spec: LaneSpec,
) -> (Sender<F>, Receiver<F>) {
    let budget = spec.budget();
    let capacity = 1
        << (budget / size_of::<Entry<F::Slot<'static>>>())
            .max(2)
            .ilog2();
    let (rows, rows_out) = ring::ring(capacity);
    let (marks, marks_out) = ring::ring((capacity / 4).clamp(4, 512));
    let bequest = Bequest::default();
    let receiver = Receiver {
        rows: rows_out,
        marks: marks_out,
        visit: None,
        sender: Arc::clone(from),
        _text: Arc::clone(&bequest),
    };
    let bell = Arc::clone(&to.work);
    (
        Sender {
            rows,
            lineage: 0,
            bell,
            pages: Pages::new(budget),
            marks,
            receiver: Arc::clone(to),
            spec,
            time: Progress::START,
            bequest,
        },
        receiver,
    )
}

/// The slots in the ring are `'static` only in name: they point into `pages`.
#[repr(C)]
pub(crate) struct Sender<F: Field> {
    rows: Producer<Entry<F::Slot<'static>>>,
    /// The identity of the lineage that the receiver was last told of.
    lineage: usize,
    bell: Arc<Doorbell>,
    pages: Pages,
    marks: Producer<(u64, Mark)>,
    receiver: Arc<TaskState>,
    spec: LaneSpec,
    /// What the receiver was last told of event time.
    time: Progress,
    bequest: Bequest,
}

impl<F: Field> Sender<F> {
    /// Whether a tuple with `bytes` of text can be pushed as things stand.
    #[inline(always)]
    pub fn is_ready(&self, bytes: usize, anchor: &Anchor) -> bool {
        self.rows.can_push() && self.lineage == anchor.identity() && bytes <= self.pages.room()
    }

    /// Gets ready for that tuple and up to `stint` in all, unless the lane is full.
    pub fn make_ready(&mut self, bytes: usize, anchor: &Anchor, stint: u64) -> bool {
        if !self.rows.can_push()
            && !self
                .rows
                .allow(self.spec.window(&self.receiver, self.rows.taken()), stint)
        {
            return false;
        }
        if bytes > self.pages.room() {
            self.reclaim();
        }
        let is_ready = self.pages.reserve(bytes, self.rows.pushed()) && self.try_follow(anchor);
        if !is_ready {
            self.rows.show_full();
        }
        is_ready
    }

    pub fn positions(&self) -> Arc<Positions> {
        self.rows.positions()
    }

    /// `weight` is what the tuple's own values hold. The lane must be ready for that plus its text.
    #[inline(always)]
    pub fn push(&mut self, slots: F::Slot<'_>, weight: usize, hash: u32, anchor: &Anchor) {
        // SAFETY: the copies go into this tuple alone, and the receiver lends it out only until it is taken.
        let slots = F::relocate(slots, &mut |text| unsafe { self.pages.copy(text) });
        self.pages.skip(weight);
        self.rows.push(Entry {
            slots,
            hash,
            message: anchor.message,
        });
        self.bell.nudge();
    }

    /// Tells the receiver that no more tuples descend from the last lineage, unless the lane is full.
    pub fn try_let_go(&mut self) -> bool {
        let told = self.lineage == 0 || self.try_mark(Mark::Lineage(None));
        if told {
            self.lineage = 0;
        }
        told
    }

    /// Marks the origin of the tuple that is about to be pushed, and whose push wakes the receiver.
    fn try_follow(&mut self, anchor: &Anchor) -> bool {
        if self.lineage != anchor.identity() {
            if !self.has_room_for_mark() {
                return false;
            }
            let visit =
                (anchor.lineage.as_ref()).map(|lineage| Visit::new(lineage, self.component()));
            self.marks.push((self.rows.pushed(), Mark::Lineage(visit)));
            // The receiver keeps the visit until the next mark, so no other lineage can take this identity.
            self.lineage = anchor.identity();
        }
        true
    }

    fn has_room_for_mark(&mut self) -> bool {
        self.marks.can_push() || self.marks.allow(u64::MAX, u64::MAX)
    }

    pub fn try_mark(&mut self, mark: Mark) -> bool {
        let has_room = self.has_room_for_mark();
        if has_room {
            self.marks.push((self.rows.pushed(), mark));
            self.bell.ring();
        }
        has_room
    }

    /// Tells the receiver of event time, unless more than `most` marks are waiting.
    pub fn try_time(&mut self, time: Progress, most: u64) -> bool {
        let told = self.time == time
            || self.marks.pushed() - self.marks.taken() <= most
                && self.try_mark(Mark::Signal(Signal::Time(time)));
        if told {
            self.time = time;
        }
        told
    }

    /// How many marks a lane takes without keeping tuples out.
    pub fn spare_marks(&self) -> u64 {
        self.marks.capacity() / 4
    }

    /// Makes the next tuple choose its lane afresh.
    pub fn end_stint(&mut self) {
        self.rows.revoke();
    }

    /// Frees the text of tuples that have been taken, and returns how much remains.
    pub fn reclaim(&mut self) -> usize {
        if self.pages.used() > 0 {
            // SAFETY: the receiver counts a tuple as taken only once nothing borrows it.
            unsafe { self.pages.reclaim(self.rows.taken(), self.rows.pushed()) };
        }
        self.pages.used()
    }

    /// The component that it leads to.
    pub fn component(&self) -> usize {
        self.receiver.component
    }

    pub fn text_budget(&self) -> usize {
        self.pages.budget()
    }
}

impl<F: Field> Drop for Sender<F> {
    fn drop(&mut self) {
        self.bequest.get_or_init(|| self.pages.surrender());
    }
}

pub(crate) struct Receiver<F: Field> {
    rows: Consumer<Entry<F::Slot<'static>>>,
    marks: Consumer<(u64, Mark)>,
    /// The origin of the next tuples.
    pub visit: Option<Visit>,
    sender: Arc<TaskState>,
    _text: Bequest,
}

/// What is next in a lane.
pub(crate) enum Front {
    Empty,
    Mark(Mark),
    /// Tuples, up to this position.
    Tuples(u64),
}

impl<F: Field> Receiver<F> {
    pub fn is_empty(&mut self) -> bool {
        self.rows.is_empty() && self.marks.is_empty()
    }

    /// The position after the last tuple sent so far.
    pub fn horizon(&mut self) -> u64 {
        self.rows.refresh()
    }

    pub fn taken(&self) -> u64 {
        self.rows.taken()
    }

    /// Every mark before `horizon` is visible, because it was pushed before the tuples that follow it.
    pub fn front(&mut self, horizon: u64) -> Front {
        let taken = self.rows.taken();
        match self.marks.peek().map(|&(position, _)| position) {
            Some(position) if position == taken => {
                Front::Mark(self.marks.pop().expect("just seen").1)
            }
            _ if taken >= horizon => Front::Empty,
            position => Front::Tuples(position.map_or(horizon, |position| position.min(horizon))),
        }
    }

    #[inline(always)]
    pub fn tuples(&mut self, end: u64) -> (Tuples<'_, F>, Option<&Arc<Lineage>>) {
        (
            Tuples(self.rows.drain(end)),
            self.visit.as_ref().map(|visit| &visit.lineage),
        )
    }

    pub fn offer_room(&self) {
        self.sender.room.ring();
    }
}

/// A run of tuples with one lineage.
pub struct Tuples<'a, F: Field>(Drain<'a, Entry<F::Slot<'static>>>);

impl<F: Field> Tuples<'_, F> {
    #[inline(always)]
    pub(crate) fn next(&mut self) -> Option<Arrival<'_, F>> {
        self.0.next().map(Arrival)
    }

    /// Which message of their lineage each descends from.
    pub(crate) fn messages(&self) -> impl Iterator<Item = u32> {
        self.0.rest().map(|entry| entry.message)
    }

    #[inline(always)]
    pub(crate) fn hashes(&self) -> impl Iterator<Item = u32> + Clone {
        self.0.rest().map(|entry| entry.hash)
    }
}

/// A tuple that is still in its lane, and ours to unpack.
pub(crate) struct Arrival<'a, F: Field>(&'a Entry<F::Slot<'static>>);

impl<'a, F: Field> Arrival<'a, F> {
    /// Whether unpacking it leaves it in the lane, as good as before.
    const IS_COPIED: bool = !std::mem::needs_drop::<F::Slot<'static>>();

    #[inline(always)]
    pub fn hash(&self) -> u32 {
        self.0.hash
    }

    #[inline(always)]
    pub fn message(&self) -> u32 {
        self.0.message
    }

    #[inline(always)]
    pub fn slots(&self) -> &F::Slot<'a> {
        // SAFETY: this only replaces `'static` with the time for which the text really lives.
        unsafe { &*std::ptr::from_ref(&self.0.slots).cast() }
    }

    /// The same tuple again, if it owns nothing.
    #[inline(always)]
    pub fn twin(&self) -> Option<Self> {
        Self::IS_COPIED.then_some(Self(self.0))
    }

    #[inline(always)]
    pub fn unpack(self) -> F::Ref<'a> {
        // SAFETY: `push` made true copies. The ring gave the slots up, and those that are moved out
        // have no twin.
        unsafe {
            match Self::IS_COPIED {
                true => F::view(&self.0.slots),
                false => F::read(&self.0.slots),
            }
        }
    }
}
