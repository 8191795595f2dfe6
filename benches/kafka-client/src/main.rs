//! Reads or writes a topic, with stormy's connector or with a bare loop on the same library.
//! It prints millions of records a second, and then a digest of the records.
//!
//! stormy runs with its defaults. Any `NAME=VALUE` after the command is a further librdkafka
//! setting for the timed client.

mod read;
mod records;
mod write;

use stormy::Result;
use stormy_test_kafka::{Topic, unique};

use records::RECORDS;

const PARTITIONS: i32 = 3;
const USAGE: &str = "usage: kafka-client fill | read SIDE TOPIC | write SIDE, with stormy or loop";

/// The topic to work on, and the settings from the command line.
struct Job<'a> {
    brokers: &'a str,
    topic: &'a str,
    settings: &'a [(&'a str, &'a str)],
}

impl Job<'_> {
    fn kafka(&self) -> stormy_kafka::Kafka {
        let kafka = stormy_kafka::Kafka::new(self.brokers);
        (self.settings.iter()).fold(kafka, |kafka, (name, value)| kafka.set(name, value))
    }

    fn config(&self, tuning: &[(&str, &str)]) -> rdkafka::ClientConfig {
        let mut config = rdkafka::ClientConfig::new();
        config.set("bootstrap.servers", self.brokers);
        for &(name, value) in tuning.iter().chain(self.settings) {
            config.set(name, value);
        }
        config
    }
}

fn main() -> Result<()> {
    let brokers = &std::env::var("KAFKA_BROKERS")?;
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let words = arguments.iter().map(String::as_str);
    let settings: Vec<_> = words.clone().filter_map(|it| it.split_once('=')).collect();
    let command: Vec<_> = words.filter(|word| !word.contains('=')).collect();
    let new_topic = || Topic::on(brokers, PARTITIONS).name;
    let topic = &command.get(2).map_or_else(new_topic, |&name| name.into());
    let job = Job {
        brokers,
        topic,
        settings: &settings,
    };
    let read_back = || {
        let settings = &[];
        read::bare_loop(&Job { settings, ..job }, &unique("check")).map(|(_, digest)| digest)
    };

    let (time, digest) = match command[..] {
        ["fill"] => return write::bare_loop(&job).map(|_| println!("{topic}")),
        ["read", "stormy", _] => read::spout(&job, &unique("group"))?,
        ["read", "loop", _] => read::bare_loop(&job, &unique("group"))?,
        ["write", "stormy"] => (write::sink(&job)?, read_back()?),
        ["write", "loop"] => (write::bare_loop(&job)?, read_back()?),
        _ => return Err(USAGE.into()),
    };
    println!("{}\n{digest:?}", RECORDS as f64 / 1e6 / time.as_secs_f64());
    Ok(())
}
