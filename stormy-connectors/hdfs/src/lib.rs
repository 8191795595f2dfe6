//! Files for [stormy], on HDFS or the local disk through the same code.
//!
//! [`HdfsSink`] writes tuples to rotating files. [`HdfsSpout`] reads the files that arrive in
//! a directory, and archives each when it is done. Both are exact in a run with checkpoints, and
//! otherwise deliver at least once. [`HdfsStore`] keeps checkpoints.
//!
//! ```no_run
//! use stormy::prelude::*;
//! use stormy_hdfs::{HdfsSink, HdfsSpout, JsonLines};
//!
//! topology! {
//!     spout logs = HdfsSpout::new("/var/spool/logs");
//!     bolt store = HdfsSink::new("hdfs://namenode:8020/logs").format(JsonLines);
//!
//!     logs -> shuffle -> store;
//! }
//! .run()?;
//! # Ok::<(), stormy::Error>(())
//! ```

mod checkpoints;
mod directory;
mod format;
mod outage;
mod sink;
mod spout;
mod store;
mod task;

pub use crate::checkpoints::HdfsStore;
pub use crate::directory::Directory;
pub use crate::format::{Delimited, Format, JsonLines};
pub use crate::sink::{HdfsSink, Partition, Published};
pub use crate::spout::{HdfsSpout, HdfsSpoutOutput, HdfsSpoutRejected};

#[cfg(doctest)]
#[doc = include_str!("../../../docs/hdfs.md")]
struct Manual;
