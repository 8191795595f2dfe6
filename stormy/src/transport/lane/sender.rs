//! The end of a lane that tuples go into.

use std::sync::Arc;

use super::pages::Pages;
use super::ring::{Positions, Producer};
use super::{Bequest, Entry, LaneSpec, Mark, Stored};
use crate::run::doorbell::Doorbell;
use crate::run::shared::TaskState;
use crate::time::watermarks::Progress;
use crate::tracking::lineage::{Anchor, Visit};
use crate::transport::signal::Signal;
use crate::tuple::field::Field;

/// What each tuple touches comes first.
#[repr(C)]
pub(crate) struct Sender<F: Field> {
    rows: Producer<Stored<F>>,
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
    pub(super) fn new(
        (rows, marks): (Producer<Stored<F>>, Producer<(u64, Mark)>),
        to: &Arc<TaskState>,
        spec: LaneSpec,
        bequest: Bequest,
    ) -> Self {
        Self {
            rows,
            lineage: 0,
            bell: Arc::clone(&to.work),
            pages: Pages::new(spec.budget()),
            marks,
            receiver: Arc::clone(to),
            spec,
            time: Progress::START,
            bequest,
        }
    }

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
