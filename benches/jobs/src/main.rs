//! Runs the job that the arguments `JOB TUPLES` ask for. Every tuple is a tracked message.

mod awaiting;
mod common;
mod groupings;
mod keys;
mod settling;
mod shapes;
mod tuples;
mod windows;

use std::time::Instant;

use stormy::prelude::*;
use workloads::jobs::{Job, numbers};

fn main() -> Result<()> {
    let job = Job::from_arguments()?;
    let (tallies, start) = (&Collected::new(), Instant::now());
    match job.name {
        "tuple_8_bytes" => tuples::numbers(job, tallies),
        "tuple_200_bytes" => tuples::orders(job, tallies),
        "tuple_64_kib" => tuples::blobs(job, tallies),
        "tuple_own_type" => tuples::baskets(job, tallies),
        "keys_ten" => keys::sized(job, tallies, numbers::ten_keys),
        "keys_10m" => keys::sized(job, tallies, numbers::ten_million_keys),
        "keys_hot" => keys::sized(job, tallies, numbers::hot_key),
        "keys_own_type" => keys::sized(job, tallies, workloads::jobs::keys::account),
        "keys_long" => keys::text(job, tallies, &job.texts.urls),
        "keys_non_ascii" => keys::text(job, tallies, &job.texts.words),
        "keys_compound" => keys::compound(job, tallies),
        "grouping_shuffle" => groupings::shuffle(job, tallies),
        "grouping_local" => groupings::local(job, tallies),
        "grouping_fields" => groupings::fields(job, tallies),
        "grouping_all" => groupings::all(job, tallies),
        "grouping_global" => groupings::global(job, tallies),
        "grouping_direct" => groupings::direct(job, tallies),
        "grouping_partial_key" => groupings::partial_key(job, tallies),
        "grouping_custom" => groupings::custom(job, tallies),
        "chain_shuffle" => shapes::chain_by_shuffle(job, tallies),
        "chain_fields" => shapes::chain_by_fields(job, tallies),
        "fan_out" => shapes::fan_out(job, tallies),
        "tasks" | "small_input" => shapes::step_and_sum(job, tallies),
        "one_per_call" => shapes::one_per_call(job, tallies),
        "running_counts" => shapes::running_counts(job, tallies),
        "start_up" => shapes::start_up(job, tallies),
        "held" => settling::held(job, tallies),
        "held_together" => settling::held_together(job, tallies),
        "failures" => settling::failures(job, tallies),
        "async_ready" | "async_client" | "async_sleep" => awaiting::look_up(job, tallies),
        "window_sliding" => windows::sliding(job, tallies),
        "window_session" => windows::sessions(job, tallies),
        name => Err(format!("there is no job `{name}`").into()),
    }?;
    job.print(start, &tallies.take());
    Ok(())
}
