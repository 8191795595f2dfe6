//! Runs the job that the arguments `JOB TUPLES` ask for on timely dataflow, or on bare tokio if it awaits.
//!
//! Input goes in whole batches, steps rewrite them in place, and what may go to any task stays on its
//! worker.

mod awaiting;
mod common;
mod groupings;
mod keys;
mod rows;
mod settling;
mod shapes;
mod tuples;
mod windows;

use std::time::Instant;

use timely::worker::Worker;
use timely_jobs::{Result, on_workers};
use workloads::jobs::{Job, numbers};
use workloads::tally::Tally;

fn main() -> Result<()> {
    let (job, start) = (Job::from_arguments()?, Instant::now());
    let tallies = if job.name.starts_with("async_") {
        awaiting::look_up(job)?
    } else {
        let work = dataflow(job.name).ok_or_else(|| format!("there is no job `{}`", job.name))?;
        on_workers(job.tasks, move |worker| work(job, worker))?
    };
    job.print(start, &tallies);
    Ok(())
}

fn dataflow(name: &str) -> Option<fn(&'static Job, &mut Worker) -> Tally> {
    Some(match name {
        "tuple_8_bytes" => tuples::numbers,
        "tuple_200_bytes" => tuples::orders,
        "tuple_64_kib" => tuples::blobs,
        "tuple_own_type" => tuples::baskets,
        "keys_ten" => |job, worker| keys::number(job, worker, numbers::ten_keys),
        "keys_10m" => |job, worker| keys::number(job, worker, numbers::ten_million_keys),
        "keys_hot" => |job, worker| keys::number(job, worker, numbers::hot_key),
        "keys_own_type" => keys::account,
        "keys_long" => |job, worker| keys::text(job, worker, &job.texts.urls),
        "keys_non_ascii" => |job, worker| keys::text(job, worker, &job.texts.words),
        "keys_compound" => keys::compound,
        "grouping_shuffle" => groupings::shuffle,
        "grouping_local" => groupings::local,
        "grouping_fields" => groupings::fields,
        "grouping_all" => groupings::all,
        "grouping_global" => groupings::global,
        "grouping_direct" | "grouping_custom" => groupings::chosen,
        "grouping_partial_key" => groupings::partial_key,
        "chain_shuffle" => shapes::chain_in_place,
        "chain_fields" => shapes::chain_by_key,
        "fan_out" => shapes::fan_out,
        "tasks" | "small_input" => shapes::step_and_sum,
        "one_per_call" => shapes::one_per_call,
        "running_counts" => shapes::running_counts,
        "start_up" => shapes::start_up,
        "held" | "held_together" => settling::held,
        "failures" => settling::failures,
        "window_sliding" => windows::sliding,
        "window_session" => windows::sessions,
        _ => return None,
    })
}
