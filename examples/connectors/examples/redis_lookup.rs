//! Looks words up in the hash `wordCount`, which `kafka_word_count` fills: once with the lookup
//! bolt, and once with a bolt of our own.

use std::process::ExitCode;

use stormy::prelude::*;
use stormy_connector_examples::Flags;
use stormy_redis::Connection;
use stormy_redis::redis::Commands;

const HASH: &str = "wordCount";
const WORDS: [&str; 4] = ["rain", "wind", "water", "thunder"];

#[bolt(input(word: str), output(word: str, count: u64), stream(missing(word: str)))]
struct OwnLookup(Connection);

impl Bolt for OwnLookup {
    fn prepare(&mut self, context: &Context) -> Result<()> {
        self.0.bind(context);
        Ok(())
    }

    fn execute(&mut self, input: Input<Self>, out: &mut Output<Self>) -> Result<()> {
        match self.0.hget::<_, _, Option<u64>>(HASH, input.word)? {
            Some(count) => out.emit((input.word, count)),
            None => out.missing.emit(input.word),
        }
        Ok(())
    }
}

/// Prints a count, and which bolt found it.
#[bolt(input(word: str, count: u64))]
struct Found(&'static str);

impl Bolt for Found {
    fn execute(&mut self, input: Input<Self>, _: &mut Output<Self>) -> Result<()> {
        println!("{}: {} = {}", self.0, input.word, input.count);
        Ok(())
    }
}

#[bolt(input(word: str))]
struct Missing(&'static str);

impl Bolt for Missing {
    fn execute(&mut self, input: Input<Self>, _: &mut Output<Self>) -> Result<()> {
        println!("{}: {} is not in {HASH}", self.0, input.word);
        Ok(())
    }
}

fn main() -> ExitCode {
    stormy_cluster::main(|command, flags: Flags| {
        let redis = flags.redis(&command)?;
        command.run(topology! {
            spout words = Iter::new(WORDS);
            bolt lookup[2] = redis.hash(HASH).lookup::<_, u64>();
            bolt found = Found("lookup bolt");
            bolt missing = Missing("lookup bolt");
            bolt own_lookup[2] = OwnLookup(redis.connect()?);
            bolt own_found = Found("own bolt");
            bolt own_missing = Missing("own bolt");

            words -> select(item as key) -> shuffle -> lookup;
            lookup -> select(key as word, value as count) -> global -> found;
            lookup.missing -> select(key as word) -> global -> missing;

            words -> select(item as word) -> shuffle -> own_lookup -> global -> own_found;
            own_lookup.missing -> global -> own_missing;
        })
    })
}
