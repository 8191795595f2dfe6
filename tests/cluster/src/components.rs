//! The spouts and bolts of the topology.

use std::collections::{HashMap, VecDeque};
use std::fmt::Display;
use std::fs::File;
use std::io::Write;
use std::marker::PhantomData;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};
use stormy::OwnedRow;
use stormy::prelude::*;

pub const NUMBERS: u64 = 3000;
pub const JOBS: u64 = 501;
pub const TIMES: i64 = 2000;
const FLOOD: u32 = 8000;

/// One task's lines, which appear as the file `COMPONENT.TASK` when it has ended.
pub struct Notes(&'static Path, PathBuf, Vec<u8>);

impl Notes {
    fn new(folder: &'static Path) -> Self {
        Self(folder, PathBuf::new(), Vec::new())
    }

    fn open(&mut self, context: &Context) -> Result<()> {
        self.1 = self
            .0
            .join(format!("{}.{}", context.component(), context.task_index()));
        Ok(())
    }

    fn add(&mut self, line: impl Display) -> Result<()> {
        Ok(writeln!(self.2, "{line}")?)
    }

    fn close(&mut self) -> Result<()> {
        let unfinished = self.1.with_added_extension("part");
        File::create(&unfinished)?.write_all(&self.2)?;
        Ok(std::fs::rename(unfinished, &self.1)?)
    }
}

fn micros() -> Result<u128> {
    Ok(SystemTime::UNIX_EPOCH.elapsed()?.as_micros())
}

/// Its two tasks emit the even and the odd numbers.
#[spout(output(number: u64, ten: u64, sender: usize), id = u64)]
pub struct Numbers(Notes, u64);

impl Numbers {
    pub fn new(folder: &'static Path) -> Self {
        Self(Notes::new(folder), 0)
    }
}

impl Spout for Numbers {
    fn open(&mut self, context: &Context) -> Result<()> {
        self.1 = context.task_index() as u64;
        self.0.open(context)
    }

    fn next_tuple(&mut self, out: &mut Output<Self>) -> Result<Next> {
        let number = self.1;
        if number >= NUMBERS {
            return Ok(Next::Done);
        }
        self.1 += 2;
        out.emit_tracked(number, (number, number / 10, number as usize % 2));
        Ok(Next::More)
    }

    fn ack(&mut self, number: u64) -> Result<()> {
        self.0.add(number)
    }

    fn close(&mut self) -> Result<()> {
        self.0.close()
    }
}

/// Notes each number, and refuses one that is out of its sender's order.
#[bolt(input(number: u64, sender: usize))]
pub struct Witness(Notes, HashMap<usize, u64>);

impl Witness {
    pub fn new(folder: &'static Path) -> Self {
        Self(Notes::new(folder), HashMap::new())
    }
}

impl Bolt for Witness {
    fn prepare(&mut self, context: &Context) -> Result<()> {
        self.0.open(context)
    }

    fn execute(&mut self, input: Input<Self>, _: &mut Output<Self>) -> Result<()> {
        match self.1.insert(input.sender, input.number) {
            Some(before) if before >= input.number => Err(format!("it came after {before}").into()),
            _ => self.0.add(input.number),
        }
    }

    fn finish(&mut self, _: &mut Output<Self>) -> Result<()> {
        self.0.close()
    }
}

#[bolt(input(number: u64, sender: usize), output(number: u64, sender: usize), direct)]
pub struct Aim;

impl Bolt for Aim {
    fn execute(&mut self, input: Input<Self>, out: &mut Output<Self>) -> Result<()> {
        out.emit_direct(
            input.number as usize % out.tasks(),
            (input.number, input.sender),
        );
        Ok(())
    }
}

/// Replays what fails.
#[spout(output(job: u64, attempt: u8), id = (u64, u8))]
pub struct Jobs(Notes, VecDeque<(u64, u8)>);

impl Jobs {
    pub fn new(folder: &'static Path) -> Self {
        Self(Notes::new(folder), (0..JOBS).map(|job| (job, 1)).collect())
    }
}

impl Spout for Jobs {
    fn open(&mut self, context: &Context) -> Result<()> {
        self.0.open(context)
    }

    fn next_tuple(&mut self, out: &mut Output<Self>) -> Result<Next> {
        let Some(job) = self.1.pop_front() else {
            return Ok(Next::Done);
        };
        out.emit_tracked(job, job);
        Ok(Next::More)
    }

    fn ack(&mut self, (job, _): (u64, u8)) -> Result<()> {
        self.0.add(format_args!("ack {job}"))
    }

    fn fail(&mut self, (job, attempt): (u64, u8), cause: &Failure) -> Result<()> {
        self.1.push_back((job, attempt + 1));
        self.0.add(format_args!("fail {job} {cause}"))
    }

    fn close(&mut self) -> Result<()> {
        self.0.close()
    }
}

#[bolt(async, input(job: u64, attempt: u8), output(job: u64, attempt: u8))]
pub struct Relay;

impl AsyncBolt for Relay {
    async fn execute(&self, input: Input<'_, Self>, out: &mut Output<Self>) -> Result<()> {
        out.emit((input.job, input.attempt));
        Ok(())
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Label {
    Plain(u64),
    Fancy { lines: Vec<String> },
}

pub fn parcel(job: u64) -> (Label, Option<String>, Vec<u8>) {
    let label = if job.is_multiple_of(200) {
        Label::Plain(job)
    } else {
        Label::Fancy {
            lines: vec!["ü\n".into(); 2],
        }
    };
    // The largest is more than a frame or a lane takes.
    (
        label,
        (job > 0).then(|| "é".repeat(job as usize * 3000)),
        vec![0xff; job as usize / 100],
    )
}

/// Fails every seventh job once, and cannot do the thirteenth.
#[bolt(input(job: u64, attempt: u8), output(job: u64, attempt: u8), stream(parcels(label: Label, text: Option<str>, bytes: [u8])))]
pub struct Flaky;

impl Bolt for Flaky {
    fn execute(&mut self, input: Input<Self>, out: &mut Output<Self>) -> Result<()> {
        match (input.job, input.attempt) {
            (13, _) => return Err("unlucky".into()),
            (job, 1) if job % 7 == 0 => input.fail_with("not yet"),
            (job, attempt) => {
                if job % 100 == 0 {
                    println!("job {job} is on standard output");
                    let (label, text, bytes) = parcel(job);
                    out.parcels.emit((label, text.as_deref(), bytes));
                }
                out.emit((job, attempt));
            }
        }
        Ok(())
    }
}

/// Holds every job until it is flushed, and then emits each anchored to itself.
#[bolt(input(job: u64, attempt: u8), output(job: u64, attempt: u8))]
#[derive(Default)]
pub struct OnFlush(Vec<((u64, u8), Held)>);

impl Bolt for OnFlush {
    fn execute(&mut self, input: Input<Self>, _: &mut Output<Self>) -> Result<()> {
        self.0.push(((input.job, input.attempt), input.hold()));
        Ok(())
    }

    fn flush(&mut self, out: &mut Output<Self>) -> Result<()> {
        for (job, held) in self.0.drain(..) {
            out.anchored([&held]).emit(job);
            held.ack();
        }
        Ok(())
    }
}

/// Settles its jobs only on a tick, and drops the first attempt at job 5.
#[bolt(input(job: u64, attempt: u8))]
#[derive(Default)]
pub struct OnTick(Vec<(bool, Held)>);

impl Bolt for OnTick {
    fn execute(&mut self, input: Input<Self>, _: &mut Output<Self>) -> Result<()> {
        self.0
            .push(((input.job, input.attempt) != (5, 1), input.hold()));
        Ok(())
    }

    fn tick_interval(&self) -> Option<Duration> {
        Some(Duration::from_millis(20))
    }

    fn tick(&mut self, _: &mut Output<Self>) -> Result<()> {
        self.0
            .drain(..)
            .filter(|(is_done, _)| *is_done)
            .for_each(|(_, held)| held.ack());
        Ok(())
    }
}

/// Notes each tuple whole.
#[bolt(input = S)]
pub struct Note<S: Schema>(Notes, PhantomData<fn(S)>);

impl<S: Schema> Note<S> {
    pub fn new(folder: &'static Path) -> Self {
        Self(Notes::new(folder), PhantomData)
    }
}

impl<S: Schema<Values: std::fmt::Debug>> Bolt for Note<S> {
    fn prepare(&mut self, context: &Context) -> Result<()> {
        self.0.open(context)
    }

    fn execute(&mut self, input: Input<Self>, _: &mut Output<Self>) -> Result<()> {
        self.0
            .add(format_args!("{:?}", S::into_values(input.row())))
    }

    fn finish(&mut self, _: &mut Output<Self>) -> Result<()> {
        self.0.close()
    }
}

#[spout(output(key: i64, time: i64), event_time(time))]
pub struct Times(pub i64);

impl Spout for Times {
    fn next_tuple(&mut self, out: &mut Output<Self>) -> Result<Next> {
        out.emit((self.0 % 5, self.0));
        self.0 += 1;
        Ok(if self.0 < TIMES {
            Next::More
        } else {
            Next::Done
        })
    }
}

#[bolt(input(key: i64, time: i64), output(key: i64, start: i64, count: usize), key(key), window(time))]
pub struct Windowed;

impl WindowBolt for Windowed {
    type State = Vec<OwnedRow<WindowedInput>>;

    fn windows(&self) -> Windows<Self::State> {
        Windows::tumbling(Duration::from_millis(100))
    }

    fn add(&mut self, input: Input<Self>, tuples: &mut Self::State) -> Result<()> {
        tuples.push(OwnedRow::new(input.row()));
        Ok(())
    }

    fn fire(
        &mut self,
        key: Key<Self>,
        window: Window,
        tuples: Self::State,
        out: &mut Output<Self>,
    ) -> Result<()> {
        out.emit((key.key, window.start, tuples.len()));
        Ok(())
    }
}

#[bolt(left(key: i64, time: i64), right(key: i64, time: i64), key(key), window(time), output(left: i64, right: i64))]
pub struct Joined;

impl JoinBolt for Joined {
    fn join(&self) -> Join {
        Join::interval(Duration::ZERO, Duration::from_millis(6))
    }

    fn pair(
        &mut self,
        left: &Left<Self>,
        right: &Right<Self>,
        out: &mut Output<Self>,
    ) -> Result<()> {
        if left.time != right.time {
            out.emit((left.time, right.time));
        }
        Ok(())
    }
}

/// Emits far more than all queues hold, and notes when it got to the end.
#[spout(output(ballast: [u8]))]
pub struct Flood(Notes, String, u32);

impl Flood {
    pub fn new(folder: &'static Path, motto: String) -> Self {
        Self(Notes::new(folder), motto, FLOOD)
    }
}

impl Spout for Flood {
    fn open(&mut self, context: &Context) -> Result<()> {
        self.0.open(context)
    }

    fn next_tuple(&mut self, out: &mut Output<Self>) -> Result<Next> {
        out.emit([0; 1000]);
        self.2 -= 1;
        if self.2 > 0 {
            return Ok(Next::More);
        }
        self.0.add(micros()?)?;
        self.0.add(&self.1)?;
        self.0.close().map(|()| Next::Done)
    }
}

/// Blocks on its first tuple, and notes when it went on.
#[bolt(input(ballast: [u8]))]
pub struct Dam(Notes, u32);

impl Dam {
    pub fn new(folder: &'static Path) -> Self {
        Self(Notes::new(folder), 0)
    }
}

impl Bolt for Dam {
    fn prepare(&mut self, context: &Context) -> Result<()> {
        self.0.open(context)
    }

    fn execute(&mut self, _: Input<Self>, _: &mut Output<Self>) -> Result<()> {
        self.1 += 1;
        if self.1 > 1 {
            return Ok(());
        }
        std::thread::sleep(Duration::from_millis(500));
        self.0.add(micros()?)
    }

    fn finish(&mut self, _: &mut Output<Self>) -> Result<()> {
        assert_eq!(self.1, FLOOD);
        self.0.close()
    }
}
