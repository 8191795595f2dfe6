//! The job of the Yahoo streaming benchmark. It reads ad events as lines of JSON, keeps the views, and
//! prints `window<TAB>campaign<TAB>views` for every ten seconds of event time.
//!
//!     {"ad_id": "a17", "event_type": "view", "event_time": 1700000000000}
//!
//! Times are Unix milliseconds, and may be five seconds out of order. A view that comes after its window
//! was printed is reported on standard error. Without a file, it makes up a minute of events.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use serde::Deserialize;
use stormy::cli::{self, clap};
use stormy::prelude::*;

/// A smaller time is surely in seconds.
const EARLIEST: i64 = 100_000_000_000;

/// The campaign of each ad.
type Campaigns = HashMap<String, String>;

/// An event may have other fields too.
#[derive(Deserialize)]
struct Event {
    ad_id: String,
    event_type: String,
    event_time: Millis,
}

/// Yahoo's own generator puts the number in quotes.
#[derive(Deserialize)]
#[serde(untagged, expecting = "`event_time` must be whole milliseconds")]
enum Millis {
    Number(i64),
    Quoted(String),
}

/// The first to know each event's time, and so the source of watermarks.
#[bolt(input(line: str), output(ad: str, kind: str, time: i64), event_time(time))]
struct Parse;

impl Bolt for Parse {
    fn execute(&mut self, input: Input<Self>, out: &mut Output<Self>) -> Result<()> {
        if input.line.trim().is_empty() {
            return Ok(());
        }
        let event: Event = serde_json::from_str(input.line)?;
        let time = match event.event_time {
            Millis::Number(time) => time,
            Millis::Quoted(text) => text
                .parse()
                .map_err(|_| "`event_time` must be whole milliseconds")?,
        };
        if time < EARLIEST {
            return Err("`event_time` is too small to be Unix milliseconds".into());
        }
        out.emit((event.ad_id, event.event_type, time));
        Ok(())
    }
}

/// Keeps the views, and looks up the campaign of each.
#[bolt(input(ad: str, kind: str, time: i64), output(campaign: str, time: i64))]
struct Views<'a>(&'a Campaigns);

impl Bolt for Views<'_> {
    fn execute(&mut self, input: Input<Self>, out: &mut Output<Self>) -> Result<()> {
        match input.kind.trim().to_ascii_lowercase().as_str() {
            "view" => {
                let campaign = self.0.get(input.ad).ok_or("its ad is in no campaign")?;
                out.emit((campaign, input.time));
            }
            "click" | "purchase" => {}
            _ => return Err("`event_type` must be view, click or purchase".into()),
        }
        Ok(())
    }
}

#[bolt(
    input(campaign: str, time: i64),
    output(window: i64, campaign: str, views: u64),
    key(campaign),
    window(time),
)]
struct Count;

impl WindowBolt for Count {
    type State = u64;

    fn windows(&self) -> Windows<u64> {
        Windows::tumbling(Duration::from_secs(10)).lateness(Duration::from_secs(5))
    }

    fn add(&mut self, _: Input<Self>, views: &mut u64) -> Result<()> {
        *views += 1;
        Ok(())
    }

    fn fire(
        &mut self,
        key: Key<Self>,
        window: Window,
        views: u64,
        out: &mut Output<Self>,
    ) -> Result<()> {
        out.emit((window.start, key.campaign, views));
        Ok(())
    }
}

#[bolt(input(campaign: str, time: i64))]
struct ReportLate;

impl Bolt for ReportLate {
    fn execute(&mut self, input: Input<Self>, _: &mut Output<Self>) -> Result<()> {
        eprintln!(
            "too late to count: a view of {:?} at {}",
            input.campaign, input.time
        );
        Ok(())
    }
}

fn read_campaigns(path: &Path) -> Result<Campaigns> {
    let read = || -> Result<_> {
        let json = fs::read_to_string(path)?;
        Ok(serde_json::from_str(json.trim_start_matches('\u{feff}'))?)
    };
    Ok(read().map_err(|error| format!("cannot read {}: {error}", path.display()))?)
}

/// Three campaigns of ten ads each, and a hundred events a second.
fn made_up() -> (Campaigns, Lines) {
    let ads = (0..30).map(|ad| {
        (
            format!("a{ad}"),
            ["boots", "coats", "umbrellas"][ad / 10].into(),
        )
    });
    let mut random = fastrand::Rng::with_seed(1);
    let events = (0..6000_i64).map(|number| {
        let event = serde_json::json!({
            "ad_id": format!("a{}", random.usize(..30)),
            "event_type": random.choice(["view", "click", "purchase"]),
            "event_time": 1_700_000_000_000 + 10 * number,
        });
        format!("{event}\n")
    });
    (ads.collect(), Lines::text(String::from_iter(events)))
}

/// Counts the views of each ad campaign in windows of ten seconds.
#[derive(clap::Args)]
struct Flags {
    /// The events, oldest first, where `-` is standard input [default: made-up ones]
    #[arg(requires = "campaigns")]
    files: Vec<PathBuf>,
    /// A JSON file with each ad's campaign, as in {"a17": "coats"}
    #[arg(long, value_name = "FILE", requires = "files")]
    campaigns: Option<PathBuf>,
}

fn main() -> ExitCode {
    let cores = stormy::cores();
    cli::main(|command, Flags { files, campaigns }| {
        let (campaigns, lines) = match campaigns {
            Some(path) => (read_campaigns(&path)?, Lines::new(files)),
            None => made_up(),
        };
        command.run(topology! {
            // One task, which keeps the events in order.
            spout events = lines;
            bolt parse[cores] = Parse;
            bolt views[cores] = Views(&campaigns);
            bolt count[cores] = Count;
            bolt print = Print::new();
            bolt report = ReportLate;

            events -> shuffle -> parse -> shuffle -> views -> fields(campaign) -> count -> global -> print;
            count.late -> global -> report;
        })
    })
}
