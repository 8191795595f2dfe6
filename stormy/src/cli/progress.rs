//! The progress line and the closing summary of a long run, on a terminal.

use std::io::{self, IsTerminal, Write};
use std::time::Duration;

use crate::metrics::{Health, Snapshot};
use crate::{Control, Ending, Report, status_line};

/// A run that is shorter than this shows nothing.
const LONG: Duration = Duration::from_secs(2);
const REDRAW: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(super) struct Progress {
    /// What the line last showed.
    shown: Option<Snapshot>,
}

impl Progress {
    pub fn update(&mut self, control: &Control, uptime: Duration) {
        let due = self.shown.as_ref().map_or(LONG, |it| it.uptime + REDRAW);
        if uptime >= due && io::stderr().is_terminal() {
            let now = control.metrics();
            status_line::show(&line(&now, &self.shown.take().unwrap_or_default()));
            self.shown = Some(now);
        }
    }

    pub fn close(self, control: &Control, report: Option<&Report>) {
        if self.shown.is_some() {
            status_line::erase();
            _ = io::stderr().write_all(summary(&control.metrics(), report).as_bytes());
        }
    }
}

fn line(now: &Snapshot, before: &Snapshot) -> String {
    let lately = now.since(before);
    let spouts = (now.components.iter().zip(&lately.components)).filter(|(it, _)| it.is_spout);
    let emitted: u64 = spouts.clone().map(|(it, _)| it.total.counts.emitted).sum();
    let rate: f64 = spouts.map(|(_, rates)| rates.total.emitted).sum();
    let counts = now.components.iter().map(|it| it.total.counts);
    let errors: u64 = counts.map(|it| it.errors).sum();
    let spouts = now.components.iter().filter(|it| it.is_spout);
    let failed: u64 = spouts.map(|it| it.total.counts.failed).sum();
    let parts = [
        Some(whole_seconds(now.uptime)),
        (now.health != Health::Live).then(|| now.health.to_string()),
        Some(format!("{} tuples in", compact(emitted as f64))),
        Some(format!("{}/s", compact(rate))),
        (failed > 0).then(|| format!("{} failed", compact(failed as f64))),
        (errors > 0).then(|| format!("{} errors", compact(errors as f64))),
        lately.bottleneck.map(|name| format!("bottleneck: {name}")),
    ];
    Vec::from_iter(parts.into_iter().flatten()).join(" · ")
}

fn summary(end: &Snapshot, report: Option<&Report>) -> String {
    let ending = match report.map(|report| report.ending) {
        Some(Ending::Finished) => "finished",
        Some(Ending::Stopped) => "stopped and drained",
        Some(Ending::Cancelled) => "cancelled",
        None => "failed",
    };
    let names = end.components.iter().map(|it| it.name.len());
    let width = names.fold(0, usize::max);
    let row = |name: &str, [tasks, executed, emitted, failed, errors, busy]: [String; 6]| {
        format!(
            "{name:width$} {tasks:>6} {executed:>13} {emitted:>13} {failed:>8} {errors:>8} {busy:>9}\n"
        )
    };
    let heading = [
        "tasks", "executed", "emitted", "failed", "errors", "capacity",
    ];
    let mut text = format!("{ending} after {}\n", whole_seconds(end.uptime));
    text += &row("", heading.map(String::from));
    let overall = end.since(&Snapshot::default());
    for (component, rates) in end.components.iter().zip(overall.components) {
        let counts = component.total.counts;
        let cells = [
            component.tasks.len().to_string(),
            counts.executed.to_string(),
            counts.emitted.to_string(),
            counts.failed.to_string(),
            counts.errors.to_string(),
            format!("{:.0}%", 100.0 * rates.total.capacity),
        ];
        text += &row(component.name, cells);
    }
    text
}

fn whole_seconds(time: Duration) -> String {
    humantime::format_duration(Duration::from_secs(time.as_secs())).to_string()
}

fn compact(number: f64) -> String {
    let units = [(1e12, 'T'), (1e9, 'G'), (1e6, 'M'), (1e3, 'k')];
    match units.into_iter().find(|(size, _)| number >= *size) {
        Some((size, unit)) => format!("{:.1}{unit}", number / size),
        None => format!("{number:.0}"),
    }
}
