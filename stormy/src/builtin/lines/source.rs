//! Shares sources out among a spout's tasks, and reads one task's share.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Cursor, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, TryRecvError};
use std::task::Waker;

use super::chunks::{Chunk, Chunker, Origin};
use super::position::{Progress, Stride};
use crate::error::{Error, Result};
use crate::run::context::Context;

/// Tasks take turns at blocks of this size, and a line belongs to the block in which it starts. So they
/// need not agree on the size of the file.
pub(super) const BLOCK: u64 = 1 << 20;

pub(super) enum Source {
    File(PathBuf),
    StandardInput,
    Text(String),
}

impl Source {
    pub fn at(path: PathBuf) -> Self {
        if path == Path::new("-") {
            Self::StandardInput
        } else {
            Self::File(path)
        }
    }
}

enum Share {
    /// Every so many blocks of a regular file, from this one on.
    Blocks(Arc<PathBuf>, u64),
    Text(String),
    /// All of a source that can be read only once, and whose reads may block.
    Stream(
        PathBuf,
        Box<dyn FnOnce() -> io::Result<Box<dyn Read>> + Send>,
    ),
}

enum Reading {
    /// Reads from it do not wait for anyone.
    Block(Chunker<Box<dyn Read + Send>>),
    Stream(Receiver<Result<Chunk>>),
}

pub(super) struct Reader {
    shares: VecDeque<(Stride, Share)>,
    /// That of the last chunk.
    pub stride: Option<Stride>,
    pub progress: Progress,
    reading: Option<Reading>,
    waker: Waker,
}

pub(super) fn cannot_read(path: &Path, error: &io::Error) -> Error {
    format!("cannot read {}: {error}", path.display()).into()
}

impl Reader {
    /// Looks at every file first, so that a missing one is reported before any work is done.
    pub fn new(sources: Vec<Source>, progress: Progress, context: &Context) -> Result<Self> {
        let (task, tasks) = (context.task_index() as u64, context.task_count() as u64);
        let mut shares = VecDeque::new();
        for (index, source) in sources.into_iter().enumerate() {
            let first_block = (task + tasks - index as u64 % tasks) % tasks;

            // Streams all go to the first task, so that one named twice is not read twice at once.
            let share = match source {
                Source::File(path)
                    if path
                        .metadata()
                        .map_err(|error| cannot_read(&path, &error))?
                        .is_file() =>
                {
                    Some(Share::Blocks(Arc::new(path), first_block))
                }
                _ if task > 0 => None,
                Source::File(path) => Some(Share::Stream(
                    path.clone(),
                    Box::new(|| Ok(Box::new(File::open(path)?))),
                )),
                Source::StandardInput => Some(Share::Stream(
                    "standard input".into(),
                    Box::new(|| Ok(Box::new(io::stdin()))),
                )),
                Source::Text(text) => Some(Share::Text(text)),
            };
            let (step, remainder) = match share {
                Some(Share::Blocks(..)) => (tasks, first_block),
                _ => (1, 0),
            };
            shares.extend(share.map(|share| {
                (
                    Stride {
                        source: index,
                        step,
                        remainder,
                    },
                    share,
                )
            }));
        }
        Ok(Self {
            shares,
            stride: None,
            progress,
            reading: None,
            waker: context.waker(),
        })
    }

    pub fn is_done(&self) -> bool {
        self.reading.is_none() && self.shares.is_empty()
    }

    /// The next chunk, unless there is none for now or for good.
    pub fn next(&mut self, mut buffer: Vec<u8>) -> Result<Option<Chunk>> {
        loop {
            let chunk = match &mut self.reading {
                Some(Reading::Block(chunker)) => chunker.next(std::mem::take(&mut buffer))?,
                Some(Reading::Stream(chunks)) => match chunks.try_recv() {
                    Ok(chunk) => Some(chunk?),
                    Err(TryRecvError::Empty) => return Ok(None),
                    Err(TryRecvError::Disconnected) => None,
                },
                None => None,
            };
            if chunk.is_some() {
                return Ok(chunk);
            }
            let Some((stride, share)) = self.shares.pop_front() else {
                self.reading = None;
                return Ok(None);
            };
            self.stride = Some(stride);
            self.reading = match share {
                Share::Blocks(path, block) => self
                    .open_block(stride, &path, block)
                    .map_err(|error| cannot_read(&path, &error))?,
                Share::Text(text) => {
                    let (offset, mut text) =
                        (self.progress.resume(stride.source, 0), Cursor::new(text));
                    text.set_position(offset);
                    Some(Reading::Block(Chunker::new(
                        Box::new(text),
                        Origin::of_stream("the text", offset),
                        u64::MAX,
                    )))
                }
                Share::Stream(name, open) => Some(Reading::Stream(read_in_background(
                    Origin::of_stream(name, 0),
                    open,
                    self.waker.clone(),
                )?)),
            };
        }
    }

    fn open_block(
        &mut self,
        stride: Stride,
        path: &Arc<PathBuf>,
        mut block: u64,
    ) -> io::Result<Option<Reading>> {
        while self.progress.resume(stride.source, block) >= (block + 1) * BLOCK {
            block += stride.step;
        }
        let mut file = File::open(&**path)?;
        let (mut offset, end) = (
            self.progress.resume(stride.source, block),
            (block + 1) * BLOCK,
        );
        if offset > 0 {
            file.seek(SeekFrom::Start(offset - 1))?;
            let skipped = BufReader::new((&file).take(BLOCK + 1)).skip_until(b'\n')?;
            if skipped == 0 {
                return Ok(None);
            }
            offset = file.seek(SeekFrom::Start(offset - 1 + skipped as u64))?;
        }
        self.shares
            .push_front((stride, Share::Blocks(Arc::clone(path), block + stride.step)));
        Ok(Some(Reading::Block(Chunker::new(
            Box::new(file),
            Origin {
                name: Arc::clone(path),
                offset,
                lines: None,
            },
            end,
        ))))
    }
}

/// A read of a pipe or a terminal can block for good, and the spout must still take acks and stop.
fn read_in_background(
    origin: Origin,
    open: impl FnOnce() -> io::Result<Box<dyn Read>> + Send + 'static,
    waker: Waker,
) -> Result<Receiver<Result<Chunk>>> {
    let (sender, chunks) = mpsc::sync_channel(1);
    std::thread::Builder::new()
        .name("stormy-lines".into())
        .spawn(move || {
            let read_all = || -> Result<()> {
                let input = open().map_err(|error| cannot_read(&origin.name, &error))?;
                let mut chunker = Chunker::new(input, origin, u64::MAX);
                while let Some(chunk) = chunker.next(Vec::new())?
                    && sender.send(Ok(chunk)).is_ok()
                {
                    waker.wake_by_ref();
                }
                Ok(())
            };
            if let Err(error) = read_all() {
                _ = sender.send(Err(error));
            }
            drop(sender);
            waker.wake();
        })?;
    Ok(chunks)
}
