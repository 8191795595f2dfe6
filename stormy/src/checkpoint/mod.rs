//! Checkpoints: what a component implements to be part of them, and where they are kept.
//!
//! Keyed state, timers and windows are part of every checkpoint by themselves, and so are the fields
//! that a component lists in `state(..)`. A spout with a position, or a sink that publishes each record
//! once, implements [`Checkpointed`]. A [`Store`] keeps the result.

// The coordinator asks the spouts for a barrier, which flows to every task. Each then hands its part
// to the board through its seat, and the coordinator writes the parts to the archive as one file.
pub(crate) mod archive;
pub(crate) mod board;
pub(crate) mod coordinator;
mod directory;
pub(crate) mod format;
pub(crate) mod memory;
pub(crate) mod participant;
pub(crate) mod seat;
mod store;

pub use self::directory::LocalDirectory;
pub use self::participant::{CheckpointId, Checkpointed, Restored, Role};
pub use self::store::Store;
