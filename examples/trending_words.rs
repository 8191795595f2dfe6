//! Every two seconds, prints the most frequent words of the last ten, as
//! `second<TAB>rank<TAB>word<TAB>count`. The second is the Unix time at which the window ended.
//!
//! Lines count from when they arrive, so it suits input that keeps coming:
//!
//!     tail -f chat.log | cargo run --example trending_words -- -

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use stormy::cli::{self, clap};
use stormy::prelude::*;

const LENGTH: Duration = Duration::from_secs(10);
const SLIDE: Duration = Duration::from_secs(2);

#[bolt(input(line: str), output(word: str))]
struct Split;

impl Bolt for Split {
    fn execute(&mut self, input: Input<Self>, out: &mut Output<Self>) -> Result<()> {
        for piece in input.line.to_lowercase().split_whitespace() {
            let word = piece.trim_matches(|c: char| !c.is_alphanumeric());
            if !word.is_empty() {
                out.emit(word);
            }
        }
        Ok(())
    }
}

/// Counts each word in each window. `window` without a field goes by the time of arrival.
#[bolt(input(word: str), output(word: str, count: u64, time: i64), key(word), window)]
struct Count;

impl WindowBolt for Count {
    type State = u64;

    fn windows(&self) -> Windows<u64> {
        // With `merging`, a word is counted once rather than in each of its five windows.
        Windows::sliding(LENGTH, SLIDE).merging(|count, more| *count += more)
    }

    fn add(&mut self, _: Input<Self>, count: &mut u64) -> Result<()> {
        *count += 1;
        Ok(())
    }

    fn fire(
        &mut self,
        key: Key<Self>,
        window: Window,
        count: u64,
        out: &mut Output<Self>,
    ) -> Result<()> {
        out.emit((key.word, count, window.last()));
        Ok(())
    }
}

/// Keeps the best of each window's counts. It fires once every `Count` task has sent all of its own.
#[bolt(
    input(word: str, count: u64, time: i64),
    output(second: i64, rank: usize, word: str, count: u64),
    window(time),
)]
struct Rank {
    top: usize,
}

/// The highest count comes first, and words with the same count are in alphabetical order.
type Ranking = BTreeSet<(Reverse<u64>, String)>;

impl WindowBolt for Rank {
    type State = Ranking;

    fn windows(&self) -> Windows<Ranking> {
        Windows::tumbling(SLIDE)
    }

    fn add(&mut self, input: Input<Self>, ranking: &mut Ranking) -> Result<()> {
        ranking.insert((Reverse(input.count), input.word.to_owned()));
        if ranking.len() > self.top {
            ranking.pop_last();
        }
        Ok(())
    }

    fn fire(
        &mut self,
        _: Key<Self>,
        window: Window,
        ranking: Ranking,
        out: &mut Output<Self>,
    ) -> Result<()> {
        for (rank, (Reverse(count), word)) in (1..).zip(ranking) {
            out.emit((window.end / 1000, rank, word, count));
        }
        Ok(())
    }
}

const TEXT: &str = "Rain, rain and more rain.\nThe wind drives the rain; the wind drops.";

/// Prints the most frequent words of the last ten seconds.
#[derive(clap::Args)]
struct Flags {
    /// The text, where `-` is standard input [default: two built-in lines]
    files: Vec<PathBuf>,
    /// How many words to print for each window
    #[arg(long, default_value_t = 5)]
    top: usize,
}

fn main() -> ExitCode {
    let cores = stormy::cores();
    cli::main(|command, Flags { files, top }| {
        command.run(topology! {
            spout lines = if files.is_empty() { Lines::text(TEXT) } else { Lines::new(&files) };
            bolt split[cores] = Split;
            bolt count[cores] = Count;
            bolt rank = Rank { top };
            bolt print = Print::new();

            lines -> shuffle -> split -> fields(word) -> count -> global -> rank -> global -> print;
        })
    })
}
