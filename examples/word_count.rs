//! Prints `word<TAB>count` for the words of the given files, most frequent first.

use std::path::PathBuf;
use std::process::ExitCode;

use stormy::cli::{self, clap};
use stormy::prelude::*;

#[bolt(input(line: str), output(word: str))]
struct Split;

impl Bolt for Split {
    fn execute(&mut self, input: Input<Self>, out: &mut Output<Self>) -> Result<()> {
        input
            .line
            .split_ascii_whitespace()
            .for_each(|word| out.emit(word));
        Ok(())
    }
}

#[bolt(input(word: str), output(word: str, count: u64), key(word))]
struct Count;

impl KeyedBolt for Count {
    type State = u64;

    fn execute(&mut self, _: Input<Self>, count: &mut u64, _: &mut Output<Self>) -> Result<()> {
        *count += 1;
        Ok(())
    }

    fn finish(&mut self, key: Key<Self>, count: &mut u64, out: &mut Output<Self>) -> Result<()> {
        out.emit((key.word, *count));
        Ok(())
    }
}

const TEXT: &str = "the rain falls on the sea\nand the wind blows on the rain";

/// Counts words, which end at ASCII white space and keep their case.
#[derive(clap::Args)]
struct Flags {
    /// The text, where `-` is standard input [default: two built-in lines]
    files: Vec<PathBuf>,
}

fn main() -> ExitCode {
    let cores = stormy::cores();
    cli::main(|command, Flags { files }| {
        command.run(topology! {
            spout lines[cores] = if files.is_empty() { Lines::text(TEXT) } else { Lines::new(&files) };
            bolt split[cores] = Split;
            bolt count[cores] = Count;
            bolt sort = Sort::by(|it: &CountOutput, key| key.descending(it.count).ascending(it.word));
            bolt print = Print::new();

            lines -> shuffle -> split -> fields(word) -> count -> global -> sort -> global -> print;
        })
    })
}
