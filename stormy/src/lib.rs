//! Apache Storm's model for Rust: spouts, bolts, groupings and acks, with the wiring checked at
//! compile time.
//!
//! Declare components with [`#[spout]`](macro@spout) and [`#[bolt]`](macro@bolt), implement [`Spout`],
//! [`Bolt`] or [`KeyedBolt`] for them, and join them with [`topology!`].
//!
//! ```
//! use stormy::prelude::*;
//!
//! #[bolt(input(line: str), output(length: usize))]
//! struct Measure;
//!
//! impl Bolt for Measure {
//!     fn execute(&mut self, input: Input<Self>, out: &mut Output<Self>) -> Result<()> {
//!         out.emit(input.line.len());
//!         Ok(())
//!     }
//! }
//!
//! topology! {
//!     spout lines = Lines::text("rain on rain\nwind on water");
//!     bolt measure[2] = Measure;
//!     bolt print = Print::new();
//!
//!     lines -> shuffle -> measure -> global -> print;
//! }
//! .run()?;
//! # Ok::<(), stormy::Error>(())
//! ```

// Generated code names this crate by its absolute path, here too.
extern crate self as stormy;

#[doc(hidden)]
#[path = "private.rs"]
pub mod __private;
pub mod builtin;
pub mod checkpoint;
#[cfg(feature = "cli")]
pub mod cli;
mod component;
#[cfg(feature = "dashboard")]
pub mod dashboard;
mod error;
mod executor;
mod memory;
pub mod metrics;
#[cfg(all(test, stormy_loom))]
mod models;
// For stormy-cluster alone.
#[cfg(feature = "remote")]
#[doc(hidden)]
pub mod remote;
mod run;
mod state;
mod status_line;
mod sync;
pub mod testing;
mod time;
mod topology;
mod tracking;
mod transport;
mod tuple;

pub use stormy_macros::{Schema, bolt, spout, topology};

pub use crate::component::asynchronous::{AsyncBolt, AsyncSpout};
pub use crate::component::bolt::Bolt;
pub use crate::component::declared::{Component, DeclaredBolt};
pub use crate::component::input::Input;
pub use crate::component::join::{JoinBolt, Left, Right};
pub use crate::component::keyed::{Key, KeyedBolt, States};
pub use crate::component::output::{Anchored, Output};
pub use crate::component::spout::{Next, Spout};
pub use crate::component::timer::{Alarm, CurrentKey, Timer};
pub use crate::component::window::WindowBolt;
pub use crate::error::{Error, Failure, FailureKind, Result, RunError};
pub use crate::run::context::Context;
pub use crate::run::control::Control;
pub use crate::run::report::{CheckpointReport, ComponentReport, Ending, Report, Tally};
pub use crate::time::EventTime;
pub use crate::time::pairing::Join;
pub use crate::time::watermarks::{Partition, Watermarks};
pub use crate::time::windows::{Window, Windows};
pub use crate::topology::Topology;
pub use crate::topology::handle::Handle;
pub use crate::topology::outline::{ComponentOutline, EdgeOutline, Outline};
pub use crate::tracking::held::Held;
pub use crate::transport::grouping::Tasks;
pub use crate::transport::stream::{Direct, Stream};
pub use crate::tuple::field::{Field, Ref};
pub use crate::tuple::hash::KeyField;
pub use crate::tuple::matching::Accepts;
pub use crate::tuple::plain::write_plain;
pub use crate::tuple::schema::{OwnedRow, Row, Schema};
pub use crate::tuple::serialize::{FieldVisitor, SerializeField, SerializeSchema};

// Only generated code names these. They are here because compile errors show their paths.
#[doc(hidden)]
pub use crate::{
    component::declared::{DeclaredJoin, DeclaredKey, DeclaredSpout},
    transport::stream::Grouped,
    tuple::{field::Optional, schema::NoFields},
};

/// What most programs need.
pub mod prelude {
    pub use crate::builtin::{Collected, Iter, Lines, Print, Sort};
    pub use crate::{
        Alarm, AsyncBolt, AsyncSpout, Bolt, Context, CurrentKey, Failure, Held, Input, Join,
        JoinBolt, Key, KeyedBolt, Left, Next, Output, Result, Right, Schema, Spout, States, Timer,
        Window, WindowBolt, Windows, bolt, spout,
    };
    pub use stormy_macros::topology;
}

/// How many threads the machine can run at once, which suits most components as a number of tasks.
pub fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}
