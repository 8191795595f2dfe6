//! Components that tests shape with closures, and ways to wait for a run.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use stormy::prelude::*;
use stormy::{FailureKind, Handle, Report, RunError, Topology};

/// Long enough that only a hang reaches it.
const PATIENCE: Duration = Duration::from_secs(60);

#[track_caller]
pub fn wait_until(mut condition: impl FnMut() -> bool) {
    let began = Instant::now();
    while !condition() {
        assert!(began.elapsed() < PATIENCE, "waited in vain");
        sleep(1);
    }
}

pub fn sleep(milliseconds: u64) {
    std::thread::sleep(Duration::from_millis(milliseconds));
}

#[track_caller]
pub fn join(handle: Handle) -> Result<Report, RunError> {
    wait_until(|| handle.is_finished());
    handle.join()
}

#[track_caller]
pub fn run(topology: Topology<'_, 'static>) -> Report {
    join(topology.start().unwrap()).unwrap()
}

#[track_caller]
pub fn error_of(topology: Topology<'_, 'static>) -> RunError {
    topology.start().map_or_else(Err, join).unwrap_err()
}

#[track_caller]
pub fn assert_mentions(text: impl ToString, parts: &[&str]) {
    let text = text.to_string();
    for part in parts {
        assert!(text.contains(part), "`{part}` is not in: {text}");
    }
}

pub fn sorted<T: Ord>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut items = Vec::from_iter(items);
    items.sort();
    items
}

/// What tasks have noted, in order.
pub struct Log<T>(Arc<Mutex<Vec<T>>>);

impl<T> Log<T> {
    pub fn new() -> Self {
        Self(Arc::default())
    }

    pub fn push(&self, entry: T) {
        self.entries().push(entry);
    }

    pub fn len(&self) -> usize {
        self.entries().len()
    }

    pub fn take(&self) -> Vec<T> {
        std::mem::take(&mut self.entries())
    }

    pub fn entries(&self) -> MutexGuard<'_, Vec<T>> {
        self.0.lock().unwrap()
    }

    #[track_caller]
    pub fn wait_for(&self, count: usize) {
        wait_until(|| self.len() >= count);
    }
}

impl<T> Clone for Log<T> {
    fn clone(&self) -> Self {
        Self(Arc::clone(&self.0))
    }
}

/// Keeps tasks blocked until it is opened.
#[derive(Clone)]
pub struct Gate(Log<()>);

impl Gate {
    pub fn new() -> Self {
        Self(Log::new())
    }

    pub fn open(&self) {
        self.0.push(());
    }

    pub fn pass(&self) {
        self.0.wait_for(1);
    }
}

/// What became of the messages of [`Numbers`].
#[derive(Clone)]
pub struct Fates {
    pub emitted: Log<u64>,
    pub acked: Log<u64>,
    pub failed: Log<(u64, Failure)>,
}

impl Fates {
    pub fn new() -> Self {
        Self {
            emitted: Log::new(),
            acked: Log::new(),
            failed: Log::new(),
        }
    }

    pub fn spout(&self, numbers: impl Iterator<Item = u64> + Send + 'static) -> Numbers {
        Numbers {
            numbers: Box::new(numbers),
            replays: None,
            at_end: Next::Done,
            fates: self.clone(),
        }
    }

    pub fn acks(&self) -> Vec<u64> {
        sorted(self.acked.entries().clone())
    }

    pub fn failures(&self) -> Vec<u64> {
        sorted(self.failed.entries().iter().map(|(id, _)| *id))
    }

    /// The kind and the bolt of each failure, in the order in which they came.
    pub fn causes(&self) -> Vec<(FailureKind, Option<&'static str>)> {
        let failed = self.failed.entries();
        failed
            .iter()
            .map(|(_, cause)| (cause.kind(), cause.bolt()))
            .collect()
    }

    #[track_caller]
    pub fn assert_each_settled_once(&self) {
        let settled = sorted(self.acks().into_iter().chain(self.failures()));
        assert_eq!(settled, sorted(self.emitted.entries().clone()));
    }
}

