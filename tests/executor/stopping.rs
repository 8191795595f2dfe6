//! Stopping, cancelling and the handle.

use std::time::Duration;

use stormy::prelude::*;
use stormy::{Ending, Topology};

use crate::support::*;

fn endless(fates: &Fates, seen: &Log<u64>) -> Topology<'static, 'static> {
    topology! {
        spout numbers = fates.spout(0..);
        bolt between[2] = pass();
        bolt sink = record(seen);
        numbers -> shuffle -> between -> global -> sink;
    }
}

#[track_caller]
fn assert_drained(fates: &Fates, seen: &Log<u64>) {
    let emitted = fates.emitted.take();
    assert_eq!(sorted(seen.take()), emitted);
    assert_eq!(fates.acks(), emitted);
}

#[test]
fn a_stop_drains() {
    let (fates, seen) = (Fates::new(), Log::new());
    let handle = endless(&fates, &seen).start().unwrap();
    seen.wait_for(5000);
    handle.stop();
    assert_eq!(join(handle).unwrap().ending, Ending::Stopped);
    assert_drained(&fates, &seen);
}

#[test]
fn a_stop_before_the_start_emits_nothing() {
    let (fates, seen) = (Fates::new(), Log::new());
    let topology = endless(&fates, &seen);
    topology.control().stop();
    assert_eq!(run(topology).ending, Ending::Stopped);
    assert_eq!(fates.emitted.len(), 0);
}

#[test]
fn a_paused_run_drains_and_can_be_stopped() {
    let (fates, seen) = (Fates::new(), Log::new());
    let handle = endless(&fates, &seen).start().unwrap();
    seen.wait_for(1);
    handle.pause();
    wait_until(|| fates.acked.len() == fates.emitted.len());
    assert!(!handle.is_finished());
    handle.stop();
    join(handle).unwrap();
    assert_drained(&fates, &seen);
}

#[test]
fn a_cancel_acks_only_what_was_processed_and_fails_the_rest() {
    let (fates, seen) = (Fates::new(), Log::new());
    let handle = endless(&fates, &seen).start().unwrap();
    seen.wait_for(5000);
    handle.control().cancel();
    assert_eq!(join(handle).unwrap().ending, Ending::Cancelled);
    fates.assert_each_settled_once();
    let seen = sorted(seen.take());
    assert!(fates.acks().iter().all(|n| seen.binary_search(n).is_ok()));
}

#[test]
fn past_the_drain_deadline_the_run_ends_and_names_the_bolt_that_is_behind() {
    let (gate, reached, fates) = (Gate::new(), Log::new(), Fates::new());
    let handle = topology! {
        spout numbers = fates.spout(0..);
        bolt between = pass();
        bolt slow = stuck(&gate, &reached);
        bolt after = pass();
        numbers -> shuffle -> between -> shuffle -> slow -> shuffle -> after;
    }
    .drain_deadline(Duration::from_millis(200))
    .start()
    .unwrap();
    reached.wait_for(1);
    handle.stop();
    let error = join(handle).unwrap_err();
    gate.open();
    assert_mentions(error, &["bolt `slow`", "drain deadline of 200ms"]);
    assert_eq!(fates.failures(), fates.emitted.take());
}

#[test]
fn dropping_the_handle_stops_the_run() {
    let token = std::sync::Arc::new(());
    let kept = token.clone();
    let handle = topology! {
        spout numbers = untracked(0..);
        bolt sink = inspect(move |_, _| _ = kept.clone());
        numbers -> shuffle -> sink;
    }
    .start();
    drop(handle.unwrap());
    wait_until(|| std::sync::Arc::strong_count(&token) == 1);
}

#[tokio::test]
async fn the_handle_leaves_a_single_threaded_runtime_free() {
    let (fates, seen) = (Fates::new(), Log::new());
    let handle = endless(&fates, &seen).start().unwrap();
    let (control, progress) = (handle.control(), seen.clone());
    tokio::spawn(async move {
        while progress.len() < 1000 {
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
        control.stop();
    });
    assert_eq!(handle.await.unwrap().ending, Ending::Stopped);
    assert_drained(&fates, &seen);
}
