//! The settings that every topology takes, and what each does to it.

use std::net::{Ipv4Addr, SocketAddr, ToSocketAddrs};
use std::path::PathBuf;
use std::time::Duration;

use clap::builder::BoolishValueParser;
use humantime::parse_duration;
use tracing::Level;
use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;

use super::sources::did_you_mean;
use crate::Topology;

#[derive(clap::Parser)]
#[command(
    no_binary_name = true,
    args_override_self = true,
    disable_help_flag = true
)]
pub(super) struct Settings {
    /// Read settings from a TOML file
    #[arg(long, value_name = "FILE")]
    pub config: Option<PathBuf>,

    /// Set the number of tasks of a component that is declared as `name[n]`
    #[arg(long, value_name = "COMPONENT=N", value_delimiter = ',', value_parser = task_count)]
    tasks: Vec<(String, usize)>,

    /// Cap the number of tasks of every component
    #[arg(long, value_name = "N", value_parser = count)]
    max_tasks: Option<usize>,

    /// Cap the pending messages of each spout task
    #[arg(long, value_name = "N", value_parser = count)]
    max_pending: Option<usize>,

    /// Stop and drain after a time such as 90s or 2h
    #[arg(long, value_name = "TIME", value_parser = time)]
    pub duration: Option<Duration>,

    /// Serve the dashboard, /metrics and /healthz; a bare port is on loopback
    #[arg(long, value_name = "[HOST:]PORT", value_parser = address)]
    pub ui: Option<SocketAddr>,

    /// Log the tuples of every component, or of those named
    #[arg(long, value_name = "COMPONENT", value_delimiter = ',', num_args = 0..=1)]
    #[arg(require_equals = true, default_missing_value = "true")]
    debug: Vec<String>,

    /// Choose what is logged, as in warn or info,stormy_kafka=debug [default: info]
    #[arg(long, value_name = "FILTER", value_parser = log_filter)]
    log: Option<Targets>,

    /// Take checkpoints, keep them here, and go on from the last one
    #[arg(long, value_name = "DIR")]
    state_dir: Option<PathBuf>,

    /// Take no checkpoints, whatever else is set
    #[arg(long, value_name = "BOOL", num_args = 0..=1, value_parser = BoolishValueParser::new())]
    #[arg(
        require_equals = true,
        default_missing_value = "true",
        hide_possible_values = true
    )]
    without_checkpoints: Option<bool>,

    /// How often a checkpoint starts [default: 1s]
    #[arg(long, value_name = "TIME", value_parser = time)]
    checkpoint_interval: Option<Duration>,

    /// Drop a component's stored state if it no longer fits
    #[arg(long, value_name = "COMPONENT", value_delimiter = ',')]
    forget: Vec<String>,

    /// Restore a component's state although its type has changed
    #[arg(long, value_name = "COMPONENT", value_delimiter = ',')]
    migrate: Vec<String>,

    /// Fail a message that is still pending after this long [default: never]
    #[arg(long, value_name = "TIME", value_parser = time)]
    message_timeout: Option<Duration>,

    /// How long a silent partition holds the watermark back [default: 10s]
    #[arg(long, value_name = "TIME", value_parser = time)]
    idle_timeout: Option<Duration>,

    /// How long a stop may take to drain [default: 30s]
    #[arg(long, value_name = "TIME", value_parser = time)]
    drain_deadline: Option<Duration>,

    /// How long held tuples may keep the run waiting [default: 5s]
    #[arg(long, value_name = "TIME", value_parser = time)]
    hold_limit: Option<Duration>,

    /// How long a bolt may finish nothing before /healthz fails [default: 1m]
    #[arg(long, value_name = "TIME", value_parser = time)]
    stall_limit: Option<Duration>,
}

