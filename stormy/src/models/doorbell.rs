//! Parking never times out here, so a lost ring is a deadlock.

use std::sync::Arc;

use loom::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use loom::thread;

use super::explore;
use crate::run::doorbell::Doorbell;

/// Each ringer adds to a count with no ordering of its own, which the waiter must come to see.
fn check(ringers: usize, rings: usize) {
    explore(3, move || {
        let shared = Arc::new((Doorbell::default(), AtomicUsize::new(0)));
        for _ in 0..ringers {
            let shared = Arc::clone(&shared);
            thread::spawn(move || {
                for _ in 0..rings {
                    shared.1.fetch_add(1, Relaxed);
                    shared.0.ring();
                }
            });
        }
        while shared.1.load(Relaxed) < ringers * rings {
            shared.0.wait(false, None, || false);
        }
    });
}

#[test]
fn no_ring_of_one_thread_is_lost() {
    check(1, 3);
}

#[test]
fn no_ring_of_two_threads_is_lost() {
    check(2, 1);
}
