//! Where checkpoints are kept.

use std::fmt::Display;

use crate::error::Result;
use crate::run::control::Control;

/// A place that keeps named files of bytes, for one topology. Give one to
/// [`Topology::state_store`](crate::Topology::state_store).
///
/// The runtime sees to checksums, increments and pruning. Calls come one at a time, never on a task's
/// thread, and may block. An error ends the run, so a store on a server rides out outages itself.
/// `Display` names the place in errors, and must show no secret.
pub trait Store: Display + Send {
    /// Runs first. It takes the place for this run alone until the store is dropped or the process
    /// dies, and fails if another run has it. A store that retries gives up once `control` is aborted.
    fn open(&mut self, control: &Control) -> Result<()>;

    /// Whether a process on another machine could find the same files, as a cluster needs.
    fn is_shared(&self) -> bool {
        true
    }

    /// The names of the files, in any order. Names that the runtime did not give are ignored.
    fn list(&mut self) -> Result<Vec<String>>;

    /// A whole file.
    fn read(&mut self, name: &str) -> Result<Vec<u8>>;

    /// Stores `pieces`, end to end, as a new file. Once this returns the file survives a crash, and
    /// until then `list` does not show part of it.
    fn write(&mut self, name: &str, pieces: &[&[u8]]) -> Result<()>;

    /// Deletes a file.
    fn remove(&mut self, name: &str) -> Result<()>;
}
