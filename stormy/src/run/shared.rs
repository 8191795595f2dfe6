//! The state that a run's threads share. All of it is read and written per batch, not per tuple.

use std::any::{Any, TypeId};
use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, AtomicI64, AtomicU64, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, OnceLock, PoisonError, Weak};
use std::time::Instant;

use super::clock::Clock;
use super::doorbell::Doorbell;
use super::meters::Meters;
use super::meters::custom::Registry;
use super::meters::queues::EdgeProbe;
use super::metronome::{Metronome, Slice};
use super::report::CheckpointReport;
use super::settings::Settings;
use crate::error::{Failure, Place, Result, RunError};

/// A run, from before it starts until after it ends.
#[derive(Default)]
pub(crate) struct Run {
    pub roster: OnceLock<Roster>,
    pub supervisor: Doorbell,
    pub metronome: Metronome,
    pub clock: Clock,
    pub paused: Flag,
    pub stopping: Flag,
    /// Set before any unfinished work is dropped, so that a spout never takes that for an ack.
    pub aborted: Flag,
    /// Whether a stop kept a spout from reaching the end of its input.
    pub cut_short: Flag,
    /// How many spout tasks have not said that they are done.
    pub spouts_with_input: AtomicUsize,
    /// Counts the times that spouts have asked bolts to let go of held tuples.
    pub flush_requests: AtomicU64,
    /// Those of them that spouts in this process made.
    pub own_flush_requests: Gauge,
    /// The round of barriers that some task cannot wait for. Spouts emit nothing until they have sent it.
    urgent_round: AtomicU64,
    /// Wakes the coordinator of checkpoints.
    pub coordinator: Doorbell,
    /// Wakes the thread that talks to other processes, if the run has tasks there.
    pub envoy: Arc<Doorbell>,
    pub custom_metrics: Registry,
    /// Set after the roster, once the tasks are connected.
    pub edges: OnceLock<Vec<EdgeProbe>>,
    checkpoint: Mutex<Option<CheckpointReport>>,
    error: Mutex<Option<RunError>>,
    shared: Mutex<HashMap<(usize, TypeId), Arc<dyn Any + Send + Sync>>>,
    tokio: Mutex<Option<tokio::runtime::Runtime>>,
}

/// What is fixed when a run starts.
pub(crate) struct Roster {
    pub settings: Settings,
    /// Each component comes after all that feed it.
    pub components: Vec<&'static str>,
    pub tasks: Vec<Arc<TaskState>>,
    pub seed: u64,
    pub began: Instant,
}

impl Run {
    pub fn roster(&self) -> &Roster {
        self.roster.get().expect("set before any task exists")
    }

    pub fn slice(&self) -> Slice<'_> {
        self.metronome.slice(&self.supervisor)
    }

    pub fn needs_attention(&self) -> bool {
        self.paused.get() || self.stopping.get() || self.aborted.get()
    }

    /// Makes every thread look at the flags again.
    pub fn alert(&self) {
        self.metronome.beat();
        for task in self
            .roster
            .get()
            .into_iter()
            .flat_map(|roster| &roster.tasks)
        {
            task.work.ring();
            task.room.ring();
        }
        self.coordinator.ring();
        self.envoy.ring();
        self.supervisor.ring();
    }

    pub fn urge(&self, round: u64) {
        if self.urgent_round.fetch_max(round, Ordering::SeqCst) < round {
            self.alert();
        }
    }

    pub fn urgent_round(&self) -> u64 {
        self.urgent_round.load(Ordering::SeqCst)
    }

    pub fn abort(&self) {
        self.aborted.set(true);
        self.alert();
    }

    /// Ends the run. The first error stands, unless it only echoes a failed tuple: a bolt that returns
    /// an error may drop guards on its way out, and the spout can get its word in first.
    pub fn fail(&self, error: RunError) {
        let is_echo = |error: &RunError| error.cause().is::<Failure>();
        let mut first = self.error.lock().unwrap_or_else(PoisonError::into_inner);
        match &*first {
            Some(first) if !is_echo(first) || is_echo(&error) => {
                tracing::debug!(%error, "a further error")
            }
            _ => *first = Some(error),
        }
        drop(first);
        self.abort();
    }

    pub fn wake_spouts(&self) {
        let spouts = self
            .roster()
            .tasks
            .iter()
            .filter(|task| task.place.is_spout);
        spouts.for_each(|task| task.work.ring());
    }

    pub fn take_error(&self) -> Option<RunError> {
        self.error
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .take()
    }

    pub fn last_checkpoint(&self) -> Option<CheckpointReport> {
        *self
            .checkpoint
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
    }

    pub fn note_checkpoint(&self, report: CheckpointReport) {
        *self
            .checkpoint
            .lock()
            .unwrap_or_else(PoisonError::into_inner) = Some(report);
    }

    /// Notes whether a spout has nothing more to emit.
    pub fn set_done(&self, spout: &TaskState, done: bool) {
        if spout.done.get() == done {
            return;
        }
        spout.done.set(done);
        self.envoy.ring();
        if !done {
            self.spouts_with_input.fetch_add(1, Ordering::SeqCst);
        } else if self.spouts_with_input.fetch_sub(1, Ordering::SeqCst) == 1 {
            self.alert();
        }
    }

    pub fn request_flush(&self) {
        self.own_flush_requests.add(1);
        self.envoy.ring();
        self.flush_here();
    }

    /// Asks the bolts in this process alone.
    pub fn flush_here(&self) {
        self.flush_requests.fetch_add(1, Ordering::SeqCst);
        for task in self
            .roster()
            .tasks
            .iter()
            .filter(|task| task.held.get() > 0)
        {
            task.work.ring();
        }
    }

    pub fn shared_slot<T: Send + Sync + 'static>(&self, component: usize) -> Arc<Mutex<Weak<T>>> {
        let mut slots = self.shared.lock().unwrap_or_else(PoisonError::into_inner);
        let slot = slots.entry((component, TypeId::of::<T>()));
        let slot = slot.or_insert_with(|| Arc::new(Mutex::new(Weak::<T>::new())));
        Arc::clone(slot).downcast().expect("filed under its type")
    }

    /// The runtime that drives async components' timers and sockets, started on first use.
    pub fn tokio(&self) -> Result<tokio::runtime::Handle> {
        let mut slot = self.tokio.lock().unwrap_or_else(PoisonError::into_inner);
        let runtime = match slot.take() {
            Some(runtime) => runtime,
            None => tokio::runtime::Builder::new_multi_thread()
                .thread_name("stormy-tokio")
                .enable_all()
                .build()?,
        };
        Ok(slot.insert(runtime).handle().clone())
    }

    /// Does not block, so a run can end inside another runtime.
    pub fn shut_down_tokio(&self) {
        if let Some(runtime) = self
            .tokio
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .take()
        {
            runtime.shutdown_background();
        }
    }
}

