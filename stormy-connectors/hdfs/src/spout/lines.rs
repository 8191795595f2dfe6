//! Splits a file into lines, however it was saved.

use std::io::{self, BufRead, BufReader, Read};

use encoding_rs::Encoding;
use encoding_rs_io::DecodeReaderBytesBuilder;

const LINE_LIMIT: usize = 16 << 20;
/// How much of an overlong line is kept, to show what it was.
const SAMPLE: usize = 1 << 10;

#[derive(Debug, PartialEq)]
pub(super) enum Line {
    Text(Box<str>),
    Bad {
        bytes: Box<[u8]>,
        reason: Box<str>,
    },
    /// Blank, or acked.
    Settled,
}

impl Line {
    pub fn len(&self) -> usize {
        match self {
            Self::Text(text) => text.len(),
            Self::Bad { bytes, .. } => bytes.len(),
            Self::Settled => 0,
        }
    }

    fn bad(bytes: &[u8], reason: impl Into<Box<str>>) -> Self {
        Self::Bad {
            bytes: bytes.into(),
            reason: reason.into(),
        }
    }
}

/// Lines end in LF, CRLF or CR, as they do for Hadoop.
pub(super) struct Lines {
    input: BufReader<Box<dyn Read + Send>>,
    line: Vec<u8>,
    after_cr: bool,
    /// The encoding that was asked for, unless that is UTF-8.
    encoding: Option<&'static Encoding>,
    /// Whether the file ended in the middle of a line.
    pub unterminated: bool,
}

impl Lines {
    /// A byte order mark overrides `encoding`, and with neither the file is UTF-8.
    pub fn new(
        file: impl Read + Send + 'static,
        len: u64,
        encoding: Option<&'static Encoding>,
    ) -> Self {
        // Each read of HDFS is a request to a DataNode, so the decoder's small ones will not do.
        let file = BufReader::with_capacity(len.clamp(1 << 10, 1 << 20) as usize, file);
        let encoding = encoding.filter(|&it| it != encoding_rs::UTF_8);
        let decoded = DecodeReaderBytesBuilder::new()
            .encoding(encoding)
            .bom_override(true)
            .utf8_passthru(true)
            .strip_bom(true)
            .build(file);
        Self {
            input: BufReader::new(Box::new(decoded)),
            line: Vec::new(),
            after_cr: false,
            encoding,
            unterminated: false,
        }
    }

    pub fn skip(&mut self, lines: u64) -> io::Result<()> {
        for _ in 0..lines {
            if !self.advance()? {
                break;
            }
        }
        Ok(())
    }

    pub fn next(&mut self) -> io::Result<Option<Line>> {
        if !self.advance()? {
            return Ok(None);
        }
        let line = &self.line[..];
        Ok(Some(match str::from_utf8(line) {
            _ if line.len() > LINE_LIMIT => Line::bad(
                &line[..SAMPLE],
                format!("it is over {} MiB long", LINE_LIMIT >> 20),
            ),
            // The decoder puts this character for what it cannot read.
            Ok(text)
                if let Some(encoding) = self.encoding
                    && text.contains(char::REPLACEMENT_CHARACTER) =>
            {
                Line::bad(line, format!("part of it is not {}", encoding.name()))
            }
            Ok(text) if !text.contains('\0') && text.trim().is_empty() => Line::Settled,
            Ok(text) if !text.contains('\0') => Line::Text(text.into()),
            Ok(_) => Line::bad(
                line,
                "it holds a NUL byte; if the file is UTF-16 text, say so with `encoding`",
            ),
            Err(error) => Line::bad(
                line,
                format!(
                    "byte {} is not UTF-8; if the file is text, name its encoding with `encoding`",
                    error.valid_up_to() + 1
                ),
            ),
        }))
    }

    /// Reads the next line, of which it keeps at most a little more than the limit.
    fn advance(&mut self) -> io::Result<bool> {
        self.line.clear();
        loop {
            let chunk = self.input.fill_buf()?;
            if chunk.is_empty() {
                self.unterminated |= !self.line.is_empty();
                return Ok(!self.line.is_empty());
            }
            if std::mem::take(&mut self.after_cr) && chunk[0] == b'\n' {
                self.input.consume(1);
                continue;
            }
            let end = memchr::memchr2(b'\n', b'\r', chunk);
            let len = end.unwrap_or(chunk.len());
            if self.line.len() <= LINE_LIMIT {
                self.line.extend_from_slice(&chunk[..len]);
            }
            self.after_cr = chunk.get(len) == Some(&b'\r');
            self.input.consume(len + usize::from(end.is_some()));
            if end.is_some() {
                return Ok(true);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::io::Cursor;

    use super::*;

    fn read(bytes: Vec<u8>, encoding: Option<&'static Encoding>) -> Vec<Line> {
        let mut lines = Lines::new(Cursor::new(bytes), 0, encoding);
        std::iter::from_fn(|| lines.next().unwrap()).collect()
    }

    #[test]
    fn every_way_of_saving_a_file_gives_the_same_lines() {
        let mut random = fastrand::Rng::with_seed(4);
        for _ in 0..100 {
            let texts: Vec<String> = (0..random.usize(1..30))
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
            let expected: Vec<_> = texts
                .into_iter()
                .map(|text| Line::Text(text.into()))
                .collect();
            assert_eq!(read(bytes, encoding), expected);
        }
    }

    #[test]
    fn bytes_outside_the_named_encoding_are_not_passed_on_as_text() {
        let lines = read(b"\x89\x4a\na\xff\n".into(), Some(encoding_rs::SHIFT_JIS));
        let bad = Line::bad("a\u{fffd}".as_bytes(), "part of it is not Shift_JIS");
        assert_eq!(lines, [Line::Text("雨".into()), bad]);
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
        let reason = |line: &Line| match line {
            Line::Bad { reason, .. } => reason.to_string(),
            other => panic!("{other:?}"),
        };
        assert!(reason(&lines[0]).starts_with("byte 4 is not UTF-8"));
        assert_eq!(lines[1], Line::Settled);
        assert!(reason(&lines[2]).contains("NUL"));
        assert_eq!(
            (&*reason(&lines[3]), lines[3].len()),
            ("it is over 16 MiB long", SAMPLE)
        );
        assert_eq!(lines[4..], [Line::Text("last".into())]);
    }
}
