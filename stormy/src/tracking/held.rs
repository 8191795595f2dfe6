//! Settling tuples after `execute` has returned.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{Ordering, fence};

use smallvec::SmallVec;

use super::batch::WOULD_COUNT_TWICE;
use super::claim::Claim;
use super::lineage::Lineage;
use crate::error::{Failure, FailureKind, RunError};
use crate::run::context::Context;
use crate::run::shared::Gauge;

/// The task behind a guard. Its count of references is the count of unsettled guards, plus one.
pub(crate) struct Holder {
    pub context: Context,
    /// How many tuples have joined another in its guard, and how many of those are settled. Only the
    /// task's thread writes the first.
    joined: Gauge,
    left: Gauge,
}

impl Holder {
    pub fn new(context: Context) -> Arc<Self> {
        Arc::new(Self {
            context,
            joined: Gauge::default(),
            left: Gauge::default(),
        })
    }

    /// How many tuples its guards hold.
    pub fn held(self: &Arc<Self>) -> u64 {
        let guards = Arc::strong_count(self) as u64 - 1;
        // Whatever the guards did before they went, such as failing the run, is seen from here on.
        fence(Ordering::Acquire);
        guards + self.joined.get() - self.left.get()
    }

    /// Fails a tuple's messages, or says why nothing would replay it.
    pub fn fail(&self, claim: Option<&Claim>, cause: &Failure) -> Result<(), Failure> {
        self.fail_all(1, claim.map(std::slice::from_ref), cause)
    }

    fn fail_all(
        &self,
        tuples: u64,
        claims: Option<&[Claim]>,
        cause: &Failure,
    ) -> Result<(), Failure> {
        self.context.state.counts.failed.add(tuples);
        let claims = claims
            .ok_or_else(|| cause.final_because("nothing can replay it, since it is not tracked"))?;
        if claims.iter().any(Claim::is_counted) {
            return Err(cause.final_because(WOULD_COUNT_TWICE));
        }
        self.context.note_incident(cause, || None);
        claims.iter().for_each(|claim| claim.fail(cause));
        Ok(())
    }

    pub fn failure(&self, kind: FailureKind) -> Failure {
        Failure::new(kind, Some(self.context.component()))
    }
}

/// A tuple that a bolt will ack or fail later, from any thread, or several that share their fate. See
/// [`Input::hold`](crate::Input::hold) and [`Input::hold_with`](crate::Input::hold_with).
///
/// Dropping the guard fails the tuple. Failing a tuple that is not tracked, or whose message has reached
/// checkpointed state, ends the run with an error, because it cannot be replayed.
#[must_use = "dropping the guard fails the tuple"]
pub struct Held {
    pub(crate) claims: SmallVec<[Claim; 1]>,
    holder: Arc<Holder>,
    /// How many tuples it has besides the first.
    joined: u64,
    are_all_tracked: bool,
    settled: bool,
}

impl Held {
    #[inline]
    pub(crate) fn new(claim: Option<Claim>, holder: &Arc<Holder>) -> Self {
        let mut held = Self {
            claims: SmallVec::new(),
            holder: Arc::clone(holder),
            joined: 0,
            are_all_tracked: true,
            settled: false,
        };
        held.keep(claim);
        held
    }

    #[inline]
    fn keep(&mut self, claim: Option<Claim>) {
        self.are_all_tracked &= claim.is_some();
        if let Some(claim) = claim {
            claim.watches(&|watch| watch.enter(self.holder.context.state.component));
            self.claims.push(claim);
        }
    }

    /// Takes in another tuple of the task that `holder` stands for.
    #[inline]
    pub(crate) fn join(&mut self, origin: Option<&Arc<Lineage>>, message: u32, holder: &Holder) {
        assert!(
            Arc::ptr_eq(&self.holder.context.state, &holder.context.state),
            "`hold_with` was given the guard of another task"
        );
        let last = self.claims.last_mut().zip(origin);
        if !last.is_some_and(|(last, lineage)| last.absorb(lineage, message)) {
            self.keep(origin.map(|lineage| Claim::new(lineage, message)));
        }
        self.joined += 1;
        self.holder.joined.set(self.holder.joined.get() + 1);
    }

    /// Acks the tuple.
    #[inline]
    pub fn ack(mut self) {
        self.settled = true;
    }

    /// Fails the messages that the tuple came from, so that their spouts may replay them.
    pub fn fail(mut self) {
        self.fail_as(&self.holder.failure(FailureKind::Failed));
    }

    /// Like [`fail`](Self::fail), with a reason for the spout to see.
    pub fn fail_with(mut self, reason: impl fmt::Display) {
        self.fail_as(&self.holder.failure(FailureKind::Failed).because(reason));
    }

    /// Gives the tuple's messages at least one more message time-out from now.
    pub fn extend_deadline(&self) {
        for claim in &self.claims {
            claim.extend_deadline(&self.holder.context.run.clock);
        }
    }

    fn fail_as(&mut self, cause: &Failure) {
        self.settled = true;
        let Context { run, state } = &self.holder.context;
        let claims = self.are_all_tracked.then_some(&self.claims[..]);
        if let Err(failure) = self.holder.fail_all(1 + self.joined, claims, cause)
            && !run.aborted.get()
        {
            run.fail(RunError::at(state.place, None, failure));
        }
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        if !self.settled {
            self.fail_as(&self.holder.failure(FailureKind::Dropped));
        }
        for claim in &self.claims {
            claim.watches(&|watch| watch.leave(self.holder.context.state.component));
        }
        if self.joined > 0 {
            self.holder.left.add(self.joined);
        }
    }
}

impl fmt::Debug for Held {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Held")
            .field("by", &self.holder.context)
            .finish_non_exhaustive()
    }
}
