//! The Yahoo streaming benchmark: keep the views among ad events, look up each ad's campaign, exchange
//! by campaign, and count in windows of event time.

use std::error::Error;
use std::time::Duration;

use serde::Deserialize;

use crate::source;

pub const WINDOW: Duration = Duration::from_secs(10);
/// How many events the input has. Sources go round them, with new times.
pub const SAMPLES: usize = 1 << 14;
/// Stands for the time in each of them.
pub const NO_TIME: u64 = 9_999_999_999_999;

/// What the job reads of an event's seven fields.
#[derive(Clone, Copy, Deserialize)]
pub struct Event<'a> {
    pub ad_id: &'a str,
    pub event_type: &'a str,
    pub event_time: u64,
}

impl<'a> Event<'a> {
    #[inline]
    pub fn parse(json: &'a str) -> serde_json::Result<Self> {
        serde_json::from_str(json)
    }
}

/// The job that the arguments `INPUT EVENTS json|parsed` ask for.
pub struct Job {
    pub events: u64,
    pub is_json: bool,
    campaigns: foldhash::HashMap<&'static str, u64>,
    parsed: Vec<Event<'static>>,
    /// What comes before and after the time.
    json: Vec<(&'static str, &'static str)>,
}

impl Job {
    pub fn from_arguments() -> Result<&'static Self, Box<dyn Error + Send + Sync>> {
        let [_, input, events, form] = &Vec::from_iter(std::env::args())[..] else {
            return Err("usage: INPUT EVENTS json|parsed".into());
        };
        let text: &str = std::fs::read_to_string(input)?.leak();
        let (campaigns, samples) = text.split_once('\n').ok_or("there are no events")?;
        let around_time = |json: &'static str| json.split_once(&NO_TIME.to_string());
        let json: Option<_> = samples.lines().map(around_time).collect();
        Ok(Box::leak(Box::new(Self {
            events: events.parse()?,
            is_json: form == "json",
            campaigns: serde_json::from_str(campaigns)?,
            parsed: samples
                .lines()
                .map(Event::parse)
                .collect::<Result<_, _>>()?,
            json: json.ok_or("an event has no time")?,
        })))
    }

    #[inline]
    pub fn event(&self, id: u64) -> Event<'static> {
        Event {
            event_time: source::time(id),
            ..self.parsed[id as usize % SAMPLES]
        }
    }

    #[inline]
    pub fn write_json(&self, id: u64, out: &mut String) {
        let (before, after) = self.json[id as usize % SAMPLES];
        out.extend([before, itoa::Buffer::new().format(source::time(id)), after]);
    }

    /// The campaign and the time of an event that is a view.
    #[inline]
    pub fn view(&self, event: Event) -> Option<(u64, u64)> {
        (event.event_type == "view").then(|| (self.campaigns[event.ad_id], event.event_time))
    }
}

/// Prints the start of each window, each campaign and its views, in that order.
pub fn print(mut counts: Vec<(u64, u64, u64)>) {
    counts.sort_unstable();
    for (window, campaign, views) in counts {
        println!("{window}\t{campaign}\t{views}");
    }
}
