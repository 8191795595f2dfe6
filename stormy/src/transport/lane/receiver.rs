//! The end of a lane that tuples come out of.

use std::sync::Arc;

use super::ring::{Consumer, Drain};
use super::{Bequest, Mark, Stored};
use crate::run::shared::TaskState;
use crate::tracking::lineage::{Lineage, Visit};
use crate::tuple::field::Field;

pub(crate) struct Receiver<F: Field> {
    rows: Consumer<Stored<F>>,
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
    pub(super) fn new(
        (rows, marks): (Consumer<Stored<F>>, Consumer<(u64, Mark)>),
        from: &Arc<TaskState>,
        text: Bequest,
    ) -> Self {
        Self {
            rows,
            marks,
            visit: None,
            sender: Arc::clone(from),
            _text: text,
        }
    }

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
pub struct Tuples<'a, F: Field>(Drain<'a, Stored<F>>);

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
pub(crate) struct Arrival<'a, F: Field>(&'a Stored<F>);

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
