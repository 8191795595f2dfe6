//! Writes the records, idempotently and with Java's partitioning. The clock runs from the first
//! record until the broker has confirmed the last.

use std::ops::Range;
use std::thread;
use std::time::{Duration, Instant};

use rdkafka::error::RDKafkaErrorCode::QueueFull;
use rdkafka::producer::{BaseRecord, DefaultProducerContext, Producer, ThreadedProducer};
use stormy::prelude::*;
use stormy_test_kafka::PATIENCE;

use crate::Job;
use crate::records::{RECORDS, record};

const TUNING: &[(&str, &str)] = &[
    ("enable.idempotence", "true"),
    ("partitioner", "murmur2_random"),
    ("linger.ms", "20"),
];

/// Emits each record as a tracked message.
#[spout(output(key: [u8], value: [u8]), id = u64)]
struct Records<'a> {
    unsent: Range<u64>,
    acked: u64,
    started: Option<Instant>,
    time: &'a mut Duration,
}

impl Spout for Records<'_> {
    fn next_tuple(&mut self, out: &mut Output<Self>) -> Result<Next> {
        self.started.get_or_insert_with(Instant::now);
        let Some(number) = self.unsent.next() else {
            return Ok(Next::Done);
        };
        out.emit_tracked(number, record(number));
        Ok(Next::More)
    }

    fn ack(&mut self, _: u64) -> Result<()> {
        self.acked += 1;
        if let (RECORDS, Some(started)) = (self.acked, self.started) {
            *self.time = started.elapsed();
        }
        Ok(())
    }
}

pub fn sink(job: &Job) -> Result<Duration> {
    let mut time = Duration::ZERO;
    topology! {
        spout records = Records { unsent: 0..RECORDS, acked: 0, started: None, time: &mut time };
        bolt sink = job.kafka().sink(job.topic).keyed();
        records -> shuffle -> sink;
    }
    .run()?;
    Ok(time)
}

pub fn bare_loop(job: &Job) -> Result<Duration> {
    let producer: ThreadedProducer<DefaultProducerContext> = job.config(TUNING).create()?;
    producer
        .client()
        .fetch_metadata(Some(job.topic), PATIENCE)?;
    let started = Instant::now();
    for (key, value) in (0..RECORDS).map(record) {
        let mut record = BaseRecord::to(job.topic).key(&key[..]).payload(&value[..]);
        while let Err((error, unsent)) = producer.send(record) {
            if error.rdkafka_error_code() != Some(QueueFull) {
                return Err(error.into());
            }
            thread::sleep(Duration::from_millis(1));
            record = unsent;
        }
    }
    // `flush` looks only every 100 ms.
    while producer.in_flight_count() > 0 {
        thread::sleep(Duration::from_millis(1));
    }
    Ok(started.elapsed())
}
