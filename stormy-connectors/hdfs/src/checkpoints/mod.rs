//! Checkpoints on HDFS.

mod tenancy;

use std::fmt;
use std::io::{self, Read};

use bytes::Bytes;
use stormy::{Control, Result, checkpoint};

use self::tenancy::Tenancy;
use crate::Directory;
use crate::outage::Outage;

/// The most that one call moves, since each call has a deadline.
const CHUNK: usize = 4 << 20;

/// Keeps a topology's checkpoints in a directory on HDFS, which is created if need be.
///
/// One run has the directory at a time. A second is refused while the first shows signs of life,
/// and otherwise takes over within three seconds, after which the first can store nothing, and
/// ends with an error.
///
/// ```no_run
/// # use stormy::prelude::*;
/// use stormy_hdfs::HdfsStore;
///
/// # let topology = topology! {
/// # spout numbers = Iter::new(0..10);
/// # bolt print = Print::new();
/// # numbers -> shuffle -> print;
/// # };
/// topology
///     .state_store(HdfsStore::new("hdfs://namenode:8020/state/orders"))
///     .run()?;
/// # Ok::<(), stormy::Error>(())
/// ```
pub struct HdfsStore {
    directory: Directory,
    open: Option<(Tenancy, Outage)>,
}

impl HdfsStore {
    /// Keeps checkpoints in `directory`, which no other topology may use.
    pub fn new(directory: impl Into<Directory>) -> Self {
        Self {
            directory: directory.into(),
            open: None,
        }
    }

    /// Rides out outages, but not the loss of the directory to another run.
    fn persist<T>(&mut self, mut attempt: impl FnMut(&Tenancy) -> io::Result<T>) -> Result<T> {
        let (tenancy, outage) = self.open.as_mut().ok_or("it has not been opened")?;
        outage.ride_out(|| attempt(tenancy).or_else(|error| tenancy.check().and(Err(error))))
    }
}

impl checkpoint::Store for HdfsStore {
    fn open(&mut self, control: &Control) -> Result<()> {
        let mut outage = Outage::under(&self.directory, control.clone());
        let root = &self.directory.location()?.path;
        let (control, place) = (control.clone(), self.to_string());
        let on_loss = move |why: &str| control.fail(format!("{place}: {why}"));
        let tenancy = Tenancy::take(self.directory.connect()?, root, &mut outage, on_loss)?;
        self.open = Some((tenancy, outage));
        Ok(())
    }

    fn list(&mut self) -> Result<Vec<String>> {
        let entries = self.persist(|it| it.store.list(&it.folder))?;
        let files = entries.into_iter().filter(|entry| !entry.is_folder);
        Ok(files.filter_map(|it| it.name.into_string().ok()).collect())
    }

    fn read(&mut self, name: &str) -> Result<Vec<u8>> {
        self.persist(|Tenancy { store, folder, .. }| {
            let path = folder.join(name);
            let missing = || io::Error::new(io::ErrorKind::InvalidData, "it has been deleted");
            let mut bytes = vec![0; store.stat(&path)?.ok_or_else(missing)?.len as usize];
            let mut file = store.open(&path)?;
            (bytes.chunks_mut(CHUNK)).try_for_each(|chunk| file.read_exact(chunk))?;
            Ok(bytes)
        })
    }

    fn write(&mut self, name: &str, pieces: &[&[u8]]) -> Result<()> {
        let mut is_retry = false;
        self.persist(|tenancy| {
            let Tenancy { store, folder, .. } = tenancy;
            let (draft, path) = (tenancy.draft(), folder.join(name));
            if std::mem::replace(&mut is_retry, true) {
                tenancy.remove_drafts()?;
                if store.stat(&path)?.is_some() {
                    return Ok(());
                }
            }
            let write = || {
                let mut file = store.create(&draft)?;
                for chunk in pieces.iter().flat_map(|piece| piece.chunks(CHUNK)) {
                    file.write(Bytes::copy_from_slice(chunk))?;
                }
                file.sync()?;
                file.close()?;
                store.rename(&draft, &path)
            };
            write().inspect_err(|_| _ = store.remove(&draft))
        })
    }

    fn remove(&mut self, name: &str) -> Result<()> {
        self.persist(|it| it.store.remove(&it.folder.join(name)))
    }
}

impl fmt::Display for HdfsStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.directory.fmt(f)
    }
}

impl fmt::Debug for HdfsStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "HdfsStore({self})")
    }
}
