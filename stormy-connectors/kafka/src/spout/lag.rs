//! How far a spout is behind its topics.

use std::sync::Arc;

use parking_lot::Mutex;
use stormy::metrics::Gauge;
use stormy::{Context, Result};

/// A spout's latest lag, readable from any thread. Give it to one
/// [`Subscription::lag`](crate::Subscription::lag); clones share their figures.
#[derive(Clone, Debug, Default)]
pub struct Lag(Arc<Mutex<Vec<Vec<PartitionLag>>>>);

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

impl PartitionLag {
    fn behind(&self) -> u64 {
        u64::try_from(self.end - self.position).unwrap_or(0)
    }
}

impl Lag {
    /// The partitions that this process reads. Empty until they are assigned.
    pub fn partitions(&self) -> Vec<PartitionLag> {
        self.0.lock().concat()
    }

    /// The offsets between position and end, summed over those partitions.
    pub fn total(&self) -> u64 {
        self.0
            .lock()
            .iter()
            .flatten()
            .map(PartitionLag::behind)
            .sum()
    }

    /// Sets the figures of one of several consumers.
    pub(super) fn report(&self, consumer: usize, consumers: usize, partitions: Vec<PartitionLag>) {
        let mut all = self.0.lock();
        all.resize(consumers, Vec::new());
        all[consumer] = partitions;
    }
}

/// Shows the lag among the run's metrics, for as long as each partition is read here.
pub(super) struct LagGauges {
    context: Context,
    shown: Mutex<Vec<Gauge>>,
}

impl LagGauges {
    pub fn new(context: &Context) -> Self {
        Self {
            context: context.clone(),
            shown: Mutex::default(),
        }
    }

    pub fn report(&self, partitions: &[PartitionLag]) {
        let show = |lag: &PartitionLag| {
            let gauge = (self.context.metric("kafka_lag").component_wide())
                .help("Offsets from the oldest record that is not acked to the partition's end.")
                .label("topic", &lag.topic)
                .label("partition", lag.partition)
                .gauge()?;
            gauge.set(lag.behind() as f64);
            Ok(gauge)
        };
        match partitions.iter().map(show).collect::<Result<_>>() {
            Ok(gauges) => *self.shown.lock() = gauges,
            Err(error) => tracing::warn!("{error}"),
        }
    }
}
