//! The executables that rows run.

use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;

use crate::command::CommandExt;
use crate::{generated, paths};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Program {
    /// A binary of the benchmarks' workspace: its package, then its name.
    Bin(&'static str, &'static str),
    /// An example of stormy's own workspace: its package, then its name.
    Example(&'static str, &'static str),
    /// A Java class: its folder in `peers`, then its name.
    Java(&'static str, &'static str),
    /// `cargo check` on a generated topology of this many components.
    Check(usize),
}

impl Program {
    /// Programs are built one at a time, so that none gets the cargo features of another.
    pub fn build(self) -> Result<()> {
        match self {
            Self::Bin(package, name) => cargo_build("benches/Cargo.toml", package, ["--bin", name]),
            Self::Example(package, name) => cargo_build("Cargo.toml", package, ["--example", name]),
            Self::Java(peer, _) => Command::new(paths::root().join("benches/peers/build-java"))
                .arg(peer)
                .arg(classes(peer))
                .run(),
            Self::Check(components) => {
                generated::create(components)?;
                self.command().run()
            }
        }
    }

    pub fn command(self) -> Command {
        let release = paths::target().join("release");
        match self {
            Self::Bin(_, name) => Command::new(release.join(name)),
            Self::Example(_, name) => Command::new(release.join("examples").join(name)),
            Self::Java(peer, class) => {
                let mut java = Command::new("java");
                java.arg(format!("@{}/options", classes(peer).display()))
                    .arg(class);
                java
            }
            Self::Check(components) => generated::check(components),
        }
    }
}

fn classes(peer: &str) -> PathBuf {
    paths::target().join("bench").join(peer)
}

fn cargo_build(manifest: &str, package: &str, target: [&str; 2]) -> Result<()> {
    Command::new("cargo")
        .current_dir(paths::root())
        .args(["build", "--release", "--manifest-path", manifest])
        .args(["--package", package])
        .args(target)
        .arg("--target-dir")
        .arg(paths::target())
        .run()
}
