//! The librdkafka producer, which acks each tuple when the broker confirms its record.

use std::mem;
use std::task::Waker;
use std::time::Duration;

use parking_lot::{Condvar, Mutex};
use rdkafka::error::{KafkaError, RDKafkaErrorCode as Code};
use rdkafka::message::{Message, OwnedMessage, Timestamp};
use rdkafka::producer::{
    BaseRecord, DeliveryResult, Producer as _, ProducerContext, ThreadedProducer,
};
use slab::Slab;
use stormy::{Context, Control, Error, Held, Result};

use crate::Kafka;
use crate::diagnostics::Diagnostics;

/// How often a blocked sink looks at whether the run has been aborted.
const TICK: Duration = Duration::from_millis(50);
/// A topic that the brokers create on demand has appeared after this many looks, a tick apart.
const TOPIC_LOOKS: usize = 100;
const TOPIC_LOOK_LIMIT: Duration = Duration::from_secs(5);

pub(super) const DEFAULTS: &[(&str, &str)] = &[
    ("enable.idempotence", "true"),
    // Java's partitioning.
    ("partitioner", "murmur2_random"),
    ("queue.buffering.max.kbytes", "65536"),
];

pub(super) const RESERVED: &[(&str, &str)] = &[
    (
        "delivery.report.only.error",
        "tuples are acked by their delivery reports",
    ),
    (
        "transactional.id",
        "a sink makes its own, from the name given to `transactional`",
    ),
];

/// The key under which a record's tuple is held.
type Ticket = usize;

pub(super) type Outgoing<'a> = BaseRecord<'a, [u8], [u8], Ticket>;

pub(super) struct Producer {
    kafka: Kafka,
    client: ThreadedProducer<Diagnostics<Reports>>,
    control: Control,
    sent: u64,
    /// The task's thread both holds and acks, so that two cores do not fight over the counts.
    held: Slab<Held>,
}

/// A record that the broker refused.
pub(super) struct Refusal {
    pub record: OwnedMessage,
    pub error: KafkaError,
    ticket: Ticket,
}

struct Reports {
    tally: Mutex<Tally>,
    progress: Condvar,
    task: Waker,
}

#[derive(Default)]
struct Tally {
    reported: u64,
    /// The count of reports at which the blocked sink wants waking.
    awaited: u64,
    confirmed: Vec<Ticket>,
    refusals: Vec<Refusal>,
}

impl ProducerContext for Diagnostics<Reports> {
    type DeliveryOpaque = Ticket;

    fn delivery(&self, outcome: &DeliveryResult<'_>, ticket: Ticket) {
        let mut tally = self.own.tally.lock();
        match outcome {
            Ok(_) => {
                tally.confirmed.push(ticket);
                if tally.confirmed.len() == 1 {
                    self.own.task.wake_by_ref();
                }
            }
            Err((error, record)) => {
                tally.refusals.push(Refusal {
                    record: record.detach(),
                    error: error.clone(),
                    ticket,
                });
                tally.awaited = tally.reported + 1;
                self.own.task.wake_by_ref();
            }
        }
        tally.reported += 1;
        if tally.reported == tally.awaited {
            self.own.progress.notify_one();
        }
    }
}

impl Producer {
    pub fn connect(kafka: &Kafka, context: &Context) -> Result<Self> {
        if matches!(kafka.setting("acks"), Some("0")) {
            return Err(
                "the Kafka setting acks cannot be 0: tuples would be acked before delivery".into(),
            );
        }
        // Retrying in place for this long keeps an outage from replaying tuples.
        let limit = kafka
            .outage_limit
            .as_millis()
            .clamp(10, i32::MAX as u128)
            .to_string();
        let defaults = [DEFAULTS, &[("message.timeout.ms", &limit)]].concat();
        let reports = Reports {
            tally: Mutex::default(),
            progress: Condvar::new(),
            task: context.waker(),
        };
        let client = kafka.client(&kafka.config(&defaults, RESERVED)?, reports)?;
        kafka.check()?;
        Ok(Self {
            kafka: kafka.clone(),
            client,
            control: context.control(),
            sent: 0,
            held: Slab::new(),
        })
    }

    #[inline]
    pub fn hold(&mut self, tuple: Held) -> Ticket {
        self.held.insert(tuple)
    }

    /// Queues the record, waiting while the queue is full. Whatever goes wrong shows in
    /// [`refusals`](Self::refusals), since an error from `execute` would count as the tuple's fault.
    #[inline]
    pub fn send(&mut self, mut record: Outgoing<'_>) {
        while let Err((error, unsent)) = self.client.send(record) {
            if error.rdkafka_error_code() != Some(Code::QueueFull) || self.await_room().is_err() {
                return self.refuse(unsent, error);
            }
            record = unsent;
        }
        self.sent += 1;
    }

