//! A spout task's record of its pending messages.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Instant;

use crossbeam_queue::SegQueue;

use super::batch::{Batch, Event, Mailbox, WOULD_COUNT_TWICE};
use super::lineage::{Anchor, Lineage};
use super::watch::Watch;
use crate::error::{Failure, FailureKind, Result};
use crate::run::context::Context;

pub(crate) const LARGEST_BATCH: usize = 4096;
const SMALLEST_BATCH: usize = 8;

/// Whoever hears how each message ended.
pub(crate) trait Settle<Id> {
    fn ack(&mut self, id: Id) -> Result<()>;
    fn fail(&mut self, id: Id, cause: &Failure) -> Result<()>;
}

pub(crate) struct Ledger<Id> {
    /// The ids of the batch being filled, and how many it can take.
    ids: Vec<Id>,
    capacity: usize,
    /// Points at the latest message of the batch being filled.
    anchor: Anchor,
    open: Option<(Arc<Batch>, Instant)>,
    closed: BTreeMap<u64, Pending<Id>>,
    /// When each watched batch is next due a look.
    deadlines: BTreeSet<(Instant, u64)>,
    /// How many messages of closed batches are pending, and how many of those batches still flow.
    pending: usize,
    flowing: usize,
    batches: u64,
    next_capacity: usize,
    spare: Vec<Id>,
    mailbox: Arc<Mailbox>,
    context: Context,
}

struct Pending<Id> {
    batch: Arc<Batch>,
    opened: Instant,
    ids: Ids<Id>,
    drained: bool,
    deadline: Option<Instant>,
    /// Failed messages with other tuples that may yet reach checkpointed state.
    failing: Vec<(u32, Failure)>,
}

enum Ids<Id> {
    /// Every message of the batch, in order.
    All(Vec<Id>),
    /// The messages that are left, in order, each with its index.
    Some(Vec<(u32, Id)>),
}

impl<Id> Ids<Id> {
    fn len(&self) -> usize {
        match self {
            Self::All(ids) => ids.len(),
            Self::Some(ids) => ids.len(),
        }
    }

    fn one_by_one(&mut self) -> &mut Vec<(u32, Id)> {
        if let Self::All(ids) = self {
            *self = Self::Some((0..).zip(ids.drain(..)).collect());
        }
        let Self::Some(ids) = self else {
            unreachable!("just converted")
        };
        ids
    }
}

impl<Id> Ledger<Id> {
    pub fn new(context: &Context) -> Self {
        Self {
            ids: Vec::new(),
            capacity: 0,
            anchor: Anchor::default(),
            open: None,
            closed: BTreeMap::new(),
            deadlines: BTreeSet::new(),
            pending: 0,
            flowing: 0,
            batches: 0,
            next_capacity: SMALLEST_BATCH,
            spare: Vec::new(),
            mailbox: Arc::new(Mailbox {
                events: SegQueue::new(),
                bell: Arc::clone(&context.state.work),
            }),
            context: context.clone(),
        }
    }

    /// Starts a message, and returns the anchor for its tuples.
    #[inline(always)]
    pub fn track(&mut self, id: Id) -> &Anchor {
        if self.ids.len() == self.capacity {
            self.open_batch();
        }
        self.anchor.message = self.ids.len() as u32;
        self.ids.push(id);
        &self.anchor
    }

    #[cold]
    fn open_batch(&mut self) {
        self.close_batch();
        let roster = self.context.run.roster();
        let watch = roster
            .settings
            .message_timeout
            .map(|_| Watch::new(roster.components.len(), self.context.run.clock.now()));
        // Several batches fit under max pending, so that one can fill while the others drain.
        let largest = roster
            .settings
            .max_pending
            .map_or(LARGEST_BATCH, |most| most.div_ceil(4).min(LARGEST_BATCH));
        self.capacity = if watch.is_some() {
            1
        } else {
            self.next_capacity.min(largest)
        };
        self.ids = std::mem::take(&mut self.spare);
        self.ids.reserve_exact(self.capacity);
        self.batches += 1;
        let opened = (watch.as_ref()).map_or_else(|| self.context.run.clock.now(), Watch::started);
        let batch = Arc::new(Batch::new(
            self.batches,
            self.capacity,
            watch,
            Arc::clone(&self.mailbox),
        ));
        self.anchor.lineage = Some(Arc::new(Lineage::Flow(Arc::clone(&batch))));
        self.open = Some((batch, opened));
    }

    /// Lets the messages tracked so far complete.
    pub fn close_batch(&mut self) {
        let Some((batch, opened)) = self.open.take() else {
            return;
        };
        let ids = std::mem::take(&mut self.ids);
        // Sized to the spout's pace, so that a trickle of long-held messages takes little memory.
        self.next_capacity = (2 * ids.len()).max(self.capacity / 2).max(SMALLEST_BATCH);
        self.capacity = 0;
        self.pending += ids.len();
        self.flowing += 1;
        let deadline = self.deadline_of(&batch);
        self.deadlines
            .extend(deadline.map(|deadline| (deadline, batch.number)));
        self.closed.insert(
            batch.number,
            Pending {
                batch,
                opened,
                ids: Ids::All(ids),
                drained: false,
                deadline,
                failing: Vec::new(),
            },
        );
        self.anchor.lineage = None;
    }

    fn deadline_of(&self, batch: &Batch) -> Option<Instant> {
        batch
            .watch
            .as_ref()?
            .started()
            .checked_add(self.context.run.roster().settings.message_timeout?)
    }

    #[inline(always)]
    pub fn pending(&self) -> usize {
        self.pending + self.ids.len()
    }

    /// Whether every pending message is waiting for a bolt that holds it.
    pub fn all_are_held(&self) -> bool {
        self.pending > 0 && self.flowing == 0
    }

