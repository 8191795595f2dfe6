//! What the connector examples share: their flags, their log and their way of ending.

mod flags;

use std::io;
use std::process::ExitCode;

use clap::Parser;

pub use crate::flags::Flags;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

/// Runs `example` with its flags, logging to standard error.
pub fn launch(example: impl FnOnce(Flags) -> Result<()>) -> ExitCode {
    tracing_subscriber::fmt().with_writer(io::stderr).init();
    match example(Flags::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}

/// Calls `stop` on SIGTERM or Ctrl-C.
pub fn on_signal(stop: impl FnMut() + Send + 'static) -> Result<()> {
    Ok(ctrlc::set_handler(stop)?)
}
