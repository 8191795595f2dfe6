//! A spout for the lines of files and of standard input.

mod chunks;
mod position;
mod source;

use std::collections::VecDeque;
use std::path::PathBuf;

use self::chunks::Chunk;
use self::position::{Fingerprint, Position, Stride};
use self::source::{Reader, Source};
use crate::FailureKind;
use crate::checkpoint::{Checkpointed, Restored};
use crate::prelude::*;

/// How often a line is emitted before its failure ends the run.
const ATTEMPTS: u8 = 10;

/// Emits the lines of files, as the field `line`, without their line ends.
///
/// - The path `-` is standard input.
/// - Tasks share the work, within a large file too. One task keeps the order of the lines.
/// - CRLF and a byte order mark change nothing.
/// - Each line is tracked. One that fails is emitted again, and ends the run on its tenth failure.
/// - A missing file, bytes that are not UTF-8, or a line over 64 MiB end the run with an error that
///   names the file and the line.
/// - With checkpoints it goes on where it was, with any number of tasks. Files may have gained lines.
#[spout(output(
    /// One line.
    line: str,
), id = LineId, checkpoint)]
pub struct Lines {
    sources: Vec<Source>,
    reader: Option<Reader>,
    /// The chunks from the oldest with a pending line to the one being read.
    chunks: VecDeque<Kept>,
    /// How many chunks came before those.
    released: u32,
    /// Where the next line starts in the last chunk.
    position: usize,
    /// Whether the last chunk has lines left.
    reading: bool,
    /// Where the last chunk ends, until that counts as progress.
    chunk_end: Option<(Stride, u64)>,
    replays: VecDeque<LineId>,
    spare: Vec<Vec<u8>>,
    /// What it starts from. The reader then takes over the progress.
    restored: Position,
}

struct Kept {
    chunk: Chunk,
    /// Its pending lines, plus one until it has been read to its end.
    claims: u32,
}

/// Where a pending line is kept.
#[derive(Clone, Copy)]
pub struct LineId {
    chunk: u32,
    start: u32,
    attempt: u8,
}

impl Lines {
    /// Reads each of `paths`.
    pub fn new(paths: impl IntoIterator<Item: Into<PathBuf>>) -> Self {
        Self::of(
            paths
                .into_iter()
                .map(|path| Source::at(path.into()))
                .collect(),
        )
    }

    /// Reads `text` as if it were a file.
    pub fn text(text: impl Into<String>) -> Self {
        Self::of(vec![Source::Text(text.into())])
    }

    fn of(sources: Vec<Source>) -> Self {
        Self {
            sources,
            reader: None,
            chunks: VecDeque::new(),
            released: 0,
            position: 0,
            reading: false,
            chunk_end: None,
            replays: VecDeque::new(),
            spare: Vec::new(),
            restored: Position::default(),
        }
    }

    fn kept(&mut self, chunk: u32) -> &mut Kept {
        &mut self.chunks[chunk.wrapping_sub(self.released) as usize]
    }

    #[inline]
    fn release(&mut self, chunk: u32) {
        let kept = self.kept(chunk);
        kept.claims -= 1;
        if kept.claims == 0 {
            let buffer = kept.chunk.take_buffer();
            self.spare.extend(buffer);
            while self.chunks.pop_front_if(|kept| kept.claims == 0).is_some() {
                self.released = self.released.wrapping_add(1);
            }
        }
    }

    fn last_chunk(&self) -> u32 {
        self.released
            .wrapping_add(self.chunks.len() as u32)
            .wrapping_sub(1)
    }

    #[cold]
    fn read_chunk(&mut self) -> Result<Next> {
        let reader = self.reader.as_mut().expect("opened");
        if let Some((stride, end)) = self.chunk_end.take() {
            reader.progress.advance(stride, end);
        }
        let Some(chunk) = reader.next(self.spare.pop().unwrap_or_default())? else {
            return Ok(if reader.is_done() {
                Next::Done
            } else {
                Next::Idle
            });
        };
        self.position = 0;
        self.chunk_end = reader
            .stride
            .map(|stride| (stride, chunk.offset_of(chunk.text().len())));
        if !chunk.text().is_empty() {
            self.chunks.push_back(Kept { chunk, claims: 1 });
            self.reading = true;
        }
        Ok(Next::More)
    }
}

impl Spout for Lines {
    fn open(&mut self, context: &Context) -> Result<()> {
        let progress = std::mem::take(&mut self.restored.progress);
        self.reader = Some(Reader::new(
            std::mem::take(&mut self.sources),
            progress,
            context,
        )?);
        Ok(())
    }

    #[inline]
    fn next_tuple(&mut self, out: &mut Output<Self>) -> Result<Next> {
        if let Some(id) = self.replays.pop_front() {
            out.emit_tracked(id, self.kept(id.chunk).chunk.line_at(id.start as usize).0);
            return Ok(Next::More);
        }
        let id = LineId {
            chunk: self.last_chunk(),
            start: self.position as u32,
            attempt: 1,
        };
        let Some(kept) = self.chunks.back_mut().filter(|_| self.reading) else {
            return self.read_chunk();
        };
        let (line, end) = kept.chunk.line_at(self.position);
        out.emit_tracked(id, line);
        self.position = end;
        self.reading = end < kept.chunk.text().len();
        // The last line takes over the claim of the reading.
        kept.claims += u32::from(self.reading);
        Ok(Next::More)
    }

    #[inline]
    fn ack(&mut self, id: LineId) -> Result<()> {
        self.release(id.chunk);
        Ok(())
    }

    fn fail(&mut self, id: LineId, cause: &Failure) -> Result<()> {
        if cause.kind() == FailureKind::Aborted {
            return Ok(());
        }
        if id.attempt == ATTEMPTS {
            let place = self.kept(id.chunk).chunk.place(id.start as usize);
            return Err(format!("{place}: gave up after {ATTEMPTS} attempts: {cause}").into());
        }
        self.replays.push_back(LineId {
            attempt: id.attempt + 1,
            ..id
        });
        Ok(())
    }
}

impl Checkpointed for Lines {
    type Snapshot = Position;

    fn restore(&mut self, restored: Restored<Position>) -> Result<()> {
        let positions = restored.all()?;
        let before = positions.first().map_or(&[][..], |first| &first.sources);
        self.restored.sources = Fingerprint::of_all(&self.sources, before)?;
        for position in &positions {
            self.restored.progress.merge(&position.progress);
        }
        for position in restored.share_of(positions) {
            for line in position.replays {
                self.chunks.push_back(Kept {
                    chunk: Chunk::of_line(line),
                    claims: 1,
                });
                self.replays.push_back(LineId {
                    chunk: self.last_chunk(),
                    start: 0,
                    attempt: 1,
                });
            }
        }
        Ok(())
    }

    fn snapshot(&mut self) -> Result<Position> {
        let mut position = self.restored.clone();
        position
            .progress
            .merge(&self.reader.as_ref().expect("opened").progress);
        if let Some((stride, end)) = self.chunk_end {
            let reading = self.chunks.back().filter(|_| self.reading);
            position.progress.advance(
                stride,
                reading.map_or(end, |kept| kept.chunk.offset_of(self.position)),
            );
        }
        for id in self.replays.clone() {
            position.replays.push(
                self.kept(id.chunk)
                    .chunk
                    .line_at(id.start as usize)
                    .0
                    .into(),
            );
        }
        Ok(position)
    }
}
