//! What the sink and the spout need of a file system.

#[cfg(test)]
pub(crate) mod faulty;
mod hdfs;
mod local;

use std::ffi::OsString;
use std::io::{self, ErrorKind, Read};
use std::path::Path;
use std::time::{Duration, SystemTime};

use bytes::Bytes;

pub(crate) use self::hdfs::Hdfs;
pub(crate) use self::local::Local;

/// A file system. Any call may fail after it has taken effect.
pub(crate) trait Store: Send + Sync {
    /// `None` if nothing is there.
    fn stat(&self, path: &Path) -> io::Result<Option<Entry>>;

    fn list(&self, folder: &Path) -> io::Result<Vec<Entry>>;

    fn make_folders(&self, folder: &Path) -> io::Result<()>;

    /// Creates a file that does not exist yet.
    fn create(&self, path: &Path) -> io::Result<Box<dyn Writer>>;

    fn open(&self, path: &Path) -> io::Result<Box<dyn Read + Send>>;

    /// Renames atomically and durably, never over something else.
    fn rename(&self, from: &Path, to: &Path) -> io::Result<()>;

    /// Removes a file or an empty folder, if it is there.
    fn remove(&self, path: &Path) -> io::Result<()>;

    /// Cuts a seized file to `len` bytes atomically, by way of `scratch` if need be.
    fn truncate(&self, path: &Path, len: u64, scratch: &Path) -> io::Result<()>;

    /// Takes a file from the writer that left it open.
    fn seize(&self, path: &Path) -> io::Result<Seizure>;

    /// Whether a live process is known to be working on the file.
    fn in_use(&self, path: &Path) -> io::Result<bool>;

    /// The names of files in `folder` that are open for writing, though [`Store::in_use`] cannot tell.
    fn being_written(&self, _folder: &Path) -> Vec<OsString> {
        Vec::new()
    }

    /// How long a file must stand still for its owner to be presumed dead. Zero where
    /// [`Store::in_use`] and [`Store::seize`] know for sure.
    fn presume_dead_after(&self) -> Duration;
}

/// A file being written.
pub(crate) trait Writer: Send {
    fn write(&mut self, bytes: Bytes) -> io::Result<()>;

    /// Returns once all that was written is on disk.
    fn sync(&mut self) -> io::Result<()>;

    fn close(&mut self) -> io::Result<()>;
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Entry {
    pub name: OsString,
    pub is_folder: bool,
    pub len: u64,
    pub modified: SystemTime,
}

pub(crate) enum Seizure {
    /// Nothing more can be written to the file. Others keep off while the guard lives.
    Taken(Box<dyn Send>),
    /// Its writer is alive.
    InUse,
}

/// Whether the same call may succeed later with nobody changing the program's settings.
pub(crate) fn is_transient(error: &io::Error) -> bool {
    !matches!(
        error.kind(),
        ErrorKind::CrossesDevices
            | ErrorKind::InvalidData
            | ErrorKind::InvalidFilename
            | ErrorKind::InvalidInput
            | ErrorKind::IsADirectory
            | ErrorKind::NotADirectory
            | ErrorKind::PermissionDenied
            | ErrorKind::ReadOnlyFilesystem
            | ErrorKind::Unsupported
    )
}

/// Runs one operation on a path, naming both in its error.
fn named<T>(verb: &str, path: &Path, call: impl FnOnce() -> io::Result<T>) -> io::Result<T> {
    call().map_err(|error| {
        let message = format!("cannot {verb} {}: {error}", path.display());
        io::Error::new(error.kind(), message)
    })
}

/// Turns "not found" into `None`.
pub(crate) fn found<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}
