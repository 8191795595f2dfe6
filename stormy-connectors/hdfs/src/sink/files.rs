//! A task's open files, and when each is synced and rotated.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use stormy::Result;

use super::open_file::OpenFile;
use super::publisher::PublisherThread;
use super::staging::{Stage, Unpublished};
use super::syncer::Site;
use crate::Directory;

/// Bounds memory whatever the size of a record. Also the longest record.
const UNSYNCED_BYTES_LIMIT: usize = 16 << 20;

#[derive(Clone, Copy, Debug)]
pub(super) struct Policy {
    pub sync_records: usize,
    pub sync_after: Duration,
    pub rotate_bytes: u64,
    pub rotate_after: Duration,
    pub max_open_files: usize,
}

impl Default for Policy {
    fn default() -> Self {
        Self {
            sync_records: 10_000,
            sync_after: Duration::from_secs(1),
            // Short of HDFS's 128 MiB block, so that the last record starts no second one.
            rotate_bytes: 120 << 20,
            rotate_after: Duration::from_secs(600),
            max_open_files: 50,
        }
    }
}

impl Policy {
    /// How often to look at the clock, for both time limits to be kept within a tenth or so.
    pub fn tick_interval(&self) -> Duration {
        (self.sync_after.min(self.rotate_after) / 10)
            .clamp(Duration::from_millis(1), Duration::from_millis(100))
    }
}

/// `R` is the receipt that the records of one sync may share, to be acked once they are durable.
pub(super) struct Files<R> {
    site: Arc<Site>,
    publisher: PublisherThread,
    policy: Policy,
    ack: fn(R),
    by_partition: BTreeMap<String, OpenFile<R>>,
    records: u64,
    /// How many of those the last snapshot has, and how many the last stored one.
    listed: u64,
    committed: u64,
    /// The records whose sync has not started.
    unsynced: Option<Unsynced>,
}

struct Unsynced {
    since: Instant,
    records: usize,
    bytes: usize,
}

impl<R> Files<R> {
    pub fn new(site: Site, publisher: PublisherThread, policy: Policy, ack: fn(R)) -> Self {
        Self {
            site: Arc::new(site),
            publisher,
            policy,
            ack,
            by_partition: BTreeMap::new(),
            records: 0,
            listed: 0,
            committed: 0,
            unsynced: None,
        }
    }

    /// Refuses a record that no file could take. The fault is the tuple's, not the sink's.
    pub fn check_fits(&self, partition: &str, record: &[u8]) -> Result<()> {
        if record.len() > UNSYNCED_BYTES_LIMIT {
            let len = record.len();
            return Err(format!(
                "the record is {len} bytes long, and the limit is {UNSYNCED_BYTES_LIMIT}"
            )
            .into());
        }
        self.site.names.check_fits(partition)
    }

    pub fn append(
        &mut self,
        partition: &str,
        record: &[u8],
        hold: impl FnOnce(&mut Option<R>),
    ) -> Result<()> {
        self.records += 1;
        let now = self.records;
        let file = match self.find(partition) {
            Some(file) => file,
            None => self.open(partition)?,
        };
        file.append(record, hold);
        file.last_used = now;
        let full = file.len >= self.policy.rotate_bytes;

        let unsynced = self.unsynced.get_or_insert_with(|| Unsynced {
            since: Instant::now(),
            records: 0,
            bytes: 0,
        });
        unsynced.records += 1;
        unsynced.bytes += record.len();
        if unsynced.records >= self.policy.sync_records || unsynced.bytes >= UNSYNCED_BYTES_LIMIT {
            self.start_sync()?;
        }
        if full {
            self.rotate(|name, _| name == partition)?;
        }
        Ok(())
    }

    fn find(&mut self, partition: &str) -> Option<&mut OpenFile<R>> {
        if !partition.is_empty() {
            return self.by_partition.get_mut(partition);
        }
        // Empty strings dangle, and comparing them stalls glibc's AVX-512 `memcmp` for about 100 ns.
        let first = self.by_partition.first_entry()?;
        first.key().is_empty().then(|| first.into_mut())
    }

    fn open(&mut self, partition: &str) -> Result<&mut OpenFile<R>> {
        if self.by_partition.len() >= self.policy.max_open_files {
            let stalest = self.by_partition.values().map(|file| file.last_used).min();
            self.rotate(|_, file| Some(file.last_used) == stalest)?;
        }
        Ok(self
            .by_partition
            .entry(partition.to_owned())
            .or_insert(OpenFile::new(&self.site, partition)?))
    }

    fn start_sync(&mut self) -> Result<()> {
        let syncing = self.by_partition.values().map(OpenFile::bytes_syncing);
        if syncing.sum::<usize>() >= UNSYNCED_BYTES_LIMIT {
            self.ack_synced(true)?;
        }
        self.unsynced = None;
        self.by_partition
            .values_mut()
            .for_each(OpenFile::start_sync);
        self.ack_synced(false)
    }

    /// Acks the records that are on disk, or with `wait` all whose sync has started.
    pub fn ack_synced(&mut self, wait: bool) -> Result<()> {
        self.by_partition
            .values_mut()
            .try_for_each(|file| file.ack_synced(wait, self.ack))
    }

    /// Returns once every record is on disk and acked.
    pub fn sync(&mut self) -> Result<()> {
        self.start_sync()?;
        self.ack_synced(true)
    }

    fn rotate(&mut self, due: impl Fn(&str, &OpenFile<R>) -> bool) -> Result<()> {
        let files = self.by_partition.iter_mut();
        let mut files: Vec<_> = files.filter(|(name, file)| due(name, file)).collect();
        files.iter_mut().for_each(|(_, file)| file.start_sync());
        // After an error they stay here: dropping their receipts would raise errors that hide it.
        for (_, file) in files {
            file.ack_synced(true, self.ack)?;
        }
        self.publish(due);
        Ok(())
    }

    fn publish(&mut self, due: impl Fn(&str, &OpenFile<R>) -> bool) {
        self.by_partition
            .extract_if(.., |name, file| due(name, file))
            .filter_map(|(_, file)| file.finish())
            .for_each(|file| self.site.retire(file));
    }

    /// Applies the time limits, and reports a failure to publish.
    pub fn tick(&mut self, now: Instant) -> Result<()> {
        let Policy {
            sync_after,
            rotate_after,
            ..
        } = self.policy;
        if self
            .unsynced
            .as_ref()
            .is_some_and(|it| now - it.since >= sync_after)
        {
            self.start_sync()?;
        }
        self.rotate(|_, file| now - file.opened >= rotate_after)?;
        self.publisher.check()
    }

    pub fn snapshot(&mut self, directory: &Directory) -> Result<Unpublished> {
        self.sync()?;
        self.listed = self.records;
        let staging = self.site.staging.as_ref();
        Ok(staging.expect("`restore` has run").snapshot(directory))
    }

    pub fn commit(&mut self) {
        self.committed = self.listed;
        self.site.commit(Stage::Listed);
    }

    /// Publishes every file, and waits for that and for the actions. If a checkpoint lacks some
    /// records, the files are left for the next run to cut back.
    pub fn close(mut self) -> Result<()> {
        let synced = self.sync();
        self.publish(|_, _| true);
        if self.committed == self.records {
            self.site.commit(Stage::Listed);
            self.site.commit(Stage::Full);
        }
        drop(self.site);
        synced.and(self.publisher.join())
    }
}
