//! A snapshot in Prometheus's text format.

use std::collections::BTreeMap;
use std::fmt::{self, Display, Formatter};

use super::{Interval, Kind, Snapshot, TaskMetrics};

type Figure = fn(&TaskMetrics) -> Option<f64>;
type Label<'a> = (&'a str, &'a dyn Display);

#[rustfmt::skip]
const PER_TASK: &[(&str, &str, Figure)] = &[
    ("stormy_emitted_total", "Tuples emitted.", |it| Some(it.counts.emitted as f64)),
    ("stormy_executed_total", "Tuples given to a bolt.", |it| Some(it.counts.executed as f64)),
    ("stormy_acked_total", "Messages or tuples acked.", |it| Some(it.counts.acked as f64)),
    ("stormy_failed_total", "Messages or tuples failed.", |it| Some(it.counts.failed as f64)),
    ("stormy_errors_total", "Tuples sent to the errors stream.", |it| Some(it.counts.errors as f64)),
    ("stormy_late_total", "Tuples too late for their windows.", |it| Some(it.counts.late as f64)),
    ("stormy_busy_seconds_total", "Time spent working.", |it| Some(it.busy.as_secs_f64())),
    ("stormy_back_pressure_seconds_total", "Time spent waiting for tasks downstream.", |it| Some(it.back_pressured.as_secs_f64())),
    ("stormy_queued", "Tuples that wait for the task.", |it| Some(it.queued as f64)),
    ("stormy_queue_fill", "How full its fullest queue is, from 0 to 1.", |it| Some(it.queue_fill)),
    ("stormy_pending", "A spout's pending messages, or a bolt's held tuples.", |it| Some(it.pending as f64)),
    ("stormy_keys", "Keys in its state.", |it| Some(it.keys as f64)),
    ("stormy_watermark_seconds", "Its watermark, since the epoch.", |it| Some(it.watermark? as f64 / 1e3)),
];

impl Snapshot {
    /// The snapshot in Prometheus's text format. Capacity and the bottleneck are those of `lately`.
    pub fn prometheus(&self, lately: &Interval) -> String {
        let page = fmt::from_fn(|f| {
            let mut page = Page(f, String::new());
            page.run(self)?;
            page.tasks(self)?;
            page.load(lately)?;
            page.latencies(self)?;
            page.edges(self)?;
            page.custom(self)
        });
        page.to_string()
    }
}

/// The text so far, and the name of the family being written.
struct Page<'a, 'f>(&'a mut Formatter<'f>, String);

impl Page<'_, '_> {
    fn run(&mut self, snapshot: &Snapshot) -> fmt::Result {
        let mut single = |name, help, value| {
            self.family(name, help)?;
            self.sample("", &[], value)
        };
        let is_sound = snapshot.health.is_sound().into();
        single("stormy_healthy", "0 if stalled or aborted.", is_sound)?;
        let uptime = snapshot.uptime.as_secs_f64();
        single("stormy_uptime_seconds", "Time since the start.", uptime)?;
        let Some((last, age)) = snapshot.checkpoint else {
            return Ok(());
        };
        #[rustfmt::skip]
        let figures = [
            ("stormy_checkpoint_number", "The last checkpoint's number.", last.number as f64),
            ("stormy_checkpoint_age_seconds", "Time since it was stored or found unchanged.", age.as_secs_f64()),
            ("stormy_checkpoint_bytes", "The size of its file.", last.bytes as f64),
            ("stormy_checkpoint_duration_seconds", "How long it took.", last.took.as_secs_f64()),
        ];
        (figures.into_iter()).try_for_each(|(name, help, value)| single(name, help, value))
    }

    fn tasks(&mut self, snapshot: &Snapshot) -> fmt::Result {
        for (name, help, figure) in PER_TASK {
            self.family(name, help)?;
            for component in &snapshot.components {
                for (task, metrics) in component.tasks.iter().enumerate() {
                    let labels: [Label; 2] = [("component", &component.name), ("task", &task)];
                    figure(metrics).map_or(Ok(()), |value| self.sample("", &labels, value))?;
                }
            }
        }
        Ok(())
    }

