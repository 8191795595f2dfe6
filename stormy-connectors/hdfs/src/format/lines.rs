//! Formats with exactly one line per record.

use std::io::{self, BufRead};

use stormy::{Result, Row, Schema, SerializeSchema};

use super::{Format, end_of_last_record};

/// A JSON object per line, with the tuple's field names as keys. Files end in `.jsonl`.
#[derive(Clone, Copy, Debug, Default)]
pub struct JsonLines;

impl<S: SerializeSchema> Format<S> for JsonLines {
    fn extension(&self) -> &str {
        ".jsonl"
    }

    fn record(&self, row: &Row<'_, S>, out: &mut Vec<u8>) -> Result<()> {
        let start = out.len();
        serde_json::to_writer(&mut *out, &S::serializable(row))?;
        // A raw JSON value is copied as it is, and its line breaks can only be white space.
        while let Some(at) = memchr::memchr2(b'\n', b'\r', &out[start..]) {
            out[start + at] = b' ';
        }
        out.push(b'\n');
        Ok(())
    }

    fn whole_len(&self, file: &mut dyn BufRead) -> io::Result<u64> {
        end_of_last_line(file)
    }
}

/// A line written by the user's function.
pub(crate) struct UserLines<F>(pub F);

impl<S, F> Format<S> for UserLines<F>
where
    S: Schema,
    F: Fn(&Row<'_, S>, &mut Vec<u8>) -> io::Result<()> + Send + Sync + 'static,
{
    fn extension(&self) -> &str {
        ".txt"
    }

    fn record(&self, row: &Row<'_, S>, out: &mut Vec<u8>) -> Result<()> {
        let start = out.len();
        self.0(row, out)?;
        if memchr::memchr2(b'\n', b'\r', &out[start..]).is_some() {
            return Err("the record holds a line break, so it would be read as two; \
                        the sink ends each line itself, and `Delimited` and `JsonLines` escape those in values"
                .into());
        }
        out.push(b'\n');
        Ok(())
    }

    fn whole_len(&self, file: &mut dyn BufRead) -> io::Result<u64> {
        end_of_last_line(file)
    }
}

fn end_of_last_line(file: &mut dyn BufRead) -> io::Result<u64> {
    end_of_last_record(file, |chunk| memchr::memrchr(b'\n', chunk))
}
