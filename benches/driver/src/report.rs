//! The printed results.

use crate::comparison::Comparison;
use crate::row::Row;

#[derive(Clone, Copy)]
pub enum Format {
    Table,
    Tsv,
}

impl Format {
    pub fn print_header(self) {
        match self {
            Self::Tsv => println!("workload\tpeer\tratio\ttarget"),
            Self::Table => print_line([
                "workload", "peer", "stormy", "peer", "unit", "ratio", "range", "target", "",
            ]),
        }
    }

    pub fn print_row(self, row: &Row, comparison: &Comparison) {
        let Row {
            workload,
            peer,
            target,
            ..
        } = row;
        let Comparison {
            ratio,
            range: (lowest, highest),
            ..
        } = comparison;
        match self {
            Self::Tsv => println!("{workload}\t{peer}\t{ratio:.3}\t{target}"),
            Self::Table => print_line([
                workload,
                peer,
                &three_digits(comparison.stormy),
                &three_digits(comparison.peer),
                row.unit.label(),
                &format!("{ratio:.2}"),
                &format!("{lowest:.2}-{highest:.2}"),
                &target.to_string(),
                if ratio < target { "missed" } else { "met" },
            ]),
        }
    }
}

pub fn list(rows: &[&Row]) {
    for row in rows {
        println!("{:<24} {}x {}", row.workload, row.target, row.peer);
    }
}

fn print_line(cells: [&str; 9]) {
    let [
        workload,
        peer,
        ours,
        theirs,
        unit,
        ratio,
        range,
        target,
        verdict,
    ] = cells;
    println!(
        "{workload:<24} {peer:<16} {ours:>7} {theirs:>7} {unit:<12} {ratio:>6} {range:>12} {target:>6} {verdict}"
    );
}

fn three_digits(figure: f64) -> String {
    let decimals = (2.0 - figure.log10().floor()) as usize;
    format!("{figure:.decimals$}")
}
