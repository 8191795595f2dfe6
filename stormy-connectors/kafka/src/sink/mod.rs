//! Bolts that write each tuple as a record, and ack it when the broker has confirmed that.
//!
//! They differ only in the fields that they read:
//!
//! | Made by | Fields |
//! |---|---|
//! | [`Kafka::sink`] | `value` |
//! | [`Kafka::routed_sink`] | `topic`, `value` |
//! | either, then `.keyed()` | also `key` |
//! | that, then `.with_headers()` | also `headers` |
//! | [`Kafka::json_sink`] | all, as one JSON object |
//!
//! A key or value is written by [`stormy::write_plain`], except that `None` is a null. A record that
//! Kafka will not take goes to the stream `rejected(topic, key, value, error)`, or ends the run
//! if that is not wired.
//!
//! After `.transactional(name)`, any of them shows each record once to `read_committed` consumers.

mod batch;
mod bolts;
mod courier;
mod outbox;
mod producer;
mod writer;

pub use self::bolts::{
    HeadersSink, JsonSink, KeyedSink, RoutedHeadersSink, RoutedKeyedSink, RoutedSink, Sink,
};
#[cfg(doc)]
use crate::Kafka;
