//! Tests of components and topologies, with no threads and no sleeps.
//!
//! A [`Rig`] tests one component, and a [`Simulation`] a whole topology. Both step the executor's own
//! tasks on the calling thread, by a clock that moves only when they move it. It starts at [`START`].

mod rig;
mod simulation;
mod stand_ins;
mod world;

pub use self::rig::Rig;
pub use self::simulation::Simulation;
pub use crate::checkpoint::memory::MemoryStore;

/// Where the clock of a test starts, in milliseconds since the epoch: midnight UTC at the start of 2100.
/// Any real event time is then in the past.
pub const START: i64 = 4_102_444_800_000;
