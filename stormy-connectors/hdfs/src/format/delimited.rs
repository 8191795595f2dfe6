//! Delimited text, quoted as RFC 4180 has it.

use std::fmt;
use std::io::{self, BufRead};

use serde::Serialize;
use stormy::{FieldVisitor, Result, Row, SerializeSchema, write_plain};

use super::{Format, end_of_last_record};

const QUOTE: u8 = b'"';
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// A tuple's fields in order, with a delimiter between them.
///
/// A field that holds a quote, a line break or any part of the delimiter is put in quotes, with
/// its own quotes doubled. `None` is an empty field, and a value with parts is JSON. Files end in
/// `.csv` for a comma, `.tsv` for a tab, and otherwise `.txt`.
#[derive(Clone)]
pub struct Delimited {
    delimiter: String,
    terminator: String,
    header: bool,
    needs_quotes: [bool; 256],
}

impl Delimited {
    /// Takes a character or a string, such as `'|'` or `"::"`.
    pub fn new(delimiter: impl Into<String>) -> Self {
        Self {
            delimiter: delimiter.into(),
            terminator: String::new(),
            header: false,
            needs_quotes: [false; 256],
        }
        .terminator('\n')
    }

    /// Starts each file with the names of the fields.
    #[must_use]
    pub fn with_header(mut self) -> Self {
        self.header = true;
        self
    }

    /// Ends records with this, such as `"\r\n"`, instead of a line feed.
    #[must_use]
    pub fn terminator(mut self, terminator: impl Into<String>) -> Self {
        self.terminator = terminator.into();
        self.needs_quotes = [false; 256];
        for byte in [&*self.delimiter, &*self.terminator, "\"\r\n"]
            .concat()
            .bytes()
        {
            self.needs_quotes[usize::from(byte)] = true;
        }
        self
    }

    /// How many of these bytes would need quotes in a field.
    #[inline]
    fn count_special(&self, text: &[u8]) -> usize {
        let is_special = |&byte: &u8| usize::from(self.needs_quotes[usize::from(byte)]);
        text.iter().map(is_special).sum()
    }

    /// The byte that, outside quotes, ends a record and appears nowhere else.
    fn end_byte(&self) -> Result<u8> {
        let Self {
            delimiter,
            terminator,
            ..
        } = self;
        if delimiter.is_empty() || delimiter.contains(['"', '\r', '\n']) {
            return Err(format!(
                "{delimiter:?} cannot be a delimiter: it is empty, or holds a quote or a line break"
            )
            .into());
        }
        match terminator.as_bytes().split_last() {
            Some((last, rest))
                if !terminator.contains('"') && !rest.contains(last) && !delimiter.as_bytes().contains(last) =>
            {
                Ok(*last)
            }
            _ => Err(format!(
                "{terminator:?} cannot be a terminator: it must hold no quote, and end in a byte that is nowhere else in it or in the delimiter"
            )
            .into()),
        }
    }
}

impl fmt::Debug for Delimited {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Delimited")
            .field("delimiter", &self.delimiter)
            .field("terminator", &self.terminator)
            .field("header", &self.header)
            .finish()
    }
}

impl<S: SerializeSchema> Format<S> for Delimited {
    fn extension(&self) -> &str {
        match &*self.delimiter {
            "," => ".csv",
            "\t" => ".tsv",
            _ => ".txt",
        }
    }

    fn header(&self, out: &mut Vec<u8>) -> Result<()> {
        self.end_byte()?;
        if self.header {
            let mut record = Record::<true>::new(self, out);
            (S::NAMES.iter()).try_for_each(|name| record.field(name, name))?;
            record.end();
        }
        Ok(())
    }

    fn record(&self, row: &Row<'_, S>, out: &mut Vec<u8>) -> Result<()> {
        // Few records need quotes, and one look at the whole is much quicker than one at each field.
        let start = out.len();
        Record::<false>::new(self, out).write::<S>(row)?;
        let separators =
            self.delimiter.len() * S::NAMES.len().saturating_sub(1) + self.terminator.len();
        let text = &out[start..];
        if self.count_special(text) != separators || text.starts_with(BYTE_ORDER_MARK) {
            out.truncate(start);
            Record::<true>::new(self, out).write::<S>(row)?;
        }
        Ok(())
    }

    fn whole_len(&self, file: &mut dyn BufRead) -> io::Result<u64> {
        let end_byte = self.end_byte().map_err(io::Error::other)?;
        let mut quoted = false;
        end_of_last_record(file, |chunk| {
            memchr::memchr2_iter(QUOTE, end_byte, chunk).fold(None, |last, at| {
                quoted ^= chunk[at] == QUOTE;
                if quoted || chunk[at] == QUOTE {
                    last
                } else {
                    Some(at)
                }
            })
        })
    }
}

/// Writes one record. Unless it `QUOTES`, it leaves every field as it is.
struct Record<'a, const QUOTES: bool> {
    format: &'a Delimited,
    out: &'a mut Vec<u8>,
    start: usize,
    first: bool,
}

impl<'a, const QUOTES: bool> Record<'a, QUOTES> {
    fn new(format: &'a Delimited, out: &'a mut Vec<u8>) -> Self {
        Self {
            format,
            start: out.len(),
            out,
            first: true,
        }
    }

