//! The local disk. A lock on each open file tells a live owner from a dead one.

use std::ffi::OsString;
use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind, Read, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use bytes::Bytes;

use super::{Entry, Seizure, Store, Writer, found, named};

pub(crate) struct Local;

impl Store for Local {
    fn stat(&self, path: &Path) -> io::Result<Option<Entry>> {
        named("look up", path, || {
            let Some(metadata) = found(fs::metadata(path))? else {
                return Ok(None);
            };
            // Opening a pipe or a device could block for ever.
            if !metadata.is_file() && !metadata.is_dir() {
                return Ok(None);
            }
            Ok(Some(Entry {
                name: path.file_name().unwrap_or_default().to_owned(),
                is_folder: metadata.is_dir(),
                len: metadata.len(),
                modified: metadata.modified()?,
            }))
        })
    }

    fn list(&self, folder: &Path) -> io::Result<Vec<Entry>> {
        named("list", folder, || {
            fs::read_dir(folder)?
                .filter_map(|entry| entry.and_then(|entry| self.stat(&entry.path())).transpose())
                .collect()
        })
    }

    fn make_folders(&self, folder: &Path) -> io::Result<()> {
        named("create the folder", folder, || {
            let missing = folder.ancestors().take_while(|it| !it.exists()).count();
            fs::create_dir_all(folder).map_err(|error| match error.kind() {
                ErrorKind::AlreadyExists => ErrorKind::NotADirectory.into(),
                _ => error,
            })?;
            folder.ancestors().take(missing).try_for_each(sync_parent)
        })
    }

    fn create(&self, path: &Path) -> io::Result<Box<dyn Writer>> {
        named("create", path, || {
            let file = File::create_new(path)?;
            file.lock()?;
            // Until it was locked, it looked like an empty leftover to any sink that was starting.
            fs::metadata(path)?;
            sync_parent(path)?;
            let path = path.to_owned();
            Ok(Box::new(LocalWriter { file, path }) as _)
        })
    }

    fn open(&self, path: &Path) -> io::Result<Box<dyn Read + Send>> {
        named("open", path, || {
            let file = File::open(path)?;
            // Only a sign for `in_use`, and not needed when the caller has seized the file.
            let _ = file.try_lock_shared();
            Ok(Box::new(file) as _)
        })
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        named("rename", from, || {
            if fs::symlink_metadata(from)?.is_symlink() && fs::read_link(from)?.is_relative() {
                let message = "it is a relative link, which moving would break; make it absolute";
                return Err(io::Error::new(ErrorKind::InvalidInput, message));
            }
            if found(fs::symlink_metadata(to))?.is_some() {
                let message = format!("{} exists", to.display());
                return Err(io::Error::new(ErrorKind::AlreadyExists, message));
            }
            fs::rename(from, to)?;
            sync_parent(to)
        })
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        named("remove", path, || {
            let removed = if path.is_dir() {
                fs::remove_dir(path)
            } else {
                fs::remove_file(path)
            };
            found(removed).map(drop)
        })
    }

    fn truncate(&self, path: &Path, len: u64, _scratch: &Path) -> io::Result<()> {
        named("truncate", path, || {
            let file = File::options().write(true).open(path)?;
            file.set_len(len)?;
            file.sync_all()
        })
    }

    fn seize(&self, path: &Path) -> io::Result<Seizure> {
        named("lock", path, || {
            let file = File::open(path)?;
            match file.try_lock() {
                Ok(()) => Ok(Seizure::Taken(Box::new(file))),
                Err(TryLockError::WouldBlock) => Ok(Seizure::InUse),
                Err(TryLockError::Error(error)) => Err(error),
            }
        })
    }

    fn in_use(&self, path: &Path) -> io::Result<bool> {
        named("open", path, || {
            Ok(matches!(
                File::open(path)?.try_lock(),
                Err(TryLockError::WouldBlock)
            ))
        })
    }

    /// Linux shows each file that this user's processes have open as a link, with the mode that it was
    /// opened in. Processes come and go meanwhile, so what cannot be read is passed over.
    fn being_written(&self, folder: &Path) -> Vec<OsString> {
        let folder = fs::canonicalize(folder).unwrap_or_else(|_| folder.to_owned());
        let entries = |path: &Path| fs::read_dir(path).into_iter().flatten().flatten();
        let links = entries(Path::new("/proc")).flat_map(|it| entries(&it.path().join("fd")));
        let written = links.filter_map(|link| {
            let file = fs::read_link(link.path()).ok()?;
            let name = file.strip_prefix(&folder).ok()?;
            (!link.metadata().ok()?.permissions().readonly()).then(|| name.into())
        });
        written.collect()
    }

    fn presume_dead_after(&self) -> Duration {
        Duration::ZERO
    }
}

/// Makes a new name survive a power cut.
fn sync_parent(path: &Path) -> io::Result<()> {
    match path.parent() {
        Some(folder) if cfg!(unix) => File::open(folder)?.sync_all(),
        _ => Ok(()),
    }
}

struct LocalWriter {
    file: File,
    path: PathBuf,
}

impl Writer for LocalWriter {
    fn write(&mut self, bytes: Bytes) -> io::Result<()> {
        named("write", &self.path, || self.file.write_all(&bytes))
    }

    fn sync(&mut self) -> io::Result<()> {
        named("sync", &self.path, || {
            self.file.sync_data()?;
            self.check_still_there()
        })
    }

    fn close(&mut self) -> io::Result<()> {
        named("close", &self.path, || self.check_still_there())
    }
}

impl LocalWriter {
    /// Writing to a deleted file succeeds, and keeps nothing.
    fn check_still_there(&self) -> io::Result<()> {
        if self.path.try_exists()? {
            return Ok(());
        }
        let message = "something moved or deleted it while it was being written";
        Err(io::Error::new(ErrorKind::InvalidData, message))
    }
}
