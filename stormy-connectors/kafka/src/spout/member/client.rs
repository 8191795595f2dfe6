//! The librdkafka consumer, its settings, and the requests that the member makes of it.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use rdkafka::consumer::{BaseConsumer, CommitMode, Consumer, ConsumerContext, RebalanceProtocol};
use rdkafka::error::{KafkaError, KafkaResult};
use rdkafka::types::RDKafkaRespErr;
use rdkafka::{Offset, TopicPartitionList};
use regex_lite::Regex;
use stormy::Result;

use super::catalog::{self, Topic};
use super::claim::Partition;
use super::identity::Identity;
use super::note::Note;
use super::start::Refusal;
use crate::diagnostics::Diagnostics;
use crate::spout::subscription::{Subscription, Topics};

const REQUEST_LIMIT: Duration = Duration::from_secs(5);

const DEFAULTS: &[(&str, &str)] = &[
    ("enable.auto.commit", "false"),
    ("enable.auto.offset.store", "false"),
    ("check.crcs", "true"),
    ("queued.max.messages.kbytes", "16384"),
    // The default leaves a second's gap each time the prefetch queue fills.
    ("fetch.queue.backoff.ms", "10"),
    // Other requests to a broker queue behind its long poll.
    ("fetch.wait.max.ms", "100"),
    ("topic.metadata.refresh.interval.ms", "5000"),
];

/// Under the newer protocol these are the broker's to choose.
const CLASSIC_DEFAULTS: &[(&str, &str)] = &[
    ("group.protocol", "classic"),
    ("partition.assignment.strategy", "roundrobin,range"),
    ("session.timeout.ms", "10000"),
    ("heartbeat.interval.ms", "1000"),
];

const RESERVED: &[(&str, &str)] = &[
    (
        "enable.auto.commit",
        "the spout commits what is acked; see Subscription::guarantee",
    ),
    (
        "auto.offset.reset",
        "use Subscription::start and Subscription::skip_lost_records",
    ),
    ("group.id", "the group is given to Kafka::subscribe"),
];

pub(super) struct Client {
    pub consumer: BaseConsumer<Events>,
    topics: Vec<String>,
    /// Whether the broker may know this member from an earlier process.
    pub is_static: bool,
    _identity: Option<Identity>,
}

/// What the group has committed for a partition.
#[derive(Clone, Copy, Debug)]
pub(super) struct Commit {
    pub offset: i64,
    pub note: Option<Note>,
}

pub(super) enum Rebalance {
    Assign(Vec<Partition>),
    Revoke(Vec<Partition>),
}

/// Keeps rebalances for the fetcher to act on once `poll` has returned.
#[derive(Default)]
pub(super) struct Rebalances {
    waiting: Mutex<VecDeque<Rebalance>>,
    leaving: AtomicBool,
}

pub(super) type Events = Diagnostics<Rebalances>;

impl ConsumerContext for Events {
    fn rebalance(
        &self,
        consumer: &BaseConsumer<Self>,
        kind: RDKafkaRespErr,
        list: &mut TopicPartitionList,
    ) {
        let mut partitions: Vec<_> = (list.elements().iter())
            .map(|item| Partition {
                topic: item.topic().to_owned(),
                number: item.partition(),
            })
            .collect();
        partitions.sort();
        let rebalance = match kind {
            RDKafkaRespErr::RD_KAFKA_RESP_ERR__ASSIGN_PARTITIONS => Rebalance::Assign(partitions),
            _ => Rebalance::Revoke(partitions),
        };
        if self.own.leaving.load(Ordering::Relaxed) {
            dismiss(consumer, &rebalance);
        } else {
            self.own.waiting.lock().push_back(rebalance);
        }
    }
}

impl Client {
    pub fn new(subscription: &Subscription, joins_group: bool) -> Result<Self> {
        let Subscription { kafka, group, .. } = subscription;
        let classic = kafka.setting("group.protocol") != Some("consumer");
        let identity = (classic && joins_group)
            .then(|| Identity::take(group))
            .flatten();
        let reset = if subscription.skip_lost_records {
            "earliest"
        } else {
            "error"
        };

        let mut defaults = vec![("group.id", group.as_str()), ("auto.offset.reset", reset)];
        defaults.extend(DEFAULTS);
        defaults.extend(CLASSIC_DEFAULTS.iter().filter(|_| classic));
        defaults.extend(
            identity
                .iter()
                .map(|it| ("group.instance.id", it.id.as_str())),
        );
        let config = kafka.config(&defaults, RESERVED)?;

        Ok(Self {
            consumer: kafka.client(&config, Rebalances::default())?,
            topics: match &subscription.topics {
                Topics::Named(names) => names.clone(),
                // librdkafka knows a pattern by its leading caret.
                Topics::Matching(pattern) => vec![format!("^({pattern})$")],
            },
            is_static: config.get("group.instance.id").is_some(),
            _identity: identity,
        })
    }

