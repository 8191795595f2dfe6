//! Writes and syncs one open file on a thread of its own. The task goes on making records
//! meanwhile, and the files of all partitions are synced at the same time.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender, SyncSender, TryRecvError};
use std::task::Waker;
use std::thread::{self, JoinHandle};

use bytes::Bytes;
use stormy::Result;

use super::names::{FileName, Hidden, Names};
use super::publisher::{Job, Synced};
use super::staging::{Stage, Staging};
use crate::outage::Outage;
use crate::store::Store;

/// What all the open files of one task share.
pub(super) struct Site {
    pub store: Arc<dyn Store>,
    pub directory: PathBuf,
    pub names: Arc<Names>,
    pub header: Bytes,
    pub publisher: SyncSender<Job>,
    /// Only in a run with checkpoints.
    pub staging: Option<Arc<Staging>>,
    pub outage: Outage,
    /// Tells the task that a sync has ended.
    pub waker: Waker,
}

impl Site {
    /// Has a file published, at once or when a checkpoint has it.
    pub fn retire(&self, file: Synced) {
        self.stage(&file.name, file.len, Stage::Full);
        self.hand_over(Job::Close(file));
    }

    /// Has the files at `stage` published.
    pub fn commit(&self, stage: Stage) {
        let staging = self.staging.iter();
        for (name, len) in staging.flat_map(|it| it.advance(stage, Stage::Committed)) {
            self.hand_over(Job::Salvage { name, len });
        }
    }

    fn stage(&self, name: &FileName, len: u64, stage: Stage) {
        if let Some(staging) = &self.staging {
            staging.note(name, len, stage);
        }
    }

    fn hand_over(&self, job: Job) {
        // A publisher that has failed reports that itself, and the next run recovers the file.
        let _ = self.publisher.send(job);
    }

    /// Appends `records` to `file`, or to a new one, and syncs. A file that fails is given up,
    /// to be cut back to what was synced before.
    fn append(&self, file: Option<Synced>, partition: &str, records: &Bytes) -> io::Result<Synced> {
        let (mut file, header) = match file {
            Some(file) => (file, Bytes::new()),
            None => (self.create(partition)?, self.header.clone()),
        };
        let len = (header.len() + records.len()) as u64;
        let written = [header, records.clone()]
            .into_iter()
            .try_for_each(|bytes| file.writer.write(bytes));
        if let Err(error) = written.and_then(|()| file.writer.sync()) {
            drop(file.writer);
            return Err(self.give_up(file.name, file.len, error));
        }
        file.len += len;
        self.stage(&file.name, file.len, Stage::Open);
        Ok(file)
    }

    fn create(&self, partition: &str) -> io::Result<Synced> {
        let name = self.names.next(partition);
        let path = name.hidden(&self.directory, Hidden::InProgress);
        match self.store.create(&path) {
            Ok(writer) => Ok(Synced {
                name,
                writer,
                len: 0,
            }),
            // The file may exist although the reply was lost.
            Err(error) => Err(self.give_up(name, 0, error)),
        }
    }

    fn give_up(&self, name: FileName, len: u64, error: io::Error) -> io::Error {
        match &self.staging {
            Some(staging) if len > 0 => staging.note(&name, len, Stage::Full),
            _ => self.hand_over(Job::Salvage { name, len }),
        }
        error
    }
}

pub(super) struct Syncer {
    batches: Sender<Bytes>,
    outcomes: Receiver<Result<()>>,
    thread: JoinHandle<Option<Synced>>,
}

impl Syncer {
    pub fn spawn(site: Arc<Site>, partition: String) -> io::Result<Self> {
        let (batches, queue) = mpsc::channel();
        let (report, outcomes) = mpsc::channel();
        let run = move || {
            let (mut file, mut outage) = (None, site.outage.clone());
            for records in queue {
                let outcome = outage.ride_out(|| site.append(file.take(), &partition, &records));
                let _ = report.send(outcome.map(|synced| file = Some(synced)));
                site.waker.wake_by_ref();
                file.as_ref()?;
            }
            file
        };
        Ok(Self {
            batches,
            outcomes,
            thread: thread::Builder::new().name("hdfs-sync".into()).spawn(run)?,
        })
    }

    /// Has `records` synced after the batches before them. The caller bounds how many wait.
    pub fn start(&self, records: Bytes) {
        // If the thread has ended, the next outcome says why.
        let _ = self.batches.send(records);
    }

    /// Whether the oldest batch not yet reported is now on disk.
    pub fn next_is_synced(&self, wait: bool) -> Result<bool> {
        let outcome = if wait {
            self.outcomes.recv().map_err(TryRecvError::from)
        } else {
            self.outcomes.try_recv()
        };
        match outcome {
            Ok(outcome) => outcome.map(|()| true),
            Err(TryRecvError::Empty) => Ok(false),
            Err(TryRecvError::Disconnected) => {
                Err("the thread that writes a file has ended".into())
            }
        }
    }

    /// Waits for its batches, and gives the file unless one failed.
    pub fn finish(self) -> Option<Synced> {
        drop(self.batches);
        self.thread.join().ok().flatten()
    }
}
