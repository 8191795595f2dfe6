//! What a run tells about itself while it runs.
//!
//! [`Control::metrics`](crate::Control::metrics) takes a [`Snapshot`], and
//! [`Context::metric`](crate::Context::metric) adds a component's own figures to it. Tasks publish
//! theirs after each batch, so measuring costs nothing per tuple.

pub(crate) mod custom;
mod histogram;
mod incidents;
pub(crate) mod meters;
mod prometheus;
mod rates;
pub(crate) mod snapshot;

pub use self::custom::{Counter, Gauge, Kind, Metric, Reading};
pub use self::histogram::Histogram;
pub use self::incidents::Incident;
pub use self::rates::{ComponentRates, Interval, Rates};
pub use self::snapshot::{ComponentMetrics, EdgeMetrics, Health, Snapshot, TaskMetrics};
