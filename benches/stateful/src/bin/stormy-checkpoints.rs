//! A count per key, with the arguments `STEP KEYS STATE_DIR`. Every tuple is a tracked message.
//!
//! | Step | Figure |
//! |---|---|
//! | `flow`, `flow-unsaved` | The rate of a long run, with a checkpoint every second or with none |
//! | `save-time`, `save-memory` | Per key, of the one checkpoint that a stop takes |
//! | `restore-time`, `restore-memory` | Per key, of starting from that checkpoint |

use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use stormy::Topology;
use stormy::prelude::*;
use workloads::source;

/// In a long run. Every key changes between any two checkpoints, which is the worst case.
const TUPLES_PER_KEY: u64 = 250;
const BATCH: u64 = 1024;

static ACKED: AtomicU64 = AtomicU64::new(0);
static RIGHT_COUNTS: AtomicU64 = AtomicU64::new(0);
/// When the last task had all its state and input, and the peak of memory until then.
static READY: Mutex<Option<(Instant, f64)>> = Mutex::new(None);

#[derive(Clone, Copy)]
struct Job {
    keys: u64,
    tuples_per_key: u64,
    /// What a spout says once it has emitted its share.
    at_end: Next,
}

/// Goes round its share of the keys.
#[spout(output(key: u64), id = u64, state(emitted))]
struct Keys {
    job: Job,
    first: u64,
    len: u64,
    emitted: u64,
    acked: u64,
}

impl Spout for Keys {
    fn open(&mut self, context: &Context) -> Result<()> {
        let boundary = |task: usize| self.job.keys * task as u64 / context.task_count() as u64;
        self.first = boundary(context.task_index());
        self.len = boundary(context.task_index() + 1) - self.first;
        Ok(())
    }

    fn next_tuple(&mut self, out: &mut Output<Self>) -> Result<Next> {
        if self.emitted == self.len * self.job.tuples_per_key {
            ACKED.fetch_add(std::mem::take(&mut self.acked), Relaxed);
            return Ok(self.job.at_end);
        }
        let at = self.emitted % self.len;
        for key in self.first + at..self.first + self.len.min(at + BATCH) {
            out.emit_tracked(key, key);
            self.emitted += 1;
        }
        Ok(Next::More)
    }

    fn ack(&mut self, _: u64) -> Result<()> {
        self.acked += 1;
        Ok(())
    }
}

#[bolt(input(key: u64), key(key))]
struct Count {
    expected: u64,
    right: u64,
}

impl KeyedBolt for Count {
    type State = u64;

    fn execute(&mut self, _: Input<Self>, count: &mut u64, _: &mut Output<Self>) -> Result<()> {
        *count += 1;
        Ok(())
    }

    fn finish(&mut self, _: Key<Self>, count: &mut u64, _: &mut Output<Self>) -> Result<()> {
        if self.right == 0 {
            *READY.lock().unwrap() = Some((Instant::now(), peak_bytes()?));
        }
        self.right += u64::from(*count == self.expected);
        Ok(())
    }

    fn cleanup(&mut self) -> Result<()> {
        RIGHT_COUNTS.fetch_add(self.right, Relaxed);
        Ok(())
    }
}

fn count(job: Job) -> Topology<'static, 'static> {
    let cores = stormy::cores();
    topology! {
        spout keys[cores] = move Keys { job, first: 0, len: 0, emitted: 0, acked: 0 };
        bolt count[cores] = move Count { expected: job.tuples_per_key, right: 0 };

        keys -> fields(key) -> count;
    }
}

fn peak_bytes() -> Result<f64> {
    Ok(workloads::memory::peak_bytes()?)
}

/// Returns how many keys ended with the right count.
fn flow(keys: u64, state_dir: Option<&str>) -> Result<u64> {
    let topology = count(Job {
        keys,
        tuples_per_key: TUPLES_PER_KEY,
        at_end: Next::Done,
    });
    let report = match state_dir {
        Some(path) => topology.state_dir(path).run()?,
        None => topology.run()?,
    };
    let taken = report.checkpoint.map(|last| last.number);
    if taken.is_some_and(|taken| taken < report.elapsed.as_secs()) {
        return Err("there was not a checkpoint every second".into());
    }
    source::print_rate(keys * TUPLES_PER_KEY, report.elapsed);
    Ok(RIGHT_COUNTS.load(Relaxed))
}

/// Gives each key one tuple, and takes no checkpoint before the end.
fn fill(keys: u64, state_dir: &str, at_end: Next) -> Topology<'static, 'static> {
    let job = Job {
        keys,
        tuples_per_key: 1,
        at_end,
    };
    (count(job).state_dir(state_dir)).checkpoint_interval(Duration::MAX)
}

/// Returns the time, the peak of memory, and how many keys the checkpoint has.
fn save(keys: u64, state_dir: &str) -> Result<(Duration, f64, u64)> {
    let run = fill(keys, state_dir, Next::Idle).start()?;
    while ACKED.load(Relaxed) < keys && !run.is_finished() {
        std::thread::sleep(Duration::from_millis(1));
    }
    let start = Instant::now();
    run.stop();
    let checkpoint = run.join()?.checkpoint.ok_or("there is no checkpoint")?;
    Ok((checkpoint.taken - start, peak_bytes()?, checkpoint.keys))
}

/// Returns the time, the peak of memory, and how many keys have the right count.
fn restore(keys: u64, state_dir: &str) -> Result<(Duration, f64, u64)> {
    let start = Instant::now();
    let report = fill(keys, state_dir, Next::Done).run()?;
    if report.components[0].total.emitted > 0 {
        return Err("the keys were counted again, not restored".into());
    }
    let (ready, bytes) = READY.lock().unwrap().ok_or("nothing was restored")?;
    Ok((ready - start, bytes, RIGHT_COUNTS.load(Relaxed)))
}

fn main() -> Result<()> {
    let [_, step, keys, state_dir] = &Vec::from_iter(std::env::args())[..] else {
        return Err("usage: STEP KEYS STATE_DIR".into());
    };
    let keys: u64 = keys.parse()?;
    let per_key = |(time, bytes, found): (Duration, f64, u64)| {
        let is_time = step.ends_with("time");
        let figure = if is_time {
            time.as_nanos() as f64
        } else {
            bytes
        };
        println!("{}", figure / keys as f64);
        found
    };
    let found = match step.as_str() {
        "flow" => flow(keys, Some(state_dir))?,
        "flow-unsaved" => flow(keys, None)?,
        "save-time" | "save-memory" => per_key(save(keys, state_dir)?),
        "restore-time" | "restore-memory" => per_key(restore(keys, state_dir)?),
        _ => return Err(format!("there is no step `{step}`").into()),
    };
    if found != keys {
        return Err(format!("only {found} of {keys} keys have their state").into());
    }
    println!("every key has its state");
    Ok(())
}
