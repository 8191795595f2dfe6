//! Reads the whole topic as a new group. The clock runs from the first record to the last, which
//! leaves out joining the group.

use std::time::{Duration, Instant};

use rdkafka::Message;
use rdkafka::consumer::{BaseConsumer, Consumer};
use stormy::prelude::*;
use stormy_test_kafka::PATIENCE;

use crate::Job;
use crate::records::{Digest, RECORDS};

const TUNING: &[(&str, &str)] = &[
    ("auto.offset.reset", "earliest"),
    ("check.crcs", "true"),
    ("fetch.queue.backoff.ms", "1"),
    ("fetch.wait.max.ms", "100"),
];

#[derive(Default)]
struct Meter {
    digest: Digest,
    started: Option<Instant>,
    time: Duration,
}

impl Meter {
    #[inline]
    fn add(&mut self, key: Option<&[u8]>, value: Option<&[u8]>) {
        let started = self.started.get_or_insert_with(Instant::now);
        self.digest.add(key, value);
        if self.digest.records == RECORDS {
            self.time = started.elapsed();
        }
    }
}

#[bolt(input(key: Option<[u8]>, value: Option<[u8]>))]
struct Measure<'a>(&'a mut Meter);

impl Bolt for Measure<'_> {
    fn execute(&mut self, input: Input<Self>, _: &mut Output<Self>) -> Result<()> {
        self.0.add(input.key, input.value);
        Ok(())
    }
}

pub fn spout(job: &Job, group: &str) -> Result<(Duration, Digest)> {
    let mut meter = Meter::default();
    topology! {
        spout records = job.kafka().subscribe(group, [job.topic]).until_end().bytes();
        bolt measure = Measure(&mut meter);
        records -> shuffle -> measure;
    }
    .run()?;
    Ok((meter.time, meter.digest))
}

pub fn bare_loop(job: &Job, group: &str) -> Result<(Duration, Digest)> {
    let consumer: BaseConsumer = job.config(TUNING).set("group.id", group).create()?;
    consumer.subscribe(&[job.topic])?;
    let mut meter = Meter::default();
    let deadline = Instant::now() + PATIENCE;
    while meter.digest.records < RECORDS {
        let polled = consumer.poll(Duration::from_secs(1));
        let Some(record) = polled.transpose()? else {
            if Instant::now() > deadline {
                return Err("records are missing".into());
            }
            continue;
        };
        meter.add(record.key(), record.payload());
    }
    Ok((meter.time, meter.digest))
}
