//! A task's identity, as it appears in the names of its files.

use std::hash::Hasher;

use fnv::FnvHasher;
use stormy::Context;

#[derive(Clone)]
pub(crate) struct Task {
    pub component: String,
    pub index: usize,
    pub count: usize,
}

impl Task {
    pub fn of(context: &Context) -> Self {
        Self {
            component: context.component().to_owned(),
            index: context.task_index(),
            count: context.task_count(),
        }
    }

    /// Whether this task takes over what task `earlier` of another run left, which may have
    /// had more tasks than this one.
    pub fn inherits_from(&self, earlier: usize) -> bool {
        earlier % self.count == self.index
    }
}

/// The same in every run of one component that descends from one fresh start, and in no other.
pub(crate) fn mark_of(series: u64, component: &str) -> String {
    let mut hasher = FnvHasher::default();
    hasher.write(&series.to_le_bytes());
    hasher.write(component.as_bytes());
    format!("{:016x}", hasher.finish())
}

/// Twelve random hex digits.
pub(crate) fn nonce() -> String {
    let random = getrandom::u64().expect("the operating system gives random numbers");
    format!("{:012x}", random >> 16)
}
