//! A sink that writes to standard output.

use std::io::{self, Write};
use std::marker::PhantomData;

use serde::Serialize;

use crate::prelude::*;
use crate::{Control, FieldVisitor, SerializeSchema, status_line, write_plain};

const BUFFER: usize = 64 << 10;

/// Prints each tuple on a line, with a tab between fields.
///
/// Fields are written by [`write_plain`]. A tab or line end inside one is written as `\t`, `\n` or
/// `\r`, so that a line is always one tuple. If the reader of the output goes away, as
/// `head` does, the run is [cancelled](Control::cancel) without an error.
#[bolt(input = S)]
pub struct Print<S: Schema> {
    lines: Vec<u8>,
    control: Option<Control>,
    schema: PhantomData<fn(S)>,
}

impl<S: Schema> Print<S> {
    /// Prints whatever fields its edges carry.
    pub fn new() -> Self {
        Self {
            lines: Vec::new(),
            control: None,
            schema: PhantomData,
        }
    }

    fn write(&mut self) -> Result<()> {
        status_line::erase_before_stdout();
        let mut stdout = io::stdout().lock();
        let written = stdout.write_all(&self.lines).and_then(|()| stdout.flush());
        self.lines.clear();
        match (written, &self.control) {
            (Err(error), Some(control)) if error.kind() == io::ErrorKind::BrokenPipe => {
                control.cancel()
            }
            (Err(error), _) => {
                return Err(format!("cannot write to standard output: {error}").into());
            }
            (Ok(()), _) => {}
        }
        Ok(())
    }
}

impl<S: Schema> Default for Print<S> {
    fn default() -> Self {
        Self::new()
    }
}

impl<S: SerializeSchema> Bolt for Print<S> {
    fn prepare(&mut self, context: &Context) -> Result<()> {
        self.control = Some(context.control());
        Ok(())
    }

    fn execute(&mut self, input: Input<Self>, _: &mut Output<Self>) -> Result<()> {
        let start = self.lines.len();
        S::visit(&input, &mut Cells(&mut self.lines))
            .inspect_err(|_| self.lines.truncate(start))?;
        // The tab after the last field gives way to the line end.
        self.lines
            .truncate(start.max(self.lines.len().saturating_sub(1)));
        self.lines.push(b'\n');
        if self.lines.len() >= BUFFER {
            self.write()
        } else {
            Ok(())
        }
    }

    fn end_batch(&mut self, _: &mut Output<Self>) -> Result<()> {
        self.write()
    }
}

struct Cells<'a>(&'a mut Vec<u8>);

impl FieldVisitor for Cells<'_> {
    type Error = crate::Error;

    fn field(&mut self, _: &'static str, value: &impl Serialize) -> Result<()> {
        let start = self.0.len();
        write_plain(value, self.0)?;
        // The least byte is found without a branch for each, and is rarely that low.
        if (self.0[start..].iter()).fold(u8::MAX, |least, &byte| least.min(byte)) <= b'\r' {
            for byte in self.0.split_off(start) {
                match escape(byte) {
                    Some(letter) => self.0.extend([b'\\', letter]),
                    None => self.0.push(byte),
                }
            }
        }
        self.0.push(b'\t');
        Ok(())
    }
}

fn escape(byte: u8) -> Option<u8> {
    match byte {
        b'\t' => Some(b't'),
        b'\n' => Some(b'n'),
        b'\r' => Some(b'r'),
        _ => None,
    }
}
