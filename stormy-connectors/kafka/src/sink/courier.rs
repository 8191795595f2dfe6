//! Writes a batch in one transaction, together with a marker that says so.
//!
//! The marker is an offset of a group that has no members: the checkpoint's number, for partition 0 of
//! the topic of the batch's first record.

use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rdkafka::consumer::{BaseConsumer, Consumer, ConsumerGroupMetadata};
use rdkafka::error::{KafkaError, KafkaResult, RDKafkaErrorCode as Code};
use rdkafka::producer::{BaseRecord, DeliveryResult, Producer, ProducerContext, ThreadedProducer};
use rdkafka::{Message, Offset, TopicPartitionList};
use stormy::{Control, Error, Result};

use super::batch::Batch;
use super::producer::{DEFAULTS, RESERVED, is_about_record};
use crate::diagnostics::Diagnostics;
use crate::{Headers, Kafka};

/// The longest call between two looks at whether the run has been aborted.
const CALL_LIMIT: Duration = Duration::from_secs(2);
/// After an outage librdkafka can stay stuck in a step, so past this a new producer starts over.
const STEP_LIMIT: Duration = Duration::from_secs(15);
const RETRY_INTERVAL: Duration = Duration::from_millis(100);
const QUEUE_INTERVAL: Duration = Duration::from_millis(1);

/// librdkafka remembers the coordinator of the marker's group even after it has retired that broker,
/// and then waits for it, past any time-out, until some connection opens or closes.
const TRANSACTIONAL_DEFAULTS: &[(&str, &str)] = &[
    // Otherwise each outage retires every broker. A new producer bootstraps again anyway.
    ("metadata.recovery.strategy", "none"),
    // A broker that leaves the cluster is still retired. These end the wait, by closing an idle
    // connection while another stays open to ask for the coordinator.
    ("connections.max.idle.ms", "30000"),
    ("topic.metadata.refresh.interval.ms", "10000"),
];

pub(super) struct Courier {
    kafka: Kafka,
    writer: String,
    control: Control,
    /// The markers' group. No consumer is kept, since the errors of one that nobody polls pile up.
    group: Arc<ConsumerGroupMetadata>,
    /// Made for the first batch and after each failure. It fences those before it.
    producer: Option<Transactional>,
    /// When the present piece of work began.
    started: Instant,
}

/// The topic of the first record that failed, and why. The rest fail because of it.
type Failure = Mutex<Option<(String, KafkaError)>>;
type Transactional = ThreadedProducer<Diagnostics<Failure>>;

impl ProducerContext for Diagnostics<Failure> {
    type DeliveryOpaque = ();

    fn delivery(&self, outcome: &DeliveryResult<'_>, (): ()) {
        if let Err((error, record)) = outcome {
            let mut failure = self.own.lock();
            if failure.as_ref().is_none_or(|it| !is_about_record(&it.1)) {
                *failure = Some((record.topic().to_owned(), error.clone()));
            }
        }
    }
}

impl Courier {
    pub fn new(kafka: &Kafka, writer: &str, control: Control) -> Result<Self> {
        let group = consumer(kafka, writer, "read_committed")?.group_metadata();
        Ok(Self {
            group: Arc::new(group.expect("it has a group")),
            kafka: kafka.clone(),
            writer: writer.to_owned(),
            control,
            producer: None,
            started: Instant::now(),
        })
    }

    pub fn writer(&self) -> &str {
        &self.writer
    }

    /// The batch's marker, without waiting for an open transaction or disturbing its producer.
    pub fn peek(&mut self, batch: &Batch) -> Result<Option<u64>> {
        self.persist(|this, _| this.marker(batch, "read_uncommitted"))
    }

    /// Writes a batch that has never been tried.
    pub fn deliver(&mut self, batch: &Batch, checkpoint: u64) -> Result<()> {
        self.persist(|this, is_retry| this.attempt(batch, checkpoint, is_retry))
    }

    /// Writes a batch, unless a transaction that was cut short turns out to have done so.
    pub fn recover(&mut self, batch: &Batch, checkpoint: u64) -> Result<()> {
        self.persist(|this, _| this.attempt(batch, checkpoint, true))
    }

    /// Tries until the outage limit, telling `attempt` whether it has failed before.
    fn persist<T>(&mut self, mut attempt: impl FnMut(&mut Self, bool) -> Result<T>) -> Result<T> {
        self.started = Instant::now();
        let mut is_retry = false;
        loop {
            match attempt(self, is_retry) {
                Ok(outcome) => return Ok(outcome),
                Err(error) => self.judge(error)?,
            }
            is_retry = true;
            thread::sleep(RETRY_INTERVAL);
        }
    }

    /// Fails for the errors that trying again cannot mend.
    fn judge(&mut self, error: Error) -> Result<()> {
        let (kafka, producer) = (&self.kafka, self.producer.take());
        let reports = producer.as_ref().map(|producer| producer.context());
        if let Some((topic, error)) = reports.and_then(|it| it.own.lock().take())
            && is_about_record(&error)
        {
            return Err(format!(
                "{kafka} does not take a record for topic {topic:?}: {error}. The record is in the checkpoint, and the next run writes it once the topic allows that"
            )
            .into());
        }
        if (error.downcast_ref()).is_none_or(|error| code_of(error).is_some_and(is_denial)) {
            return Err(format!("cannot write to {kafka} as {}: {error}", self.writer).into());
        }
        if !self.may_wait() {
            let cause = reports.and_then(|it| it.cause());
            let (cause, waited) = (cause.unwrap_or(error.to_string()), self.started.elapsed());
            return Err(
                format!("{kafka} could not be written to for {waited:.0?}: {cause}").into(),
            );
        }
        tracing::warn!("a transaction on {kafka} failed, and is tried again: {error}");
        Ok(())
    }

