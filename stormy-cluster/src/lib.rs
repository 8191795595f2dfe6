//! Runs a stormy topology's own binary on an Apache Storm cluster.
//!
//! Call [`main`] in place of `stormy::cli::main`, and the program gains the subcommands `submit`, `list`,
//! `kill`, `deactivate`, `activate` and `rebalance`. Storm then schedules, supervises and connects its
//! tasks.
//!
//! ```
//! use stormy::prelude::*;
//!
//! fn main() -> std::process::ExitCode {
//!     stormy_cluster::main(|command, ()| {
//!         command.run(topology! {
//!             spout lines = Lines::text("rain on rain");
//!             bolt print = Print::new();
//!
//!             lines -> shuffle -> print;
//!         })
//!     })
//! }
//! ```

mod commands;
mod jar;
mod nimbus;
mod pipe;
mod rpc;
mod storm_topology;
mod worker;

use std::process::ExitCode;

use stormy::cli::Command;

use self::commands::Cluster;

/// Like `stormy::cli::main`, with the subcommands that work with a Storm cluster.
pub fn main<Flags: clap::Args, T>(
    program: impl FnOnce(Command, Flags) -> stormy::Result<T>,
) -> ExitCode {
    stormy::cli::main_with::<Cluster, _, _>(program)
}

#[cfg(doctest)]
#[doc = include_str!("../../docs/cluster.md")]
mod manual {}
