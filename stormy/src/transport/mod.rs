//! A tuple's way from `emit` to `execute`.
//!
//! A [`stream::Stream`] hands the tuple to each of its [`edge::Edge`]s. The edge picks a task by its
//! [`grouping::Grouping`], keeps the fields that the bolt reads, and writes them into the
//! [`lane::Sender`] for that task. The task's [`inbox::Inbox`] reads its lanes in turn.

#[cfg(feature = "remote")]
pub(crate) mod crossing;
pub(crate) mod edge;
mod fork;
pub(crate) mod grouping;
pub(crate) mod inbox;
pub(crate) mod lane;
pub(crate) mod outbox;
pub(crate) mod relay;
pub(crate) mod signal;
pub(crate) mod stream;
pub(crate) mod tap;
