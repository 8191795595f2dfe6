//! How full the queues between tasks are.

use std::sync::Arc;

/// Where to read an edge's figures.
pub(crate) struct EdgeProbe {
    pub from: usize,
    pub stream: Option<&'static str>,
    pub to: usize,
    /// For each sending task, its lane to each receiving task.
    pub lanes: Vec<Vec<Arc<dyn Queue>>>,
}

/// A lane, as any thread may look at it.
pub(crate) trait Queue: Send + Sync {
    fn level(&self) -> Level;
}

pub(crate) struct Level {
    pub pushed: u64,
    pub queued: u64,
    /// From 0 to 1.
    pub fill: f64,
}
