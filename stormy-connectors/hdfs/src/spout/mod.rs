//! The spout that reads a directory.

mod bookmarks;
mod claim;
mod inbox;
mod lines;
mod reader;
mod reading;
mod shelf;
#[cfg(test)]
mod tests;
mod window;

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use encoding_rs::Encoding;
use stormy::FailureKind;
use stormy::checkpoint::{CheckpointId, Checkpointed, Restored, Role};
use stormy::prelude::*;

use self::bookmarks::{Bookmarks, Seal};
use self::inbox::Inbox;
use self::lines::{Bad, Line};
pub use self::reader::LineId;
use self::reader::{Reader, Step};
use self::reading::Reading;
use self::shelf::{Shelf, Start};
use crate::Directory;
use crate::outage::Outage;
use crate::task::Task;

const FIRST_RETRY: Duration = Duration::from_millis(10);
const LONGEST_RETRY: Duration = Duration::from_secs(10);

/// Emits the lines of the text files that arrive in a directory, on HDFS or the local disk, and
/// moves each file to an archive once all its lines are acked.
///
/// Each tuple has the `line`, the name of its `file`, and its `number` there, counting from 1.
/// Blank lines are left out. The position in a file is saved every second and at a stop, and the
/// next run goes on from there.
///
/// Feeding state or files turns checkpoints on. Positions are then part of those, and a file is
/// archived once a stored checkpoint has all of it, so no crash repeats a line.
///
/// A line that is not text, or that has run out of [retries](Self::retries), goes to the stream
/// `rejected`. If that is not wired, it ends the run with an error that names it.
///
/// Subfolders are left alone, as are files whose names start with `.` or `_`, or end in `.tmp`,
/// `.part`, `.filepart`, `.crdownload`, `._COPYING_`, `.inprogress` or `.ignore`.
#[spout(
    output(line: str, file: str, number: u64),
    stream(rejected(bytes: [u8], file: str, number: u64, reason: str)),
    id = LineId,
    checkpoint
)]
pub struct HdfsSpout {
    directory: Directory,
    archive: String,
    settle: Duration,
    encoding: Option<String>,
    retries: u32,
    until_empty: bool,
    start: Option<Start>,
    running: Option<Running>,
}

struct Running {
    reader: Reader,
    replays: BTreeSet<(Instant, LineId)>,
    outage: Outage,
    paused_until: Option<Instant>,
}

impl HdfsSpout {
    /// Reads `directory`, which must exist. Several tasks share out its files by name.
    pub fn new(directory: impl Into<Directory>) -> Self {
        Self {
            directory: directory.into(),
            archive: "_archive".into(),
            settle: Duration::from_secs(3),
            encoding: None,
            retries: 10,
            until_empty: false,
            start: None,
            running: None,
        }
    }

    /// Moves finished files to this folder on the same file system: a URL, an absolute path, or a
    /// path relative to the spout's directory. The default is `_archive`.
    #[must_use]
    pub fn archive_to(mut self, folder: impl Into<String>) -> Self {
        self.archive = folder.into();
        self
    }

    /// How long a file must stay unchanged before it is read. The default is three seconds. Zero
    /// suits files that are renamed into place whole, as an [`HdfsSink`](crate::HdfsSink)'s are.
    #[must_use]
    pub fn settle(mut self, time: Duration) -> Self {
        self.settle = time;
        self
    }

    /// Decodes files that have no byte order mark from this encoding, such as `"windows-1252"` or
    /// `"utf-16le"`, instead of UTF-8.
    #[must_use]
    pub fn encoding(mut self, label: impl Into<String>) -> Self {
        self.encoding = Some(label.into());
        self
    }

    /// How often a failed line is emitted again, after pauses that double from 10 ms up to 10 s.
    /// The default is 10.
    #[must_use]
    pub fn retries(mut self, retries: u32) -> Self {
        self.retries = retries;
        self
    }

    /// Ends the input once the directory has no more to read, instead of waiting for files.
    #[must_use]
    pub fn until_empty(mut self) -> Self {
        self.until_empty = true;
        self
    }

    #[inline]
    fn running(&mut self) -> &mut Running {
        self.running.as_mut().expect("`open` has run")
    }

