//! Splits a file into lines, however it was saved.

use std::io::{self, BufRead, BufReader, Read};
use std::ops::Range;
use std::string::FromUtf8Error;

use encoding_rs::Encoding;
use encoding_rs_io::DecodeReaderBytesBuilder;

const BLOCK: usize = 64 << 10;
const LINE_LIMIT: usize = 16 << 20;
/// How much of an overlong line is kept, to show what it was.
const SAMPLE: usize = 1 << 10;

/// Whole lines that were read, checked and are kept together, so that a line costs no allocation.
pub(super) struct Block {
    pub text: String,
    pub lines: Vec<Line>,
}

pub(super) enum Line {
    /// Where it is in its block.
    Text(Range<usize>),
    Bad(Box<BadLine>),
    /// Blank, or acked.
    Settled,
}

pub(super) struct BadLine {
    pub bytes: Vec<u8>,
    pub reason: String,
}

impl Line {
    pub fn bad(bytes: &[u8], reason: String) -> Self {
        let bytes = bytes.into();
        Self::Bad(Box::new(BadLine { bytes, reason }))
    }

    pub fn is_settled(&self) -> bool {
        matches!(self, Self::Settled)
    }
}

/// Lines end in LF, CRLF or CR, as they do for Hadoop.
pub(super) struct Lines {
    input: BufReader<Box<dyn Read + Send>>,
    after_cr: bool,
    /// The encoding that was asked for, unless that is UTF-8.
    encoding: Option<&'static Encoding>,
    /// How many lines are still to be left out.
    skip: u64,
    /// Whether the file ended in the middle of a line.
    pub unterminated: bool,
}

impl Lines {
    /// Leaves out the first `skip` lines. A byte order mark overrides `encoding`, and with neither the
    /// file is UTF-8.
    pub fn new(
        file: impl Read + Send + 'static,
        encoding: Option<&'static Encoding>,
        skip: u64,
    ) -> Self {
        let encoding = encoding.filter(|&it| it != encoding_rs::UTF_8);
        let decoded = DecodeReaderBytesBuilder::new()
            .encoding(encoding)
            .bom_override(true)
            .utf8_passthru(true)
            .strip_bom(true)
            .build(file);
        Self {
            input: BufReader::with_capacity(BLOCK, Box::new(decoded)),
            after_cr: false,
            encoding,
            skip,
            unterminated: false,
        }
    }

    /// `None` at the end of the file. A block has no lines if all were left out.
    pub fn next_block(&mut self) -> io::Result<Option<Block>> {
        let bytes = self.read_whole_lines()?;
        if bytes.is_empty() {
            return Ok(None);
        }
        let (text, bad) = match String::from_utf8(bytes) {
            Ok(text) if text.len() <= LINE_LIMIT && self.fault_in(&text).is_none() => {
                (text, Vec::new())
            }
            text => {
                self.blank_out_bad(text.map_or_else(FromUtf8Error::into_bytes, String::into_bytes))
            }
        };
        let line = |span: Range<usize>| match text[span.clone()].trim_start() {
            "" => Line::Settled,
            _ => Line::Text(span),
        };
        let mut lines = Vec::from_iter(spans(text.as_bytes()).map(line));
        bad.into_iter().for_each(|(at, line)| lines[at] = line);
        self.skip -= lines
            .drain(..self.skip.min(lines.len() as u64) as usize)
            .len() as u64;
        Ok(Some(Block { text, lines }))
    }

    /// Of an overlong line, it keeps only a little more than the limit.
    fn read_whole_lines(&mut self) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        loop {
            let chunk = self.input.fill_buf()?;
            if chunk.is_empty() {
                self.unterminated |= !bytes.is_empty();
                return Ok(bytes);
            }
            if std::mem::take(&mut self.after_cr) && chunk[0] == b'\n' {
                self.input.consume(1);
                continue;
            }
            let end = memchr::memrchr2(b'\n', b'\r', chunk);
            let len = end.map_or(chunk.len(), |last| last + 1);
            bytes.truncate(LINE_LIMIT + 1);
            bytes.extend_from_slice(&chunk[..len]);
            self.input.consume(len);
            if end.is_some() {
                self.after_cr = bytes.ends_with(b"\r");
                return Ok(bytes);
            }
        }
    }

    /// Gives the text with spaces for its bad lines, and those with their indices.
    fn blank_out_bad(&self, mut bytes: Vec<u8>) -> (String, Vec<(usize, Line)>) {
        let mut bad = Vec::new();
        for (at, span) in Vec::from_iter(spans(&bytes)).into_iter().enumerate() {
            if let Some(line) = self.as_bad(&bytes[span.clone()]) {
                bad.push((at, line));
                bytes[span].fill(b' ');
            }
        }
        (String::from_utf8(bytes).expect("each line is UTF-8"), bad)
    }

    fn as_bad(&self, line: &[u8]) -> Option<Line> {
        if line.len() > LINE_LIMIT {
            let reason = format!("it is over {} MiB long", LINE_LIMIT >> 20);
            return Some(Line::bad(&line[..SAMPLE], reason));
        }
        let reason = match str::from_utf8(line) {
            Ok(text) => self.fault_in(text)?,
            Err(error) => format!(
                "byte {} is not UTF-8; if the file is text, name its encoding with `encoding`",
                error.valid_up_to() + 1
            ),
        };
        Some(Line::bad(line, reason))
    }

    fn fault_in(&self, text: &str) -> Option<String> {
        // The decoder puts this character for what it cannot read.
        if let Some(encoding) = self.encoding
            && text.contains(char::REPLACEMENT_CHARACTER)
        {
            return Some(format!("part of it is not {}", encoding.name()));
        }
        memchr::memchr(0, text.as_bytes())?;
        Some("it holds a NUL byte; if the file is UTF-16 text, say so with `encoding`".into())
    }
}

