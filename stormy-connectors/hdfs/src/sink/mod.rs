//! The bolt that writes files.

mod files;
mod names;
mod open_file;
mod partition;
mod publisher;
mod staging;
mod syncer;
#[cfg(test)]
mod tests;

use std::io;
use std::sync::Arc;
use std::task::Waker;
use std::time::{Duration, Instant};

use stormy::checkpoint::{CheckpointId, Checkpointed, Restored, Role};
use stormy::prelude::*;
use stormy::{Error, Row, SerializeSchema};

use self::files::{Files, Policy};
use self::names::Names;
pub use self::partition::Partition;
pub use self::publisher::Published;
use self::publisher::{Action, Publisher};
use self::staging::{Inheritance, Unpublished};
use self::syncer::Site;
use crate::format::UserLines;
use crate::outage::Outage;
use crate::store::Store;
use crate::task::Task;
use crate::{Delimited, Directory, Format};

type Partitioner<S> = Box<dyn FnMut(&Row<'_, S>, &mut Partition) + Send>;

/// Writes each tuple as a record in a file, on HDFS or the local disk.
///
/// In a run with checkpoints, published files hold each record exactly once. In any other, a tuple
/// is acked once it has been synced to disk.
///
/// It takes whatever fields its edge carries. A file is hidden until it is rotated, and is then
/// published as `{prefix}{component}-{task}-{epoch ms}-{random}{extension}`. The end of the run
/// publishes the last files, and the next run recovers any that a crash left.
///
/// A tuple that cannot be made into a record goes to the `errors` stream if that is wired. A
/// failure of the file system never does: the sink writes what was unsynced to a new file, for as
/// long as the [outage limit](Directory::outage_limit) allows.
///
/// ```no_run
/// # use std::time::Duration;
/// # use stormy::prelude::*;
/// use stormy_hdfs::{Delimited, HdfsSink};
///
/// # topology! {
/// # spout numbers = Iter::new(0..10);
/// bolt store = HdfsSink::new("hdfs://namenode:8020/orders")
///     .format(Delimited::new('|'))
///     .prefix("order_")
///     .rotate_after(Duration::from_secs(60));
/// # numbers -> shuffle -> store;
/// # }.run()?;
/// # Ok::<(), stormy::Error>(())
/// ```
#[bolt(input = S, checkpoint)]
pub struct HdfsSink<S: Schema> {
    directory: Directory,
    format: Arc<dyn Format<S>>,
    prefix: String,
    extension: Option<String>,
    policy: Policy,
    partitioner: Option<Partitioner<S>>,
    destination: Option<String>,
    actions: Vec<Action>,

    /// Only in a run with checkpoints.
    inheritance: Option<Inheritance>,
    files: Option<Files<Held>>,
    record: Vec<u8>,
    partition: Partition,
    /// Waits for `end_batch`, since an error from `execute` would be put down to the tuple.
    failure: Option<Error>,
}

impl<S: SerializeSchema> HdfsSink<S> {
    /// Writes comma-separated values in `directory`, which is created if need be.
    pub fn new(directory: impl Into<Directory>) -> Self {
        Self::with_format(directory, Delimited::new(','))
    }
}

impl<S: Schema> HdfsSink<S> {
    /// Like [`new`](Self::new) and [`format`](Self::format), for fields that need not be `Serialize`.
    pub fn with_format(directory: impl Into<Directory>, format: impl Format<S>) -> Self {
        Self {
            directory: directory.into(),
            format: Arc::new(format),
            prefix: String::new(),
            extension: None,
            policy: Policy::default(),
            partitioner: None,
            destination: None,
            actions: Vec::new(),
            inheritance: None,
            files: None,
            record: Vec::new(),
            partition: Partition::default(),
            failure: None,
        }
    }

    /// Writes [`Delimited`] text, [`JsonLines`](crate::JsonLines) or a [`Format`] of your own.
    #[must_use]
    pub fn format(mut self, format: impl Format<S>) -> Self {
        self.format = Arc::new(format);
        self
    }

    /// Writes a line per tuple with `write`, which leaves out the line end. A line break in what
    /// it writes is an error.
    #[must_use]
    pub fn lines(
        self,
        write: impl Fn(&Row<'_, S>, &mut Vec<u8>) -> io::Result<()> + Send + Sync + 'static,
    ) -> Self {
        self.format(UserLines(write))
    }

    /// Starts the names of files with this.
    #[must_use]
    pub fn prefix(mut self, prefix: impl Into<String>) -> Self {
        self.prefix = prefix.into();
        self
    }

    /// Ends the names of files with this, instead of the format's extension. The dot is optional.
    #[must_use]
    pub fn extension(mut self, extension: impl Into<String>) -> Self {
        self.extension = Some(extension.into());
        self
    }

    /// Syncs when this many tuples are waiting. The default is 10,000.
    #[must_use]
    pub fn sync_every(mut self, tuples: usize) -> Self {
        self.policy.sync_records = tuples;
        self
    }

    /// Syncs when a tuple has waited this long. The default is one second.
    #[must_use]
    pub fn sync_after(mut self, wait: Duration) -> Self {
        self.policy.sync_after = wait;
        self
    }

    /// Publishes a file once its records take this many bytes or more. The default is 120 MiB,
    /// which fits one HDFS block.
    #[must_use]
    pub fn rotate_at(mut self, bytes: u64) -> Self {
        self.policy.rotate_bytes = bytes;
        self
    }

    /// Publishes a file this long after its first record. The default is ten minutes.
    #[must_use]
    pub fn rotate_after(mut self, age: Duration) -> Self {
        self.policy.rotate_after = age;
        self
    }

    /// Puts each record in the folders that `choose` names for it.
    #[must_use]
    pub fn partition_by(
        mut self,
        choose: impl FnMut(&Row<'_, S>, &mut Partition) + Send + 'static,
    ) -> Self {
        self.partitioner = Some(Box::new(choose));
        self
    }

    /// How many partitions a task keeps a file open in. Past that, it publishes the file that has
    /// gone longest without a record. The default is 50.
    #[must_use]
    pub fn max_open_files(mut self, files: usize) -> Self {
        self.policy.max_open_files = files;
        self
    }

    /// Publishes files, with their partition folders, in another folder on the same file system:
    /// a URL, an absolute path, or a path relative to the sink's directory.
    #[must_use]
    pub fn move_to(mut self, folder: impl Into<String>) -> Self {
        self.destination = Some(folder.into());
        self
    }

    /// Adds an action to run on each published file, after those added before it.
    ///
    /// Actions run on a thread of their own. An error ends the run. After an error or a crash the
    /// next run repeats that file's actions, if the file is still there.
    #[must_use]
    pub fn after_rotation(
        mut self,
        action: impl FnMut(&Published) -> Result<()> + Send + 'static,
    ) -> Self {
        self.actions.push(Box::new(action));
        self
    }

    fn open<R>(
        &mut self,
        store: Arc<dyn Store>,
        task: Task,
        outage: Outage,
        waker: Waker,
        ack: fn(R),
    ) -> Result<Files<R>> {
        let location = self.directory.location()?.clone();
        let names = Arc::new(Names::new(
            &self.prefix,
            self.extension.as_deref().unwrap_or(self.format.extension()),
            task,
            self.inheritance.as_ref().map(|it| it.series),
        )?);
        if let Some(inheritance) = &self.inheritance {
            inheritance.check_directory(&self.directory, &names)?;
        }
        let staging = self.inheritance.as_ref().map(|_| Arc::default());
        let mut header = Vec::new();
        self.format.header(&mut header)?;
        let (directory, format) = (location.path.clone(), self.format.clone());
        let (jobs, publisher) = Publisher {
            store: store.clone(),
            destination: self
                .destination
                .as_ref()
                .map_or(Ok(directory.clone()), |it| location.resolve(it))?,
            location,
            names: names.clone(),
            header_len: header.len() as u64,
            whole_len: Box::new(move |file| format.whole_len(file)),
            actions: std::mem::take(&mut self.actions),
            staging: staging.clone(),
            outage: outage.clone(),
        }
        .spawn(self.inheritance.as_ref())?;
        let site = Site {
            store,
            directory,
            names,
            header: header.into(),
            publisher: jobs,
            staging,
            outage,
            waker,
        };
        Ok(Files::new(site, publisher, self.policy, ack))
    }

    fn files(&mut self) -> &mut Files<Held> {
        self.files.as_mut().expect("`prepare` has run")
    }
}

impl<S: Schema> Checkpointed for HdfsSink<S> {
    type Snapshot = Unpublished;

    fn role(&self) -> Role {
        Role::Publisher
    }

    fn restore(&mut self, restored: Restored<'_, Unpublished>) -> Result<()> {
        self.inheritance = Some(Inheritance::of(&restored)?);
        Ok(())
    }

    fn snapshot(&mut self) -> Result<Unpublished> {
        let files = self.files.as_mut().expect("`prepare` has run");
        files.snapshot(&self.directory)
    }

    fn commit(&mut self, _: CheckpointId) -> Result<()> {
        self.files().commit();
        Ok(())
    }
}

impl<S: Schema> Bolt for HdfsSink<S> {
    fn prepare(&mut self, context: &Context) -> Result<()> {
        self.files = Some(self.open(
            self.directory.connect()?,
            Task::of(context),
            Outage::in_run(&self.directory, context),
            context.waker(),
            Held::ack,
        )?);
        Ok(())
    }

    fn execute(&mut self, input: Input<Self>, _: &mut Output<Self>) -> Result<()> {
        let (Some(files), None) = (&mut self.files, &self.failure) else {
            // Nothing in this batch is acked, because `end_batch` will fail.
            return Ok(());
        };
        self.record.clear();
        self.format.record(&input, &mut self.record)?;
        if let Some(choose) = &mut self.partitioner {
            self.partition.clear();
            choose(&input, &mut self.partition);
        }
        files.check_fits(self.partition.path(), &self.record)?;
        // After a crash a checkpoint's tuples come again, whether or not they were acked.
        let hold = |guard: &mut _| {
            if self.inheritance.is_none() {
                input.hold_with(guard);
            }
        };
        self.failure = files
            .append(self.partition.path(), &self.record, hold)
            .err();
        Ok(())
    }

    fn end_batch(&mut self, _: &mut Output<Self>) -> Result<()> {
        self.failure.take().map_or(Ok(()), Err)?;
        self.files().ack_synced(false)
    }

    fn tick_interval(&self) -> Option<Duration> {
        Some(self.policy.tick_interval())
    }

    fn tick(&mut self, _: &mut Output<Self>) -> Result<()> {
        self.files().tick(Instant::now())
    }

    fn flush(&mut self, _: &mut Output<Self>) -> Result<()> {
        self.files().sync()
    }

    fn cleanup(&mut self) -> Result<()> {
        self.files.take().map_or(Ok(()), Files::close)
    }
}
