//! What a run tells about itself while it runs.
//!
//! [`Control::metrics`](crate::Control::metrics) takes a [`Snapshot`], and
//! [`Context::metric`](crate::Context::metric) adds a component's own figures to it. Tasks publish
//! theirs after each batch, so measuring costs nothing per tuple.

mod prometheus;
mod rates;
mod snapshot;

pub use self::rates::{ComponentRates, Interval, Rates};
pub use self::snapshot::{ComponentMetrics, EdgeMetrics, Health, Snapshot, TaskMetrics};
pub use crate::run::meters::custom::{Counter, Gauge, Kind, Metric, Reading};
pub use crate::run::meters::histogram::Histogram;
pub use crate::run::meters::incidents::Incident;
