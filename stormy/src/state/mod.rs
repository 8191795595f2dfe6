//! What bolts keep in memory: tables of keyed state, and lists of tuples.

pub(crate) mod arena;
mod buckets;
pub(crate) mod rows;
pub(crate) mod table;
