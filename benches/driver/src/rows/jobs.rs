//! Small jobs that each put one feature to work. A row's name is the name of its job.

use anyhow::Result;

use crate::bench::Bench;
use crate::command::CommandExt;
use crate::comparison::Comparison;
use crate::program::Program;
use crate::row::{Row, Unit};

const STORMY: Program = Program::Bin("jobs", "stormy-jobs");
const PEER: Program = Program::Bin("timely-jobs", "timely-jobs");

/// Each line is a job, its number of tuples, and how its row differs from the usual.
macro_rules! rows {
    ($($job:ident: $tuples:literal $(, $field:ident = $value:expr)*;)+) => {
        &[$(Row {
            $($field: $value,)*
            ..row(stringify!($job), |bench| compare(bench, $tuples))
        }),+]
    };
}

pub const ROWS: &[Row] = rows! {
    tuple_8_bytes: 150_000_000;
    tuple_200_bytes: 12_000_000;
    tuple_64_kib: 200_000, target = 1.0;
    tuple_own_type: 6_000_000;
    keys_ten: 100_000_000;
    keys_10m: 20_000_000;
    keys_hot: 80_000_000;
    keys_own_type: 50_000_000;
    keys_long: 15_000_000;
    keys_non_ascii: 20_000_000;
    keys_compound: 30_000_000;
    grouping_shuffle: 150_000_000;
    grouping_local: 150_000_000;
    grouping_fields: 120_000_000;
    grouping_all: 100_000_000;
    grouping_global: 120_000_000;
    grouping_direct: 60_000_000;
    grouping_partial_key: 80_000_000;
    grouping_custom: 100_000_000;
    chain_shuffle: 20_000_000;
    chain_fields: 10_000_000;
    fan_out: 40_000_000;
    tasks_1: 80_000_000;
    tasks_2: 80_000_000;
    tasks_64: 10_000_000;
    one_per_call: 80_000_000;
    running_counts: 100_000_000;
    held: 20_000_000;
    held_together: 20_000_000;
    failures: 40_000_000;
    async_ready: 2_000_000, peer = "tokio loop", target = 0.9;
    async_client: 1_000_000, peer = "tokio loop", target = 0.9;
    async_sleep: 25_000, peer = "tokio loop", target = 0.9;
    window_sliding: 50_000_000;
    window_session: 20_000_000;
    small_input: 10_000, rounds = 21;
    start_up: 100, rounds = 21, unit = Unit::Cost("µs");
};

const fn row(workload: &'static str, measure: fn(&Bench) -> Result<Comparison>) -> Row {
    Row {
        workload,
        peer: "timely",
        target: 2.0,
        unit: Unit::Rate("M tuples/s"),
        rounds: 3,
        programs: &[STORMY, PEER],
        inputs: &[],
        servers: &[],
        measure,
    }
}

fn compare(bench: &Bench, tuples: u64) -> Result<Comparison> {
    let arguments = [bench.row().workload, &tuples.to_string()];
    let side = |program| bench.command(program).args(arguments).self_timed();
    bench.compare(|| side(STORMY), || side(PEER))
}
