//! Where the checkout and the build products are.

use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, Result};

pub fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

pub fn target() -> PathBuf {
    env::var_os("CARGO_TARGET_DIR").map_or_else(|| root().join("target"), PathBuf::from)
}

/// A directory under `target/bench`, created if it is missing.
pub fn directory(name: &str) -> Result<PathBuf> {
    let path = target().join("bench").join(name);
    fs::create_dir_all(&path).with_context(|| format!("cannot create {}", path.display()))?;
    Ok(path)
}
