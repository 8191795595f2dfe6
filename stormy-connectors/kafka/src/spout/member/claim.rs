//! One partition for as long as this process reads it: what its task and the member share.

use std::collections::VecDeque;
use std::fmt;
use std::sync::atomic::{AtomicBool, AtomicI64, Ordering};
use std::time::Duration;

use parking_lot::{Condvar, Mutex};
use serde::{Deserialize, Serialize};

use crate::spout::batch::Batch;
use crate::spout::positions::Position;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(in crate::spout) struct Partition {
    pub topic: String,
    pub number: i32,
}

impl fmt::Display for Partition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "topic {}, partition {}", self.topic, self.number)
    }
}

/// The stretch of a partition that a claim covers.
#[derive(Debug)]
pub(in crate::spout) struct Span {
    pub start: Position,
    /// `i64::MAX` unless the spout reads only until the end.
    pub end: i64,
    /// The offset after the newest record, when the claim began.
    pub written: i64,
}

/// A partition that comes back after another member had it gets a new claim, so late acks
/// land on one that nobody commits.
pub(in crate::spout) struct Claim {
    /// Rises with each new claim.
    pub serial: u32,
    pub partition: Partition,
    pub span: Span,
    pub task: usize,
    /// The offset after all that was put in the inbox.
    pub fetched: Mark,
    /// The offset after the last record that the task emitted.
    pub emitted: Mark,
    /// The offset before which all is settled.
    pub settled: Mark,
    /// The offset that the broker last confirmed, or -1.
    pub committed: Mark,
    /// The offset after the newest record, when last asked. `i64::MAX` if there was no answer.
    pub written: Mark,
    suspended: AtomicBool,
    inbox: Mutex<Inbox>,
    taken: Condvar,
}

/// An offset that one thread moves and others read. Tasks move theirs with every record, so
/// each has a cache line to itself.
#[repr(align(128))]
pub(in crate::spout) struct Mark(AtomicI64);

impl Mark {
    #[inline]
    pub fn get(&self) -> i64 {
        self.0.load(Ordering::Acquire)
    }

    #[inline]
    pub fn set(&self, offset: i64) {
        self.0.store(offset, Ordering::Release);
    }
}

#[derive(Default)]
struct Inbox {
    batches: VecDeque<Batch>,
    size: usize,
}

impl Claim {
    pub(super) fn new(serial: u32, partition: Partition, span: Span, task: usize) -> Self {
        let mark = |offset| Mark(AtomicI64::new(offset));
        let start = span.start.oldest();
        Self {
            serial,
            partition,
            task,
            fetched: mark(start),
            emitted: mark(start),
            settled: mark(start),
            committed: mark(-1),
            written: mark(span.written),
            span,
            suspended: AtomicBool::new(false),
            inbox: Mutex::default(),
            taken: Condvar::new(),
        }
    }

    /// Whether records may be waiting that are not settled yet.
    pub fn has_backlog(&self) -> bool {
        let known = self.written.get().max(self.fetched.get());
        self.settled.get() < known.min(self.span.end)
    }

    /// Whether the group is deciding who reads the partition. Nothing is emitted meanwhile.
    #[inline]
    pub fn is_suspended(&self) -> bool {
        self.suspended.load(Ordering::Acquire)
    }

    pub(super) fn set_suspended(&self, suspended: bool) {
        self.suspended.store(suspended, Ordering::Release);
    }

    pub fn take(&self) -> Option<Batch> {
        let mut inbox = self.inbox.lock();
        let batch = inbox.batches.pop_front()?;
        inbox.size -= batch.size();
        self.taken.notify_one();
        Some(batch)
    }

    pub(super) fn put(&self, batch: Batch) {
        self.fetched.set(batch.end);
        let mut inbox = self.inbox.lock();
        inbox.size += batch.size();
        inbox.batches.push_back(batch);
    }

    /// Whether the inbox holds less than `limit` bytes, or comes to within `patience`.
    pub(super) fn has_room(&self, limit: usize, patience: Duration) -> bool {
        let mut inbox = self.inbox.lock();
        self.taken
            .wait_while_for(&mut inbox, |inbox| inbox.size >= limit, patience);
        inbox.size < limit
    }
}
