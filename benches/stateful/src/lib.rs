//! What the spouts of these jobs share.

use stormy::prelude::*;
use workloads::source::Ids;

/// How many tuples a spout emits in one call.
const BATCH: usize = 1024;

/// Calls `emit` with each of the next few ids.
#[inline(always)]
pub fn emit_some(ids: &mut Ids, emit: impl FnMut(u64)) -> Result<Next> {
    ids.by_ref().take(BATCH).for_each(emit);
    Ok(match ids.size_hint() {
        (0, _) => Next::Done,
        _ => Next::More,
    })
}

/// The ids below `events` that are this task's.
pub fn share(events: u64, context: &Context) -> Ids {
    workloads::source::share(events, context.task_index(), context.task_count())
}

/// What a spout has until it is opened.
pub fn no_ids() -> Ids {
    workloads::source::share(0, 0, 1)
}
