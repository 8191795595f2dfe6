//! Reads what the tasks have published.

use std::cmp::Reverse;
use std::fmt;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use super::{Histogram, Incident, Reading};
use crate::run::control::Control;
use crate::run::meters::queues::EdgeProbe;
use crate::run::report::{CheckpointReport, Tally};
use crate::run::shared::{Run, TaskState};

/// A run's metrics at one moment. See [`Control::metrics`](crate::Control::metrics).
///
/// Counts and times are totals since the start. [`since`](Self::since) turns two snapshots into rates.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Snapshot {
    /// The time since the run started.
    pub uptime: Duration,
    /// Whether it is getting on.
    pub health: Health,
    /// Each comes after those that feed it. There are none before the run starts.
    pub components: Vec<ComponentMetrics>,
    /// In the order of [`Outline::edges`](crate::Outline::edges).
    pub edges: Vec<EdgeMetrics>,
    /// The last checkpoint, and its age.
    pub checkpoint: Option<(CheckpointReport, Duration)>,
    /// The counters and gauges that components have registered, in the order of their names.
    pub custom: Vec<Reading>,
    /// A few errors and failures of each task, the latest first.
    pub incidents: Vec<Incident>,
}

/// How a run is doing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Health {
    /// Its components are being built, or its state read.
    #[default]
    Starting,
    /// It is getting through its input, or waiting for some.
    Live,
    /// It is [paused](crate::Control::pause).
    Paused,
    /// It is draining after a [stop](crate::Control::stop).
    Draining,
    /// A bolt has had work and finished none for the [stall limit](crate::Topology::stall_limit).
    Stalled {
        /// The bolt.
        component: &'static str,
        /// Its task.
        task: usize,
        /// How long that has lasted.
        lasted: Duration,
    },
    /// It met an error or was cancelled.
    Aborted,
    /// It has drained.
    Ended,
}

/// One component's part of a [`Snapshot`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ComponentMetrics {
    /// Its name in the topology.
    pub name: &'static str,
    /// Whether it is a spout rather than a bolt.
    pub is_spout: bool,
    /// The sums over its tasks, with the fullest queue and the earliest watermark.
    pub total: TaskMetrics,
    /// Each of its tasks.
    pub tasks: Vec<TaskMetrics>,
}

/// One task's part of a [`Snapshot`].
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct TaskMetrics {
    /// Exact counts, as of the end of its last batch.
    pub counts: Tally,
    /// The time spent working. An async bolt also counts as busy while it can take no more calls.
    pub busy: Duration,
    /// The time spent waiting for room downstream, or as a spout for acks: at max pending or a checkpoint.
    pub back_pressured: Duration,
    /// The tuples that wait for it, with those of the batch that it is executing.
    pub queued: u64,
    /// How full the fullest of its queues is, from 0 to 1.
    pub queue_fill: f64,
    /// A spout's pending messages, or the tuples that a bolt holds.
    pub pending: u64,
    /// The keys in its state.
    pub keys: u64,
    /// Its watermark in milliseconds since the epoch, if it has one.
    pub watermark: Option<i64>,
    /// For a bolt, the time that a tuple takes, averaged over each time slice. For a spout, the time
    /// from the first emit of a batch of tracked messages to the ack or failure of each.
    pub latency: Histogram,
}

/// One edge's part of a [`Snapshot`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct EdgeMetrics {
    /// The component that it leaves.
    pub from: &'static str,
    /// The stream that it leaves, unless that is the default one.
    pub stream: Option<&'static str>,
    /// The bolt that it feeds.
    pub to: &'static str,
    /// The tuples sent along it. One that goes to several tasks counts for each.
    pub sent: u64,
    /// How full the fullest of its queues is, from 0 to 1.
    pub queue_fill: f64,
}

impl Control {
    /// The run's metrics as they are now.
    pub fn metrics(&self) -> Snapshot {
        Snapshot::of(&self.0)
    }
}

