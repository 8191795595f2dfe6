//! The traits that spouts and bolts implement, and what their methods are handed.

pub(crate) mod asynchronous;
pub(crate) mod bolt;
pub(crate) mod declared;
pub(crate) mod input;
pub(crate) mod join;
pub(crate) mod keyed;
pub(crate) mod output;
pub(crate) mod spout;
pub(crate) mod timer;
pub(crate) mod window;
