//! The part of a batch of messages that bolts write to and the spout reads.

use std::sync::Arc;

use crossbeam_queue::SegQueue;

use super::watch::Watch;
use crate::error::Failure;
use crate::run::doorbell::Doorbell;
use crate::sync::OnceLock;
use crate::sync::atomic::{AtomicBool, AtomicU32, Ordering};

/// Stays set in a failed message's count of claims, so that it never looks complete.
const FAILED: u32 = 1 << 31;

pub(crate) const WOULD_COUNT_TWICE: &str = "a replay would pass through checkpointed state again";

/// Where news of its batches reaches a spout. It is unbounded, so reporting never blocks, and holds
/// at most one event per batch and one per failed message.
pub(crate) struct Mailbox {
    pub events: SegQueue<Event>,
    pub bell: Arc<Doorbell>,
}

pub(crate) enum Event {
    /// The batch has drained, or one of its messages has lost its last claim.
    Changed { batch: u64 },
    Failed {
        batch: u64,
        message: u32,
        cause: Failure,
    },
}

pub(crate) struct Batch {
    pub number: u64,
    pub capacity: usize,
    /// Present when messages can time out.
    pub watch: Option<Watch>,
    mailbox: Arc<Mailbox>,
    drained: AtomicBool,
    /// Whether a `Changed` event is waiting to be looked at.
    announced: AtomicBool,
    /// Per message, how many claims outlive the flow of the batch. Most batches never need it.
    claims: OnceLock<Box<[AtomicU32]>>,
    /// A bit per message, set once one of its tuples has reached checkpointed state.
    counted: OnceLock<Box<[AtomicU32]>>,
}

impl Batch {
    pub fn new(number: u64, capacity: usize, watch: Option<Watch>, mailbox: Arc<Mailbox>) -> Self {
        let (drained, announced) = (AtomicBool::new(false), AtomicBool::new(false));
        Self {
            number,
            capacity,
            watch,
            mailbox,
            drained,
            announced,
            claims: OnceLock::new(),
            counted: OnceLock::new(),
        }
    }

    fn claims_on(&self, message: u32) -> &AtomicU32 {
        &self
            .claims
            .get_or_init(|| (0..self.capacity).map(|_| AtomicU32::new(0)).collect())
            [message as usize]
    }

    /// The caller already keeps the message from completing, by the flow or by another claim.
    pub fn claim(&self, message: u32) {
        self.claims_on(message).fetch_add(1, Ordering::Relaxed);
    }

    pub fn release(&self, messages: impl IntoIterator<Item = u32>) {
        let was_last =
            |message| self.claims_on(message).fetch_sub(1, Ordering::AcqRel) & !FAILED == 1;
        if messages
            .into_iter()
            .fold(false, |any, message| was_last(message) | any)
        {
            self.announce();
        }
    }

    pub fn fail(&self, message: u32, cause: &Failure) {
        if self.claims_on(message).fetch_or(FAILED, Ordering::AcqRel) & FAILED == 0 {
            self.post(Event::Failed {
                batch: self.number,
                message,
                cause: cause.clone(),
            });
        }
    }

    /// Notes that tuples of these messages reach checkpointed state. Neighbours share one write.
    pub fn mark_counted(&self, messages: impl Iterator<Item = u32>) {
        let words = self.counted.get_or_init(|| {
            (0..self.capacity.div_ceil(32))
                .map(|_| AtomicU32::new(0))
                .collect()
        });
        let write = |word: u32, bits| _ = words[word as usize].fetch_or(bits, Ordering::Relaxed);
        let (mut word, mut bits) = (0, 0);
        for message in messages {
            if message / 32 != word {
                write(
                    std::mem::replace(&mut word, message / 32),
                    std::mem::take(&mut bits),
                );
            }
            bits |= 1 << (message % 32);
        }
        write(word, bits);
    }

    pub fn is_counted(&self, message: u32) -> bool {
        self.counted.get().is_some_and(|words| {
            words[message as usize / 32].load(Ordering::Relaxed) & 1 << (message % 32) != 0
        })
    }

    /// Whether no tuple of a failed message of a drained batch is left.
    pub fn is_released(&self, message: u32) -> bool {
        self.claims_on(message).load(Ordering::Acquire) == FAILED
    }

    pub fn mark_drained(&self) {
        self.drained.store(true, Ordering::Release);
        self.announce();
    }

    fn announce(&self) {
        if !self.announced.swap(true, Ordering::AcqRel) {
            self.post(Event::Changed { batch: self.number });
        }
    }

    fn post(&self, event: Event) {
        self.mailbox.events.push(event);
        self.mailbox.bell.ring();
    }

    /// Takes note of a `Changed` event, and says whether the batch has drained. Any change that this
    /// look misses is announced again.
    pub fn review(&self) -> bool {
        self.announced.swap(false, Ordering::AcqRel);
        self.drained.load(Ordering::Acquire)
    }

    /// Whether any message was ever held or failed.
    pub fn has_exceptions(&self) -> bool {
        self.claims.get().is_some()
    }

    /// Whether a message of a drained batch is complete.
    pub fn is_complete(&self, message: u32) -> bool {
        self.claims
            .get()
            .is_none_or(|claims| claims[message as usize].load(Ordering::Acquire) == 0)
    }
}

/// What a batch that stands in for one in another process tells that one.
#[cfg(feature = "remote")]
impl Batch {
    /// The bits of `mark_counted`, or none if it was never called.
    pub fn counted(&self) -> Vec<u32> {
        let words = self.counted.get().into_iter().flatten();
        words.map(|word| word.load(Ordering::Relaxed)).collect()
    }

    /// The messages of a drained batch that have a claim, or a failure that has not been `told`.
    pub fn unsettled(&self, told: &[u32]) -> Vec<u32> {
        let claims = (0..).zip(self.claims.get().into_iter().flatten());
        let is_unsettled =
            |(message, claims): &(u32, &AtomicU32)| match claims.load(Ordering::Acquire) {
                FAILED => !told.contains(message),
                count => count > 0,
            };
        claims
            .filter(is_unsettled)
            .map(|(message, _)| message)
            .collect()
    }
}
