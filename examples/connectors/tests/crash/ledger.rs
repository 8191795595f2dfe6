//! A job's input, and the check of its outputs against that.

use std::collections::BTreeMap;
use std::io::Read;

use hdfs_native::sync::ClientBuilder;
use rdkafka::Message;
use stormy_redis::redis::{Client, Commands};
use stormy_test_kafka::Topic;

use crate::victim::{COUNTS, Job, Keep, SUMS};

const WORDS: u32 = 3000;

type Counts = BTreeMap<String, u64>;

pub struct Ledger {
    pub job: Job,
    pub source: Topic,
    pub tally: Topic,
    hdfs: String,
    /// How many have been fed.
    pub lines: usize,
}

impl Ledger {
    pub fn new(brokers: &str, redis: &str, hdfs: &str, keep: Keep) -> Self {
        let (source, tally) = (Topic::on(brokers, 4), Topic::on(brokers, 3));
        Self {
            job: Job {
                brokers: brokers.to_owned(),
                source: source.name.clone(),
                tally: tally.name.clone(),
                redis: redis.to_owned(),
                files: format!("{hdfs}/{}", source.name),
                keep,
            },
            source,
            tally,
            hdfs: hdfs.to_owned(),
            lines: 0,
        }
    }

    /// Writes lines for as long as `goes_on` says so, given how many this call has written.
    pub fn feed(&mut self, mut goes_on: impl FnMut(usize) -> bool) {
        let first = self.lines;
        let ids = (first..).take_while(|id| goes_on(id - first));
        self.source.fill(ids.inspect(|_| self.lines += 1).map(line));
    }

    /// Holds each output against the input, once the job has ended.
    pub fn check(&self) {
        assert_eq!(self.source.committed(&self.source.name), self.source.ends());
        let mut due = Counts::new();
        for line in (0..self.lines).map(line) {
            for word in line.split(' ').skip(1) {
                *due.entry(word.to_owned()).or_default() += 1;
            }
        }
        let mut redis = Client::open(self.job.redis.as_str()).unwrap();
        for hash in [COUNTS, SUMS] {
            assert_same(hash, redis.hgetall(hash).unwrap(), &due);
        }
        assert_same("Kafka", self.tallied(), &due);
        for (id, copies) in self.filed().into_iter().enumerate() {
            assert_eq!(copies, 1, "the copies of line {id} in HDFS");
        }
    }

    /// Each word's last count in Kafka, after checking that it passed through all before it.
    fn tallied(&self) -> Counts {
        let mut reached = Counts::new();
        self.tally.visit(|record| {
            let word = record.key_view::<str>().unwrap().unwrap();
            let count = reached.entry(word.to_owned()).or_default();
            *count += 1;
            let found = record.payload_view::<str>().unwrap().unwrap();
            assert_eq!(found, count.to_string(), "the next count of {word}");
        });
        reached
    }

    /// How often each line is in HDFS, after checking that no file is left hidden.
    fn filed(&self) -> Vec<u32> {
        let hdfs = ClientBuilder::new().with_url(&self.hdfs).build().unwrap();
        let folder = format!("/{}", self.source.name);
        let mut copies = vec![0; self.lines];
        for file in hdfs.list_status(&folder, true).unwrap() {
            assert!(!file.path.contains("/."), "{} is left", file.path);
            let mut bytes = vec![0; file.length];
            let mut reader = hdfs.read(&file.path).unwrap();
            reader.read_exact(&mut bytes).unwrap();
            for found in str::from_utf8(&bytes).unwrap().lines() {
                let id = found.split(' ').next().unwrap().parse().unwrap();
                assert_eq!(found, line(id), "in {}", file.path);
                copies[id] += 1;
            }
        }
        copies
    }
}

fn line(id: usize) -> String {
    let mut rng = fastrand::Rng::with_seed(id as u64);
    format!("{id} a{} b{}", rng.u32(..10), rng.u32(..WORDS))
}

#[track_caller]
fn assert_same(place: &str, found: Counts, due: &Counts) {
    for key in found.keys().chain(due.keys()) {
        assert_eq!(found.get(key), due.get(key), "{key:?} in {place}");
    }
}
