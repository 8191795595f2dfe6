//! One run's hold on a directory of checkpoints.
//!
//! The files lie in `checkpoints/HOLDER`, and a run takes them by renaming that folder after itself.
//! That also fences the run before it, whose paths now lead nowhere. A live holder keeps changing its
//! folder, so no clocks are compared.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread;
use std::time::Duration;

use stormy::Result;

use crate::outage::Outage;
use crate::store::{Entry, Store, found};
use crate::task::nonce;

const SHELF: &str = "checkpoints";
const FREE: &str = "free";
const DRAFT: &str = ".draft-";
/// An empty folder, renamed back and forth.
const PULSE: [&str; 2] = ["tick", "tock"];

const LOST: &str =
    "another copy of this topology took it over while this one was stalled, or it was deleted";

const BEAT: Duration = Duration::from_millis(250);
/// How many beats a holder must miss to be presumed dead.
const SILENCE: u32 = 9;

pub(super) struct Tenancy {
    pub store: Arc<dyn Store>,
    root: PathBuf,
    pub folder: PathBuf,
    /// Asks the beating thread to let go, and hears when it has.
    heart: Option<(Sender<()>, Receiver<()>)>,
}

impl Tenancy {
    /// `on_loss` is told why, as soon as the directory is found to have been taken away.
    pub fn take(
        store: Arc<dyn Store>,
        root: &Path,
        outage: &mut Outage,
        on_loss: impl FnOnce(&str) + Send + 'static,
    ) -> Result<Self> {
        let mut tenancy = Self {
            store,
            folder: root.join(SHELF).join(format!("run-{}", nonce())),
            root: root.to_owned(),
            heart: None,
        };
        if !outage.ride_out(|| tenancy.try_take())? {
            return Err("another copy of this topology is using it; stop that copy first, since two would each have part of the state".into());
        }
        tenancy.start_beating(on_loss)?;
        outage.ride_out(|| tenancy.remove_drafts())?;
        Ok(tenancy)
    }

    /// Gives `false` if the holder is alive.
    fn try_take(&self) -> io::Result<bool> {
        let shelf = self.root.join(SHELF);
        let (mut last, mut changes, mut silence) = (None::<Entry>, 0, 0);
        // One change may be the last act of a process that was just killed.
        while changes < 2 {
            let listing = found(self.store.list(&shelf))?.unwrap_or_default();
            let Some(holder) = listing.into_iter().find(|entry| entry.is_folder) else {
                self.found_shelf()?;
                continue;
            };
            let held = shelf.join(&holder.name);
            if held == self.folder {
                return Ok(true);
            }
            match last.replace(holder.clone()) {
                Some(before) if before != holder => (changes, silence) = (changes + 1, 0),
                _ => silence += 1,
            }
            if holder.name == FREE || silence > SILENCE {
                // If it has gone, another run was quicker.
                if found(self.store.rename(&held, &self.folder))?.is_some() {
                    return Ok(true);
                }
            }
            thread::sleep(BEAT);
        }
        Ok(false)
    }

    /// The shelf appears with its one folder in it, so two first runs cannot each make their own.
    fn found_shelf(&self) -> io::Result<()> {
        let (draft, shelf) = (self.draft(), self.root.join(SHELF));
        self.store.make_folders(&draft.join(FREE).join(PULSE[0]))?;
        if found(self.store.list(&shelf))?.is_some_and(|entries| entries.is_empty()) {
            self.store.remove(&shelf)?;
        }
        let Err(error) = self.store.rename(&draft, &shelf) else {
            return Ok(());
        };
        self.remove_tree(&draft)?;
        match found(self.store.list(&shelf))? {
            Some(entries) if entries.iter().any(|entry| entry.is_folder) => Ok(()),
            Some(entries) if !entries.is_empty() => {
                let message = format!(
                    "{} holds other files; use another directory",
                    shelf.display()
                );
                Err(io::Error::new(ErrorKind::InvalidInput, message))
            }
            _ => Err(error),
        }
    }

    fn start_beating(&mut self, on_loss: impl FnOnce(&str) + Send + 'static) -> io::Result<()> {
        let ((stop, stopping), (done, ended)) = (mpsc::channel(), mpsc::channel());
        let (store, folder) = (self.store.clone(), self.folder.clone());
        let beat = move || {
            let [tick, tock] = PULSE.map(|name| folder.join(name));
            while stopping.recv_timeout(BEAT) == Err(RecvTimeoutError::Timeout) {
                let beat = (store.rename(&tick, &tock)).or_else(|_| store.rename(&tock, &tick));
                // An outage is left for the store's own calls to report.
                if beat.is_err() && matches!(store.stat(&folder), Ok(None)) {
                    return on_loss(LOST);
                }
            }
            let _ = store.rename(&folder, &folder.with_file_name(FREE));
            let _ = done.send(());
        };
        thread::Builder::new()
            .name("hdfs-tenancy".into())
            .spawn(beat)?;
        self.heart = Some((stop, ended));
        Ok(())
    }

    /// Fails for good if another run has taken over.
    pub fn check(&self) -> io::Result<()> {
        let folder = self.store.stat(&self.folder)?;
        (folder.map(drop)).ok_or_else(|| io::Error::new(ErrorKind::PermissionDenied, LOST))
    }

    /// A new path to write to. It is outside the folder, which creating a file would bring back.
    pub fn draft(&self) -> PathBuf {
        self.root.join(format!("{DRAFT}{}", nonce()))
    }

    pub fn remove_drafts(&self) -> io::Result<()> {
        let entries = self.store.list(&self.root)?;
        let is_draft = |it: &&Entry| it.name.as_encoded_bytes().starts_with(DRAFT.as_bytes());
        let mut drafts = entries.iter().filter(is_draft);
        drafts.try_for_each(|draft| self.remove_tree(&self.root.join(&draft.name)))
    }

    fn remove_tree(&self, path: &Path) -> io::Result<()> {
        if self.store.stat(path)?.is_some_and(|entry| entry.is_folder) {
            for entry in self.store.list(path)? {
                self.remove_tree(&path.join(entry.name))?;
            }
        }
        self.store.remove(path)
    }
}

impl Drop for Tenancy {
    fn drop(&mut self) {
        if let Some((stop, ended)) = self.heart.take() {
            drop(stop);
            // Past this, the next run can take over anyway.
            let _ = ended.recv_timeout(BEAT * SILENCE);
        }
    }
}
