//! One file in progress, and the records in it that are not yet safe.

use std::collections::VecDeque;
use std::io;
use std::sync::Arc;
use std::time::Instant;

use stormy::Result;

use super::publisher::Synced;
use super::syncer::{Site, Syncer};

/// The most room that is set aside for a batch before it is needed.
const RESERVE_LIMIT: usize = 1 << 20;

/// A task with this many batches of one file waiting rests until only `REFILL_AT` are. Woken by every
/// sync, it would compete for a core just as the next one is being sent.
const MOST_WAITING: usize = 6;
const REFILL_AT: usize = 2;

/// Records wait in memory until they are synced, so that a failure can be met with a new file.
pub(super) struct OpenFile<R> {
    syncer: Syncer,
    records: Vec<u8>,
    /// For all of `records`.
    receipt: Option<R>,
    syncing: VecDeque<Batch<R>>,
    /// The size of all its records.
    pub len: u64,
    pub opened: Instant,
    /// When it was last written to, as a count of the task's records.
    pub last_used: u64,
}

struct Batch<R> {
    receipt: Option<R>,
    bytes: usize,
}

impl<R> OpenFile<R> {
    pub fn new(site: &Arc<Site>, partition: &str) -> io::Result<Self> {
        Ok(Self {
            syncer: Syncer::spawn(site.clone(), partition.to_owned())?,
            records: Vec::new(),
            receipt: None,
            syncing: VecDeque::new(),
            len: 0,
            opened: Instant::now(),
            last_used: 0,
        })
    }

    #[inline]
    pub fn append(&mut self, record: &[u8], hold: impl FnOnce(&mut Option<R>)) {
        self.records.extend_from_slice(record);
        hold(&mut self.receipt);
        self.len += record.len() as u64;
    }

    pub fn bytes_syncing(&self) -> usize {
        self.syncing.iter().map(|batch| batch.bytes).sum()
    }

    pub fn start_sync(&mut self) {
        let (receipt, bytes) = (self.receipt.take(), self.records.len());
        if receipt.is_some() || bytes > 0 {
            let next = Vec::with_capacity((bytes + bytes / 8).min(RESERVE_LIMIT));
            self.syncer
                .start(std::mem::replace(&mut self.records, next).into());
            self.syncing.push_back(Batch { receipt, bytes });
        }
    }

    /// Acks the records that are on disk, or with `wait` all whose sync has started. It also waits
    /// if the disk is too far behind.
    pub fn ack_synced(&mut self, wait: bool, ack: fn(R)) -> Result<()> {
        let may_leave = match self.syncing.len() {
            _ if wait => 0,
            MOST_WAITING.. => REFILL_AT,
            waiting => waiting,
        };
        while let waiting @ 1.. = self.syncing.len()
            && self.syncer.next_is_synced(waiting > may_leave)?
        {
            if let Some(receipt) = self.syncing.pop_front().and_then(|batch| batch.receipt) {
                ack(receipt);
            }
        }
        Ok(())
    }

    pub fn finish(self) -> Option<Synced> {
        self.syncer.finish()
    }
}
