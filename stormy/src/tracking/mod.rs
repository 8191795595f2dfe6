//! Tuple trees, tracked by the batch.
//!
//! A spout's messages are grouped into a [`batch::Batch`]. Every queue and task that has tuples
//! descended from the batch shares one [`lineage::Lineage`], and each tuple carries the index of its
//! message. When the last share is dropped the batch has drained, and the spout's
//! [`ledger::Ledger`] acks all of its messages except those that were failed or are still held.

pub(crate) mod batch;
pub(crate) mod claim;
pub(crate) mod held;
pub(crate) mod ledger;
pub(crate) mod lineage;
pub(crate) mod watch;
