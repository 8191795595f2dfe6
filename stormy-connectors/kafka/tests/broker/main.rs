//! The connector against a real broker.

mod acking;
mod checkpoints;
mod decoding;
mod group;
mod outage;
mod positions;
mod process;
mod secure;
mod settings;
mod sink;
mod support;
mod time;
mod transactions;