    fn load(&mut self, lately: &Interval) -> fmt::Result {
        self.family("stormy_capacity", "The share of recent time spent working.")?;
        for component in &lately.components {
            for (task, rates) in component.tasks.iter().enumerate() {
                let labels: [Label; 2] = [("component", &component.name), ("task", &task)];
                self.sample("", &labels, rates.capacity)?;
            }
        }
        self.family("stormy_bottleneck", "1 for the bolt that limits the rest.")?;
        lately.components.iter().try_for_each(|component| {
            let is_it = lately.bottleneck == Some(component.name);
            self.sample("", &[("component", &component.name)], is_it.into())
        })
    }

    fn latencies(&mut self, snapshot: &Snapshot) -> fmt::Result {
        let decades = (1..12).map(|exponent| 10_u64.pow(exponent));
        let bounds = decades.flat_map(|decade| [decade, decade * 5 / 2, decade * 5]);
        #[rustfmt::skip]
        let families = [
            (true, "stormy_complete_latency_seconds", "From emit to ack or failure, per batch."),
            (false, "stormy_execute_latency_seconds", "Time per tuple, averaged per time slice."),
        ];
        for (spouts, name, help) in families {
            self.typed_family(name, help, "histogram")?;
            let components = snapshot.components.iter();
            for component in components.filter(|it| it.is_spout == spouts) {
                let (label, latency): (Label, _) =
                    (("component", &component.name), &component.total.latency);
                for nanos in bounds.clone() {
                    let (bound, count) = (nanos as f64 / 1e9, latency.count_within(nanos));
                    self.sample("_bucket", &[label, ("le", &bound)], count as f64)?;
                }
                let count = latency.count() as f64;
                self.sample("_bucket", &[label, ("le", &"+Inf")], count)?;
                self.sample("_sum", &[label], latency.seconds)?;
                self.sample("_count", &[label], count)?;
            }
        }
        Ok(())
    }

    fn edges(&mut self, snapshot: &Snapshot) -> fmt::Result {
        // One stream can feed both sides of a join.
        let mut sums = BTreeMap::<_, u64>::new();
        for edge in &snapshot.edges {
            *sums.entry((edge.from, edge.stream, edge.to)).or_default() += edge.sent;
        }
        self.family("stormy_sent_total", "Tuples sent from a stream to a bolt.")?;
        sums.into_iter().try_for_each(|((from, stream, to), sent)| {
            let stream = stream.unwrap_or("default");
            let labels: [Label; 3] = [("component", &from), ("stream", &stream), ("to", &to)];
            self.sample("", &labels, sent as f64)
        })
    }

    fn custom(&mut self, snapshot: &Snapshot) -> fmt::Result {
        for readings in snapshot.custom.chunk_by(|a, b| a.name == b.name) {
            let first = &readings[0];
            match first.kind {
                Kind::Counter => self.family(&format!("{}_total", first.name), &first.help)?,
                Kind::Gauge => self.family(&first.name, &first.help)?,
            }
            for reading in readings {
                let mut labels: Vec<Label> = vec![("component", &reading.component)];
                labels.extend(reading.task.iter().map(|task| ("task", task as _)));
                labels.extend(reading.labels.iter().map(|(name, it)| (&name[..], it as _)));
                self.sample("", &labels, reading.value)?;
            }
        }
        Ok(())
    }

    fn family(&mut self, name: &str, help: &str) -> fmt::Result {
        let is_counter = name.ends_with("_total");
        self.typed_family(name, help, if is_counter { "counter" } else { "gauge" })
    }

    fn typed_family(&mut self, name: &str, help: &str, kind: &str) -> fmt::Result {
        name.clone_into(&mut self.1);
        if !help.is_empty() {
            writeln!(self.0, "# HELP {name} {}", escape(help))?;
        }
        writeln!(self.0, "# TYPE {name} {kind}")
    }

    fn sample(&mut self, suffix: &str, labels: &[Label<'_>], value: f64) -> fmt::Result {
        write!(self.0, "{}{suffix}", self.1)?;
        for (at, (name, text)) in labels.iter().enumerate() {
            let text = escape(&text.to_string()).replace('"', "\\\"");
            let before = if at == 0 { '{' } else { ',' };
            write!(self.0, "{before}{name}=\"{text}\"")?;
        }
        let close = if labels.is_empty() { "" } else { "}" };
        match value {
            f64::INFINITY => writeln!(self.0, "{close} +Inf"),
            f64::NEG_INFINITY => writeln!(self.0, "{close} -Inf"),
            _ => writeln!(self.0, "{close} {value}"),
        }
    }
}

fn escape(text: &str) -> String {
    text.replace('\\', "\\\\").replace('\n', "\\n")
}
