//! A bare loop on each core, with a runtime of its own, so that nothing crosses threads.

use std::thread;

use futures_util::{StreamExt, stream};
use timely_jobs::Result;
use tokio::runtime;
use workloads::jobs::Job;
use workloads::jobs::numbers::pair;
use workloads::jobs::service::{CONCURRENCY, Service};
use workloads::source;
use workloads::tally::Tally;

use crate::common::add_pair;

pub fn look_up(job: &'static Job) -> Result<Vec<Tally>> {
    let start = |index| thread::spawn(move || look_up_share(job, index));
    let threads = Vec::from_iter((0..job.tasks).map(start)).into_iter();
    threads
        .map(|thread| thread.join().expect("it does not panic"))
        .collect()
}

/// Results keep the order of their inputs, as an async bolt's do by default.
fn look_up_share(job: &Job, index: usize) -> Result<Tally> {
    let runtime = runtime::Builder::new_current_thread()
        .enable_time()
        .build()?;
    runtime.block_on(async {
        let service = Service::start(job.name).ok_or("there is no such job")?;
        let mut results = stream::iter(source::share(job.tuples, index, job.tasks).map(pair))
            .map(|(key, value)| service.look_up(key, value))
            .buffered(CONCURRENCY);
        let mut tally = Tally::default();
        while let Some(result) = results.next().await {
            add_pair(&mut tally, result);
        }
        Ok(tally)
    })
}
