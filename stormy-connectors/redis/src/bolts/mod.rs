//! The bolts that the [structures](crate::structures) make.
//!
//! Each sends the commands for a run of tuples as one pipeline, and a tuple is acked once its
//! own reply has come. A tuple whose command Redis refuses, or whose stored value cannot be
//! read, goes to the bolt's `rejected` stream. If that is not wired, the run stops.

mod filter;
mod journal;
mod lookup;
mod merger;
mod pop;
mod queue;
mod screen;
mod store;
pub(crate) mod template;

pub use self::filter::Filter;
pub use self::lookup::{CarryingLookup, Lookup, LookupPosition};
pub use self::pop::Pop;
pub use self::store::{Add, AddMember, Store, StorePosition};
