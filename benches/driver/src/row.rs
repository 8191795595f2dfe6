//! What describes one line of the results.

use anyhow::Result;

use crate::bench::Bench;
use crate::comparison::Comparison;
use crate::inputs::Input;
use crate::program::Program;

pub struct Row {
    /// The name that selects the row.
    pub workload: &'static str,
    pub peer: &'static str,
    /// The lowest ratio that meets the goal.
    pub target: f64,
    pub unit: Unit,
    /// Timed runs of each side.
    pub rounds: usize,
    pub programs: &'static [Program],
    pub inputs: &'static [Input],
    /// The row gets fresh servers of its own.
    pub servers: &'static [Service],
    pub measure: fn(&Bench) -> Result<Comparison>,
}

/// A server that `scripts/services` can start.
#[derive(Clone, Copy)]
pub struct Service {
    pub name: &'static str,
    /// The environment variable that gives programs its address.
    pub variable: &'static str,
}

impl Service {
    pub const HDFS: Self = Self {
        name: "hdfs",
        variable: "HDFS_URL",
    };
    pub const KAFKA: Self = Self {
        name: "kafka",
        variable: "KAFKA_BROKERS",
    };
    pub const REDIS: Self = Self {
        name: "redis",
        variable: "REDIS_URL",
    };
    pub const STORM: Self = Self {
        name: "storm",
        variable: "STORM_NIMBUS",
    };
}

/// What a row's figures are counted in, and so which way its ratio is taken.
#[derive(Clone, Copy)]
pub enum Unit {
    /// More is better, as with `M tuples/s`.
    Rate(&'static str),
    /// Less is better, as with `ms` or `MiB`.
    Cost(&'static str),
}

impl Unit {
    /// How many times better stormy's figure is than the peer's.
    pub fn ratio(self, stormy: f64, peer: f64) -> f64 {
        match self {
            Self::Rate(_) => stormy / peer,
            Self::Cost(_) => peer / stormy,
        }
    }

    pub fn label(self) -> &'static str {
        let (Self::Rate(label) | Self::Cost(label)) = self;
        label
    }
}
