//! Fills and inspects Kafka topics for tests. It uses rdkafka alone, so that stormy-kafka is
//! never checked against itself. Everything here panics on failure.

use std::net::{TcpListener, TcpStream};
use std::sync::Mutex;
use std::thread;
use std::time::{Duration, Instant};

use futures_executor::block_on;
use rdkafka::admin::{AdminClient, AdminOptions, NewPartitions, NewTopic, TopicReplication};
use rdkafka::client::DefaultClientContext;
use rdkafka::consumer::{BaseConsumer, CommitMode, Consumer};
use rdkafka::error::KafkaError;
use rdkafka::message::{BorrowedMessage, OwnedMessage};
use rdkafka::producer::{BaseProducer, BaseRecord, DeliveryResult, Producer, ProducerContext};
use rdkafka::{ClientConfig, ClientContext, Message, Offset, TopicPartitionList};

/// Guards against hangs; nothing should come near it.
pub const PATIENCE: Duration = Duration::from_secs(120);

/// A record to write.
pub type Draft<'a> = BaseRecord<'a, [u8], [u8]>;

/// A name that no other test or earlier run has used.
pub fn unique(prefix: &str) -> String {
    format!("{prefix}-{:x}", fastrand::u64(..))
}

/// Waits until `condition` holds.
#[track_caller]
pub fn eventually(what: &str, mut condition: impl FnMut() -> bool) {
    let started = Instant::now();
    while !condition() {
        assert!(started.elapsed() < PATIENCE, "gave up waiting until {what}");
        thread::sleep(Duration::from_millis(20));
    }
}

/// A loopback port that refuses connections, and that nothing else can take while this lives.
pub struct ClosedPort {
    /// As `host:port`.
    pub address: String,
    _connection: (TcpListener, TcpStream),
}

impl ClosedPort {
    /// Takes the near end of a connection, whose port is in use but not listening.
    pub fn reserve() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let stream = TcpStream::connect(listener.local_addr().unwrap()).unwrap();
        Self {
            address: stream.local_addr().unwrap().to_string(),
            _connection: (listener, stream),
        }
    }
}

/// A topic of one test's own.
#[derive(Clone, Debug)]
pub struct Topic {
    /// Its cluster's address.
    pub brokers: String,
    /// Its name.
    pub name: String,
    partitions: i32,
}

impl Topic {
    /// Creates a topic on the shared server.
    pub fn new(partitions: i32) -> Self {
        Self::on(&stormy_test_servers::shared("KAFKA_BROKERS"), partitions)
    }

    /// Creates a topic on the server at `brokers`.
    pub fn on(brokers: &str, partitions: i32) -> Self {
        Self::create(brokers, &unique("topic"), partitions, &[])
    }

    /// Creates a topic with this name and these settings, and waits until it has leaders.
    pub fn create(brokers: &str, name: &str, partitions: i32, settings: &[(&str, &str)]) -> Self {
        let topic = Self {
            brokers: brokers.to_owned(),
            name: name.to_owned(),
            partitions,
        };
        let mut new = NewTopic::new(name, partitions, TopicReplication::Fixed(1));
        new.config = settings.to_vec();
        let created = block_on(topic.admin().create_topics([&new], &admin_options()));
        created.unwrap().remove(0).unwrap();
        topic.ends();
        topic
    }

    /// Raises the number of partitions.
    pub fn grow(&mut self, partitions: i32) {
        let more = NewPartitions::new(&self.name, partitions as usize);
        block_on(self.admin().create_partitions([&more], &admin_options()))
            .unwrap()
            .remove(0)
            .unwrap();
        self.partitions = partitions;
        self.ends();
    }

    /// Deletes each partition's records before `offset`, as retention would.
    pub fn delete_before(&self, offset: i64) {
        block_on(
            self.admin()
                .delete_records(&self.list(Offset::Offset(offset)), &admin_options()),
        )
        .unwrap();
    }

    /// Deletes the topic, and waits until the broker has forgotten it.
    pub fn delete(&self) {
        let deleted = block_on(self.admin().delete_topics(&[&self.name], &admin_options()));
        deleted.unwrap().remove(0).unwrap();
        let consumer = self.consumer("inspector");
        eventually("the topic is gone", || {
            let all = consumer.fetch_metadata(None, PATIENCE).unwrap();
            all.topics().iter().all(|topic| topic.name() != self.name)
        });
    }

    /// Settings for a client of its cluster.
    pub fn config(&self) -> ClientConfig {
        let mut config = ClientConfig::new();
        config.set("bootstrap.servers", &self.brokers);
        config
    }

