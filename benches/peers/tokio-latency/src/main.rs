//! The latency pipeline as tokio tasks joined by bounded channels.

use std::error::Error;

use tokio::runtime::Runtime;
use tokio::sync::mpsc::{Receiver, Sender, channel};
use workloads::latency::{self, Arrivals, SINKS, Schedule};

type Result<T> = std::result::Result<T, Box<dyn Error + Send + Sync>>;

const CAPACITY: usize = 4096;
const BATCH: usize = 256;

fn main() -> Result<()> {
    let runtime = Runtime::new()?;
    let schedule = Schedule::from_args()?;
    let (to_sinks, sinks): (Vec<_>, Vec<_>) = (0..SINKS)
        .map(|_| {
            let (sender, receiver) = channel(CAPACITY);
            (
                sender,
                runtime.spawn(sink(receiver, Arrivals::new(schedule))),
            )
        })
        .unzip();
    let (to_map, ids) = channel(CAPACITY);
    let map = runtime.spawn(map(ids, to_sinks));

    // The source keeps this thread, because tokio's timers round up to a millisecond.
    for id in schedule.ids() {
        to_map.blocking_send(id)?;
    }
    drop(to_map);

    runtime.block_on(map)??;
    let arrivals = sinks.into_iter().map(|sink| Ok(runtime.block_on(sink)?));
    latency::print(arrivals.collect::<Result<Vec<_>>>()?);
    Ok(())
}

async fn map(mut ids: Receiver<u64>, sinks: Vec<Sender<(u64, u64)>>) -> Result<()> {
    let mut batch = Vec::with_capacity(BATCH);
    while ids.recv_many(&mut batch, BATCH).await > 0 {
        for id in batch.drain(..) {
            let key = latency::key(id);
            sinks[key as usize % SINKS].send((key, id)).await?;
        }
    }
    Ok(())
}

async fn sink(mut tuples: Receiver<(u64, u64)>, mut arrivals: Arrivals) -> Arrivals {
    let mut batch = Vec::with_capacity(BATCH);
    while tuples.recv_many(&mut batch, BATCH).await > 0 {
        for (key, id) in batch.drain(..) {
            arrivals.record(key, id);
        }
    }
    arrivals
}