    #[cold]
    pub fn refuse(&self, record: Outgoing<'_>, error: KafkaError) {
        let (key, value) = (record.key.map(Vec::from), record.payload.map(Vec::from));
        let copy = OwnedMessage::new(
            value,
            key,
            record.topic.to_owned(),
            Timestamp::NotAvailable,
            -1,
            -1,
            None,
        );
        let refusal = Refusal {
            record: copy,
            error,
            ticket: record.delivery_opaque,
        };
        self.client
            .context()
            .own
            .tally
            .lock()
            .refusals
            .push(refusal);
    }

    /// Whether the brokers say that they have no such topic for us, and make none.
    pub fn lacks(&self, topic: &str) -> bool {
        (0..TOPIC_LOOKS).all(|_| {
            let client = self.client.client();
            let metadata = client.fetch_metadata(Some(topic), TOPIC_LOOK_LIMIT);
            let error = metadata.ok().and_then(|it| it.topics().first()?.error());
            let lacks = error.is_some_and(|it| is_about_record(&KafkaError::Global(it.into())));
            if lacks {
                std::thread::sleep(TICK);
            }
            lacks
        })
    }

    /// Waits for the report of every record.
    pub fn flush(&mut self) -> Result<()> {
        self.await_reports(self.sent)
    }

    /// Acks the tuples whose records the broker has confirmed.
    pub fn ack_confirmed(&mut self) {
        let confirmed = mem::take(&mut self.client.context().own.tally.lock().confirmed);
        for ticket in confirmed {
            self.held.remove(ticket).ack();
        }
    }

    /// The records that were refused since the last call, and their tuples.
    ///
    /// # Errors
    ///
    /// If the fault is the cluster's, or there are some and they are not `expected`. Their tuples
    /// then stay held, so that this error is the one that ends the run.
    pub fn refusals(&mut self, expected: bool) -> Result<Vec<(Held, Refusal)>> {
        let mut tally = self.client.context().own.tally.lock();
        self.check(&tally)?;
        if let (false, Some(Refusal { record, error, .. })) = (expected, tally.refusals.first()) {
            let (kafka, topic) = (&self.kafka, record.topic());
            return Err(format!(
                "{kafka} does not take a record for topic {topic:?}: {error}. To go on past such records, wire the sink's `rejected`"
            )
            .into());
        }
        let with_tuple = |refusal: Refusal| (self.held.remove(refusal.ticket), refusal);
        Ok(tally.refusals.drain(..).map(with_tuple).collect())
    }

    fn await_room(&mut self) -> Result<()> {
        let queued = self.sent - self.client.context().own.tally.lock().reported;
        self.await_reports(self.sent - queued * 3 / 4)?;
        // A record takes up room until just after its report.
        std::thread::yield_now();
        Ok(())
    }

    fn await_reports(&mut self, count: u64) -> Result<()> {
        loop {
            self.ack_confirmed();
            let Reports {
                tally, progress, ..
            } = &self.client.context().own;
            let mut tally = tally.lock();
            if tally.reported >= count {
                return Ok(());
            }
            self.check(&tally)?;
            if self.control.is_aborted() {
                return Err(format!(
                    "the run ended with records not yet confirmed by {}",
                    self.kafka
                )
                .into());
            }
            tally.awaited = count;
            progress.wait_for(&mut tally, TICK);
        }
    }

    fn check(&self, tally: &Tally) -> Result<()> {
        tally
            .refusals
            .iter()
            .find_map(|refusal| self.breakdown(&refusal.error))
            .map_or(Ok(()), Err)
    }

    /// The error to end the run with, unless `error` is about one record or its topic.
    fn breakdown(&self, error: &KafkaError) -> Option<Error> {
        let kafka = &self.kafka;
        let fault = match error.rdkafka_error_code()? {
            _ if is_about_record(error) => return None,
            Code::MessageTimedOut => {
                let cause = self
                    .client
                    .context()
                    .cause()
                    .unwrap_or_else(|| error.to_string());
                format!(
                    "{kafka} could not be written to for over {:?}: {cause}",
                    kafka.outage_limit
                )
            }
            _ => {
                let cause = self
                    .client
                    .client()
                    .fatal_error()
                    .map_or_else(|| error.to_string(), |fatal| fatal.1);
                format!("cannot write to {kafka}: {cause}")
            }
        };
        Some(fault.into())
    }
}

/// Whether the fault is with one record or its topic, rather than with the cluster.
pub(super) fn is_about_record(error: &KafkaError) -> bool {
    matches!(
        error.rdkafka_error_code(),
        Some(
            Code::MessageSizeTooLarge
                | Code::MessageBatchTooLarge
                | Code::InvalidRecord
                | Code::InvalidDifferentRecord
                | Code::InvalidTimestamp
                | Code::InvalidTopic
                | Code::UnknownTopic
                | Code::UnknownTopicOrPartition
                | Code::TopicAuthorizationFailed
        )
    )
}
