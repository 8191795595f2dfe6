//! One job on real servers: its input, its starts, and the check of its outputs.

use std::collections::BTreeMap;
use std::fs;
use std::io::Read;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::time::Duration;

use hdfs_native::sync::ClientBuilder;
use rdkafka::Message;
use rustix::process::Signal;
use stormy_redis::redis::{Client, Commands};
use stormy_test_kafka::{Topic, eventually};
use stormy_test_servers::{Server, shared};
use tempfile::NamedTempFile;

use crate::victim::{Doom, HASH, Job, Keep, Moment, Start, Victim};

const LINES_AT_ONCE: usize = 250;
const WORDS: u32 = 3000;

pub struct Trial {
    job: Job,
    rng: fastrand::Rng,
    source: Topic,
    tally: Topic,
    lines: Vec<String>,
    /// Of the last start.
    log: NamedTempFile,
    kills: u32,
    kills_in_writes: u32,
    _redis: Server,
}

impl Trial {
    pub fn new(keep: Keep, seed: u64) -> Self {
        let (source, tally, redis) = (Topic::new(4), Topic::new(3), Server::up("redis"));
        Self {
            job: Job {
                brokers: source.brokers.clone(),
                source: source.name.clone(),
                tally: tally.name.clone(),
                redis: redis.export("REDIS_URL").to_owned(),
                files: format!("{}/{}", shared("HDFS_URL"), source.name),
                keep,
            },
            rng: fastrand::Rng::with_seed(seed),
            source,
            tally,
            lines: Vec::new(),
            log: NamedTempFile::new().unwrap(),
            kills: 0,
            kills_in_writes: 0,
            _redis: redis,
        }
    }

    /// Starts the job and has it killed, this many times.
    pub fn crash(&mut self, times: u32) {
        for _ in 0..times {
            let checkpoint = self.rng.u32(1..=4);
            let (moment, longest) = match self.kills % 5 {
                0 => (Moment::Stored(checkpoint), 500_000),
                1 => (Moment::Writing(checkpoint), 2_000),
                2 => (Moment::Stored(checkpoint), 5_000),
                3 => (Moment::Opened, 600_000),
                _ => (Moment::Stored(checkpoint + 1), 40_000),
            };
            let delay = Duration::from_micros(self.rng.u64(..longest));
            let status = self.run(Some(Doom { moment, delay }), |_| false).unwrap();
            let log = self.log();
            assert_eq!(status.signal(), Some(Signal::KILL.as_raw()), "{log}");
            self.kills += 1;
            let last = log.lines().last().unwrap_or_default();
            self.kills_in_writes += u32::from(last.starts_with("writing"));
        }
    }

    /// Runs the job until it ends, or until `is_enough` says so of its log and it is killed.
    pub fn run_until(&mut self, is_enough: impl FnMut(&str) -> bool) -> Option<ExitStatus> {
        let doom = Doom {
            moment: Moment::Stored(u32::MAX),
            delay: Duration::ZERO,
        };
        self.run(Some(doom), is_enough)
    }

    fn run(
        &mut self,
        doom: Option<Doom>,
        mut is_enough: impl FnMut(&str) -> bool,
    ) -> Option<ExitStatus> {
        let widths = [5, 4, 2, 4, 3].map(|most| self.rng.usize(1..=most));
        let start = Start { widths, doom };
        println!("{start:?}");
        self.log = NamedTempFile::new().unwrap();
        let mut victim = Victim::spawn(&self.job, start, self.log.reopen().unwrap());
        let mut status = None;
        eventually("the run ends", || {
            // Only a change is worth a checkpoint.
            if doom.is_some() && self.log().contains("opened") {
                self.feed();
            }
            status = victim.0.try_wait().unwrap();
            status.is_some() || is_enough(&self.log())
        });
        status
    }

    pub fn log(&self) -> String {
        fs::read_to_string(&self.log).unwrap()
    }

    fn feed(&mut self) {
        let first = self.lines.len();
        self.lines.extend((first..first + LINES_AT_ONCE).map(|id| {
            let mut rng = fastrand::Rng::with_seed(id as u64);
            format!("{id} a{} b{}", rng.u32(..10), rng.u32(..WORDS))
        }));
        self.source.fill(&self.lines[first..]);
    }

    /// Lets the job finish, and holds each output against the input.
    pub fn check(mut self) {
        let status = self.run(None, |_| false).unwrap();
        assert!(status.success(), "{}", self.log());
        assert_eq!(self.source.committed(&self.source.name), self.source.ends());

        let mut due = BTreeMap::<String, u64>::new();
        for word in self.lines.iter().flat_map(|line| line.split(' ').skip(1)) {
            *due.entry(word.to_owned()).or_default() += 1;
        }
        let mut redis = Client::open(self.job.redis.as_str()).unwrap();
        assert_same(
            "Redis",
            redis.hgetall::<_, BTreeMap<_, _>>(HASH).unwrap(),
            &due,
        );

        let mut reached = BTreeMap::<String, u64>::new();
        let records = self.tally.records();
        for record in &records {
            let word = record.key_view::<str>().unwrap().unwrap();
            let count = reached.entry(word.to_owned()).or_default();
            *count += 1;
            let found = record.payload_view::<str>().unwrap().unwrap();
            assert_eq!(
                found,
                count.to_string(),
                "the next count of {word} in Kafka"
            );
        }
        assert_same("Kafka", reached, &due);

        let mut filed = BTreeMap::new();
        for line in self.filed().lines() {
            *filed.entry(line.to_owned()).or_default() += 1;
        }
        let once = self.lines.iter().map(|line| (line.clone(), 1));
        assert_same("HDFS", filed, &once.collect());

        println!(
            "{} lines are exact after {} kills; {} came while a checkpoint was written, and {} records were in transactions that a kill cut short",
            self.lines.len(),
            self.kills,
            self.kills_in_writes,
            self.tally.records_with_aborted().len() - records.len()
        );
    }

    /// The text of all files, after checking that none is left hidden.
    fn filed(&self) -> String {
        let hdfs = ClientBuilder::new()
            .with_url(shared("HDFS_URL"))
            .build()
            .unwrap();
        let folder = format!("/{}", self.source.name);
        let mut text = String::new();
        for file in hdfs.list_status(&folder, true).unwrap() {
            assert!(!file.path.contains("/."), "{} is left", file.path);
            let mut bytes = vec![0; file.length];
            hdfs.read(&file.path)
                .unwrap()
                .read_exact(&mut bytes)
                .unwrap();
            text += str::from_utf8(&bytes).unwrap();
        }
        text
    }
}

#[track_caller]
fn assert_same(place: &str, found: BTreeMap<String, u64>, due: &BTreeMap<String, u64>) {
    for key in found.keys().chain(due.keys()) {
        assert_eq!(found.get(key), due.get(key), "{key:?} in {place}");
    }
}