    pub fn next_deadline(&self) -> Option<Instant> {
        self.deadlines.first().map(|&(deadline, _)| deadline)
    }

    /// Tells `spout` of every message that has ended. The batch must be closed.
    pub fn settle(&mut self, now: Instant, spout: &mut impl Settle<Id>) -> Result<()> {
        while let Some(event) = self.mailbox.events.pop() {
            match event {
                Event::Changed { batch } => self.update(batch, now, |ledger, pending| {
                    ledger.ack_complete(pending, spout)
                })?,
                Event::Failed {
                    batch,
                    message,
                    cause,
                } => {
                    self.update(batch, now, |ledger, pending| {
                        if !ledger.context.state.duties.feeds_state {
                            return Self::fail_one(pending, message, &cause, spout);
                        }
                        pending.failing.push((message, cause));
                        Self::fail_released(pending, spout)
                    })?;
                }
            }
        }
        while self.next_deadline().is_some_and(|deadline| deadline <= now) {
            let (_, batch) = self.deadlines.pop_first().expect("just seen");
            self.update(batch, now, |ledger, pending| {
                ledger.time_out(pending, now, spout)
            })?;
        }
        Ok(())
    }

    /// Applies `change` to a batch if it is still pending, and keeps the totals right even if it fails.
    fn update(
        &mut self,
        number: u64,
        now: Instant,
        change: impl FnOnce(&mut Self, &mut Pending<Id>) -> Result<()>,
    ) -> Result<()> {
        let Some(mut pending) = self.closed.remove(&number) else {
            return Ok(());
        };
        let before = pending.ids.len();
        self.pending -= before;
        self.flowing -= usize::from(!pending.drained);
        let outcome = change(self, &mut pending);
        let (took, settled) = (now - pending.opened, before - pending.ids.len());
        (self.context.state.meters.latency).record(took.as_nanos() as u64, settled as u64);
        if pending.ids.len() > 0 {
            self.pending += pending.ids.len();
            self.flowing += usize::from(!pending.drained);
            self.closed.insert(number, pending);
        } else if let Some(deadline) = pending.deadline {
            self.deadlines.remove(&(deadline, number));
        }
        outcome
    }

    fn ack_complete(
        &mut self,
        pending: &mut Pending<Id>,
        spout: &mut impl Settle<Id>,
    ) -> Result<()> {
        pending.drained = pending.batch.review();
        // Read after the news it qualifies: work that an abort threw away looks the same as finished work.
        let aborted = || self.context.run.aborted.get();
        if !pending.drained || aborted() {
            return Ok(());
        }
        if let (Ids::All(ids), false) = (&mut pending.ids, pending.batch.has_exceptions()) {
            let mut rest = ids.drain(..);
            if let Err(error) = rest.try_for_each(|id| spout.ack(id)) {
                pending.ids = Ids::All(rest.collect());
                return Err(error);
            }
            drop(rest);
            if ids.capacity() <= 2 * self.next_capacity {
                self.spare = std::mem::take(ids);
            }
            return Ok(());
        }
        Self::fail_released(pending, spout)?;
        let ids = pending.ids.one_by_one();
        let mut complete = ids.extract_if(.., |(message, _)| {
            pending.batch.is_complete(*message) && !aborted()
        });
        complete.try_for_each(|(_, id)| spout.ack(id))
    }

    /// Passes on the failures of messages that are known to have left no trace in any state.
    fn fail_released(pending: &mut Pending<Id>, spout: &mut impl Settle<Id>) -> Result<()> {
        if !pending.drained {
            return Ok(());
        }
        for (message, cause) in std::mem::take(&mut pending.failing) {
            if !pending.batch.is_released(message) {
                pending.failing.push((message, cause));
            } else if pending.batch.is_counted(message) {
                return Err(cause.final_because(WOULD_COUNT_TWICE).into());
            } else {
                Self::fail_one(pending, message, &cause, spout)?;
            }
        }
        Ok(())
    }

    fn fail_one(
        pending: &mut Pending<Id>,
        message: u32,
        cause: &Failure,
        spout: &mut impl Settle<Id>,
    ) -> Result<()> {
        let ids = pending.ids.one_by_one();
        match ids.binary_search_by_key(&message, |(message, _)| *message) {
            Ok(at) => spout.fail(ids.remove(at).1, cause),
            Err(_) => Ok(()),
        }
    }

    fn time_out(
        &mut self,
        pending: &mut Pending<Id>,
        now: Instant,
        spout: &mut impl Settle<Id>,
    ) -> Result<()> {
        pending.deadline = self
            .deadline_of(&pending.batch)
            .filter(|&extended| extended > now);
        if let Some(extended) = pending.deadline {
            self.deadlines.insert((extended, pending.batch.number));
            return Ok(());
        }
        let component = pending.batch.watch.as_ref().and_then(Watch::whereabouts);
        let bolt = component.map(|component| self.context.run.roster().components[component]);
        let cause = Failure::new(FailureKind::TimedOut, bolt);
        if self.context.state.duties.feeds_state {
            // Its tuples are still on their way there.
            return Err(cause.final_because(WOULD_COUNT_TWICE).into());
        }
        self.context.note_incident(&cause, || None);
        Self::fail_one(pending, 0, &cause, spout)
    }

    /// Gives up on every pending message.
    pub fn abandon(&mut self) -> impl Iterator<Item = Id> + use<Id> {
        self.close_batch();
        (self.pending, self.flowing) = (0, 0);
        let batches = std::mem::take(&mut self.closed).into_values();
        batches
            .flat_map(|mut pending| std::mem::take(pending.ids.one_by_one()))
            .map(|(_, id)| id)
    }
}
