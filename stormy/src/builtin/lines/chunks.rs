//! Cuts a stream of bytes into chunks of whole, valid lines.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::PathBuf;
use std::sync::Arc;

use crate::error::Result;

const CHUNK: usize = 64 << 10;
const LONGEST_LINE: usize = 64 << 20;
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// A place in a source, from which its line number can be found.
#[derive(Clone)]
pub(super) struct Origin {
    pub name: Arc<PathBuf>,
    pub offset: u64,
    /// The lines before it, counted only if the source cannot be read again.
    pub lines: Option<u64>,
}

impl Origin {
    /// In a source that is no file.
    pub fn of_stream(name: impl Into<PathBuf>, offset: u64) -> Self {
        Self {
            name: Arc::new(name.into()),
            offset,
            lines: Some(0),
        }
    }

    /// Names the line that follows `before`, which starts here.
    fn place(&self, before: &[u8]) -> String {
        let earlier = self.lines.map_or_else(|| self.count_lines(), Ok);
        match earlier {
            Ok(earlier) => format!(
                "{}, line {}",
                self.name.display(),
                earlier + newlines(before) + 1
            ),
            Err(_) => format!(
                "{}, byte {}",
                self.name.display(),
                self.offset + before.len() as u64
            ),
        }
    }

    fn count_lines(&self) -> io::Result<u64> {
        let mut before =
            BufReader::with_capacity(CHUNK, File::open(&*self.name)?.take(self.offset));
        let mut lines = 0;
        while let bytes @ [_, ..] = before.fill_buf()? {
            lines += newlines(bytes);
            let read = bytes.len();
            before.consume(read);
        }
        Ok(lines)
    }
}

fn newlines(bytes: &[u8]) -> u64 {
    memchr::memchr_iter(b'\n', bytes).count() as u64
}

/// Whole lines of valid text.
pub(super) struct Chunk {
    /// Reused whole, so that reads need not zero it. Only `text` is valid UTF-8.
    buffer: Vec<u8>,
    text: std::ops::Range<usize>,
    origin: Origin,
}

impl Chunk {
    /// A line that a checkpoint kept for replay.
    pub fn of_line(line: String) -> Self {
        // The line end keeps a `\r` that belongs to the line.
        let buffer = (line + "\r\n").into_bytes();
        Self {
            text: 0..buffer.len(),
            buffer,
            origin: Origin::of_stream("the checkpoint's failed lines", 0),
        }
    }

    /// Where in its source the text at `position` is.
    pub fn offset_of(&self, position: usize) -> u64 {
        self.origin.offset + (self.text.start + position).min(self.text.end) as u64
    }

    #[inline(always)]
    pub fn text(&self) -> &str {
        // SAFETY: this range came from a `String` or was validated, and the buffer has not changed since.
        unsafe { std::str::from_utf8_unchecked(&self.buffer[self.text.clone()]) }
    }

    /// The line that starts there, and where the next one does.
    #[inline(always)]
    pub fn line_at(&self, start: usize) -> (&str, usize) {
        let rest = &self.text()[start..];
        let line = memchr::memchr(b'\n', rest.as_bytes()).map_or(rest, |end| &rest[..end]);
        (
            line.strip_suffix('\r').unwrap_or(line),
            start + line.len() + 1,
        )
    }

    pub fn place(&self, start: usize) -> String {
        self.origin.place(&self.buffer[..self.text.start + start])
    }

    /// Lets go of the text, and returns its buffer if a long line has not stretched it.
    pub fn take_buffer(&mut self) -> Option<Vec<u8>> {
        self.text = 0..0;
        Some(std::mem::take(&mut self.buffer)).filter(|buffer| buffer.len() <= 2 * CHUNK)
    }
}

/// Reads the lines that start before the offset `end`.
pub(super) struct Chunker<R> {
    input: R,
    /// Where `carry` starts.
    origin: Origin,
    end: u64,
    /// The start of a line whose end has not been read yet.
    carry: Vec<u8>,
}

impl<R: Read> Chunker<R> {
    pub fn new(input: R, origin: Origin, end: u64) -> Self {
        Self {
            input,
            origin,
            end,
            carry: Vec::new(),
        }
    }

    /// Returns as soon as a read has brought a whole line, so a slow source is not kept waiting.
    pub fn next(&mut self, mut buffer: Vec<u8>) -> Result<Option<Chunk>> {
        if self.origin.offset >= self.end {
            return Ok(None);
        }
        buffer.resize(CHUNK.max(buffer.len()).max(self.carry.len()), 0);
        buffer[..self.carry.len()].copy_from_slice(&self.carry);
        let (whole, filled) = self.fill(&mut buffer, self.carry.len())?;
        self.carry.clear();
        self.carry.extend_from_slice(&buffer[whole..filled]);

        let ours = usize::try_from(self.end - self.origin.offset)
            .unwrap_or(usize::MAX)
            .min(whole);
        let last_end = ours
            .checked_sub(1)
            .and_then(|last| memchr::memchr(b'\n', &buffer[last..whole]));
        let lines = &buffer[..last_end.map_or(whole, |end| ours + end)];
        if let Err(error) = simdutf8::compat::from_utf8(lines) {
            let valid = &lines[..error.valid_up_to()];
            let (place, byte) = (
                self.origin.place(valid),
                self.origin.offset + valid.len() as u64,
            );
            return Err(format!("{place}: the text is not UTF-8, at byte {byte}").into());
        }
        let has_mark = self.origin.offset == 0 && lines.starts_with(BYTE_ORDER_MARK);
        let text = if has_mark { BYTE_ORDER_MARK.len() } else { 0 }..lines.len();
        let origin = self.origin.clone();
        self.origin.offset += lines.len() as u64;
        self.origin.lines = origin.lines.map(|earlier| earlier + newlines(lines));
        Ok((!lines.is_empty()).then_some(Chunk {
            buffer,
            text,
            origin,
        }))
    }

    /// Reads until there is a line end or no more input. Returns where the whole lines end, and where
    /// the bytes do.
    fn fill(&mut self, buffer: &mut Vec<u8>, mut filled: usize) -> Result<(usize, usize)> {
        loop {
            if filled == buffer.len() {
                buffer.resize(filled + CHUNK, 0);
            }
            let fresh = match self.input.read(&mut buffer[filled..]) {
                Ok(count) => &buffer[filled..filled + count],
                Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
                Err(error) => {
                    return Err(
                        format!("cannot read {}: {error}", self.origin.name.display()).into(),
                    );
                }
            };
            let first_line =
                &buffer[..filled + memchr::memchr(b'\n', fresh).unwrap_or(fresh.len())];
            self.check_length(first_line)?;
            if fresh.is_empty() {
                // A terminal would take another read for another question.
                self.end = self.end.min(self.origin.offset + filled as u64);
                return Ok((filled, filled));
            }
            if let Some(last) = memchr::memrchr(b'\n', fresh) {
                return Ok((filled + last + 1, filled + fresh.len()));
            }
            filled += fresh.len();
        }
    }

    fn check_length(&self, line: &[u8]) -> Result<()> {
        let line = line.strip_suffix(b"\r").unwrap_or(line);
        let line = line
            .strip_prefix(BYTE_ORDER_MARK)
            .filter(|_| self.origin.offset == 0)
            .unwrap_or(line);
        if line.len() > LONGEST_LINE {
            return Err(format!(
                "{}: the line is longer than the limit of {} MiB",
                self.origin.place(&[]),
                LONGEST_LINE >> 20
            )
            .into());
        }
        Ok(())
    }
}