    #[inline]
    fn write<S: SerializeSchema>(mut self, row: &Row<'_, S>) -> Result<()> {
        S::visit(row, &mut self)?;
        self.end();
        Ok(())
    }

    #[cold]
    fn quote_from(&mut self, start: usize) {
        let value = self.out.split_off(start);
        self.out.push(QUOTE);
        for byte in value {
            self.out.push(byte);
            if byte == QUOTE {
                self.out.push(QUOTE);
            }
        }
        self.out.push(QUOTE);
    }

    #[inline]
    fn end(mut self) {
        // Readers skip an empty line.
        if self.out.len() == self.start {
            self.quote_from(self.start);
        }
        push(self.out, &self.format.terminator);
    }
}

impl<const QUOTES: bool> FieldVisitor for Record<'_, QUOTES> {
    type Error = stormy::Error;

    #[inline(always)]
    fn field(&mut self, name: &'static str, value: &impl Serialize) -> Result<()> {
        if !std::mem::take(&mut self.first) {
            push(self.out, &self.format.delimiter);
        }
        let start = self.out.len();
        write_plain(value, self.out).map_err(|error| format!("cannot write `{name}`: {error}"))?;
        let text = &self.out[start..];
        // Readers drop a byte order mark that starts a file.
        let is_marked = || start == self.start && text.starts_with(BYTE_ORDER_MARK);
        if QUOTES && (self.format.count_special(text) > 0 || is_marked()) {
            self.quote_from(start);
        }
        Ok(())
    }
}

#[inline]
fn push(out: &mut Vec<u8>, separator: &str) {
    match separator.as_bytes() {
        &[byte] => out.push(byte),
        bytes => out.extend_from_slice(bytes),
    }
}

#[cfg(test)]
mod tests {
    use std::io::BufReader;

    use stormy::Schema;

    use super::*;

    #[derive(Schema)]
    struct Pair<'a> {
        left: &'a str,
        right: Option<&'a str>,
    }

    #[derive(Schema)]
    struct Single<'a> {
        text: &'a str,
    }

    fn awkward(random: &mut fastrand::Rng) -> String {
        let alphabet = [
            'a', 'é', ' ', ',', '|', '\t', '"', '\n', '\r', '\\', '\u{feff}',
        ];
        (0..random.usize(..5))
            .map(|_| random.choice(alphabet).unwrap())
            .collect()
    }

    fn write(format: &Delimited, left: &str, right: Option<&str>, out: &mut Vec<u8>) {
        Format::<Pair>::record(format, &Pair { left, right }, out).unwrap();
    }

    #[test]
    fn a_csv_reader_gets_back_what_was_written() {
        let mut random = fastrand::Rng::with_seed(2);
        for _ in 0..500 {
            let delimiter = random.choice([b',', b'|', b'\t', b'a']).unwrap();
            let format = Delimited::new(char::from(delimiter))
                .terminator(random.choice(["\n", "\r\n"]).unwrap());
            let rows: Vec<_> = (0..5)
                .map(|_| (awkward(&mut random), awkward(&mut random)))
                .collect();
            let mut file = Vec::new();
            rows.iter()
                .for_each(|(left, right)| write(&format, left, Some(right), &mut file));

            let mut reader = csv::ReaderBuilder::new()
                .has_headers(false)
                .delimiter(delimiter)
                .from_reader(&*file);
            let read: Vec<(String, String)> = reader.deserialize().map(Result::unwrap).collect();
            assert_eq!(read, rows);
        }
    }

    #[test]
    fn a_file_cut_anywhere_keeps_exactly_its_whole_records() {
        let mut random = fastrand::Rng::with_seed(3);
        for terminator in ["\n", "\r\n", "\u{1e}"].repeat(30) {
            let format = Delimited::new("||").terminator(terminator);
            let (mut file, mut ends) = (Vec::new(), vec![0]);
            for _ in 0..6 {
                write(
                    &format,
                    &awkward(&mut random),
                    Some(&awkward(&mut random)),
                    &mut file,
                );
                ends.push(file.len());
            }
            for cut in 0..=file.len() {
                let mut torn = BufReader::with_capacity(random.usize(1..9), &file[..cut]);
                let whole = Format::<Pair>::whole_len(&format, &mut torn).unwrap();
                assert_eq!(
                    Some(&(whole as usize)),
                    ends.iter().rfind(|&&end| end <= cut)
                );
            }
        }
    }

    #[test]
    fn nothing_is_mistaken_for_a_delimiter_a_null_or_a_blank_line() {
        let mut file = Vec::new();
        write(&Delimited::new("||"), "a|", Some("|b"), &mut file);
        write(&Delimited::new(','), "null", None, &mut file);
        Format::<Single>::record(&Delimited::new(','), &Single { text: "" }, &mut file).unwrap();
        assert_eq!(
            String::from_utf8(file).unwrap(),
            "\"a|\"||\"|b\"\nnull,\n\"\"\n"
        );
    }

    #[test]
    fn separators_that_could_not_be_read_back_are_refused() {
        for (delimiter, terminator) in [
            ("", "\n"),
            ("\"", "\n"),
            ("\n", ";"),
            (",", ""),
            (";", ";"),
            (",", "\n\n"),
        ] {
            let format = Delimited::new(delimiter).terminator(terminator);
            assert!(
                Format::<Pair>::header(&format, &mut Vec::new()).is_err(),
                "{format:?}"
            );
        }
    }
}
