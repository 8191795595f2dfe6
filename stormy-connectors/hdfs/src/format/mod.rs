//! How tuples are laid out in a file.

mod delimited;
mod lines;

use std::io::{self, BufRead};

use stormy::{Result, Row, Schema};

pub use self::delimited::Delimited;
pub use self::lines::JsonLines;
pub(crate) use self::lines::UserLines;

/// A file layout for tuples of the schema `S`: an optional header, then a record per tuple.
///
/// For a line of text per tuple, [`HdfsSink::lines`](crate::HdfsSink::lines) is shorter.
#[allow(unused_variables)]
pub trait Format<S: Schema>: Send + Sync + 'static {
    /// The extension that files get unless the sink sets one.
    fn extension(&self) -> &str;

    /// Appends what every file starts with. It is called once, as the sink starts, so it is also
    /// the place to refuse bad settings.
    fn header(&self, out: &mut Vec<u8>) -> Result<()> {
        Ok(())
    }

    /// Appends one whole record, with its terminator if it has one. An error is the tuple's: it
    /// goes to the sink's `errors` stream, and nothing that was appended is kept.
    fn record(&self, row: &Row<'_, S>, out: &mut Vec<u8>) -> Result<()>;

    /// Reads a file that a crash may have cut off anywhere, and gives the offset at which its
    /// last whole record ends, or 0 if it has none.
    fn whole_len(&self, file: &mut dyn BufRead) -> io::Result<u64>;
}

/// The offset after the last record, given a search for the last record's end in each chunk.
fn end_of_last_record(
    file: &mut dyn BufRead,
    mut last_byte_in: impl FnMut(&[u8]) -> Option<usize>,
) -> io::Result<u64> {
    let (mut offset, mut end) = (0, 0);
    loop {
        let chunk = file.fill_buf()?;
        let len = chunk.len();
        if len == 0 {
            return Ok(end);
        }
        if let Some(last) = last_byte_in(chunk) {
            end = offset + last as u64 + 1;
        }
        offset += len as u64;
        file.consume(len);
    }
}
