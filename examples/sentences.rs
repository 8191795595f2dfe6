//! Two spouts pick sentences at random and sleep, and the running count of each word is printed as it
//! changes. It runs until it is interrupted, or until its output is closed.

use std::process::ExitCode;
use std::time::Duration;

use stormy::prelude::*;

const SENTENCES: [&str; 5] = [
    "The wind turns, and the rain comes in",
    "Thunder follows lightning",
    "A grey sea under a grey sky",
    "After the storm, the harbour is still",
    "Rain on the roof, wind in the wires",
];

#[spout(output(sentence: str))]
struct RandomSentences;

impl Spout for RandomSentences {
    fn next_tuple(&mut self, out: &mut Output<Self>) -> Result<Next> {
        out.emit(SENTENCES[fastrand::usize(..SENTENCES.len())]);
        // The sentence is already on its way: sleeping holds nothing up.
        std::thread::sleep(Duration::from_millis(100));
        Ok(Next::More)
    }
}

#[bolt(input(sentence: str), output(word: str))]
struct Normalize;

impl Bolt for Normalize {
    fn execute(&mut self, input: Input<Self>, out: &mut Output<Self>) -> Result<()> {
        for word in input
            .sentence
            .split(|c: char| !c.is_alphanumeric())
            .filter(|word| !word.is_empty())
        {
            out.emit(word.to_lowercase());
        }
        Ok(())
    }
}

#[bolt(input(word: str), output(word: str, count: u64), key(word))]
struct Count;

impl KeyedBolt for Count {
    type State = u64;

    fn execute(
        &mut self,
        input: Input<Self>,
        count: &mut u64,
        out: &mut Output<Self>,
    ) -> Result<()> {
        *count += 1;
        out.emit((input.word, *count));
        Ok(())
    }
}

fn main() -> ExitCode {
    stormy::cli::main(|command, ()| {
        command.run(topology! {
            spout sentences[2] = RandomSentences;
            bolt normalize[2] = Normalize;
            bolt count[2] = Count;
            bolt print = Print::new();

            sentences -> shuffle -> normalize -> fields(word) -> count -> global -> print;
        })
    })
}
