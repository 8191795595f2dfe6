//! Checkpoints, timers, windows and joins, and the test kit through which most of these tests run.

mod format;
mod joins;
mod keys;
mod kit;
mod recovery;
mod refusals;
mod support;
mod threads;
mod watermarks;
mod windows;
