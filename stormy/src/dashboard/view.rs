//! What the page is sent. `page/types.d.ts` describes the same shapes.

use std::time::Duration;

use serde::Serialize;
use serde_json::{Value, json};

use crate::metrics::{Interval, Rates, Snapshot, TaskMetrics};
use crate::time::EventTime;

const MOST_INCIDENTS: usize = 200;
const MOST_READINGS: usize = 2000;

/// Rates per second, shares of the time, and latencies in seconds.
#[derive(Serialize)]
pub(super) struct Load {
    executed: f32,
    emitted: f32,
    faults: f32,
    capacity: f32,
    back_pressure: f32,
    p50: Option<f32>,
    p99: Option<f32>,
}

impl Load {
    pub fn of(rates: &Rates) -> Self {
        let percentile = |percent| rates.latency.percentile(percent).map(|it| it.as_secs_f32());
        Self {
            executed: rates.executed as f32,
            emitted: rates.emitted as f32,
            faults: (rates.failed + rates.errors) as f32,
            capacity: rates.capacity as f32,
            back_pressure: rates.back_pressure as f32,
            p50: percentile(50.0),
            p99: percentile(99.0),
        }
    }
}

fn figures((metrics, rates): (&TaskMetrics, &Rates)) -> Value {
    json!({
        "counts": metrics.counts,
        "load": Load::of(rates),
        "queued": metrics.queued,
        "queue_fill": metrics.queue_fill,
        "pending": metrics.pending,
        "keys": metrics.keys,
        "watermark": metrics.watermark,
    })
}

pub(super) fn state(now: &Snapshot, lately: &Interval) -> Value {
    let millis = |time: Duration| time.as_millis() as u64;
    let components = (now.components.iter().zip(&lately.components)).map(|(metrics, rates)| {
        let tasks = metrics.tasks.iter().zip(&rates.tasks).map(figures);
        json!({ "total": figures((&metrics.total, &rates.total)), "tasks": Value::from_iter(tasks) })
    });
    let edges = (now.edges.iter().zip(&lately.edges))
        .map(|(edge, rate)| json!({ "rate": rate, "queue_fill": edge.queue_fill }));
    let incidents = now.incidents.iter().take(MOST_INCIDENTS).map(|it| {
        json!({
            "time": it.time.millis(),
            "component": it.component,
            "task": it.task,
            "message": it.message,
            "tuple": it.tuple,
        })
    });
    let checkpoint = now.checkpoint.map(|(it, age)| {
        json!({ "number": it.number, "bytes": it.bytes, "took": millis(it.took), "age": millis(age) })
    });
    let lags = now.custom.iter().filter(|it| it.name == "kafka_lag");
    json!({
        "uptime": millis(now.uptime),
        "health": now.health.to_string(),
        "sound": now.health.is_sound(),
        "bottleneck": lately.bottleneck,
        "components": Value::from_iter(components),
        "edges": Value::from_iter(edges),
        "checkpoint": checkpoint,
        "lag": lags.map(|it| it.value).reduce(|sum, lag| sum + lag),
        "custom": now.custom[..now.custom.len().min(MOST_READINGS)],
        "incidents": Value::from_iter(incidents),
    })
}
