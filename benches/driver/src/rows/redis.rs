//! The Redis store and lookup bolts against bare pipelined loops on the same library.

use anyhow::Result;

use crate::bench::Bench;
use crate::command::CommandExt;
use crate::comparison::Comparison;
use crate::program::Program;
use crate::row::{Row, Service, Unit};

const CLIENT: Program = Program::Bin("redis-client", "redis-client");

const STORE: Row = Row {
    workload: "redis_store",
    peer: "bare loop",
    target: 0.9,
    unit: Unit::Rate("M writes/s"),
    rounds: 7,
    programs: &[CLIENT],
    inputs: &[],
    servers: &[Service::REDIS],
    measure: |bench| compare(bench, "store"),
};

pub const ROWS: &[Row] = &[
    STORE,
    Row {
        workload: "redis_lookup",
        unit: Unit::Rate("M lookups/s"),
        rounds: 3,
        measure: |bench| compare(bench, "lookup"),
        ..STORE
    },
];

fn compare(bench: &Bench, command: &str) -> Result<Comparison> {
    let side = |name| bench.command(CLIENT).args([command, name]).self_timed();
    bench.compare(|| side("stormy"), || side("loop"))
}