    #[inline]
    fn emit(
        (id, file, line): (LineId, &str, Line<'_>),
        directory: &Directory,
        out: &mut Output<Self>,
    ) -> Result<Next> {
        match line {
            Line::Text(line) => out.emit_tracked(id, (line, file, id.number)),
            Line::Bad(bad) => Self::reject((id, file, bad), directory, out)?,
        }
        Ok(Next::More)
    }

    #[cold]
    fn reject(
        (id, file, Bad { bytes, reason }): (LineId, &str, &Bad),
        directory: &Directory,
        out: &mut Output<Self>,
    ) -> Result<()> {
        if !out.rejected.is_wired() {
            let problem = format!("line {} of {file}: {reason}", id.number);
            return Err(format!(
                "{problem}. The file is in a `.reading-*` folder of {directory}; mend it there, or wire the `rejected` stream"
            )
            .into());
        }
        let rejected = (&**bytes, file, id.number, &**reason);
        out.tracked(id).rejected.emit(rejected);
        Ok(())
    }

    /// Emits a failed line again, if one is due.
    #[cold]
    fn replay(&mut self, out: &mut Output<Self>) -> Option<Result<Next>> {
        let running = self.running.as_mut()?;
        let (_, id) = *(running.replays.first()).filter(|(due, _)| *due <= Instant::now())?;
        running.replays.pop_first();
        let file = running.reader.file(id)?;
        let line = (id, &*file.name, file.window.line(id.number)?);
        Some(Self::emit(line, &self.directory, out))
    }

    /// Does what there is to do between lines.
    #[cold]
    fn step(&mut self) -> Result<Next> {
        let until_empty = self.until_empty;
        let Running {
            reader,
            replays,
            outage,
            paused_until,
        } = self.running();
        if paused_until.is_some_and(|until| Instant::now() < until) {
            return Ok(Next::Idle);
        }
        *paused_until = None;
        match reader.step() {
            Ok(Step::Again) => Ok(Next::More),
            Ok(step) => {
                outage.end();
                let done = matches!(step, Step::Drained) && replays.is_empty() && until_empty;
                Ok(if done { Next::Done } else { Next::Idle })
            }
            Err(error) => {
                *paused_until = Some(Instant::now() + outage.tolerate(error)?);
                Ok(Next::Idle)
            }
        }
    }
}

impl Checkpointed for HdfsSpout {
    type Snapshot = Bookmarks;

    fn role(&self) -> Role {
        Role::ExternalSource(self.directory.to_string())
    }

    fn restore(&mut self, restored: Restored<'_, Bookmarks>) -> Result<()> {
        self.start = Some(Start {
            checkpoint: restored.checkpoint(),
            tasks: restored.all()?,
        });
        Ok(())
    }

    fn snapshot(&mut self) -> Result<Bookmarks> {
        Ok(Bookmarks {
            directory: self.directory.to_string(),
            files: self.running().reader.snapshot(),
        })
    }

    fn commit(&mut self, checkpoint: CheckpointId) -> Result<()> {
        let Running { reader, outage, .. } = self.running();
        outage.ride_out(|| reader.commit(checkpoint.number))
    }
}

impl Spout for HdfsSpout {
    fn open(&mut self, context: &Context) -> Result<()> {
        let location = self.directory.location()?;
        let archive = location.resolve(&self.archive)?;
        if archive == location.path {
            return Err(format!(
                "{location} cannot be its own archive, or its files would be read for ever"
            )
            .into());
        }
        let encoding = self.encoding.as_ref().map(|label| {
            Encoding::for_label_no_replacement(label.as_bytes())
                .ok_or_else(|| format!("there is no encoding called {label:?}"))
        });
        let encoding = encoding.transpose()?;
        let store = self.directory.connect()?;
        if store.stat(&location.path)?.is_none() {
            return Err(format!("{location} does not exist").into());
        }
        let (path, task) = (&location.path, Task::of(context));
        let mut outage = Outage::in_run(&self.directory, context);
        let shelf = outage.ride_out(|| match &self.start {
            Some(start) => Shelf::open(&*store, (&self.directory, path), &task, start).map(Some),
            None => Seal::check(&*store, path, None).map(|_| None),
        })?;
        let inbox = Inbox::new(path.clone(), task, self.settle);
        let reader = Reader::new(store, inbox, archive, encoding);
        self.running = Some(Running {
            reader: reader.with_shelf(shelf),
            replays: BTreeSet::new(),
            outage,
            paused_until: None,
        });
        Ok(())
    }

    #[inline]
    fn next_tuple(&mut self, out: &mut Output<Self>) -> Result<Next> {
        if !self.running().replays.is_empty()
            && let Some(next) = self.replay(out)
        {
            return next;
        }
        if let Some(running) = &mut self.running
            && let Some(line) = running.reader.next_line()
        {
            running.outage.end();
            return Self::emit(line, &self.directory, out);
        }
        self.step()
    }

    #[inline]
    fn ack(&mut self, id: LineId) -> Result<()> {
        if let Some(file) = self.running().reader.file(id) {
            file.window.ack(id.number);
        }
        Ok(())
    }

    fn fail(&mut self, id: LineId, cause: &Failure) -> Result<()> {
        let retries = self.retries;
        let Running {
            reader, replays, ..
        } = self.running();
        let Some(Reading { name, window, .. }) = reader.file(id) else {
            return Ok(());
        };
        let Some(failures) = window.failures(id.number) else {
            return Ok(());
        };
        if cause.kind() == FailureKind::Aborted {
            return Ok(());
        }
        let pause = FIRST_RETRY
            .saturating_mul(2u32.saturating_pow(*failures))
            .min(LONGEST_RETRY);
        if *failures < retries {
            *failures += 1;
            replays.insert((Instant::now() + pause, id));
            return Ok(());
        }
        *failures = 0;
        let Some(Line::Text(text)) = window.line(id.number) else {
            return Err(format!(
                "line {} of {name} failed on the `rejected` stream too: {cause}",
                id.number
            )
            .into());
        };
        let reason = format!("it failed {} times: {cause}", u64::from(retries) + 1);
        window.condemn(id.number, Bad::new(text.as_bytes(), reason));
        replays.insert((Instant::now(), id));
        Ok(())
    }

    fn close(&mut self) -> Result<()> {
        let Some(Running {
            mut reader,
            mut outage,
            ..
        }) = self.running.take()
        else {
            return Ok(());
        };
        outage.ride_out(|| reader.tidy(true))
    }
}
