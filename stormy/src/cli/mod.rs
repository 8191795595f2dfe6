//! Makes a topology a command, with settings, signals, logs, progress and exit codes.
//!
//! This needs the feature `cli`, and `--ui` needs `dashboard`.
//!
//! ```
//! use stormy::cli::{self, clap};
//! use stormy::prelude::*;
//!
//! /// Prints the lines of some files.
//! #[derive(clap::Args)]
//! struct Flags {
//!     files: Vec<std::path::PathBuf>,
//! }
//!
//! fn main() -> std::process::ExitCode {
//!     cli::main(|command, Flags { files }| {
//!         command.run(topology! {
//!             spout lines = Lines::new(&files);
//!             bolt print = Print::new();
//!
//!             lines -> shuffle -> print;
//!         })
//!     })
//! }
//! ```

mod extension;
mod progress;
mod runner;
mod settings;
mod sources;

use std::cell::Cell;
use std::fmt;
use std::io::{self, IsTerminal, Write};
use std::process::ExitCode;
use std::rc::Rc;

pub use clap;
use clap::{Args, FromArgMatches, Subcommand};
use tracing_subscriber::prelude::*;

use self::extension::{Builtin, Unextended};
use self::settings::Settings;
// For stormy-cluster alone, like `main_with`.
#[doc(hidden)]
pub use self::{
    extension::{Action, Extension, Invocation},
    runner::Runner,
};
use crate::error::{Result, WithSources};
use crate::{Report, Topology, status_line};

/// Parses the command line, and calls `program` with its own flags, which are `()` if it has none.
///
/// The result is 0 if the run finished or drained, 1 if `program` returned an error, and 2 if a setting
/// was refused. It is 128 plus the signal if one left input that no later run will go on with. Where a
/// flag of the program's has the name of one of stormy's, the program's wins.
pub fn main<Flags: Args, T>(program: impl FnOnce(Command, Flags) -> Result<T>) -> ExitCode {
    main_with::<Unextended, _, _>(program)
}

/// Like [`main`], with further subcommands.
#[doc(hidden)]
pub fn main_with<E: Extension, Flags: Args, T>(
    program: impl FnOnce(Command, Flags) -> Result<T>,
) -> ExitCode {
    let outcome = parse::<E, Flags>().and_then(|(command, flags)| {
        if matches!(command.action, Action::Done) {
            return Ok(());
        }
        let interruption = Rc::clone(&command.interruption);
        program(command, flags)?;
        interruption.take().map_or(Ok(()), |it| Err(it.into()))
    });
    match outcome {
        Err(error) if !error.is::<NotRun>() => {
            _ = writeln!(io::stderr(), "error: {}", WithSources(&*error));
            ExitCode::from(match error.downcast_ref() {
                Some(Interrupted { signal }) => 128 + signal,
                None if error.is::<Refused>() => 2,
                None => 1,
            })
        }
        _ => ExitCode::SUCCESS,
    }
}

/// What the command line asked for. See [`main`].
pub struct Command {
    settings: Settings,
    action: Action,
    /// Kept until the program has done with its results, such as they are.
    interruption: Rc<Cell<Option<Interrupted>>>,
}

impl Command {
    /// Whether the topology will only be looked at, as by `graph`. The program should then leave out
    /// whatever contacts a server or writes a file.
    pub fn is_dry_run(&self) -> bool {
        !matches!(self.action, Action::Run(_))
    }

    /// Applies the settings, over those made in code, and runs the topology to its end.
    ///
    /// A [dry run](Self::is_dry_run) has no report. It returns an error that [`main`] takes for success,
    /// so that `?` skips the rest of the program.
    pub fn run(self, topology: Topology<'_, '_>) -> Result<Report> {
        let topology = self.settings.apply(topology).map_err(Refused)?;
        match self.action {
            Action::Run(run) => run(topology, Runner::new(&self.settings, self.interruption)),
            Action::Inspect(inspect) => inspect(topology).and(Err(NotRun.into())),
            Action::Done => Err(NotRun.into()),
        }
    }
}

fn parse<E: Extension, Flags: Args>() -> Result<(Command, Flags)> {
    let own = Flags::augment_args(clap::Command::new("topology"));
    let (about, long_about) = (own.get_about().cloned(), own.get_long_about().cloned());
    let parser = E::augment_subcommands(Builtin::augment_subcommands(sources::add_flags(own)))
        .about(about.unwrap_or_else(|| "Runs a topology.".into()))
        .long_about(clap::builder::Resettable::from(long_about))
        .subcommand_precedence_over_arg(true);
    let variables = sources::variables(&parser);
    let matches = parser.get_matches();
    let refuse = |error: clap::Error| Refused(sources::cause_of(&error));
    let flags = Flags::from_arg_matches(&matches).map_err(refuse)?;
    let settings = sources::gather(&matches).map_err(Refused)?;
    log_to_stderr(&settings);
    let invocation = Invocation {
        variables,
        config: settings.config.clone(),
        wants_dashboard: settings.ui.is_some(),
    };
    let action = match matches.subcommand_name() {
        None => Action::run(|topology, runner| runner.run(topology)),
        Some(name) if Builtin::has_subcommand(name) => {
            (Builtin::from_arg_matches(&matches).map_err(refuse)?).action(invocation)?
        }
        Some(_) => E::from_arg_matches(&matches)
            .map_err(refuse)?
            .action(invocation)?,
    };
    let command = Command {
        settings,
        action,
        interruption: Rc::default(),
    };
    Ok((command, flags))
}

fn log_to_stderr(settings: &Settings) {
    let stderr = || {
        status_line::erase();
        io::stderr()
    };
    let lines = tracing_subscriber::fmt::layer().with_writer(stderr);
    let has_colour = io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none();
    let lines = lines.with_ansi(has_colour).log_internal_errors(false);
    // This fails if the program has a subscriber of its own, which then stands.
    _ = (tracing_subscriber::registry().with(lines.with_filter(settings.log_filter()))).try_init();
}

/// A setting that makes no sense.
#[derive(Debug)]
struct Refused(String);

impl fmt::Display for Refused {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Refused {}

/// A signal stopped the run part of the way through an input that the next run would read afresh.
#[derive(Clone, Copy, Debug)]
struct Interrupted {
    signal: u8,
}

impl fmt::Display for Interrupted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("interrupted before the end of the input, so the results cover only part of it")
    }
}

impl std::error::Error for Interrupted {}

#[derive(Debug)]
struct NotRun;

impl fmt::Display for NotRun {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the topology was not run, since this is a dry run")
    }
}

impl std::error::Error for NotRun {}
