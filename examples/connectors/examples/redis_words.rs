//! Splits fixed sentences into words, and runs `SET word 1` for each.
//!
//! The server's password goes in its URL: `--redis redis://:password@host:port`.

use std::process::ExitCode;

use stormy::prelude::*;
use stormy_connector_examples::Flags;

const SENTENCES: [&str; 3] = [
    "rain on rain",
    "wind on water",
    "thunder over the far hills",
];

#[bolt(input(sentence: str), output(word: str, seen: u8))]
struct Split;

impl Bolt for Split {
    fn execute(&mut self, input: Input<Self>, out: &mut Output<Self>) -> Result<()> {
        for word in input.sentence.split_ascii_whitespace() {
            out.emit((word, 1));
        }
        Ok(())
    }
}

fn main() -> ExitCode {
    stormy_cluster::main(|command, flags: Flags| {
        let redis = flags.redis(&command)?;
        command.run(topology! {
            spout sentences = Iter::new(SENTENCES);
            bolt split[2] = Split;
            bolt store[2] = redis.strings().store();

            sentences -> select(item as sentence) -> shuffle -> split;
            split -> select(word as key, seen as value) -> fields(key) -> store;
        })?;
        println!(
            "stored the words of {} sentences in Redis at {redis}",
            SENTENCES.len()
        );
        Ok(())
    })
}