impl Settings {
    pub fn apply<'b, 'r>(&self, mut it: Topology<'b, 'r>) -> Result<Topology<'b, 'r>, String> {
        let outline = it.outline().map_err(|error| error.to_string())?;
        let names = Vec::from_iter(outline.components.iter().map(|it| it.name));
        let known = |setting: &str, name: &str| {
            let hint = did_you_mean(name, &names)
                .unwrap_or_else(|| format!("the components are `{}`", names.join("`, `")));
            let found = names.iter().copied().find(|known| *known == name.trim());
            found.ok_or_else(|| format!("{setting}: there is no component `{name}`; {hint}"))
        };
        for (name, count) in &self.tasks {
            it = it.tasks(known("tasks", name)?, *count);
        }
        for name in &self.migrate {
            it = it.migrate(known("migrate", name)?);
        }
        let mut logged = Vec::new();
        for name in &self.debug {
            match &name.to_ascii_lowercase()[..] {
                "true" | "1" => logged.clone_from(&names),
                "false" | "0" => logged.clear(),
                _ => logged.push(known("debug", name)?),
            }
        }
        it = logged.into_iter().fold(it, Topology::log_tuples);
        it = (self.forget.iter().map(|name| name.trim())).fold(it, Topology::forget);
        it = self.state_dir.iter().fold(it, Topology::state_dir);
        it = self.max_tasks.into_iter().fold(it, Topology::max_tasks);
        it = self.max_pending.into_iter().fold(it, Topology::max_pending);
        if self.without_checkpoints == Some(true) {
            it = it.without_checkpoints();
        }
        let times: [(_, fn(_, _) -> _); 6] = [
            (self.checkpoint_interval, Topology::checkpoint_interval),
            (self.message_timeout, Topology::message_timeout),
            (self.idle_timeout, Topology::idle_timeout),
            (self.drain_deadline, Topology::drain_deadline),
            (self.hold_limit, Topology::hold_limit),
            (self.stall_limit, Topology::stall_limit),
        ];
        for (time, set) in times {
            it = time.into_iter().fold(it, set);
        }
        it.outline().map_err(|error| error.to_string())?;
        Ok(it)
    }

    /// Tuples are logged only on request, and then whatever the level.
    pub fn log_filter(&self) -> Targets {
        let filter = self.log.clone().unwrap_or_default();
        let level = filter.default_level().unwrap_or(LevelFilter::INFO);
        (filter.with_default(level)).with_target("stormy::tuples", Level::INFO)
    }
}

fn count(text: &str) -> Result<usize, &'static str> {
    let count = text.trim().parse().ok().filter(|&count| count > 0);
    count.ok_or("expected a whole number above zero")
}

fn task_count(text: &str) -> Result<(String, usize), &'static str> {
    let (name, number) = text
        .split_once('=')
        .ok_or("expected a component and a number, as in count=4")?;
    Ok((name.to_owned(), count(number)?))
}

fn time(text: &str) -> Result<Duration, String> {
    const CENTURY: Duration = Duration::from_hours(100 * 365 * 24);
    match parse_duration(text.trim()) {
        Ok(time) if time.is_zero() || time > CENTURY => {
            Err("expected a time above zero and below 100 years".into())
        }
        outcome => outcome.map_err(|error| error.to_string()),
    }
}

fn address(text: &str) -> Result<SocketAddr, String> {
    if let Ok(port) = text.trim_start_matches(':').parse() {
        return Ok((Ipv4Addr::LOCALHOST, port).into());
    }
    let found = text.to_socket_addrs().map(|mut found| found.next());
    (found.ok().flatten()).ok_or_else(|| "expected a port, or a known host and a port".into())
}

/// `Targets` would take a misspelt level for the name of a crate.
fn log_filter(text: &str) -> Result<Targets, String> {
    let is_odd = |part: &&str| !part.contains('=') && part.parse::<LevelFilter>().is_err();
    match text.split(',').find(is_odd) {
        Some(part) => Err(format!(
            "`{part}` is not off, error, warn, info, debug or trace, nor TARGET=LEVEL"
        )),
        None => text.parse::<Targets>().map_err(|error| error.to_string()),
    }
}
