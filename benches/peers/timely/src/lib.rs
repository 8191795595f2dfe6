//! What the jobs on timely dataflow share.

mod by_key;
mod windows;

use std::collections::VecDeque;
use std::error::Error;
use std::time::Duration;

pub use by_key::{by_key, spread};
use timely::dataflow::ProbeHandle;
use timely::worker::Worker;
pub use windows::OpenWindows;
use workloads::jobs::cores;
use workloads::source::{self, Ids};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Timely has no back-pressure, so a source waits once it is this far ahead.
pub const EPOCHS_IN_FLIGHT: u64 = 4;

pub type Result<T> = std::result::Result<T, Box<dyn Error + Send + Sync>>;

/// Runs a worker on each core, and gives what each returns.
pub fn on_all_cores<T: Send + 'static>(
    work: impl Fn(&mut Worker) -> T + Send + Sync + 'static,
) -> Result<Vec<T>> {
    on_workers(cores(), work)
}

pub fn on_workers<T: Send + 'static>(
    workers: usize,
    work: impl Fn(&mut Worker) -> T + Send + Sync + 'static,
) -> Result<Vec<T>> {
    let results = timely::execute(timely::Config::process(workers), work)?.join();
    results.into_iter().map(|result| Ok(result?)).collect()
}

/// Runs the dataflow to its end. `send` owns the inputs. It is given each batch of this worker's ids,
/// and then the time to advance to.
pub fn feed(
    worker: &mut Worker,
    probe: &ProbeHandle<u64>,
    events: u64,
    batch: u64,
    mut send: impl FnMut(Ids, u64),
) {
    let (index, peers) = (worker.index() as u64, worker.peers());
    let stride = batch * peers as u64;
    // Spinning is faster than parking, unless workers share cores.
    let patience = (peers <= cores()).then_some(Duration::ZERO);
    let mut in_flight = VecDeque::from([0; EPOCHS_IN_FLIGHT as usize]);
    for first in (0..events).step_by(stride as usize) {
        let end = events.min(first + stride);
        send((first + index..end).step_by(peers), source::time(end));
        in_flight.push_back(source::time(end));
        let oldest = in_flight.pop_front().expect("not empty");
        worker.step();
        worker.step_or_park_while(patience, || probe.less_than(&oldest));
    }
    drop(send);
    worker.step_or_park_while(patience, || !probe.done());
}
