//! The `word_count` example against the same job on timely, from process start to exit.

use anyhow::Result;

use crate::bench::Bench;
use crate::command::CommandExt;
use crate::comparison::Comparison;
use crate::inputs::Input;
use crate::program::Program;
use crate::row::{Row, Unit};

pub(super) const EXAMPLE: Program = Program::Example("stormy-examples", "word_count");
const YARDSTICK: Program = Program::Bin("yardstick", "yardstick");

pub const ROWS: &[Row] = &[
    row("word_count_zipf", &[Input::ZIPF]),
    row("word_count_prose", &[Input::PROSE]),
    row("word_count_code", &[Input::CODE]),
    row("word_count_logs", &[Input::LOGS]),
    Row {
        rounds: 21,
        ..row("word_count_small", &[Input::SMALL])
    },
];

const fn row(workload: &'static str, inputs: &'static [Input; 1]) -> Row {
    Row {
        workload,
        peer: "timely",
        target: 2.0,
        unit: Unit::Rate("M words/s"),
        rounds: 7,
        programs: &[EXAMPLE, YARDSTICK],
        inputs,
        servers: &[],
        measure,
    }
}

fn measure(bench: &Bench) -> Result<Comparison> {
    let input = bench.row().inputs[0];
    let (path, words) = (input.path()?, input.million_words()?);
    let side = |program| Ok(bench.command(program).arg(&path).timed()?.rate(words));
    bench.compare(|| side(EXAMPLE), || side(YARDSTICK))
}