impl Snapshot {
    fn of(run: &Run) -> Self {
        let custom = run.custom_metrics.read();
        let Some(probes) = run.edges.get() else {
            return Self::default();
        };
        let (roster, now) = (run.roster(), run.clock.now());
        let by_component = roster.tasks.chunk_by(|a, b| a.component == b.component);
        let components = by_component.map(|tasks| ComponentMetrics {
            name: tasks[0].place.component,
            is_spout: tasks[0].place.is_spout,
            total: TaskMetrics::default(),
            tasks: tasks.iter().map(|it| TaskMetrics::of(it, now)).collect(),
        });
        let mut components: Vec<_> = components.collect();
        let edges = probes.iter().map(|probe| probe.read(&mut components));
        let edges = edges.collect();
        for component in &mut components {
            component.total = (component.tasks.iter()).fold(Default::default(), TaskMetrics::plus);
        }
        let incidents = roster.tasks.iter();
        let incidents = incidents.flat_map(|task| task.meters.incidents.lock().clone());
        let mut incidents: Vec<_> = incidents.collect();
        incidents.sort_by_key(|incident| Reverse(incident.time));
        Self {
            uptime: now - roster.began,
            health: Health::of(run, now),
            components,
            edges,
            checkpoint: run.last_checkpoint().map(|it| (it, now - it.taken)),
            custom,
            incidents,
        }
    }

    /// The component of that name.
    pub fn component(&self, name: &str) -> Option<&ComponentMetrics> {
        self.components.iter().find(|it| it.name == name)
    }
}

impl EdgeProbe {
    /// Also adds its queues to the tasks that they lead to.
    fn read(&self, components: &mut [ComponentMetrics]) -> EdgeMetrics {
        let mut edge = EdgeMetrics {
            from: components[self.from].name,
            stream: self.stream,
            to: components[self.to].name,
            sent: 0,
            queue_fill: 0.0,
        };
        for lanes in &self.lanes {
            for (lane, task) in lanes.iter().zip(&mut components[self.to].tasks) {
                let level = lane.level();
                edge.sent += level.pushed;
                edge.queue_fill = edge.queue_fill.max(level.fill);
                task.queued += level.queued;
                task.queue_fill = task.queue_fill.max(level.fill);
            }
        }
        edge
    }
}

impl TaskMetrics {
    fn of(task: &TaskState, now: Instant) -> Self {
        let watermark = task.watermark.load(Relaxed);
        Self {
            counts: Tally::of(task),
            busy: task.meters.busy(now),
            back_pressured: task.meters.held_back(now),
            pending: task.meters.pending.load(Relaxed) + task.held.get(),
            keys: task.keys.get(),
            // The extremes stand for the time before any input and after all of it.
            watermark: Some(watermark).filter(|it| ![i64::MIN, i64::MAX].contains(it)),
            latency: task.meters.latency.read(),
            ..Self::default()
        }
    }

    fn plus(self, other: &Self) -> Self {
        Self {
            counts: self.counts.plus(&other.counts),
            busy: self.busy + other.busy,
            back_pressured: self.back_pressured + other.back_pressured,
            queued: self.queued + other.queued,
            queue_fill: self.queue_fill.max(other.queue_fill),
            pending: self.pending + other.pending,
            keys: self.keys + other.keys,
            watermark: self.watermark.into_iter().chain(other.watermark).min(),
            latency: self.latency.plus(&other.latency),
        }
    }
}

impl Health {
    fn of(run: &Run, now: Instant) -> Self {
        let roster = run.roster();
        let running = roster.tasks.iter().filter(|task| !task.ended.get());
        // A spout may wait in `next_tuple` for as long as its source is quiet.
        let bolts = running.clone().filter(|task| !task.place.is_spout);
        let slowest = bolts.map(|task| (task.meters.stuck_for(now), task.place));
        match slowest.max_by_key(|(lasted, _)| *lasted) {
            _ if run.aborted.get() => Self::Aborted,
            _ if running.count() == 0 => Self::Ended,
            Some((lasted, place)) if lasted > roster.settings.stall_limit => Self::Stalled {
                component: place.component,
                task: place.task,
                lasted,
            },
            _ if run.stopping.get() => Self::Draining,
            _ if run.paused.get() => Self::Paused,
            _ => Self::Live,
        }
    }

    /// Whether it is neither stalled nor aborted.
    pub fn is_sound(self) -> bool {
        !matches!(self, Self::Stalled { .. } | Self::Aborted)
    }
}

impl fmt::Display for Health {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Starting => f.write_str("starting"),
            Self::Live => f.write_str("live"),
            Self::Paused => f.write_str("paused"),
            Self::Draining => f.write_str("draining"),
            Self::Stalled {
                component,
                task,
                lasted,
            } => write!(
                f,
                "stalled: bolt `{component}`, task {task}, has finished nothing for {lasted:.0?}"
            ),
            Self::Aborted => f.write_str("aborted"),
            Self::Ended => f.write_str("ended"),
        }
    }
}
