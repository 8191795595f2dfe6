use std::sync::Arc;

use loom::thread;

use super::explore;
use crate::transport::lane::ring::{Producer, ring};

/// Returns the producer, so that the ring is dropped after a join: loom cannot see into its `Arc`.
fn feed<T: Send + 'static>(
    mut producer: Producer<T>,
    values: Vec<T>,
) -> thread::JoinHandle<Producer<T>> {
    thread::spawn(move || {
        for value in values {
            while !producer.can_push() && !producer.allow(u64::MAX, u64::MAX) {
                thread::yield_now();
            }
            producer.push(value);
        }
        producer
    })
}

#[test]
fn values_arrive_in_order_through_cells_that_are_reused() {
    explore(3, || {
        let (producer, mut consumer) = ring(2);
        let feeder = feed(producer, vec![0, 1, 2, 3]);
        let mut seen = Vec::new();
        while seen.len() < 4 {
            let end = consumer.refresh();
            let mut values = consumer.drain(end);
            while let Some(&value) = values.next() {
                seen.push(value);
            }
            drop(values);
            thread::yield_now();
        }
        feeder.join().unwrap();
        assert_eq!(seen, [0, 1, 2, 3]);
    });
}

#[test]
fn values_are_dropped_once_whether_taken_or_left() {
    explore(4, || {
        let (producer, mut consumer) = ring(2);
        let token = Arc::new(());
        let feeder = feed(producer, vec![Arc::clone(&token); 3]);
        while consumer.pop().is_none() {
            thread::yield_now();
        }
        consumer.pop();
        drop((feeder.join().unwrap(), consumer));
        assert_eq!(Arc::strong_count(&token), 1);
    });
}
