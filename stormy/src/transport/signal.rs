//! What travels between tasks besides tuples.

use serde::{Deserialize, Serialize};

use crate::time::watermarks::Progress;

/// What a task tells every task that it feeds.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) enum Signal {
    Time(Progress),
    /// The tuples before this belong to a checkpoint, and those after it do not.
    Barrier(Barrier),
    /// The sender has sent everything.
    End(Closing),
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Barrier {
    pub round: u64,
    /// Whether tables are to be written whole, rather than their changes.
    pub whole: bool,
}

/// Why a stream ended. Where streams meet, the last of these that applies to any of them holds.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum Closing {
    /// Its input was at its end when the run began.
    Exhausted,
    Finished,
    /// A later run will go on from here.
    Suspended,
}
