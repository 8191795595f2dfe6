//! Splits a file into lines, however it was saved.

use std::io::{self, ErrorKind, Read};
use std::ops::Range;

use encoding_rs::Encoding;
use encoding_rs_io::DecodeReaderBytesBuilder;

const LINE_LIMIT: usize = 16 << 20;
/// How much of an overlong line is kept, to show what it was.
const SAMPLE: usize = 1 << 10;
/// How much is read at a time.
const CHUNK: usize = 64 << 10;

#[derive(Debug, PartialEq)]
pub(super) enum Line<'a> {
    Text(&'a str),
    Bad(&'a Bad),
}

#[derive(Debug, PartialEq)]
pub(super) struct Bad {
    pub bytes: Box<[u8]>,
    pub reason: Box<str>,
}

impl Bad {
    pub fn new(bytes: &[u8], reason: impl Into<Box<str>>) -> Self {
        Self {
            bytes: bytes.into(),
            reason: reason.into(),
        }
    }
}

/// What a block has of one line.
pub(super) enum Slot {
    Text(Range<u32>),
    Bad(Box<Bad>),
    /// Blank, or acked.
    Settled,
}

impl Slot {
    /// For a line that lies at `start` in its block's text.
    #[inline]
    fn of(line: &str, start: usize) -> Self {
        if line.chars().all(char::is_whitespace) {
            Self::Settled
        } else {
            Self::Text(start as u32..(start + line.len()) as u32)
        }
    }

    #[inline]
    pub fn is_settled(&self) -> bool {
        matches!(self, Self::Settled)
    }
}

/// Lines in a row, which are checked and allocated together.
#[derive(Default)]
pub(super) struct Block {
    text: String,
    pub slots: Vec<Slot>,
    /// The size of the lines as they were read.
    pub bytes: usize,
}

impl Block {
    /// The line in one of its slots, unless that is settled.
    #[inline]
    pub fn line<'a>(&'a self, slot: &'a Slot) -> Option<Line<'a>> {
        match slot {
            Slot::Text(at) => Some(Line::Text(&self.text[at.start as usize..at.end as usize])),
            Slot::Bad(bad) => Some(Line::Bad(bad)),
            Slot::Settled => None,
        }
    }
}

/// Lines end in LF, CRLF or CR, as they do for Hadoop.
pub(super) struct Lines {
    input: Box<dyn Read + Send>,
    buffer: Vec<u8>,
    /// How much of the buffer has been read into.
    filled: usize,
    after_cr: bool,
    /// How many more lines to leave out.
    skip: u64,
    /// The encoding that was asked for, unless that is UTF-8.
    encoding: Option<&'static Encoding>,
    /// Whether the file ended in the middle of a line.
    pub unterminated: bool,
}

impl Lines {
    /// Leaves out the first `skip` lines. A byte order mark overrides `encoding`, and with neither
    /// the file is UTF-8.
    pub fn new(
        file: impl Read + Send + 'static,
        skip: u64,
        encoding: Option<&'static Encoding>,
    ) -> Self {
        let encoding = encoding.filter(|&it| it != encoding_rs::UTF_8);
        let decoded = DecodeReaderBytesBuilder::new()
            .encoding(encoding)
            .bom_override(true)
            .utf8_passthru(true)
            .strip_bom(true)
            .build(file);
        Self {
            input: Box::new(decoded),
            buffer: Vec::new(),
            filled: 0,
            after_cr: false,
            skip,
            encoding,
            unterminated: false,
        }
    }

    /// The next lines, of which there is at least one, unless the file has ended.
    pub fn next(&mut self) -> io::Result<Option<Block>> {
        while let whole @ 1.. = self.fill()? {
            let mut block = self.cut(&self.buffer[..whole]);
            self.after_cr = self.buffer[whole - 1] == b'\r';
            self.buffer.copy_within(whole..self.filled, 0);
            self.filled -= whole;

            let skipped = self.skip.min(block.slots.len() as u64);
            self.skip -= skipped;
            block.slots.drain(..skipped as usize);
            if !block.slots.is_empty() {
                return Ok(Some(block));
            }
        }
        self.buffer = Vec::new();
        Ok(None)
    }

    /// Reads until a line ends, and says where the last whole one does. Of an overlong line it keeps
    /// a little more than the limit.
    fn fill(&mut self) -> io::Result<usize> {
        loop {
            let start = self.filled.min(LINE_LIMIT + 1);
            if self.buffer.len() < start + CHUNK {
                self.buffer.resize(start + CHUNK, 0);
            }
            let room = &mut self.buffer[start..start + CHUNK];
            let mut count = match self.input.read(room) {
                Err(error) if error.kind() == ErrorKind::Interrupted => continue,
                count => count?,
            };
            if count == 0 && start == 0 {
                return Ok(0);
            } else if count == 0 {
                (room[0], count, self.unterminated) = (b'\n', 1, true);
            }
            self.filled = start + count;
            if let Some(last) = memchr::memrchr2(b'\n', b'\r', &room[..count]) {
                return Ok(start + last + 1);
            }
        }
    }

    /// Checks the lines one by one only if there is a fault among them.
    fn cut(&self, bytes: &[u8]) -> Block {
        let (mut text, mut slots) = (String::new(), Vec::with_capacity(bytes.len() / 32));
        if let Ok(all) = self.check(bytes) {
            text.push_str(all);
            self.split(bytes, |at| slots.push(Slot::of(&all[at.clone()], at.start)));
        } else {
            self.split(bytes, |at| match self.check(&bytes[at]) {
                Ok(line) => {
                    slots.push(Slot::of(line, text.len()));
                    text.push_str(line);
                }
                Err(bad) => slots.push(Slot::Bad(Box::new(bad))),
            });
        }
        Block {
            text,
            slots,
            bytes: bytes.len(),
        }
    }

    #[inline]
    fn split(&self, bytes: &[u8], mut each: impl FnMut(Range<usize>)) {
        let (mut start, mut after_cr) = (0, self.after_cr);
        for end in memchr::memchr2_iter(b'\n', b'\r', bytes) {
            let is_cr = bytes[end] == b'\r';
            if end > start || is_cr || !after_cr {
                each(start..end);
            }
            (start, after_cr) = (end + 1, is_cr);
        }
    }

    fn check<'a>(&self, line: &'a [u8]) -> Result<&'a str, Bad> {
        if line.len() > LINE_LIMIT {
            let reason = format!("it is over {} MiB long", LINE_LIMIT >> 20);
            return Err(Bad::new(&line[..SAMPLE], reason));
        }
        let reason = match simdutf8::compat::from_utf8(line) {
            // The decoder puts this character for what it cannot read.
            Ok(text)
                if let Some(encoding) = self.encoding
                    && text.contains(char::REPLACEMENT_CHARACTER) =>
            {
                format!("part of it is not {}", encoding.name())
            }
            Ok(text) if memchr::memchr(0, line).is_none() => return Ok(text),
            Ok(_) => {
                "it holds a NUL byte; if the file is UTF-16 text, say so with `encoding`".into()
            }
            Err(error) => format!(
                "byte {} is not UTF-8; if the file is text, name its encoding with `encoding`",
                error.valid_up_to() + 1
            ),
        };
        Err(Bad::new(line, reason))
    }
}

