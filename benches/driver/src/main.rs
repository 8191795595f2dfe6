//! Builds the programs of the chosen rows, times their sides in turn and prints the ratios.

use std::collections::BTreeSet;
use std::num::NonZeroUsize;

use anyhow::{Result, ensure};
use clap::Parser;

use driver::bench::Bench;
use driver::report::{self, Format};
use driver::row::Row;
use driver::rows;

/// Measures stormy against its peers. Higher ratios are better.
#[derive(Parser)]
#[command(bin_name = "scripts/bench")]
struct Options {
    /// Rows to run, by name or by the start of a name [default: all]
    rows: Vec<String>,
    /// Print `workload, peer, ratio, target`, tab-separated
    #[arg(long)]
    tsv: bool,
    /// List the rows and their targets
    #[arg(long)]
    list: bool,
    /// Build the programs and inputs, and time nothing
    #[arg(long, conflicts_with = "no_build")]
    build_only: bool,
    /// Time the programs as they were last built
    #[arg(long)]
    no_build: bool,
    /// Timed runs of each side [default: the row's own number]
    #[arg(long)]
    rounds: Option<NonZeroUsize>,
}

fn main() -> Result<()> {
    let options = Options::parse();
    let rows = choose(&options.rows)?;
    if options.list {
        report::list(&rows);
        return Ok(());
    }
    if !options.no_build {
        build(&rows)?;
    }
    if options.build_only {
        return Ok(());
    }

    let format = if options.tsv {
        Format::Tsv
    } else {
        Format::Table
    };
    format.print_header();
    let mut failed = Vec::new();
    for row in rows {
        let rounds = options.rounds.map_or(row.rounds, NonZeroUsize::get);
        match Bench::new(row, rounds).and_then(|bench| (row.measure)(&bench)) {
            Ok(comparison) => format.print_row(row, &comparison),
            Err(error) => {
                eprintln!("{}: {error:#}", row.workload);
                failed.push(row.workload);
            }
        }
    }
    ensure!(failed.is_empty(), "no result for {}", failed.join(", "));
    Ok(())
}

fn choose(names: &[String]) -> Result<Vec<&'static Row>> {
    for name in names {
        ensure!(
            rows::all().any(|row| row.workload.starts_with(name)),
            "no row's name starts with `{name}`; --list shows them"
        );
    }
    let chosen = |row: &&Row| names.iter().any(|name| row.workload.starts_with(name));
    Ok(rows::all()
        .filter(|row| names.is_empty() || chosen(row))
        .collect())
}

fn build(rows: &[&Row]) -> Result<()> {
    let programs: BTreeSet<_> = rows.iter().flat_map(|row| row.programs).collect();
    for program in programs {
        program.build()?;
    }
    for input in rows.iter().flat_map(|row| row.inputs) {
        input.path()?;
    }
    Ok(())
}
