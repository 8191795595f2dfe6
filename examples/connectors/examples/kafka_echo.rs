//! Writes a message to Kafka, then prints the messages that its group has not yet read.

use std::process::ExitCode;

use stormy::prelude::*;
use stormy_connector_examples::Flags;
use stormy_kafka::{Record, Scheme};

#[derive(Schema)]
struct Message<'a> {
    text: &'a str,
}

struct Messages;

impl Scheme for Messages {
    type Output = Message<'static>;

    fn decode<'a>(&'a mut self, record: Record<'a>) -> Result<Option<Message<'a>>> {
        let text = record.text()?;
        Ok(Some(Message { text }))
    }
}

#[bolt(input(text: str))]
#[derive(Default)]
struct Echo {
    place: String,
}

impl Bolt for Echo {
    fn prepare(&mut self, context: &Context) -> Result<()> {
        self.place = format!("{}[{}]", context.component(), context.task_index());
        Ok(())
    }

    fn execute(&mut self, input: Input<Self>, _: &mut Output<Self>) -> Result<()> {
        println!("{}: {}", self.place, input.text);
        Ok(())
    }
}

fn main() -> ExitCode {
    stormy_cluster::main(|command, flags: Flags| {
        let kafka = flags.kafka(&command)?;
        let topic = flags.topic("echo");
        let group = flags.group("kafka_echo", topic);

        let greet = topology! {
            spout greeting = Iter::new(["hello, stormy"]);
            bolt write = kafka.sink(topic);

            greeting -> select(item as value) -> shuffle -> write;
        };
        if !command.is_dry_run() {
            greet.run()?;
        }

        let echo = topology! {
            spout messages = kafka.subscribe(&group, [topic]).until_end().scheme(Messages);
            bolt echo = Echo::default();

            messages -> shuffle -> echo;
        };
        command.run(echo.max_pending(1))
    })
}
