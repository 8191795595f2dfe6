//! What happened between two snapshots, and which bolt limited it.

use std::time::Duration;

use super::{ComponentMetrics, Histogram, Snapshot, TaskMetrics};

/// A task this busy is a limit in itself.
const SATURATED: f64 = 0.8;
/// Where tasks outnumber cores none may be saturated, yet the spouts wait for the busiest.
const HELD_BACK: f64 = 0.5;
const WORKING: f64 = 0.3;

/// What happened between two snapshots. See [`Snapshot::since`].
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Interval {
    /// In the order of [`Snapshot::components`].
    pub components: Vec<ComponentRates>,
    /// Tuples per second, in the order of [`Snapshot::edges`].
    pub edges: Vec<f64>,
    /// The bolt that limits throughput, if one does: the busiest, once it is at 80% of its capacity or
    /// a spout waits half the time.
    pub bottleneck: Option<&'static str>,
}

/// One component's part of an [`Interval`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ComponentRates {
    /// Its name in the topology.
    pub name: &'static str,
    /// The sums over its tasks, with the capacity of the busiest and their mean back-pressure.
    pub total: Rates,
    /// Each of its tasks.
    pub tasks: Vec<Rates>,
}

/// One task's part of an [`Interval`].
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Rates {
    /// Tuples emitted per second.
    pub emitted: f64,
    /// Tuples executed per second.
    pub executed: f64,
    /// Acks per second.
    pub acked: f64,
    /// Failures per second.
    pub failed: f64,
    /// Tuples sent to the `errors` stream per second.
    pub errors: f64,
    /// The share of the time that it was [busy](TaskMetrics::busy), from 0 to 1.
    pub capacity: f64,
    /// The share of the time that it was [back-pressured](TaskMetrics::back_pressured), from 0 to 1.
    pub back_pressure: f64,
    /// The [latencies](TaskMetrics::latency) of this interval alone.
    pub latency: Histogram,
}

impl Snapshot {
    /// The rates since an earlier snapshot of the same run. `Snapshot::default()` stands for its start.
    pub fn since(&self, earlier: &Self) -> Interval {
        let span = self.uptime.saturating_sub(earlier.uptime);
        let seconds = span.max(Duration::from_nanos(1)).as_secs_f64();
        let components = (self.components.iter().enumerate())
            .map(|(at, now)| ComponentRates::between(earlier.components.get(at), now, seconds));
        let components: Vec<_> = components.collect();
        let edges = self.edges.iter().enumerate().map(|(at, edge)| {
            let before = earlier.edges.get(at).map_or(0, |edge| edge.sent);
            edge.sent.saturating_sub(before) as f64 / seconds
        });
        Interval {
            bottleneck: self.bottleneck(&components),
            edges: edges.collect(),
            components,
        }
    }

    fn bottleneck(&self, rates: &[ComponentRates]) -> Option<&'static str> {
        let those = |spouts| {
            let all = self.components.iter().zip(rates);
            all.filter_map(move |(it, rates)| (it.is_spout == spouts).then_some(rates))
        };
        let busiest = those(false).max_by(|a, b| a.total.capacity.total_cmp(&b.total.capacity))?;
        let spouts_wait = those(true).any(|spout| spout.total.back_pressure >= HELD_BACK);
        let least = if spouts_wait { WORKING } else { SATURATED };
        (busiest.total.capacity >= least).then_some(busiest.name)
    }
}

impl ComponentRates {
    fn between(before: Option<&ComponentMetrics>, now: &ComponentMetrics, seconds: f64) -> Self {
        let start = TaskMetrics::default();
        let tasks = now.tasks.iter().enumerate().map(|(at, task)| {
            let before = before.and_then(|it| it.tasks.get(at));
            Rates::between(before.unwrap_or(&start), task, seconds)
        });
        let tasks: Vec<_> = tasks.collect();
        let back_pressure: f64 = tasks.iter().map(|task| task.back_pressure).sum();
        let total = Rates {
            capacity: tasks.iter().map(|task| task.capacity).fold(0.0, f64::max),
            back_pressure: back_pressure / tasks.len() as f64,
            ..Rates::between(before.map_or(&start, |it| &it.total), &now.total, seconds)
        };
        Self {
            name: now.name,
            total,
            tasks,
        }
    }
}

impl Rates {
    fn between(before: &TaskMetrics, now: &TaskMetrics, seconds: f64) -> Self {
        let rate = |before: u64, now: u64| now.saturating_sub(before) as f64 / seconds;
        let share =
            |before, now: Duration| (now.saturating_sub(before).as_secs_f64() / seconds).min(1.0);
        Self {
            emitted: rate(before.counts.emitted, now.counts.emitted),
            executed: rate(before.counts.executed, now.counts.executed),
            acked: rate(before.counts.acked, now.counts.acked),
            failed: rate(before.counts.failed, now.counts.failed),
            errors: rate(before.counts.errors, now.counts.errors),
            capacity: share(before.busy, now.busy),
            back_pressure: share(before.back_pressured, now.back_pressured),
            latency: now.latency.minus(&before.latency),
        }
    }
}
