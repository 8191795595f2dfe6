//! One job on real servers, which is started and killed again and again.

use std::fs;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::time::Duration;

use rustix::process::Signal;
use stormy_test_kafka::eventually;
use stormy_test_servers::{Server, shared};
use tempfile::NamedTempFile;

use crate::ledger::Ledger;
use crate::victim::{Doom, Fate, Keep, Moment, Start, Victim};

const LINES_AT_ONCE: usize = 250;

pub struct Trial {
    ledger: Ledger,
    rng: fastrand::Rng,
    /// Of the last start.
    log: NamedTempFile,
    kills: u32,
    kills_in_writes: u32,
    _redis: Server,
}

impl Trial {
    pub fn new(keep: Keep, seed: u64) -> Self {
        let (brokers, hdfs) = (shared("KAFKA_BROKERS"), shared("HDFS_URL"));
        let redis = Server::up("redis");
        Self {
            ledger: Ledger::new(&brokers, redis.export("REDIS_URL"), &hdfs, keep),
            rng: fastrand::Rng::with_seed(seed),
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
            let status = self
                .run(Fate::Dies(Doom { moment, delay }), |_| false)
                .unwrap();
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
        self.run(Fate::Dies(doom), is_enough)
    }

    fn run(&mut self, fate: Fate, mut is_enough: impl FnMut(&str) -> bool) -> Option<ExitStatus> {
        let widths = [5, 4, 2, 4, 3].map(|most| self.rng.usize(1..=most));
        let start = Start { widths, fate };
        println!("{start:?}");
        self.log = NamedTempFile::new().unwrap();
        let mut victim = Victim::spawn(&self.ledger.job, start, self.log.reopen().unwrap());
        let mut status = None;
        eventually("the run ends", || {
            // Only a change is worth a checkpoint.
            if fate.doom().is_some() && self.log().contains("opened") {
                self.ledger.feed(|fed| fed < LINES_AT_ONCE);
            }
            status = victim.0.try_wait().unwrap();
            status.is_some() || is_enough(&self.log())
        });
        status
    }

    pub fn log(&self) -> String {
        fs::read_to_string(&self.log).unwrap()
    }

    /// Lets the job finish, and checks its outputs.
    pub fn check(mut self) {
        let status = self.run(Fate::Finishes, |_| false).unwrap();
        assert!(status.success(), "{}", self.log());
        self.ledger.check();
        let Ledger { lines, tally, .. } = &self.ledger;
        println!(
            "{lines} lines are exact after {} kills; {} came while a checkpoint was written, and {} records were in transactions that a kill cut short",
            self.kills,
            self.kills_in_writes,
            tally.records_with_aborted().len() - tally.records().len()
        );
    }
}
