//! The texts that rows read, made on first use and kept in `target/bench/inputs`.

mod ads;
mod debian;
mod storm;
mod zipf;

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use tempfile::TempDir;

use crate::paths;

/// Collected text is cut at the last line end before this size.
const COLLECTED_BYTES: usize = 100_000_000;

#[derive(Clone, Copy)]
pub struct Input {
    name: &'static str,
    /// Returns the text, given an empty directory to work in.
    make: fn(&Path) -> Result<String>,
}

impl Input {
    pub const ZIPF: Self = Self {
        name: "zipf",
        make: |_| Ok(zipf::text()),
    };
    pub const PROSE: Self = Self {
        name: "prose",
        make: |scratch| debian::prose(scratch).map(tidy),
    };
    pub const CODE: Self = Self {
        name: "code",
        make: |scratch| debian::code(scratch).map(tidy),
    };
    pub const LOGS: Self = Self {
        name: "logs",
        make: |scratch| storm::log(scratch).map(tidy),
    };
    /// The first 100 kB of the prose.
    pub const SMALL: Self = Self {
        name: "small",
        make: |_| Ok(cut(&fs::read(Self::PROSE.path()?)?, 100_000)),
    };
    pub const ADS: Self = Self {
        name: "ads",
        make: |_| Ok(ads::text()),
    };

    pub fn path(self) -> Result<PathBuf> {
        let directory = paths::directory("inputs")?;
        let path = directory.join(format!("{}.txt", self.name));
        if !path.exists() {
            eprintln!("making the {} input", self.name);
            let scratch = TempDir::new_in(directory)?;
            let text = (self.make)(scratch.path())
                .with_context(|| format!("cannot make the {} input", self.name))?;
            // An interrupted run must not leave half an input behind.
            let draft = scratch.path().join("draft");
            fs::write(&draft, text)?;
            fs::rename(draft, &path)?;
        }
        Ok(path)
    }

    /// How many words the text has, in millions.
    pub fn million_words(self) -> Result<f64> {
        let text = fs::read_to_string(self.path()?)?;
        Ok(text.split_ascii_whitespace().count() as f64 / 1e6)
    }
}

fn tidy(bytes: Vec<u8>) -> String {
    cut(&bytes, COLLECTED_BYTES)
}

/// Cuts the text to size and replaces the few bytes that are not UTF-8, which every side refuses.
fn cut(bytes: &[u8], size: usize) -> String {
    let head = &bytes[..bytes.len().min(size)];
    let end = head
        .iter()
        .rposition(|&byte| byte == b'\n')
        .map_or(0, |at| at + 1);
    String::from_utf8_lossy(&head[..end]).into_owned()
}
