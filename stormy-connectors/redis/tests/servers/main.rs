//! The connector against real Redis servers.

mod bolts;
mod checkpoints;
mod connection;
mod exact;
mod failover;
mod faults;
mod process;
mod security;
mod support;
