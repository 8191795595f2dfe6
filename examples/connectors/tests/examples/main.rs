//! Runs each example as a process, against real servers.

mod kafka_echo;
mod kafka_word_count;
mod orders_to_hdfs;
pub mod process;
mod redis;
mod storm;
