//! Counts the words of a topic's lines into the Redis hash `wordCount`, until SIGTERM or Ctrl-C.

use std::process::ExitCode;

use stormy::prelude::*;
use stormy_connector_examples::Flags;

#[bolt(input(line: str), output(word: str))]
struct Split;

impl Bolt for Split {
    fn execute(&mut self, input: Input<Self>, out: &mut Output<Self>) -> Result<()> {
        for word in input.line.split_ascii_whitespace() {
            out.emit(word);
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

#[bolt(input(partition: i32, offset: i64, error: str))]
struct Skipped;

impl Bolt for Skipped {
    fn execute(&mut self, input: Input<Self>, _: &mut Output<Self>) -> Result<()> {
        let (partition, offset, error) = (input.partition, input.offset, input.error);
        eprintln!("skipped partition {partition}, offset {offset}: {error}");
        Ok(())
    }
}

fn main() -> ExitCode {
    stormy_cluster::main(|command, flags: Flags| {
        let kafka = flags.kafka(&command)?;
        let redis = flags.redis(&command)?;
        let topic = flags.topic("lines");
        let group = flags.group("kafka_word_count", topic);

        command.run(topology! {
            spout lines = kafka.subscribe(&group, [topic]).text();
            bolt split = Split;
            bolt count[2] = Count;
            bolt store[2] = redis.hash("wordCount").store();
            bolt skipped = Skipped;

            lines -> select(value as line) -> shuffle -> split -> fields(word) -> count;
            count -> select(word as key, count as value) -> fields(key) -> store;
            lines.dead_letters -> shuffle -> skipped;
        })
    })
}
