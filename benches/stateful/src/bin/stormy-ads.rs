//! The ad campaign job. Every event is a tracked message.

use std::time::Instant;

use stateful::{emit_some, no_ids, share};
use stormy::prelude::*;
use workloads::ads::{self, Event, Job};
use workloads::source::{self, Ids};

#[spout(output(json: str), id = u64)]
struct JsonEvents(&'static Job, Ids);

impl Spout for JsonEvents {
    fn open(&mut self, context: &Context) -> Result<()> {
        self.1 = share(self.0.events, context);
        Ok(())
    }

    fn next_tuple(&mut self, out: &mut Output<Self>) -> Result<Next> {
        let mut json = String::new();
        emit_some(&mut self.1, |id| {
            json.clear();
            self.0.write_json(id, &mut json);
            out.emit_tracked(id, &json);
        })
    }
}

#[bolt(input(json: str), output(campaign: u64, time: u64), event_time(time))]
struct JsonViews(&'static Job);

impl Bolt for JsonViews {
    fn execute(&mut self, input: Input<Self>, out: &mut Output<Self>) -> Result<()> {
        if let Some(view) = self.0.view(Event::parse(input.json)?) {
            out.emit(view);
        }
        Ok(())
    }
}

#[spout(output(ad_id: str, event_type: str, event_time: u64), id = u64)]
struct Events(&'static Job, Ids);

impl Spout for Events {
    fn open(&mut self, context: &Context) -> Result<()> {
        self.1 = share(self.0.events, context);
        Ok(())
    }

    fn next_tuple(&mut self, out: &mut Output<Self>) -> Result<Next> {
        emit_some(&mut self.1, |id| {
            let event = self.0.event(id);
            out.emit_tracked(id, (event.ad_id, event.event_type, event.event_time));
        })
    }
}

#[bolt(
    input(ad_id: str, event_type: str, event_time: u64),
    output(campaign: u64, time: u64),
    event_time(time),
)]
struct Views(&'static Job);

impl Bolt for Views {
    fn execute(&mut self, input: Input<Self>, out: &mut Output<Self>) -> Result<()> {
        let event = Event {
            ad_id: input.ad_id,
            event_type: input.event_type,
            event_time: input.event_time,
        };
        if let Some(view) = self.0.view(event) {
            out.emit(view);
        }
        Ok(())
    }
}

#[bolt(
    input(campaign: u64, time: u64),
    output(window: u64, campaign: u64, views: u64),
    key(campaign),
    window(time),
)]
struct Count;

impl WindowBolt for Count {
    type State = u64;

    fn windows(&self) -> Windows<u64> {
        Windows::tumbling(ads::WINDOW)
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
        out.emit((window.start as u64, key.campaign, views));
        Ok(())
    }
}

fn main() -> Result<()> {
    let job = Job::from_arguments()?;
    let (cores, counts, start) = (stormy::cores(), Collected::new(), Instant::now());
    macro_rules! run {
        ($events:ident, $views:ident) => {
            topology! {
                spout events[cores] = $events(job, no_ids());
                bolt views[cores] = $views(job);
                bolt count[cores] = Count;
                bolt keep = counts.sink();

                events -> shuffle -> views -> fields(campaign) -> count -> global -> keep;
            }
            .run()?
        };
    }
    match job.is_json {
        true => run!(JsonEvents, JsonViews),
        false => run!(Events, Views),
    };
    source::print_rate(job.events, start.elapsed());
    ads::print(counts.take());
    Ok(())
}