    pub fn subscribe(&self) -> Result<()> {
        let topics: Vec<_> = self.topics.iter().map(String::as_str).collect();
        (self.consumer.subscribe(&topics))
            .map_err(|error| format!("cannot subscribe to {}: {error}", topics.join(", ")).into())
    }

    /// The subscription's topics that exist, for a consumer that does not [`subscribe`](Self::subscribe).
    pub fn topics(&self) -> Result<Vec<Topic>> {
        let describe = |names| catalog::describe(self.consumer.client(), names, REQUEST_LIMIT);
        let Some(pattern) = self.topics.first().filter(|it| it.starts_with('^')) else {
            return describe(&self.topics);
        };
        let pattern = Regex::new(pattern)
            .map_err(|error| Refusal(format!("cannot subscribe to {pattern}: {error}")))?;
        let metadata = self.consumer.fetch_metadata(None, REQUEST_LIMIT)?;
        let names = metadata.topics().iter().map(|it| it.name().to_owned());
        describe(&Vec::from_iter(names.filter(|it| pattern.is_match(it))))
    }

    pub fn cluster_id(&self) -> Result<String> {
        let id = self.consumer.client().fetch_cluster_id(REQUEST_LIMIT);
        Ok(id.ok_or("the brokers gave no cluster id")?)
    }

    pub fn cause(&self) -> Option<String> {
        self.consumer.context().cause()
    }

    /// Serves the waiting events, which hold no records, and gives the errors among them.
    pub fn errors(&self) -> impl Iterator<Item = KafkaError> {
        let events = self.consumer.context();
        // `poll` gives `None` both for an event that it has served and for an empty queue.
        std::iter::from_fn(move || {
            let before = events.lines();
            let polled = self.consumer.poll(Duration::ZERO);
            (polled.is_some() || events.lines() != before).then_some(polled)
        })
        .filter_map(|polled| polled?.err())
    }

    pub fn next_rebalance(&self) -> Option<Rebalance> {
        self.consumer.context().own.waiting.lock().pop_front()
    }

    pub fn is_cooperative(&self) -> bool {
        is_cooperative(&self.consumer)
    }

    /// Answers [`Rebalance::Assign`] with the offsets to fetch from.
    pub fn assign<'a>(
        &self,
        starts: impl IntoIterator<Item = (&'a Partition, i64)>,
    ) -> KafkaResult<()> {
        assign(&self.consumer, &list_at(starts)?)
    }

    /// Fetches further partitions, without the group.
    pub fn add<'a>(
        &self,
        starts: impl IntoIterator<Item = (&'a Partition, i64)>,
    ) -> KafkaResult<()> {
        self.consumer.incremental_assign(&list_at(starts)?)
    }

    /// Answers [`Rebalance::Revoke`].
    pub fn unassign(&self, partitions: &[Partition]) -> KafkaResult<()> {
        unassign(&self.consumer, partitions)
    }

    pub fn set_paused(&self, partition: &Partition, paused: bool) -> KafkaResult<()> {
        let list = list([(partition, Offset::Invalid)])?;
        if paused {
            self.consumer.pause(&list)
        } else {
            self.consumer.resume(&list)
        }
    }

    /// Where each partition begins, ends, or reaches a time in milliseconds; `None` for a time
    /// after its last record.
    pub fn look_up(&self, partitions: &[Partition], place: Offset) -> Result<Vec<Option<i64>>> {
        if partitions.is_empty() {
            return Ok(Vec::new());
        }
        let asked = list(partitions.iter().map(|partition| (partition, place)))?;
        let found = self.consumer.offsets_for_times(asked, REQUEST_LIMIT)?;
        read(&found, partitions, |offset, _| offset)
    }

    /// The first and the next offset of each partition, for `Offset::Beginning` and `Offset::End`.
    pub fn edge(&self, partitions: &[Partition], edge: Offset) -> Result<Vec<i64>> {
        let offsets: Option<_> = self.look_up(partitions, edge)?.into_iter().collect();
        Ok(offsets.ok_or("a partition's leader gave no offset")?)
    }

    pub fn committed(&self, partitions: &[Partition]) -> Result<Vec<Option<Commit>>> {
        if partitions.is_empty() {
            return Ok(Vec::new());
        }
        let asked = list(
            partitions
                .iter()
                .map(|partition| (partition, Offset::Invalid)),
        )?;
        let found = self.consumer.committed_offsets(asked, REQUEST_LIMIT)?;
        read(&found, partitions, |offset, metadata| Commit {
            offset,
            note: Note::parse(metadata),
        })
    }

