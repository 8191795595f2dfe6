//! The tuple that a bolt is executing.

use std::cell::{Cell, RefCell};
use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

use super::declared::DeclaredBolt;
use super::timer::{Request, Requests};
use crate::error::{Failure, FailureKind};
use crate::tracking::claim::Claim;
use crate::tracking::held::{Held, Holder};
use crate::tracking::lineage::Lineage;
use crate::tuple::schema::{Row, copy_row, debug_row};

/// What a run of tuples with one origin is settled through.
pub struct Desk<'a> {
    pub(crate) origin: Option<&'a Arc<Lineage>>,
    pub(crate) holder: &'a Arc<Holder>,
    /// A failure that no replay can follow, and that counts as an error instead.
    pub(crate) refusal: Cell<Option<Box<Failure>>>,
    pub(crate) requests: RefCell<Requests>,
}

impl Desk<'_> {
    #[inline(always)]
    pub(crate) fn take_refusal(&self) -> Option<Box<Failure>> {
        self.refusal.take()
    }

    pub(crate) fn request(&self, request: Request) {
        self.requests.borrow_mut().push(request);
    }
}

/// The tuple that a bolt is executing. Its declared fields are read as `input.name`.
pub struct Input<'a, B: DeclaredBolt> {
    row: &'a Row<'a, B::In>,
    message: u32,
    pub(crate) desk: &'a Desk<'a>,
}

impl<'a, B: DeclaredBolt> Input<'a, B> {
    #[inline(always)]
    pub(crate) fn new(row: &'a Row<'_, B::In>, message: u32, desk: &'a Desk<'a>) -> Self {
        // SAFETY: a row uses its lifetime only for shared borrows of text, so it can be shortened.
        let row = unsafe { &*std::ptr::from_ref(row).cast() };
        Self { row, message, desk }
    }

    /// The same tuple, for another of its windows.
    #[inline(always)]
    pub(crate) fn again(&self) -> Self {
        Self { ..*self }
    }

    /// A copy of the whole tuple, which still borrows its text.
    #[inline(always)]
    pub fn row(&self) -> Row<'a, B::In> {
        copy_row::<B::In>(self.row)
    }

    /// Fails the messages that this tuple came from, and no others, so that their spouts may replay
    /// them. This counts as returning an error if the tuple is not tracked, or if a replay would pass
    /// through checkpointed state again.
    pub fn fail(&self) {
        self.fail_as(&self.desk.holder.failure(FailureKind::Failed));
    }

    /// Like [`fail`](Self::fail), with a reason for the spout to see.
    pub fn fail_with(&self, reason: impl fmt::Display) {
        self.fail_as(
            &self
                .desk
                .holder
                .failure(FailureKind::Failed)
                .because(reason),
        );
    }

    fn fail_as(&self, cause: &Failure) {
        if let Err(refusal) = self.desk.holder.fail(self.claim().as_ref(), cause) {
            self.desk.refusal.set(Some(Box::new(refusal)));
        }
    }

    /// Keeps the tuple unacked after `execute` returns, until the guard is acked, failed or dropped.
    ///
    /// A bolt that holds tuples must settle them by the time that its `flush` returns, or within the
    /// [hold limit](crate::Topology::hold_limit) after it.
    #[inline]
    pub fn hold(&self) -> Held {
        Held::new(self.claim(), self.desk.holder)
    }

    /// Like [`hold`](Self::hold), for tuples that will be acked or failed together. It adds the tuple to
    /// `guard`, or starts that if it is `None`, which costs far less than a guard for each.
    ///
    /// # Panics
    /// If another task started the guard.
    #[inline]
    pub fn hold_with(&self, guard: &mut Option<Held>) {
        match guard {
            Some(guard) => guard.join(self.desk.origin, self.message, self.desk.holder),
            None => *guard = Some(self.hold()),
        }
    }

    /// Gives the tuple's messages a full [message time-out](crate::Topology::message_timeout) from now.
    pub fn extend_deadline(&self) {
        if let Some(claim) = self.claim() {
            claim.extend_deadline(&self.desk.holder.context.run.clock);
        }
    }

    #[inline]
    fn claim(&self) -> Option<Claim> {
        self.desk
            .origin
            .map(|lineage| Claim::new(lineage, self.message))
    }
}

impl<'a, B: DeclaredBolt> Deref for Input<'a, B> {
    type Target = Row<'a, B::In>;

    #[inline(always)]
    fn deref(&self) -> &Self::Target {
        self.row
    }
}

impl<B: DeclaredBolt> fmt::Debug for Input<'_, B> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        debug_row::<B::In>(self.row, "Input", f)
    }
}
