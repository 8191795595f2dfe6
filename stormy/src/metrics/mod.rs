//! What a run tells about itself while it runs.

pub(crate) mod custom;

pub use self::custom::{Counter, Gauge, Kind, Metric, Reading};

/// A run's metrics at one moment. See [`Control::metrics`](crate::Control::metrics).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Snapshot {
    /// The counters and gauges that components have registered, in the order of their names.
    pub custom: Vec<Reading>,
}
