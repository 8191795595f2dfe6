//! The subcommands.

use std::io::{self, Write};
use std::path::PathBuf;

use clap::{Args, Subcommand, value_parser};
use stormy::cli::{Action, Extension, Invocation};
use stormy::{Result, Topology};

use crate::nimbus::Nimbus;
use crate::{jar, storm_topology, worker};

/// The subcommands that work with a Storm cluster.
#[derive(Subcommand)]
pub enum Cluster {
    /// Run this program, with these flags, on a Storm cluster
    Submit {
        #[command(flatten)]
        topology: Named,
        /// How many worker processes to ask Storm for
        #[arg(long, value_name = "N", default_value_t = 1, value_parser = value_parser!(u16).range(1..))]
        workers: u16,
        /// Added by the bridge, which runs the same command in each worker
        #[arg(long, hide = true)]
        as_worker: Option<PathBuf>,
    },
    /// List the topologies on a Storm cluster
    List(Address),
    /// Drain a topology on a Storm cluster, take a last checkpoint, and remove it
    Kill {
        #[command(flatten)]
        topology: Named,
        #[command(flatten)]
        wait: Wait,
    },
    /// Pause the spouts of a topology on a Storm cluster
    Deactivate(Named),
    /// Resume the spouts of a topology on a Storm cluster
    Activate(Named),
    /// Spread a topology on a Storm cluster over another number of workers
    Rebalance {
        #[command(flatten)]
        topology: Named,
        /// How many worker processes to ask Storm for
        #[arg(long, value_name = "N", value_parser = value_parser!(u16).range(1..))]
        workers: u16,
        #[command(flatten)]
        wait: Wait,
    },
}

#[derive(Args)]
pub struct Address {
    /// Where Storm's Nimbus listens
    #[arg(long, value_name = "HOST:PORT", env = "STORM_NIMBUS")]
    nimbus: String,
}

#[derive(Args)]
pub struct Named {
    /// The topology's name in Storm
    #[arg(value_parser = name)]
    name: String,
    #[command(flatten)]
    at: Address,
}

#[derive(Args)]
pub struct Wait {
    /// How many seconds Storm leaves it to drain, before it ends the workers
    #[arg(long = "wait", value_name = "SECONDS", default_value_t = 10)]
    seconds: u16,
}

fn name(text: &str) -> Result<String, &'static str> {
    match text.trim().is_empty() || text.contains(['/', '.', ':', '\\']) {
        true => Err("Storm takes no name that is blank or has one of / . : \\"),
        false => Ok(text.into()),
    }
}

impl Address {
    fn connect(&self) -> Result<Nimbus> {
        Nimbus::connect(&self.nimbus)
    }
}

impl Extension for Cluster {
    fn action(self, invocation: Invocation) -> Result<Action> {
        match self {
            Self::Submit {
                as_worker: Some(resources),
                ..
            } => return worker::action(&resources),
            Self::Submit { .. } if invocation.wants_dashboard => {
                return Err("`ui` cannot be set for a cluster, since no worker has the figures of the others; Storm UI shows the topology and its errors".into());
            }
            Self::Submit {
                topology: named,
                workers,
                ..
            } => {
                return Ok(Action::inspect(move |topology| {
                    submit(topology, &named, workers, &invocation)
                }));
            }
            Self::List(at) => list(&mut at.connect()?)?,
            Self::Kill { topology, wait } => {
                topology.at.connect()?.kill(&topology.name, wait.seconds)?
            }
            Self::Deactivate(Named { name, at }) => at.connect()?.set_active(&name, false)?,
            Self::Activate(Named { name, at }) => at.connect()?.set_active(&name, true)?,
            Self::Rebalance {
                topology,
                workers,
                wait,
            } => {
                topology
                    .at
                    .connect()?
                    .rebalance(&topology.name, workers, wait.seconds)?;
            }
        }
        Ok(Action::Done)
    }
}

fn submit(
    topology: Topology<'_, '_>,
    Named { name, at }: &Named,
    workers: u16,
    invocation: &Invocation,
) -> Result<()> {
    let mut nimbus = at.connect()?;
    // Before the store is opened, which the running one would have locked.
    if let Some(other) = nimbus
        .topologies()?
        .into_iter()
        .find(|other| other.name == *name)
    {
        let advice = match &other.status[..] {
            "KILLED" => "it has been killed, so wait until Storm has removed it",
            _ => "kill it first, or choose another name",
        };
        return Err(format!("a topology named `{name}` is already running; {advice}").into());
    }
    let outline = topology.outline()?;
    let vetted = stormy::remote::vet(topology)?;
    let location = nimbus.upload(&jar::build(&vetted, invocation)?)?;
    let settings = storm_topology::settings(workers);
    nimbus.submit(name, &location, &settings, storm_topology::of(&outline))?;
    Ok(writeln!(io::stdout(), "submitted {name}")?)
}

fn list(nimbus: &mut Nimbus) -> Result<()> {
    let mut out = io::stdout().lock();
    writeln!(out, "name\tstatus\tworkers\ttasks\tuptime")?;
    for it in nimbus.topologies()? {
        let name = it.name.escape_debug();
        writeln!(
            out,
            "{name}\t{}\t{}\t{}\t{}s",
            it.status, it.workers, it.tasks, it.uptime
        )?;
    }
    Ok(())
}
