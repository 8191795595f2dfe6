//! What the tasks of a run share: its settings, its signals, and each task's published state.

pub(crate) mod clock;
pub(crate) mod context;
pub(crate) mod control;
pub(crate) mod doorbell;
pub(crate) mod meters;
pub(crate) mod metronome;
pub(crate) mod report;
pub(crate) mod settings;
pub(crate) mod shared;
pub(crate) mod step;
pub(crate) mod turns;

/// A random number that nothing outside the process can predict.
pub(crate) fn unguessable() -> u64 {
    getrandom::u64().expect("the operating system gives random numbers")
}
