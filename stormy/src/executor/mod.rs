//! Runs tasks.
//!
//! A task is a state machine that [`task::Task::step`] advances. Each gets a thread, and the
//! [`supervisor`] watches over them all. [`spout`] and [`bolt`] hold the logic that every spout or bolt
//! task shares, and the drivers under them call the trait that the user implemented.

pub(crate) mod awaiting;
pub(crate) mod bolt;
mod herald;
pub(crate) mod spout;
pub(crate) mod supervisor;
pub(crate) mod task;
