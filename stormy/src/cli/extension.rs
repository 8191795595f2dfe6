//! Subcommands: `graph`, and those of other crates.

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::PathBuf;

use clap::{Subcommand, ValueEnum};

use super::Runner;
use crate::error::Result;
use crate::{Report, Topology};

/// Subcommands that another crate adds, through [`main_with`](super::main_with). They are written
/// after the flags.
///
/// ```
/// use stormy::cli::{Action, Extension, Invocation, clap};
///
/// #[derive(clap::Subcommand)]
/// enum Extra {
///     /// Print the number of threads that a run would take
///     Threads,
///     /// Start paused
///     Standby,
/// }
///
/// impl Extension for Extra {
///     fn action(self, _: Invocation) -> stormy::Result<Action> {
///         Ok(match self {
///             Self::Threads => Action::inspect(|topology| {
///                 let components = topology.outline()?.components;
///                 Ok(println!("{}", components.iter().map(|it| it.tasks).sum::<usize>()))
///             }),
///             Self::Standby => Action::run(|topology, runner| {
///                 topology.control().pause();
///                 runner.run(topology)
///             }),
///         })
///     }
/// }
/// ```
pub trait Extension: Subcommand {
    /// Called before the program's own code, if one of these subcommands was given.
    fn action(self, invocation: Invocation) -> Result<Action>;
}

/// What the program takes from its surroundings besides its arguments, for starting it again elsewhere.
#[non_exhaustive]
pub struct Invocation {
    /// The variables that its flags and settings read, as far as they are set.
    pub variables: Vec<(OsString, OsString)>,
    /// The file of settings.
    pub config: Option<PathBuf>,
    /// Whether a flag, a variable or that file sets `ui`.
    pub wants_dashboard: bool,
}

impl Invocation {
    /// A variable that names a copy of the file of settings, to be read in its place.
    pub const CONFIG_COPY: &str = "COPY_OF_STORMY_CONFIG";
}

type Inspect = dyn FnOnce(Topology<'_, '_>) -> Result<()>;
type Run = dyn FnOnce(Topology<'_, '_>, Runner) -> Result<Report>;

/// What a subcommand does with the topology, which has all settings applied.
pub enum Action {
    /// It needs none, so the program's own code is not called.
    Done,
    /// It does not run it in this process: a [dry run](super::Command::is_dry_run).
    Inspect(Box<Inspect>),
    /// It takes over the run, and may hand it back to the [`Runner`].
    Run(Box<Run>),
}

impl Action {
    /// Makes an [`Action::Inspect`].
    pub fn inspect(inspect: impl FnOnce(Topology<'_, '_>) -> Result<()> + 'static) -> Self {
        Self::Inspect(Box::new(inspect))
    }

    /// Makes an [`Action::Run`].
    pub fn run(run: impl FnOnce(Topology<'_, '_>, Runner) -> Result<Report> + 'static) -> Self {
        Self::Run(Box::new(run))
    }
}

#[derive(Subcommand)]
pub(super) enum Unextended {}

impl Extension for Unextended {
    fn action(self, _: Invocation) -> Result<Action> {
        match self {}
    }
}

#[derive(Subcommand)]
pub(super) enum Builtin {
    /// Print the graph with its schemas and groupings, and run nothing
    Graph {
        /// The language to print it in
        #[arg(long, value_enum, ignore_case = true, default_value = "mermaid")]
        format: Format,
    },
}

#[derive(Clone, ValueEnum)]
pub(super) enum Format {
    Mermaid,
    Dot,
}

impl Extension for Builtin {
    fn action(self, _: Invocation) -> Result<Action> {
        let Self::Graph { format } = self;
        Ok(Action::inspect(move |topology| {
            let outline = topology.outline()?;
            let text = match format {
                Format::Mermaid => outline.mermaid().to_string(),
                Format::Dot => outline.dot().to_string(),
            };
            Ok(io::stdout().write_all(text.as_bytes())?)
        }))
    }
}
