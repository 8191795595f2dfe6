//! What bolts keep in memory: tables of keyed state, and lists of tuples.
//!
//! Each table builds on the one before. [`table::Table`] finds a key. [`journaled::Journaled`] knows
//! which keys changed and when, for checkpoints and expiry. [`timed::Timed`] knows which are due.

pub(crate) mod arena;
mod index;
pub(crate) mod journaled;
pub(crate) mod rows;
pub(crate) mod stored;
pub(crate) mod table;
pub(crate) mod timed;
