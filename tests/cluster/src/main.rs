//! The topology of this crate as a command.

use std::path::PathBuf;

/// Runs every behaviour, and notes what happens.
#[derive(clap::Args)]
struct Flags {
    /// The folder for the notes
    #[arg(long)]
    notes: PathBuf,
    /// Noted as it is
    #[arg(long, env = "BEHAVIOURS_MOTTO", default_value = "")]
    motto: String,
}

fn main() -> std::process::ExitCode {
    stormy_cluster::main(|command, Flags { notes, motto }| {
        command.run(stormy_test_cluster::topology(&notes, &motto))
    })
}
