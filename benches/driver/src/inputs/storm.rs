//! The log of a real run of Apache Storm.

use std::path::Path;

use anyhow::Result;

use super::Input;
use crate::command::CommandExt;
use crate::program::Program;

const DEBUG_LOG: Program = Program::Java("storm", "DebugLog");

pub fn log(scratch: &Path) -> Result<Vec<u8>> {
    DEBUG_LOG.build()?;
    DEBUG_LOG
        .command()
        .arg(Input::PROSE.path()?)
        .current_dir(scratch)
        .bytes()
}