/// Emits each number as a message with that id.
#[spout(output(n: u64), id = u64)]
pub struct Numbers {
    numbers: Box<dyn Iterator<Item = u64> + Send>,
    replays: Option<VecDeque<u64>>,
    at_end: Next,
    fates: Fates,
}

impl Numbers {
    pub fn replaying(mut self) -> Self {
        self.replays = Some(VecDeque::new());
        self
    }

    pub fn never_done(mut self) -> Self {
        self.at_end = Next::Idle;
        self
    }
}

impl Spout for Numbers {
    fn next_tuple(&mut self, out: &mut Output<Self>) -> Result<Next> {
        let replay = self.replays.as_mut().and_then(VecDeque::pop_front);
        let Some(n) = replay.or_else(|| self.numbers.next()) else {
            return Ok(self.at_end);
        };
        self.fates.emitted.push(n);
        out.emit_tracked(n, n);
        Ok(Next::More)
    }

    fn ack(&mut self, id: u64) -> Result<()> {
        self.fates.acked.push(id);
        Ok(())
    }

    fn fail(&mut self, id: u64, cause: &Failure) -> Result<()> {
        self.fates.failed.push((id, cause.clone()));
        self.replays.iter_mut().for_each(|ids| ids.push_back(id));
        Ok(())
    }
}

/// Emits each number, untracked.
pub fn untracked(numbers: impl Iterator<Item = u64> + Send + 'static) -> Untracked {
    Untracked(Box::new(numbers))
}

#[spout(output(n: u64))]
pub struct Untracked(Box<dyn Iterator<Item = u64> + Send>);

impl Spout for Untracked {
    fn next_tuple(&mut self, out: &mut Output<Self>) -> Result<Next> {
        let Some(n) = self.0.next() else {
            return Ok(Next::Done);
        };
        out.emit(n);
        Ok(Next::More)
    }
}

type Execute = dyn FnMut(usize, Input<Step>, &mut Output<Step>) -> Result<()> + Send;

/// A bolt that is a closure.
#[bolt(input(n: u64), output(n: u64))]
pub struct Step {
    task: usize,
    execute: Box<Execute>,
}

impl Bolt for Step {
    fn prepare(&mut self, context: &Context) -> Result<()> {
        self.task = context.task_index();
        Ok(())
    }

    fn execute(&mut self, input: Input<Self>, out: &mut Output<Self>) -> Result<()> {
        (self.execute)(self.task, input, out)
    }
}

pub fn step(
    mut execute: impl FnMut(Input<Step>, &mut Output<Step>) -> Result<()> + Send + 'static,
) -> Step {
    Step {
        task: 0,
        execute: Box::new(move |_, input, out| execute(input, out)),
    }
}

/// Shows `look` its task's index and each number, and passes the number on.
pub fn inspect(mut look: impl FnMut(usize, u64) + Send + 'static) -> Step {
    Step {
        task: 0,
        execute: Box::new(move |task, input, out| {
            look(task, input.n);
            out.emit(input.n);
            Ok(())
        }),
    }
}

pub fn pass() -> Step {
    inspect(|_, _| {})
}

/// Notes each number, and passes it on.
pub fn record(log: &Log<u64>) -> Step {
    let log = log.clone();
    inspect(move |_, n| log.push(n))
}

/// Fails the numbers that `is_bad` picks, and passes the others on.
pub fn fail_if(mut is_bad: impl FnMut(u64) -> bool + Send + 'static) -> Step {
    step(move |input, out| {
        if is_bad(input.n) {
            input.fail();
        } else {
            out.emit(input.n);
        }
        Ok(())
    })
}

/// Hands a guard for each tuple to the test.
pub fn hand_over(guards: &Log<(u64, Held)>) -> Step {
    let guards = guards.clone();
    step(move |input, _| {
        guards.push((input.n, input.hold()));
        Ok(())
    })
}

/// Notes its first number, and blocks on it until the gate opens.
pub fn stuck(gate: &Gate, reached: &Log<u64>) -> Step {
    let (gate, reached) = (gate.clone(), reached.clone());
    inspect(move |_, n| {
        reached.push(n);
        gate.pass();
    })
}
