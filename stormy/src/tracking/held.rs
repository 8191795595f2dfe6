//! Settling a tuple after `execute` has returned.

use std::fmt;
use std::sync::Arc;

use super::batch::WOULD_COUNT_TWICE;
use super::lineage::Claim;
use crate::error::{Failure, FailureKind, RunError};
use crate::run::context::Context;

/// The task behind a guard. Its count of references is the count of unsettled guards, plus one.
pub(crate) struct Holder(pub Context);

impl Holder {
    /// Fails a tuple's messages, or says why nothing would replay it.
    pub fn fail(&self, claim: Option<&Claim>, cause: &Failure) -> Result<(), Failure> {
        self.0.state.counts.failed.add(1);
        let claim = claim
            .ok_or_else(|| cause.final_because("nothing can replay it, since it is not tracked"))?;
        if claim.is_counted() {
            return Err(cause.final_because(WOULD_COUNT_TWICE));
        }
        self.0.note_incident(cause, || None);
        claim.fail(cause);
        Ok(())
    }

    pub fn failure(&self, kind: FailureKind) -> Failure {
        Failure::new(kind, Some(self.0.component()))
    }
}

/// A tuple that a bolt will ack or fail later, from any thread. See [`Input::hold`](crate::Input::hold).
///
/// Dropping the guard fails the tuple. Failing a tuple that is not tracked, or whose message has reached
/// checkpointed state, ends the run with an error, because it cannot be replayed.
#[must_use = "dropping the guard fails the tuple"]
pub struct Held {
    pub(crate) claim: Option<Claim>,
    holder: Arc<Holder>,
    settled: bool,
}

impl Held {
    pub(crate) fn new(claim: Option<Claim>, holder: &Arc<Holder>) -> Self {
        if let Some(claim) = &claim {
            claim.watches(&|watch| watch.enter(holder.0.state.component));
        }
        Self {
            claim,
            holder: Arc::clone(holder),
            settled: false,
        }
    }

    /// Acks the tuple.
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
        if let Some(claim) = &self.claim {
            claim.extend_deadline(&self.holder.0.run.clock);
        }
    }

    fn fail_as(&mut self, cause: &Failure) {
        self.settled = true;
        let Context { run, state } = &self.holder.0;
        if let Err(failure) = self.holder.fail(self.claim.as_ref(), cause)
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
        if let Some(claim) = &self.claim {
            claim.watches(&|watch| watch.leave(self.holder.0.state.component));
        }
    }
}

impl fmt::Debug for Held {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Held")
            .field("by", &self.holder.0)
            .finish_non_exhaustive()
    }
}
