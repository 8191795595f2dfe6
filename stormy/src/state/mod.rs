//! The state that the runtime keeps for keyed bolts.

pub(crate) mod key;
pub(crate) mod table;