/// What one task shows to the others.
pub(crate) struct TaskState {
    pub place: Place,
    /// Its component's position in [`Roster::components`].
    pub component: usize,
    pub siblings: usize,
    pub duties: Duties,
    /// Rung when there is something for it to do.
    pub work: Arc<Doorbell>,
    /// Rung when what it waits for in the middle of a call may have come, such as room in a lane.
    pub room: Arc<Doorbell>,
    /// Nanoseconds per tuple lately, or zero before the first.
    pub pace: Gauge,
    pub counts: Counts,
    pub meters: Meters,
    /// Its watermark, which stays at the minimum where there is no event time.
    pub watermark: AtomicI64,
    /// How many keys its state has.
    pub keys: Gauge,
    /// How many of its guards are unsettled.
    pub held: Gauge,
    /// It has nothing to do and nothing in progress.
    pub idle: Flag,
    /// It is a spout that has said that it is done.
    pub done: Flag,
    /// It is a spout that only a bolt letting go of held tuples can help.
    pub starved: Flag,
    /// Its [`Context::waker`](super::context::Context::waker) was woken.
    pub woken: Flag,
    /// It is a spout under test, whose `next_tuple` is not to be called for now.
    pub muted: Flag,
    /// It has sent everything, and waits for its last checkpoint.
    pub leaving: Flag,
    /// Of the last barrier that it has passed.
    pub round: Gauge,
    pub closing: Flag,
    pub ended: Flag,
}

impl TaskState {
    pub fn new(place: Place, component: usize, siblings: usize) -> Self {
        Self {
            place,
            component,
            siblings,
            duties: Duties::default(),
            watermark: AtomicI64::new(i64::MIN),
            keys: Gauge::default(),
            work: Arc::default(),
            room: Arc::default(),
            pace: Gauge::default(),
            counts: Counts::default(),
            meters: Meters::new(Instant::now()),
            held: Gauge::default(),
            idle: Flag::default(),
            done: Flag::default(),
            starved: Flag::default(),
            woken: Flag::default(),
            muted: Flag::default(),
            leaving: Flag::default(),
            round: Gauge::default(),
            closing: Flag::default(),
            ended: Flag::default(),
        }
    }
}

/// What follows for a task from the components around it.
#[derive(Clone, Copy, Default)]
pub(crate) struct Duties {
    /// It has state that is checkpointed, so no message that reached it may be replayed.
    pub guards_state: bool,
    /// Its tuples can reach such state.
    pub feeds_state: bool,
    /// It is a spout whose place in its input only a checkpoint would keep.
    pub has_position: bool,
    /// Watermarks reach it.
    pub has_event_time: bool,
    /// The share of its tuples that a simulation fails.
    pub failure_rate: f64,
}

#[derive(Default)]
pub(crate) struct Counts {
    pub emitted: Gauge,
    pub executed: Gauge,
    pub acked: Gauge,
    pub failed: Gauge,
    pub errors: Gauge,
    pub late: Gauge,
}

#[derive(Default)]
pub(crate) struct Flag(AtomicBool);

impl Flag {
    #[inline]
    pub fn get(&self) -> bool {
        self.0.load(Ordering::Acquire)
    }

    pub fn set(&self, value: bool) {
        self.0.store(value, Ordering::Release);
    }

    pub fn take(&self) -> bool {
        self.get() && self.0.swap(false, Ordering::AcqRel)
    }
}

#[derive(Default)]
pub(crate) struct Gauge(AtomicU64);

impl Gauge {
    #[inline]
    pub fn get(&self) -> u64 {
        self.0.load(Ordering::Acquire)
    }

    pub fn set(&self, value: u64) {
        self.0.store(value, Ordering::Release);
    }

    pub fn add(&self, amount: u64) {
        self.0.fetch_add(amount, Ordering::AcqRel);
    }
}