/// Where each line is, without its end.
fn spans(bytes: &[u8]) -> impl Iterator<Item = Range<usize>> {
    let mut start = 0;
    std::iter::from_fn(move || {
        let rest = bytes.get(start..).filter(|rest| !rest.is_empty())?;
        let len = memchr::memchr2(b'\n', b'\r', rest).unwrap_or(rest.len());
        let span = start..start + len;
        start = span.end
            + if rest[len..].starts_with(b"\r\n") {
                2
            } else {
                1
            };
        Some(span)
    })
}

#[cfg(test)]
mod tests {
    use std::io::Cursor;

    use super::*;

    /// Each line's text, or the size and reason of a bad one.
    fn read(
        bytes: Vec<u8>,
        encoding: Option<&'static Encoding>,
    ) -> Vec<Result<String, (usize, String)>> {
        let mut lines = Lines::new(Cursor::new(bytes), encoding, 0);
        let blocks = std::iter::from_fn(|| lines.next_block().unwrap());
        let each = |Block { text, lines }| {
            lines.into_iter().map(move |line| match line {
                Line::Text(span) => Ok(text[span].into()),
                Line::Bad(bad) => Err((bad.bytes.len(), bad.reason)),
                Line::Settled => Ok(String::new()),
            })
        };
        blocks.flat_map(each).collect()
    }

    #[test]
    fn a_crlf_across_two_reads_is_one_line_end() {
        let mut lines = Lines::new(b"one\r".chain(&b"\ntwo\r\nthree"[..]), None, 1);
        let blocks = Vec::from_iter(std::iter::from_fn(|| lines.next_block().unwrap()));
        assert_eq!(blocks.iter().map(|it| it.lines.len()).sum::<usize>(), 2);
        assert!(lines.unterminated);
    }

    #[test]
    fn every_way_of_saving_a_file_gives_the_same_lines() {
        let mut random = fastrand::Rng::with_seed(4);
        for _ in 0..40 {
            let texts: Vec<String> = (0..random.usize(1..150))
                .map(|_| "é,x".repeat(random.usize(1..400)))
                .collect();
            let ending = random.choice(["\n", "\r\n", "\r"]).unwrap();
            let file = texts.join(ending) + if random.bool() { ending } else { "" };
            let marked = format!("\u{feff}{file}");
            let (bytes, encoding) = match random.u8(..5) {
                0 => (file.into_bytes(), None),
                1 => (marked.into_bytes(), None),
                2 => (
                    marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
                    None,
                ),
                3 => (
                    marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
                    Some(encoding_rs::WINDOWS_1252),
                ),
                _ => (
                    file.chars().map(|c| c as u8).collect(),
                    Some(encoding_rs::WINDOWS_1252),
                ),
            };
            let expected: Vec<_> = texts.into_iter().map(Ok).collect();
            assert_eq!(read(bytes, encoding), expected);
        }
    }

    #[test]
    fn bytes_outside_the_named_encoding_are_not_passed_on_as_text() {
        let lines = read(b"\x89\x4a\na\xff\n".into(), Some(encoding_rs::SHIFT_JIS));
        let bad = (4, "part of it is not Shift_JIS".into());
        assert_eq!(lines, [Ok("雨".into()), Err(bad)]);
    }

    #[test]
    fn a_bad_line_does_not_disturb_those_after_it() {
        let file = [
            b"caf\xe9\n \t\na\0b\n",
            &vec![b'x'; LINE_LIMIT + 1][..],
            b"\nlast",
        ]
        .concat();
        let lines = read(file, None);
        let reason = |at: usize| lines[at].clone().unwrap_err().1;
        assert!(reason(0).starts_with("byte 4 is not UTF-8"));
        assert_eq!(lines[1], Ok(String::new()));
        assert!(reason(2).contains("NUL"));
        let overlong = (SAMPLE, "it is over 16 MiB long".into());
        assert_eq!(lines[3..], [Err(overlong), Ok("last".into())]);
    }
}
