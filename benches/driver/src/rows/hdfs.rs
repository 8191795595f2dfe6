//! The HDFS spout and sink against bare tuned loops on the same library.

use anyhow::Result;

use crate::bench::Bench;
use crate::command::CommandExt;
use crate::comparison::Comparison;
use crate::program::Program;
use crate::row::{Row, Service, Unit};

const CLIENT: Program = Program::Bin("hdfs-client", "hdfs-client");

/// Syncs as often as the sink does by default.
const DEFAULT: Row = Row {
    workload: "hdfs_sink",
    peer: "bare loop",
    target: 0.9,
    unit: Unit::Rate("M records/s"),
    rounds: 7,
    programs: &[CLIENT],
    inputs: &[],
    servers: &[Service::HDFS],
    measure: |bench| compare(bench, "3000000", "10000"),
};

pub const ROWS: &[Row] = &[
    Row {
        workload: "hdfs_spout",
        rounds: 5,
        measure: |bench| {
            bench.command(CLIENT).arg("fill").run()?;
            let side = |name| bench.command(CLIENT).args(["read", name]).self_timed();
            bench.compare(|| side("stormy"), || side("loop"))
        },
        ..DEFAULT
    },
    DEFAULT,
    Row {
        workload: "hdfs_sink_sync_1000",
        measure: |bench| compare(bench, "500000", "1000"),
        ..DEFAULT
    },
];

fn compare(bench: &Bench, records: &str, per_sync: &str) -> Result<Comparison> {
    let side = |name| {
        let mut command = bench.command(CLIENT);
        command
            .args(["write", name, records, per_sync])
            .self_timed()
    };
    bench.compare(|| side("stormy"), || side("loop"))
}