    /// A record for this topic, with neither key nor value yet.
    pub fn draft(&self) -> Draft<'_> {
        BaseRecord::to(&self.name)
    }

    /// Writes the values to the partitions in turn.
    pub fn fill(&self, values: impl IntoIterator<Item = impl AsRef<[u8]>>) {
        let writer = Writer::new(self);
        for (value, partition) in values.into_iter().zip((0..self.partitions).cycle()) {
            writer.send(self.draft().partition(partition).payload(value.as_ref()));
        }
        writer.finish();
    }

    /// Writes the records.
    pub fn write<'a>(&self, records: impl IntoIterator<Item = Draft<'a>>) {
        let writer = Writer::new(self);
        records.into_iter().for_each(|record| writer.send(record));
        writer.finish();
    }

    /// All its records, each partition's in order.
    pub fn records(&self) -> Vec<OwnedMessage> {
        self.collect("read_committed")
    }

    /// The same, with those of aborted transactions.
    pub fn records_with_aborted(&self) -> Vec<OwnedMessage> {
        self.collect("read_uncommitted")
    }

    /// Shows `visitor` what [`records`](Self::records) would give, without keeping it.
    pub fn visit(&self, visitor: impl FnMut(&BorrowedMessage<'_>)) {
        self.read("read_committed", visitor);
    }

    fn collect(&self, isolation: &str) -> Vec<OwnedMessage> {
        let mut records = Vec::new();
        self.read(isolation, |record| records.push(record.detach()));
        records
    }

    fn read(&self, isolation: &str, mut visitor: impl FnMut(&BorrowedMessage<'_>)) {
        let mut config = self.consumer_config("inspector");
        let consumer: BaseConsumer = config.set("isolation.level", isolation).create().unwrap();
        consumer.assign(&self.list(Offset::Beginning)).unwrap();
        let (mut unread, mut heard) = (self.partitions, Instant::now());
        while unread > 0 {
            assert!(heard.elapsed() < PATIENCE, "cannot read {}", self.name);
            match consumer.poll(Duration::from_millis(100)) {
                Some(Ok(record)) => {
                    visitor(&record);
                    heard = Instant::now();
                }
                Some(Err(KafkaError::PartitionEOF(_))) => unread -= 1,
                _ => {}
            }
        }
    }

    /// The values of all its records, as text.
    pub fn values(&self) -> Vec<String> {
        let text =
            |record: &OwnedMessage| String::from_utf8(record.payload().unwrap().to_vec()).unwrap();
        self.records().iter().map(text).collect()
    }

    /// The offset after each partition's last record.
    pub fn ends(&self) -> Vec<i64> {
        let consumer = self.consumer("inspector");
        offsets(|| consumer.offsets_for_times(self.list(Offset::End), Duration::from_secs(2)))
    }

    /// What `group` has committed for each partition, with 0 for nothing.
    pub fn committed(&self, group: &str) -> Vec<i64> {
        let consumer = self.consumer(group);
        offsets(|| consumer.committed_offsets(self.list(Offset::Invalid), Duration::from_secs(2)))
    }

    /// The metadata of what `group` has committed for partition 0.
    pub fn metadata(&self, group: &str) -> String {
        let consumer = self.consumer(group);
        let found = consumer.committed_offsets(self.list(Offset::Invalid), PATIENCE);
        found.unwrap().elements()[0].metadata().to_owned()
    }

    /// Commits `offset` in every partition, as an operator would.
    pub fn commit(&self, group: &str, offset: i64, metadata: &str) {
        let list = self.list(Offset::Offset(offset));
        for mut item in list.elements() {
            item.set_metadata(metadata);
        }
        let committed = self.consumer(group).commit(&list, CommitMode::Sync);
        committed.unwrap();
    }

    /// Waits until `group` has committed all that the topic now holds.
    #[track_caller]
    pub fn await_commit(&self, group: &str) {
        let ends = self.ends();
        eventually("the whole topic is committed", || {
            thread::sleep(Duration::from_millis(100));
            self.committed(group) == ends
        });
    }

    fn consumer(&self, group: &str) -> BaseConsumer {
        self.consumer_config(group).create().unwrap()
    }

    fn consumer_config(&self, group: &str) -> ClientConfig {
        (self.config().set("group.id", group))
            .set("enable.auto.commit", "false")
            .set("enable.partition.eof", "true")
            .set("fetch.wait.max.ms", "10")
            .set("fetch.queue.backoff.ms", "10")
            .clone()
    }

    fn admin(&self) -> AdminClient<DefaultClientContext> {
        self.config().create().unwrap()
    }

    fn list(&self, offset: Offset) -> TopicPartitionList {
        let mut list = TopicPartitionList::new();
        list.add_partition_range(&self.name, 0, self.partitions - 1);
        list.set_all_offsets(offset).unwrap();
        list
    }
}

fn admin_options() -> AdminOptions {
    AdminOptions::new()
        .request_timeout(Some(PATIENCE))
        .operation_timeout(Some(PATIENCE / 2))
}

/// Asks until every partition has an answer.
fn offsets(ask: impl Fn() -> Result<TopicPartitionList, KafkaError>) -> Vec<i64> {
    let mut found = None;
    eventually("the broker gives offsets", || {
        found = ask().ok().and_then(|list| {
            let offset = |item: &rdkafka::topic_partition_list::TopicPartitionListElem| {
                item.error()
                    .ok()
                    .and(item.offset().to_raw())
                    .map(|offset| offset.max(0))
            };
            list.elements().iter().map(offset).collect()
        });
        found.is_some()
    });
    found.unwrap()
}

struct Writer(BaseProducer<Failures>);

#[derive(Default)]
struct Failures(Mutex<Vec<KafkaError>>);

impl ClientContext for Failures {}

impl ProducerContext for Failures {
    type DeliveryOpaque = ();

    fn delivery(&self, outcome: &DeliveryResult<'_>, (): ()) {
        if let Err((error, _)) = outcome {
            self.0.lock().unwrap().push(error.clone());
        }
    }
}

impl Writer {
    fn new(topic: &Topic) -> Self {
        let mut config = topic.config();
        config.set("enable.idempotence", "true");
        Self(config.create_with_context(Failures::default()).unwrap())
    }

    fn send(&self, record: Draft<'_>) {
        while self.0.in_flight_count() > 90_000 {
            self.0.poll(Duration::from_millis(10));
        }
        self.0.send(record).map_err(|(error, _)| error).unwrap();
    }

    fn finish(self) {
        self.0.flush(PATIENCE).unwrap();
        assert_eq!(self.0.context().0.lock().unwrap().first(), None);
    }
}
