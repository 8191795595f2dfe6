//! The process under test: this test program again, running a topology that writes to all three servers.

use std::process::{Child, Command, Stdio};
use std::time::Duration;
use std::{env, fmt, fs, io, thread};

use rustix::process::{Signal, getpid, kill_process};
use serde::{Deserialize, Serialize};
use stormy::Control;
use stormy::checkpoint::{LocalDirectory, Store};
use stormy::prelude::*;
use stormy_hdfs::{HdfsSink, HdfsStore};
use stormy_kafka::Kafka;
use stormy_redis::Redis;

use crate::usage::Usage;

const ORDERS: &str = "STORMY_CRASH_VICTIM";
/// The hash that is given each word's latest count.
pub const COUNTS: &str = "counts";
/// The hash in which Redis does the counting.
pub const SUMS: &str = "sums";

/// What stays the same from one start to the next.
#[derive(Clone, Serialize, Deserialize)]
pub struct Job {
    pub brokers: String,
    pub source: String,
    /// The topic that gets every count that a word passes through.
    pub tally: String,
    pub redis: String,
    pub files: String,
    pub keep: Keep,
}

/// Where checkpoints go.
#[derive(Clone, Serialize, Deserialize)]
pub enum Keep {
    Directory(String),
    Hdfs(String),
    Redis(String),
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Start {
    /// Of the spout, the counter, and the Redis, Kafka and HDFS sinks.
    pub widths: [usize; 5],
    pub fate: Fate,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Fate {
    /// It reads to the end of its topic.
    Finishes,
    Dies(Doom),
    /// It prints its [`Usage`] twice a second, and stops when its standard input closes.
    Endures,
}

impl Fate {
    pub fn doom(self) -> Option<Doom> {
        match self {
            Self::Dies(doom) => Some(doom),
            _ => None,
        }
    }
}

/// SIGKILL comes this long after a moment.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Doom {
    pub moment: Moment,
    pub delay: Duration,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Moment {
    /// It has its store, and begins to recover.
    Opened,
    /// This checkpoint of the run, counting from 1, is about to be written.
    Writing(u32),
    /// That is stored, and the commits begin.
    Stored(u32),
}

/// Gets SIGKILL when dropped.
pub struct Victim(pub Child);

impl Victim {
    /// The calling test must begin with [`take_over`].
    pub fn spawn(job: &Job, start: Start, log: fs::File) -> Self {
        let child = Command::new(env::current_exe().unwrap())
            .args(["--exact", thread::current().name().unwrap(), "--nocapture"])
            .arg("--include-ignored")
            .env(ORDERS, serde_json::to_string(&(job, start)).unwrap())
            // What glibc caches for each thread would count as heap in use.
            .env("GLIBC_TUNABLES", "glibc.malloc.tcache_count=0")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(log)
            .spawn();
        Self(child.unwrap())
    }
}

impl Drop for Victim {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// Never returns in a victim.
pub fn take_over() {
    let Ok(orders) = env::var(ORDERS) else { return };
    let (job, start) = serde_json::from_str(&orders).unwrap();
    let outcome = run(&job, start).inspect_err(|error| eprintln!("{error}"));
    std::process::exit(outcome.is_err().into());
}

fn run(job: &Job, Start { widths, fate }: Start) -> Result<()> {
    let (kafka, redis) = (Kafka::new(&job.brokers), Redis::new(&job.redis)?);
    let store: Box<dyn Store> = match &job.keep {
        Keep::Directory(path) => Box::new(LocalDirectory::new(path)),
        Keep::Hdfs(url) => Box::new(HdfsStore::new(url.as_str())),
        Keep::Redis(url) => Box::new(Redis::new(url)?.checkpoints("crash")?),
    };
    let mut subscription = kafka.subscribe(&job.source, [&job.source]);
    if matches!(fate, Fate::Finishes) {
        subscription = subscription.until_end();
    }
    let endures = matches!(fate, Fate::Endures);
    let interval = Duration::from_millis(if endures { 1000 } else { 100 });
    let topology = topology! {
        spout lines[widths[0]] = subscription.clone().text();
        bolt split = Split;
        bolt count[widths[1]] = Count;
        bolt latest[widths[2]] = redis.hash(COUNTS).store();
        bolt sum[widths[2]] = redis.hash(SUMS).increment();
        bolt tally[widths[3]] = kafka.sink(&job.tally).keyed().transactional("crash");
        bolt file[widths[4]] = HdfsSink::new(job.files.as_str()).rotate_after(3 * interval);

        lines -> shuffle -> split -> fields(key) -> count;
        split -> shuffle -> sum;
        count -> fields(key) -> latest;
        count -> fields(key) -> tally;
        lines -> select(value) -> shuffle -> file;
    }
    .state_store(Trapped {
        store,
        doom: fate.doom(),
        writes: 0,
    })
    .checkpoint_interval(interval);
    if endures {
        tracing_subscriber::fmt()
            .with_writer(io::stderr)
            .with_ansi(false)
            .init();
        thread::spawn(|| {
            loop {
                println!("{}", serde_json::to_string(&Usage::now()).unwrap());
                thread::sleep(Duration::from_millis(500));
            }
        });
        let control = topology.control();
        thread::spawn(move || {
            io::stdin().lines().for_each(drop);
            control.stop();
        });
    }
    topology.run()?;
    Ok(())
}

/// Passes over a line's first word, which is its number.
#[bolt(input(value: str), output(key: str, value: u64))]
struct Split;

impl Bolt for Split {
    fn execute(&mut self, input: Input<Self>, out: &mut Output<Self>) -> Result<()> {
        input
            .value
            .split(' ')
            .skip(1)
            .for_each(|it| out.emit((it, 1)));
        Ok(())
    }
}

#[bolt(input(key: str), output(key: str, value: u64), key(key))]
struct Count;

impl KeyedBolt for Count {
    type State = u64;

    fn execute(
        &mut self,
        input: Input<Self>,
        seen: &mut u64,
        out: &mut Output<Self>,
    ) -> Result<()> {
        *seen += 1;
        out.emit((input.key, *seen));
        Ok(())
    }
}

/// A real store, which tells the time of the doom.
struct Trapped {
    store: Box<dyn Store>,
    doom: Option<Doom>,
    writes: u32,
}

impl Trapped {
    fn reach(&self, moment: Moment) {
        if let Some(doom) = self.doom.filter(|doom| doom.moment == moment) {
            thread::spawn(move || {
                thread::sleep(doom.delay);
                kill_process(getpid(), Signal::KILL).unwrap();
            });
        }
    }
}

impl Store for Trapped {
    fn open(&mut self, control: &Control) -> Result<()> {
        self.store.open(control)?;
        eprintln!("opened");
        self.reach(Moment::Opened);
        Ok(())
    }

    fn list(&mut self) -> Result<Vec<String>> {
        self.store.list()
    }

    fn read(&mut self, name: &str) -> Result<Vec<u8>> {
        self.store.read(name)
    }

    fn write(&mut self, name: &str, pieces: &[&[u8]]) -> Result<()> {
        self.writes += 1;
        self.reach(Moment::Writing(self.writes));
        eprintln!("writing {name}");
        self.store.write(name, pieces)?;
        eprintln!("stored {name}");
        self.reach(Moment::Stored(self.writes));
        Ok(())
    }

    fn remove(&mut self, name: &str) -> Result<()> {
        self.store.remove(name)
    }
}

impl fmt::Display for Trapped {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.store.fmt(f)
    }
}
