//! A command for the tests to run.

mod components;
mod large;

use std::process::ExitCode;
use std::time::Duration;

use stormy::cli::{self, Action, Extension, clap};
use stormy::prelude::*;

use crate::components::{Discard, Orders, Price, Revenue};

/// Prices orders, and prints how many tasks each component had.
#[derive(clap::Args)]
struct Flags {
    /// How many orders there are
    #[arg(long, default_value_t = u64::MAX)]
    orders: u64,
    /// How long pricing one takes, in microseconds
    #[arg(long, default_value_t = 1000)]
    work: u64,
    /// The text of every coupon
    #[arg(long, default_value = "SPRING24")]
    coupon: String,
    /// Run 40 components instead
    #[arg(long)]
    large: bool,
}

/// This text must not replace that of the flags.
#[derive(clap::Subcommand)]
enum Extra {
    /// Print a word, without a topology
    Hello,
    /// Run with one task for each component
    Narrow,
}

impl Extension for Extra {
    fn action(self, _: stormy::cli::Invocation) -> Result<Action> {
        Ok(match self {
            Self::Hello => {
                println!("hello");
                Action::Done
            }
            Self::Narrow => Action::run(|topology, runner| runner.run(topology.max_tasks(1))),
        })
    }
}

fn main() -> ExitCode {
    cli::main_with::<Extra, _, _>(|command, flags: Flags| {
        let orders = || Orders {
            next: 0,
            count: flags.orders,
            coupon: flags.coupon.clone(),
        };
        let report = command.run(match flags.large {
            true => large::topology(orders).max_pending(50),
            false => topology! {
                spout orders = orders();
                bolt price[3] = Price::new(Duration::from_micros(flags.work));
                bolt revenue[2] = Revenue;
                bolt rejects = Discard;

                orders -> shuffle -> price -> fields(country) -> revenue;
                price.errors -> global -> rejects;
            },
        })?;
        for component in report.components {
            let (name, tasks, acked) =
                (component.name, component.tasks.len(), component.total.acked);
            println!("{name}[{tasks}] acked {acked}");
        }
        Ok(())
    })
}
