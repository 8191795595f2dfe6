//! A task's identity, as it appears in the names of its files.

use std::hash::{BuildHasher, RandomState};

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
    const FNV_BASIS: u64 = 0xcbf2_9ce4_8422_2325;
    const FNV_PRIME: u64 = 0x0100_0000_01b3;
    let mix = |hash: u64, byte: u8| (hash ^ u64::from(byte)).wrapping_mul(FNV_PRIME);
    let bytes = series.to_le_bytes().into_iter().chain(component.bytes());
    format!("{:016x}", bytes.fold(FNV_BASIS, mix))
}

/// Twelve random hex digits, seeded by the operating system.
pub(crate) fn nonce() -> String {
    format!("{:012x}", RandomState::new().hash_one(()) >> 16)
}
