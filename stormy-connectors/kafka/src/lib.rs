//! A Kafka spout and Kafka sinks for [stormy], on librdkafka.
//!
//! Start from a [`Kafka`]: [`subscribe`](Kafka::subscribe) leads to a [`KafkaSpout`], and
//! [`sink`](Kafka::sink) to the bolts in [`mod@sink`]. Both deliver at least once, and with
//! [checkpoints](stormy::checkpoint) exactly once.
//!
//! ```no_run
//! use stormy::prelude::*;
//! use stormy_kafka::Kafka;
//!
//! let kafka = Kafka::new("127.0.0.1:9092");
//! topology! {
//!     spout read[2] = kafka.subscribe("mirror", ["events"]).bytes();
//!     bolt write = kafka.sink("events-copy").keyed().with_headers();
//!
//!     read -> global -> write;
//! }
//! .run()?;
//! # Ok::<(), stormy::Error>(())
//! ```

mod cluster;
mod diagnostics;
mod headers;
pub mod sink;
mod spout;
mod topic;

pub use cluster::{Kafka, Sasl};
pub use headers::Headers;
pub use spout::scheme::{self, Scheme};
pub use spout::{
    Guarantee, KafkaSpout, Lag, PartitionLag, Record, Resume, Retry, Start, Subscription,
};

#[cfg(doctest)]
#[doc = include_str!("../../../docs/kafka.md")]
struct Manual;
