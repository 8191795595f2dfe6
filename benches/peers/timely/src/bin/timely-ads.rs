//! The ad campaign job on timely dataflow, tuned by hand.
//!
//! Input goes in whole batches. Parsed events borrow their text, and a batch of JSON is one string.

use std::cell::RefCell;
use std::rc::Rc;
use std::time::Instant;

use timely::container::CapacityContainerBuilder;
use timely::dataflow::channels::pact::Pipeline;
use timely::dataflow::operators::{Inspect, Operator, Probe};
use timely::dataflow::{InputHandle, ProbeHandle};
use timely::worker::Worker;
use timely_jobs::{OpenWindows, Result, by_key, feed, on_all_cores, spread};
use workloads::ads::{self, Event, Job};
use workloads::source::{self, Ids};

type Batches<T> = CapacityContainerBuilder<Vec<T>>;
type View = (u64, u64);
type Count = (u64, u64, u64);

/// The form in which events come.
trait Form: Clone + 'static {
    const BATCH: u64;

    fn fill(job: &Job, ids: Ids, batch: &mut Vec<Self>);
    fn views(&self, job: &Job, views: &mut Vec<View>);
}

impl Form for Event<'static> {
    const BATCH: u64 = 8192;

    fn fill(job: &Job, ids: Ids, batch: &mut Vec<Self>) {
        batch.extend(ids.map(|id| job.event(id)));
    }

    #[inline]
    fn views(&self, job: &Job, views: &mut Vec<View>) {
        if let Some(view) = job.view(*self) {
            views.push(view);
        }
    }
}

#[derive(Clone)]
struct Json {
    text: String,
    ends: Vec<usize>,
}

impl Form for Json {
    const BATCH: u64 = 1024;

    fn fill(job: &Job, ids: Ids, batch: &mut Vec<Self>) {
        let mut text = String::with_capacity(256 * Self::BATCH as usize);
        let write = |id| {
            job.write_json(id, &mut text);
            text.len()
        };
        let ends = ids.map(write).collect();
        batch.push(Self { text, ends });
    }

    fn views(&self, job: &Job, views: &mut Vec<View>) {
        let mut start = 0;
        for &end in &self.ends {
            let event = Event::parse(&self.text[start..end]).expect("valid JSON");
            views.extend(job.view(event));
            start = end;
        }
    }
}

fn main() -> Result<()> {
    let (job, start) = (Job::from_arguments()?, Instant::now());
    let counts = on_all_cores(move |worker| match job.is_json {
        true => count::<Json>(job, worker),
        false => count::<Event>(job, worker),
    })?;
    source::print_rate(job.events, start.elapsed());
    ads::print(counts.concat());
    Ok(())
}

fn count<F: Form>(job: &'static Job, worker: &mut Worker) -> Vec<Count> {
    let mut events = InputHandle::<u64, Batches<F>>::new();
    let (probe, counts) = (ProbeHandle::new(), Rc::new(RefCell::new(Vec::new())));
    let kept = Rc::clone(&counts);
    worker.dataflow::<u64, _, _>(|scope| {
        let by_campaign = by_key(|&(campaign, _): &View, workers| spread(campaign, workers));
        events
            .to_stream(scope)
            .unary::<Batches<View>, _, _, _>(Pipeline, "views", |_, _| {
                let mut views = Vec::new();
                move |input, output| {
                    input.for_each(|time, batch| {
                        batch.iter().for_each(|item| item.views(job, &mut views));
                        output.session(&time).give_container(&mut views);
                        views.clear();
                    });
                }
            })
            .unary_frontier::<Batches<Count>, _, _, _>(by_campaign, "count", |_, _| {
                let mut windows = OpenWindows::<foldhash::HashMap<u64, u64>>::new(ads::WINDOW);
                move |(input, frontier), output| {
                    input.for_each(|capability, batch| {
                        for &(campaign, time) in batch.iter() {
                            *windows.at(time, &capability).entry(campaign).or_default() += 1;
                        }
                    });
                    windows.close(&[frontier], |window| {
                        let counts = window.state.drain();
                        let counts =
                            counts.map(|(campaign, views)| (window.times.start, campaign, views));
                        output.session(&window.capability).give_iterator(counts);
                    });
                }
            })
            .inspect(move |&count| kept.borrow_mut().push(count))
            .probe_with(&probe);
    });

    let mut batch = Vec::new();
    feed(worker, &probe, job.events, F::BATCH, move |ids, time| {
        F::fill(job, ids, &mut batch);
        events.send_batch(&mut batch);
        events.advance_to(time);
    });
    counts.take()
}