    /// Commits each offset with its metadata.
    pub fn commit<'a>(
        &self,
        offsets: impl IntoIterator<Item = (&'a Partition, i64, String)>,
    ) -> KafkaResult<()> {
        let mut list = TopicPartitionList::new();
        for (partition, offset, metadata) in offsets {
            let mut item = list.add_partition(&partition.topic, partition.number);
            item.set_offset(Offset::Offset(offset))?;
            item.set_metadata(metadata);
        }
        if list.count() == 0 {
            return Ok(());
        }
        // Only a synchronous commit tells rdkafka's caller how it went.
        self.consumer.commit(&list, CommitMode::Sync)
    }

    /// Whether the brokers answer, and if so whether they know `topic`.
    pub fn exists(&self, topic: &str) -> Result<bool> {
        let metadata = self.consumer.fetch_metadata(Some(topic), REQUEST_LIMIT)?;
        Ok(metadata
            .topics()
            .iter()
            .any(|topic| !topic.partitions().is_empty()))
    }

    pub fn ping(&self) -> Result<()> {
        self.consumer.fetch_metadata(None, REQUEST_LIMIT)?;
        Ok(())
    }

    /// Gives the partitions back. A static member that merely closed would keep them until its
    /// session ran out.
    pub fn leave(&self) {
        let Rebalances { leaving, .. } = &self.consumer.context().own;
        leaving.store(true, Ordering::Relaxed);
        while let Some(rebalance) = self.next_rebalance() {
            dismiss(&self.consumer, &rebalance);
        }
        self.consumer.unsubscribe();
        for _ in 0..100 {
            self.consumer.poll(Duration::from_millis(10));
            if !self
                .consumer
                .assignment()
                .is_ok_and(|held| held.count() > 0)
            {
                break;
            }
        }
        // The request to leave goes out once the fetchers have stopped, which nothing signals.
        self.consumer.poll(Duration::from_millis(20));
    }
}

fn is_cooperative(consumer: &BaseConsumer<Events>) -> bool {
    matches!(
        consumer.rebalance_protocol(),
        RebalanceProtocol::Cooperative
    )
}

fn assign(consumer: &BaseConsumer<Events>, list: &TopicPartitionList) -> KafkaResult<()> {
    if is_cooperative(consumer) {
        consumer.incremental_assign(list)
    } else {
        consumer.assign(list)
    }
}

fn unassign(consumer: &BaseConsumer<Events>, partitions: &[Partition]) -> KafkaResult<()> {
    if is_cooperative(consumer) {
        consumer.incremental_unassign(&list(partitions.iter().map(|it| (it, Offset::Invalid)))?)
    } else {
        consumer.unassign()
    }
}

/// Answers a rebalance, which closing waits for, without taking anything on.
fn dismiss(consumer: &BaseConsumer<Events>, rebalance: &Rebalance) {
    let answered = match rebalance {
        Rebalance::Assign(_) => assign(consumer, &TopicPartitionList::new()),
        Rebalance::Revoke(partitions) => unassign(consumer, partitions),
    };
    if let Err(error) = answered {
        tracing::debug!("a rebalance failed while leaving the group: {error}");
    }
}

fn list<'a>(
    items: impl IntoIterator<Item = (&'a Partition, Offset)>,
) -> KafkaResult<TopicPartitionList> {
    let mut list = TopicPartitionList::new();
    for (partition, offset) in items {
        list.add_partition(&partition.topic, partition.number)
            .set_offset(offset)?;
    }
    Ok(list)
}

fn list_at<'a>(
    starts: impl IntoIterator<Item = (&'a Partition, i64)>,
) -> KafkaResult<TopicPartitionList> {
    list(starts.into_iter().map(|(it, at)| (it, Offset::Offset(at))))
}

/// Reads a reply in the order of `partitions`, passing each offset and its metadata to `make`.
fn read<T>(
    reply: &TopicPartitionList,
    partitions: &[Partition],
    make: impl Fn(i64, &str) -> T,
) -> Result<Vec<Option<T>>> {
    let read_one = |partition: &Partition| {
        let item = (reply.find_partition(&partition.topic, partition.number))
            .ok_or_else(|| format!("{partition}: no reply"))?;
        item.error()
            .map_err(|error| format!("{partition}: {error}"))?;
        Ok(match item.offset() {
            Offset::Offset(offset) => Some(make(offset, item.metadata())),
            _ => None,
        })
    };
    partitions.iter().map(read_one).collect()
}
