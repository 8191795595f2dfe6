//! Tuples of several kinds cross one exchange, and are read.

use timely::worker::Worker;
use timely_jobs::{by_key, spread};
use workloads::jobs::{Job, mix, records};
use workloads::tally::Tally;

use crate::common::{SHORT_BATCH, addressed, keyed, run, run_with, whole};
use crate::rows::parted;

pub fn numbers(job: &'static Job, worker: &mut Worker) -> Tally {
    run(job, worker, mix, |numbers, total| {
        total.values(numbers, by_key(|&value, workers| spread(value, workers)));
    })
}

pub fn orders(job: &'static Job, worker: &mut Worker) -> Tally {
    let send = parted(job.tasks, |id| {
        let (figures, texts) = job.records.order(id);
        (spread(figures.customer, job.tasks as u64), figures, texts)
    });
    run_with(job, worker, SHORT_BATCH, send, |orders, total| {
        total.gather(orders, addressed(), |tally, (_, rows)| {
            rows.for_each(|figures, texts| tally.add(figures.digest(texts)));
        });
    })
}

/// Each blob is copied once, into a vector that then moves.
pub fn blobs(job: &'static Job, worker: &mut Worker) -> Tally {
    let send = whole(|id| {
        let (key, bytes) = job.records.blob(id);
        (key, bytes.to_vec())
    });
    run_with(job, worker, 16, send, |blobs, total| {
        total.gather(blobs, keyed(), |tally, (key, bytes)| {
            tally.add(records::blob_digest(key, &bytes));
        });
    })
}

pub fn baskets(job: &'static Job, worker: &mut Worker) -> Tally {
    run_with(
        job,
        worker,
        SHORT_BATCH,
        whole(records::basket),
        |baskets, total| {
            total.gather(baskets, keyed(), |tally, (customer, basket)| {
                tally.add(basket.digest(customer));
            });
        },
    )
}
