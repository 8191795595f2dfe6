//! Keeping single messages pending after their batch has drained.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use super::batch::Batch;
use super::lineage::Lineage;
use super::watch::Watch;
use crate::error::Failure;
use crate::run::clock::Clock;

/// Keeps some tuples' messages from completing, and no others.
pub(crate) enum Claim {
    Message(Arc<Batch>, u32),
    Neighbours(Arc<Neighbours>),
    Joint(Arc<Lineage>),
}

/// Claims on some of 64 messages in a row.
pub(crate) struct Neighbours {
    pub batch: Arc<Batch>,
    first: u32,
    /// One thread writes it. Others read it only once that has stopped.
    claimed: AtomicU64,
}

impl Neighbours {
    pub fn of(batch: &Arc<Batch>, first: u32) -> Self {
        batch.claim(first);
        Self {
            batch: Arc::clone(batch),
            first,
            claimed: AtomicU64::new(1),
        }
    }

    fn messages(&self) -> impl Iterator<Item = u32> + use<> {
        let (first, claimed) = (self.first, self.claimed.load(Ordering::Relaxed));
        let rests = std::iter::successors(Some(claimed), |rest| Some(rest & rest.wrapping_sub(1)));
        (rests.take_while(|&rest| rest != 0)).map(move |rest| first + rest.trailing_zeros())
    }

    /// Claims another message, if that is one of the 64.
    #[inline]
    pub fn add(&self, batch: &Arc<Batch>, message: u32) -> bool {
        let bit = 1u64.checked_shl(message.wrapping_sub(self.first));
        let Some(bit) = bit.filter(|_| Arc::ptr_eq(&self.batch, batch)) else {
            return false;
        };
        let claimed = self.claimed.load(Ordering::Relaxed);
        if claimed & bit == 0 {
            self.batch.claim(message);
            self.claimed.store(claimed | bit, Ordering::Relaxed);
        }
        true
    }
}

impl Drop for Neighbours {
    fn drop(&mut self) {
        self.batch.release(self.messages());
    }
}

impl Claim {
    pub fn new(lineage: &Arc<Lineage>, message: u32) -> Self {
        match &**lineage {
            Lineage::Flow(batch) | Lineage::Few(Neighbours { batch, .. }) => {
                Self::on_message(batch, message)
            }
            Lineage::Joint { .. } => Self::Joint(Arc::clone(lineage)),
        }
    }

    fn on_message(batch: &Arc<Batch>, message: u32) -> Self {
        batch.claim(message);
        Self::Message(Arc::clone(batch), message)
    }

    /// Takes in another tuple, if that comes from the same messages or from a neighbour of theirs.
    #[inline]
    pub fn absorb(&mut self, lineage: &Arc<Lineage>, message: u32) -> bool {
        let (Lineage::Flow(batch) | Lineage::Few(Neighbours { batch, .. })) = &**lineage else {
            return matches!(self, Self::Joint(ours) if Arc::ptr_eq(ours, lineage));
        };
        match *self {
            // Once it is shared, an emit is anchored to what it has so far.
            Self::Neighbours(ref ours) => Arc::strong_count(ours) == 1 && ours.add(batch, message),
            Self::Message(ref ours, first)
                if Arc::ptr_eq(ours, batch) && message.wrapping_sub(first) < u64::BITS =>
            {
                if message != first {
                    let both = Neighbours::of(batch, first);
                    both.add(batch, message);
                    *self = Self::Neighbours(Arc::new(both));
                }
                true
            }
            _ => false,
        }
    }

    fn each_message(&self, visit: &mut dyn FnMut(&Batch, u32)) {
        match self {
            Self::Message(batch, message) => visit(batch, *message),
            Self::Neighbours(some) => some
                .messages()
                .for_each(|message| visit(&some.batch, message)),
            Self::Joint(lineage) => {
                if let Lineage::Joint { claims, .. } = &**lineage {
                    claims.iter().for_each(|claim| claim.each_message(visit));
                }
            }
        }
    }

    pub fn fail(&self, cause: &Failure) {
        self.each_message(&mut |batch, message| batch.fail(message, cause));
    }

    pub fn mark_counted(&self) {
        self.each_message(&mut |batch, message| batch.mark_counted([message].into_iter()));
    }

    /// Whether any of its messages has reached checkpointed state.
    pub fn is_counted(&self) -> bool {
        let mut counted = false;
        self.each_message(&mut |batch, message| counted |= batch.is_counted(message));
        counted
    }

    pub fn extend_deadline(&self, clock: &Clock) {
        self.watches(&|watch| watch.restart(clock.now()));
    }

    pub(super) fn is_watched(&self) -> bool {
        match self {
            Self::Message(batch, _) => batch.watch.is_some(),
            Self::Neighbours(_) => false,
            Self::Joint(lineage) => lineage.is_watched(),
        }
    }

    pub fn watches(&self, each: &impl Fn(&Watch)) {
        match self {
            Self::Message(batch, _) => batch.watch.iter().for_each(each),
            // A watched message has its batch to itself.
            Self::Neighbours(_) => {}
            Self::Joint(lineage) => lineage.watches(each),
        }
    }
}

impl Clone for Claim {
    fn clone(&self) -> Self {
        match self {
            Self::Message(batch, message) => Self::on_message(batch, *message),
            Self::Neighbours(some) => Self::Neighbours(Arc::clone(some)),
            Self::Joint(lineage) => Self::Joint(Arc::clone(lineage)),
        }
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        if let Self::Message(batch, message) = self {
            batch.release([*message]);
        }
    }
}