#[cfg(test)]
mod tests {
    use std::io::Cursor;

    use super::*;

    /// Gives at most so many bytes at a time.
    struct Trickle(Cursor<Vec<u8>>, usize);

    impl Read for Trickle {
        fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
            (&mut self.0).take(self.1 as u64).read(buffer)
        }
    }

    /// Blank lines are empty.
    fn all_of(mut lines: Lines) -> Vec<Result<String, Bad>> {
        let mut all = Vec::new();
        while let Some(block) = lines.next().unwrap() {
            all.extend(block.slots.iter().map(|slot| match block.line(slot) {
                Some(Line::Text(text)) => Ok(text.into()),
                Some(Line::Bad(bad)) => Err(Bad::new(&bad.bytes, &*bad.reason)),
                None => Ok(String::new()),
            }));
        }
        all
    }

    fn read(bytes: Vec<u8>, encoding: Option<&'static Encoding>) -> Vec<Result<String, Bad>> {
        all_of(Lines::new(Cursor::new(bytes), 0, encoding))
    }

    #[test]
    fn lines_are_the_same_wherever_reads_end_and_reading_starts() {
        let mut random = fastrand::Rng::with_seed(5);
        for _ in 0..500 {
            let file: String = (0..random.usize(..40))
                .filter_map(|_| random.choice(['\r', '\n', 'é', 'x']))
                .collect();
            let (skip, step) = (random.usize(..6), random.usize(1..9));
            let plain = file.replace("\r\n", "\n").replace('\r', "\n");
            let expected: Vec<_> = plain.lines().skip(skip).map(|it| Ok(it.into())).collect();
            let input = Trickle(Cursor::new(file.clone().into()), step);
            let lines = Lines::new(input, skip as u64, None);
            assert_eq!(all_of(lines), expected, "{file:?}");
        }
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
        let bad = Bad::new("a\u{fffd}".as_bytes(), "part of it is not Shift_JIS");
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
        let bad = |index: usize| lines[index].as_ref().unwrap_err();
        assert!(bad(0).reason.starts_with("byte 4 is not UTF-8"));
        assert_eq!(lines[1], Ok(String::new()));
        assert!(bad(2).reason.contains("NUL"));
        assert_eq!(*bad(3), Bad::new(&[b'x'; SAMPLE], "it is over 16 MiB long"));
        assert_eq!(lines[4..], [Ok("last".into())]);
    }
}