    fn may_wait(&self) -> bool {
        !self.control.is_aborted() && self.started.elapsed() < self.kafka.outage_limit
    }

    fn attempt(&mut self, batch: &Batch, checkpoint: u64, may_be_written: bool) -> Result<()> {
        let is_new = self.producer.is_none();
        if is_new {
            let defaults = [DEFAULTS, TRANSACTIONAL_DEFAULTS].concat();
            let mut config = self.kafka.config(&defaults, RESERVED)?;
            config.set("transactional.id", &self.writer);
            self.producer = Some(self.kafka.client(&config, Failure::default())?);
        }
        let producer = self.producer.as_ref().expect("just made");
        if is_new {
            // Ends the last transaction with this id, one way or the other.
            self.resume(|| producer.init_transactions(CALL_LIMIT))?;
        }
        if may_be_written && self.marker(batch, "read_committed")? > Some(batch.after) {
            return Ok(());
        }

        producer.begin_transaction()?;
        for entry in batch.entries() {
            let entry = entry?;
            let mut record = BaseRecord::<[u8], [u8]>::to(entry.topic);
            (record.key, record.payload) = (entry.key, entry.value);
            record.headers = entry.headers.as_ref().and_then(Headers::to_native);
            while let Err((error, unsent)) = producer.send(record) {
                if error.rdkafka_error_code() != Some(Code::QueueFull) || !self.may_wait() {
                    if is_about_record(&error) {
                        *producer.context().own.lock() =
                            Some((entry.topic.to_owned(), error.clone()));
                    }
                    // The reports that are on their way may tell why.
                    self.drain(producer);
                    return Err(error.into());
                }
                record = unsent;
                thread::sleep(QUEUE_INTERVAL);
            }
        }
        self.drain(producer);
        self.mark(producer, batch, checkpoint)?;
        Ok(self.resume(|| producer.commit_transaction(CALL_LIMIT))?)
    }

    fn mark(&self, producer: &Transactional, batch: &Batch, checkpoint: u64) -> Result<()> {
        let mut marker = marker_place(batch)?;
        marker.set_all_offsets(Offset::Offset(checkpoint.try_into()?))?;
        let group = self.group.clone();
        let (producer, (sender, reply)) = (producer.clone(), mpsc::channel());
        // While the coordinator is away, this call ignores its time-out.
        thread::Builder::new()
            .name("kafka-marker".into())
            .spawn(move || {
                sender.send(producer.send_offsets_to_transaction(&marker, &group, STEP_LIMIT))
            })?;
        Ok(self.resume(|| match reply.recv_timeout(CALL_LIMIT) {
            Err(RecvTimeoutError::Timeout) => Err(KafkaError::Global(Code::OperationTimedOut)),
            outcome => outcome.unwrap_or(Err(KafkaError::Canceled)),
        })?)
    }

    /// With `read_committed`, it waits for any open transaction to end.
    fn marker(&self, batch: &Batch, isolation: &str) -> Result<Option<u64>> {
        let consumer = consumer(&self.kafka, &self.writer, isolation)?;
        let place = marker_place(batch)?;
        let found = self.resume(|| consumer.committed_offsets(place.clone(), CALL_LIMIT))?;
        let found = &found.elements()[0];
        found.error()?;
        Ok(found.offset().to_raw().and_then(|it| it.try_into().ok()))
    }

    /// rdkafka's `flush` would wait in steps of 100 ms.
    fn drain(&self, producer: &Transactional) {
        while producer.in_flight_count() > 0 && self.may_wait() {
            thread::sleep(QUEUE_INTERVAL);
        }
    }

    /// Repeats a call that goes on from where it timed out.
    fn resume<T>(&self, call: impl Fn() -> KafkaResult<T>) -> KafkaResult<T> {
        let began = Instant::now();
        loop {
            let outcome = call();
            let code = outcome.as_ref().err().and_then(code_of);
            if code != Some(Code::OperationTimedOut)
                || began.elapsed() > STEP_LIMIT
                || !self.may_wait()
            {
                return outcome;
            }
        }
    }
}

fn code_of(error: &KafkaError) -> Option<Code> {
    match error {
        KafkaError::Transaction(error) => Some(error.code()),
        error => error.rdkafka_error_code(),
    }
}

fn consumer(kafka: &Kafka, group: &str, isolation: &str) -> Result<BaseConsumer<Diagnostics>> {
    let mut config = kafka.config(&[], &[])?;
    config.set("group.id", group);
    config.set("enable.auto.commit", "false");
    config.set("isolation.level", isolation);
    kafka.client(&config, ())
}

fn marker_place(batch: &Batch) -> Result<TopicPartitionList> {
    let mut place = TopicPartitionList::new();
    place.add_partition(batch.entries().next().expect("it has records")?.topic, 0);
    Ok(place)
}

fn is_denial(code: Code) -> bool {
    matches!(
        code,
        Code::TransactionalIdAuthorizationFailed
            | Code::GroupAuthorizationFailed
            | Code::TopicAuthorizationFailed
            | Code::ClusterAuthorizationFailed
            | Code::InvalidTransactionTimeout
            | Code::UnsupportedFeature
    )
}
