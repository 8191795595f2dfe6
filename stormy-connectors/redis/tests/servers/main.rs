//! The connector against real Redis servers.

mod bolts;
mod connection;
mod failover;
mod faults;
mod process;
mod security;
mod support;
