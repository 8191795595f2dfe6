//! How far a spout is behind its topics.

use std::sync::Arc;

use parking_lot::Mutex;

/// A spout's latest lag, readable from any thread. Give it to one
/// [`Subscription::lag`](crate::Subscription::lag); clones share their figures.
#[derive(Clone, Debug, Default)]
pub struct Lag(Arc<Mutex<Vec<PartitionLag>>>);

/// How far one partition has been processed.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct PartitionLag {
    /// The topic.
    pub topic: String,
    /// The partition.
    pub partition: i32,
    /// The offset of the oldest record that is not yet acked.
    pub position: i64,
    /// The offset after the newest readable record.
    pub end: i64,
}

impl Lag {
    /// The partitions that this process reads. Empty until they are assigned.
    pub fn partitions(&self) -> Vec<PartitionLag> {
        self.0.lock().clone()
    }

    /// The offsets between position and end, summed over those partitions.
    pub fn total(&self) -> u64 {
        let behind = |lag: &PartitionLag| u64::try_from(lag.end - lag.position).unwrap_or(0);
        self.0.lock().iter().map(behind).sum()
    }

    pub(super) fn report(&self, partitions: Vec<PartitionLag>) {
        *self.0.lock() = partitions;
    }
}
