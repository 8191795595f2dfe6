//! The queue from one task to another, along one edge.
//!
//! Tuples travel in one ring. Everything else travels in a second ring, as marks pinned to positions
//! in the first, so the loop over tuples has nothing to tell apart.

mod pages;
mod receiver;
pub(crate) mod ring;
mod sender;
mod sizing;

use std::sync::{Arc, OnceLock};

pub(crate) use self::receiver::{Arrival, Front, Receiver, Tuples};
pub(crate) use self::sender::Sender;
pub(crate) use self::sizing::{Backlog, LaneSpec};
use super::signal::Signal;
use crate::run::shared::TaskState;
use crate::tracking::lineage::Visit;
use crate::tuple::field::Field;

pub(crate) enum Mark {
    /// The tuples from here on have this origin.
    Lineage(Option<Visit>),
    Signal(Signal),
}

#[repr(C)]
struct Entry<Slots> {
    slots: Slots,
    /// The low half of the key's hash, if the bolt has a key.
    hash: u32,
    /// Which message of its lineage's batch it descends from.
    message: u32,
}

/// Its slots are `'static` only in name: they point into the sender's pages.
type Stored<F> = Entry<<F as Field>::Slot<'static>>;

/// The text of tuples that outlive their sender.
type Bequest = Arc<OnceLock<Vec<Vec<u8>>>>;

pub(crate) fn lane<F: Field>(
    from: &Arc<TaskState>,
    to: &Arc<TaskState>,
    spec: LaneSpec,
) -> (Sender<F>, Receiver<F>) {
    let capacity = 1 << (spec.budget() / size_of::<Stored<F>>()).max(2).ilog2();
    let (rows, rows_out) = ring::ring(capacity);
    let (marks, marks_out) = ring::ring((capacity / 4).clamp(4, 512));
    let bequest = Bequest::default();
    let receiver = Receiver::new((rows_out, marks_out), from, Arc::clone(&bequest));
    (Sender::new((rows, marks), to, spec, bequest), receiver)
}
