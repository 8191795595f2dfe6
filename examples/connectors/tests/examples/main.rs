//! Runs each example as a process, against real servers.

pub mod process;
mod redis;
