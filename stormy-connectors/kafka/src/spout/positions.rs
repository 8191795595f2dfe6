//! What a task of the spout keeps in a checkpoint, and what it starts from.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use stormy::checkpoint::CheckpointId;

use super::member::Partition;

/// What one task of a [`KafkaSpout`](crate::KafkaSpout) keeps in a checkpoint.
#[derive(Debug, Serialize, Deserialize)]
pub struct Positions {
    pub(super) cluster_id: String,
    /// The names or the pattern that the spout was given.
    pub(super) topics: String,
    /// A topic that is deleted and created again gets another id.
    pub(super) topic_ids: BTreeMap<String, String>,
    pub(super) partitions: Vec<(Partition, Position)>,
}

/// How far one partition has been read.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Position {
    /// All before this offset is settled, apart from the retries.
    pub next: i64,
    pub retries: BTreeMap<i64, Setback>,
}

/// The history of a record that has failed.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Setback {
    pub failures: u32,
    /// Why the record was given up. From then on, the failures are its dead letter's.
    pub verdict: Option<String>,
}

/// The checkpoint that a task starts from.
pub(super) struct Legacy {
    pub checkpoint: CheckpointId,
    pub place: String,
    pub has_publisher: bool,
    /// Of all the tasks that the spout had.
    pub positions: Vec<Positions>,
}

impl Position {
    pub fn at(next: i64) -> Self {
        Self {
            next,
            retries: BTreeMap::new(),
        }
    }

    /// The offset from which a restart must read.
    pub fn oldest(&self) -> i64 {
        self.retries.keys().next().copied().unwrap_or(self.next)
    }

    #[inline]
    pub fn is_settled(&self, offset: i64) -> bool {
        offset < self.next && !self.retries.contains_key(&offset)
    }
}
