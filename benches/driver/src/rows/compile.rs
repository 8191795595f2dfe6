//! How long `cargo check` takes after an edit to a large topology, and how that grows with its size.

use anyhow::{Result, ensure};

use crate::bench::Bench;
use crate::command::CommandExt;
use crate::comparison::Sample;
use crate::generated;
use crate::program::Program;
use crate::row::{Row, Unit};

const LIMIT: Row = Row {
    workload: "check_50",
    peer: "limit",
    target: 1.0,
    unit: Unit::Cost("s"),
    rounds: 3,
    programs: &[Program::Check(50)],
    inputs: &[],
    servers: &[],
    measure: |bench| bench.compare(|| check_again(bench, 50).map(sample), || Ok(sample(2.0))),
};

pub const ROWS: &[Row] = &[
    LIMIT,
    Row {
        workload: "check_200",
        peer: "50 components",
        target: 0.8,
        unit: Unit::Cost("ms/component"),
        programs: &[Program::Check(200), Program::Check(50)],
        measure: |bench| {
            let side = |size| Ok(sample(check_again(bench, size)? * 1e3 / size as f64));
            bench.compare(|| side(200), || side(50))
        },
        ..LIMIT
    },
];

fn sample(figure: f64) -> Sample {
    Sample {
        figure,
        answer: "it compiles".into(),
    }
}

/// The seconds that checking takes after a new edit.
fn check_again(bench: &Bench, components: usize) -> Result<f64> {
    generated::edit(components, fastrand::usize(1..1 << 30))?;
    let mut check = bench.command(Program::Check(components));
    let Sample { figure, answer } = check.arg("--message-format=json").timed()?;
    let checked = answer.matches(r#""fresh":false"#).count();
    ensure!(
        checked == 1,
        "cargo checked {checked} crates, rather than the edited one alone"
    );
    Ok(figure)
}
