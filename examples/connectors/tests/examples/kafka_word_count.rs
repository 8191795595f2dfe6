//! The `kafka_word_count` example.

use std::collections::HashMap;

use stormy_redis::redis::{Client, Commands};
use stormy_test_kafka::{ClosedPort, Topic};
use stormy_test_servers::Server;
use tempfile::TempDir;

use crate::process::Example;

/// A topic, a Redis of its own, and the counts that are due.
pub struct Job {
    topic: Topic,
    redis: Server,
    pub home: TempDir,
    pub due: HashMap<String, u64>,
}

impl Job {
    pub fn new(partitions: i32) -> Self {
        Self {
            topic: Topic::new(partitions),
            redis: Server::up("redis"),
            home: TempDir::new().unwrap(),
            due: HashMap::new(),
        }
    }

    fn start(&self) -> Example {
        self.start_in(&self.home)
    }

    fn start_in(&self, directory: &TempDir) -> Example {
        self.start_with(directory, &[])
    }

    pub fn start_with(&self, directory: &TempDir, more: &[&str]) -> Example {
        let url = self.redis.export("REDIS_URL");
        let flags = [&["--topic", &self.topic.name, "--redis", url], more].concat();
        Example::start_in(directory.path(), "kafka_word_count", &flags)
    }

    pub fn write(&mut self, numbers: std::ops::Range<u32>) {
        let words = |n| [format!("a{}", n % 7), format!("b{}", n % 1000), "c".into()];
        self.topic.fill(numbers.clone().map(|n| words(n).join(" ")));
        for word in numbers.flat_map(words) {
            *self.due.entry(word).or_default() += 1;
        }
    }

    pub fn counts(&self) -> HashMap<String, u64> {
        let mut client = Client::open(self.redis.export("REDIS_URL")).unwrap();
        client.hgetall("wordCount").unwrap()
    }

    /// Lets the example catch up, stops it and checks the counts. Gives its log.
    #[track_caller]
    pub fn finish(&self, mut example: Example) -> String {
        let group = format!("kafka_word_count-{}", self.topic.name);
        example.until("the counts are right", || self.counts() == self.due);
        let log = example.terminate().success().stderr;
        assert_eq!(self.counts(), self.due);
        assert_eq!(self.topic.committed(&group), self.topic.ends());
        log
    }
}

#[test]
fn words_end_at_ascii_whitespace_and_what_is_not_text_is_logged() {
    let mut job = Job::new(1);
    let lines: [&[u8]; 5] = [
        "\u{feff}rain on\train\r\n".as_bytes(),
        b"",
        b"\xff rain",
        "  Rain zwölf\u{a0}uhr ".as_bytes(),
        b"on",
    ];
    job.topic.fill(lines);
    let due = [("rain", 2), ("on", 2), ("Rain", 1), ("zwölf\u{a0}uhr", 1)];
    job.due = due.map(|(word, count)| (word.into(), count)).into();
    let log = job.finish(job.start());
    assert!(log.contains("skipped partition 0, offset 2: "), "{log}");
}

#[test]
fn the_counts_are_exact_after_a_kill_a_redis_crash_and_a_clean_stop() {
    let mut job = Job::new(3);
    job.write(0..30_000);
    let mut killed = job.start();
    killed.until("words are counted", || !job.counts().is_empty());
    killed.kill();

    let mut example = job.start();
    example.until("it has caught up", || job.counts() == job.due);
    job.redis.kill();
    job.write(30_000..40_000);
    job.redis.start();
    job.finish(example);

    job.write(40_000..41_000);
    job.finish(job.start());
}

#[test]
fn a_run_from_another_directory_is_refused_while_the_first_lives_and_after() {
    let (mut job, elsewhere) = (Job::new(2), TempDir::new().unwrap());
    job.write(0..100);
    let mut first = job.start();
    first.until("it has caught up", || job.counts() == job.due);
    let error = job.start_in(&elsewhere).wait().failure();
    assert!(error.contains("another copy"), "{error}");
    job.write(100..200);
    job.finish(first);

    let error = job.start_in(&elsewhere).wait().failure();
    assert!(error.contains("to start afresh"), "{error}");
    assert_eq!(job.counts(), job.due);
}

#[test]
fn it_says_which_server_is_down() {
    let port = ClosedPort::reserve();
    let url = format!("redis://{}", port.address);
    for (flags, server) in [
        (["--brokers", &port.address], "kafka"),
        (["--redis", &url], "redis"),
    ] {
        let error = Example::start("kafka_word_count", &flags).wait().failure();
        let advice = format!("scripts/services up {server}");
        assert!(
            error.contains(&port.address) && error.contains(&advice),
            "{error}"
        );
    }
}
