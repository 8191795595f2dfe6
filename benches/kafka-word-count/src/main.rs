//! `kafka-word-count FILE COMMAND...` times a topology that counts a topic's words into Redis.
//!
//! The topology first counts some of FILE's lines, which leaves out its start-up and lets a JIT
//! compiler warm up. The timed lines are written in a transaction, so they appear all at once and
//! writing them costs the topology nothing. The clock runs from the commit until Redis holds the
//! right count of every word. Prints thousands of words per second, then the hash.

mod topic;
mod topology;

use std::collections::BTreeMap;
use std::env;
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use redis::{Commands, Connection};

use topic::Topic;
use topology::Topology;

const HASH: &str = "wordCount";
const WARM_UP_LINES: usize = 30_000;
const TIMED_LINES: usize = 50_000;
/// Reading the whole hash holds Redis up, so only this many frequent words are polled.
const WATCHED_WORDS: usize = 32;
const POLL_INTERVAL: Duration = Duration::from_millis(5);
const PATIENCE: Duration = Duration::from_secs(180);

type Counts = BTreeMap<String, u64>;

fn main() -> Result<()> {
    let arguments: Vec<_> = env::args().skip(1).collect();
    let [file, program, options @ ..] = &arguments[..] else {
        bail!("usage: kafka-word-count FILE COMMAND...");
    };
    let brokers = env::var("KAFKA_BROKERS").context("KAFKA_BROKERS")?;
    let url = env::var("REDIS_URL").context("REDIS_URL")?;
    let lines = BufReader::new(File::open(file).with_context(|| format!("cannot open {file}"))?)
        .lines()
        .take(WARM_UP_LINES + TIMED_LINES)
        .collect::<Result<Vec<_>, _>>()?;
    ensure!(
        lines.len() == WARM_UP_LINES + TIMED_LINES,
        "{file} has too few lines"
    );
    let (warm_up, timed) = lines.split_at(WARM_UP_LINES);

    let mut redis = redis::Client::open(url.as_str())?.get_connection()?;
    redis.del::<_, ()>(HASH)?;
    let topic = Topic::new(&brokers)?;
    topic.stage(warm_up)?;
    topic.release()?;
    let flags = [
        "--brokers",
        &brokers,
        "--topic",
        topic.name(),
        "--redis",
        &url,
    ];
    let mut topology = Topology::start(program, options, &flags)?;
    wait_for(&count(warm_up), &mut redis, &mut topology)?;

    let expected = count(&lines);
    topic.stage(timed)?;
    let start = Instant::now();
    topic.release()?;
    let time = wait_for(&expected, &mut redis, &mut topology)? - start;
    drop(topology);

    let words: u64 = count(timed).values().sum();
    println!("{}", words as f64 / 1e3 / time.as_secs_f64());
    for (word, count) in redis.hgetall::<_, Counts>(HASH)? {
        println!("{word}\t{count}");
    }
    Ok(())
}

fn count(lines: &[String]) -> Counts {
    let mut counts = Counts::new();
    for word in lines.iter().flat_map(|line| line.split_ascii_whitespace()) {
        *counts.entry(word.to_owned()).or_default() += 1;
    }
    counts
}

/// Returns when the hash was first seen to equal `expected`.
fn wait_for(expected: &Counts, redis: &mut Connection, topology: &mut Topology) -> Result<Instant> {
    let mut by_frequency = Vec::from_iter(expected);
    by_frequency.sort_unstable_by_key(|&(_, count)| std::cmp::Reverse(count));
    let (words, finals): (Vec<&String>, Vec<u64>) =
        by_frequency.into_iter().take(WATCHED_WORDS).unzip();

    let deadline = Instant::now() + PATIENCE;
    while Instant::now() < deadline {
        topology.check_running()?;
        let seen: Vec<Option<u64>> = redis.hmget(HASH, &words)?;
        let now = Instant::now();
        if seen.into_iter().flatten().eq(finals.iter().copied())
            && redis.hgetall::<_, Counts>(HASH)? == *expected
        {
            return Ok(now);
        }
        thread::sleep(POLL_INTERVAL);
    }
    let total = |counts: &Counts| counts.values().sum::<u64>();
    let (found, due) = (total(&redis.hgetall(HASH)?), total(expected));
    bail!("{HASH} is still wrong after {PATIENCE:?}: its counts add up to {found}, for {due} words")
}
