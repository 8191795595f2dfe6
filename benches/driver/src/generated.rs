//! Crates with one large topology, in `target/bench/generated`, for timing the compiler.
//!
//! Each component has a type and a schema of its own. They form a binary tree, in which every fourth
//! bolt has a key.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;

use crate::paths;

fn folder(components: usize) -> PathBuf {
    paths::target().join(format!("bench/generated/topology-{components}"))
}

pub fn create(components: usize) -> Result<()> {
    let (folder, root) = (folder(components), paths::root());
    fs::create_dir_all(folder.join("src"))?;
    let stormy = root.join("stormy");
    let manifest = format!(
        "[workspace]
[package]
name = 'topology-{components}'
edition = '2024'
[dependencies]
stormy.path = {stormy:?}
"
    );
    fs::write(folder.join("Cargo.toml"), manifest)?;
    fs::copy(root.join("Cargo.lock"), folder.join("Cargo.lock"))?;
    edit(components, 0)
}

/// Each version differs from the others in `topology!` itself, and in the body of one bolt.
pub fn edit(components: usize, version: usize) -> Result<()> {
    let bolts = 1..components;
    let types: String = bolts.clone().map(|at| bolt(at, version)).collect();
    let wiring: String = bolts.map(wire).collect();
    let text = format!(
        "use stormy::prelude::*;

#[spout(output(customer: str, cents: u64, score_0: u32), id = u64)]
struct Orders(u64);

impl Spout for Orders {{
    fn next_tuple(&mut self, out: &mut Output<Self>) -> Result<Next> {{
        out.emit_tracked(self.0, (\"ash\", self.0, 0));
        Ok(Next::Done)
    }}
}}
{types}
fn main() -> Result<()> {{
    topology! {{
        spout step_0 = Orders({version});
{wiring}    }}
    .run()?;
    Ok(())
}}
"
    );
    Ok(fs::write(folder(components).join("src/main.rs"), text)?)
}

/// Is incremental, as cargo is by default.
pub fn check(components: usize) -> Command {
    let mut cargo = Command::new("cargo");
    cargo
        .args(["check", "--quiet", "--manifest-path"])
        .arg(folder(components).join("Cargo.toml"))
        .arg("--target-dir")
        .arg(paths::target().join("bench/generated/target"))
        .env("CARGO_INCREMENTAL", "1");
    cargo
}

fn has_key(at: usize) -> bool {
    at.is_multiple_of(4)
}

fn bolt(at: usize, version: usize) -> String {
    let (parent, fee) = (at / 2, if at == 1 { version } else { at });
    let (key, kind, state, parameter) = match has_key(at) {
        true => (
            ", key(customer)",
            "KeyedBolt",
            "type State = u64;",
            "_: &mut u64, ",
        ),
        false => ("", "Bolt", "", ""),
    };
    format!(
        "
#[bolt(
    input(customer: str, cents: u64, score_{parent}: u32),
    output(customer: str, cents: u64, score_{at}: u32){key}
)]
struct Step{at};

impl {kind} for Step{at} {{
    {state}
    fn execute(&mut self, input: Input<Self>, {parameter}out: &mut Output<Self>) -> Result<()> {{
        out.emit((input.customer, input.cents + {fee}, input.score_{parent} + 1));
        Ok(())
    }}
}}
"
    )
}

fn wire(at: usize) -> String {
    let (parent, grouping) = (
        at / 2,
        if has_key(at) {
            "fields(customer)"
        } else {
            "shuffle"
        },
    );
    format!(
        "        bolt step_{at}[2] = Step{at};\n        step_{parent} -> {grouping} -> step_{at};\n"
    )
}
