//! Prose and code from Debian packages, which are unpacked but never installed.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use crate::command::CommandExt;

/// Two English dictionaries, then the Linux manual.
pub fn prose(scratch: &Path) -> Result<Vec<u8>> {
    let mut text = Vec::new();
    for name in ["gcide", "wn"] {
        let files = unpack(&format!("dict-{name}"), scratch)?;
        let dictionary = files.join(format!("usr/share/dictd/{name}.dict.dz"));
        text.extend(Command::new("zcat").arg(dictionary).bytes()?);
    }
    text.extend(linux_files(scratch, &["Documentation/*.rst"])?);
    Ok(text)
}

/// The C of Linux's core. Its drivers are left out, being largely generated tables.
pub fn code(scratch: &Path) -> Result<Vec<u8>> {
    let folders = ["fs", "include", "kernel", "mm", "net"];
    linux_files(scratch, &folders.map(|folder| format!("{folder}/*.[ch]")))
}

/// The files of the Linux sources that match any of `patterns`, joined in archive order.
fn linux_files(scratch: &Path, patterns: &[impl AsRef<str>]) -> Result<Vec<u8>> {
    let depends = Command::new("apt-cache")
        .args(["depends", "linux-source"])
        .text()?;
    let package = depends
        .split_ascii_whitespace()
        .find(|word| word.starts_with("linux-source-"))
        .context("apt knows no Linux sources; run `apt-get update`")?;
    let archive = unpack(package, scratch)?.join(format!("usr/src/{package}.tar.xz"));
    Command::new("tar")
        .args(["--extract", "--to-stdout", "--wildcards", "--file"])
        .arg(archive)
        .args(
            patterns
                .iter()
                .map(|pattern| format!("{package}/{}", pattern.as_ref())),
        )
        .bytes()
}

fn unpack(package: &str, scratch: &Path) -> Result<PathBuf> {
    let directory = scratch.join(package);
    fs::create_dir(&directory)?;
    Command::new("apt-get")
        .args(["download", "-qq", package])
        .current_dir(&directory)
        .run()
        .with_context(|| format!("cannot download {package}; `apt-get update` may help"))?;
    let archive = fs::read_dir(&directory)?
        .next()
        .with_context(|| format!("apt-get left no archive of {package}"))??;
    Command::new("dpkg-deb")
        .arg("--extract")
        .arg(archive.path())
        .arg(&directory)
        .run()?;
    Ok(directory)
}
