//! Thrift calls with untyped values. Nimbus has a hundred structs, and a handful of fields are needed.

use std::io::{BufReader, BufWriter};
use std::net::TcpStream;

use thrift::protocol::{
    TBinaryInputProtocol, TBinaryOutputProtocol, TFieldIdentifier, TInputProtocol, TListIdentifier,
    TMapIdentifier, TMessageIdentifier, TMessageType, TOutputProtocol, TStructIdentifier, TType,
};
use thrift::transport::{TFramedReadTransport, TFramedWriteTransport};

/// Deeper than any answer that is read.
const DEEPEST: u8 = 8;

#[derive(Debug)]
pub enum Value {
    Bool(bool),
    Int(i32),
    Bytes(Vec<u8>),
    Struct(Vec<(i16, Value)>),
    List(TType, Vec<Value>),
    Map([TType; 2], Vec<(Value, Value)>),
    Skipped,
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self::Bytes(text.into())
    }
}

impl From<u16> for Value {
    fn from(number: u16) -> Self {
        Self::Int(number.into())
    }
}

impl Value {
    /// A struct whose fields are numbered from one.
    pub fn of<const N: usize>(fields: [Self; N]) -> Self {
        Self::Struct((1..).zip(fields).collect())
    }

    pub fn union(id: i16, value: Self) -> Self {
        Self::Struct(vec![(id, value)])
    }

    /// Like the other ways to read one, it gives something empty for a value of another kind.
    pub fn field(&self, id: i16) -> &Self {
        let Self::Struct(fields) = self else {
            return &Self::Skipped;
        };
        let field = fields.iter().find(|(found, _)| *found == id);
        field.map_or(&Self::Skipped, |(_, value)| value)
    }

    pub fn text(&self) -> String {
        let Self::Bytes(bytes) = self else {
            return String::new();
        };
        String::from_utf8_lossy(bytes).into()
    }

    pub fn int(&self) -> i32 {
        let Self::Int(number) = self else { return 0 };
        *number
    }

    pub fn items(&self) -> &[Self] {
        let Self::List(_, items) = self else {
            return &[];
        };
        items
    }

    fn kind(&self) -> TType {
        match self {
            Self::Bool(_) => TType::Bool,
            Self::Int(_) => TType::I32,
            Self::Bytes(_) => TType::String,
            Self::Struct(_) => TType::Struct,
            Self::List(..) => TType::List,
            Self::Map(..) => TType::Map,
            Self::Skipped => TType::Void,
        }
    }

    fn write(&self, out: &mut dyn TOutputProtocol) -> thrift::Result<()> {
        match self {
            Self::Bool(value) => out.write_bool(*value),
            Self::Int(value) => out.write_i32(*value),
            Self::Bytes(bytes) => out.write_bytes(bytes),
            Self::Struct(fields) => {
                out.write_struct_begin(&TStructIdentifier::new(""))?;
                for (id, value) in fields {
                    out.write_field_begin(&TFieldIdentifier::new("", value.kind(), *id))?;
                    value.write(out)?;
                    out.write_field_end()?;
                }
                out.write_field_stop()?;
                out.write_struct_end()
            }
            Self::List(kind, items) => {
                out.write_list_begin(&TListIdentifier::new(*kind, items.len() as i32))?;
                items.iter().try_for_each(|item| item.write(out))?;
                out.write_list_end()
            }
            Self::Map([keys, values], entries) => {
                out.write_map_begin(&TMapIdentifier::new(*keys, *values, entries.len() as i32))?;
                for (key, value) in entries {
                    key.write(out)?;
                    value.write(out)?;
                }
                out.write_map_end()
            }
            Self::Skipped => Ok(()),
        }
    }

    fn read(input: &mut dyn TInputProtocol, kind: TType, depth: u8) -> thrift::Result<Self> {
        Ok(match kind {
            TType::I32 => Self::Int(input.read_i32()?),
            TType::String => Self::Bytes(input.read_bytes()?),
            TType::Struct if depth < DEEPEST => {
                let mut fields = Vec::new();
                input.read_struct_begin()?;
                while let field = input.read_field_begin()?
                    && field.field_type != TType::Stop
                {
                    fields.push((
                        field.id.unwrap_or_default(),
                        Self::read(input, field.field_type, depth + 1)?,
                    ));
                    input.read_field_end()?;
                }
                input.read_struct_end()?;
                Self::Struct(fields)
            }
            TType::List if depth < DEEPEST => {
                let list = input.read_list_begin()?;
                let items = (0..list.size).map(|_| Self::read(input, list.element_type, depth + 1));
                let items = items.collect::<thrift::Result<_>>()?;
                input.read_list_end()?;
                Self::List(list.element_type, items)
            }
            _ => input.skip(kind).map(|()| Self::Skipped)?,
        })
    }
}

pub struct Client {
    input: TBinaryInputProtocol<TFramedReadTransport<BufReader<TcpStream>>>,
    output: TBinaryOutputProtocol<TFramedWriteTransport<BufWriter<TcpStream>>>,
}

impl Client {
    pub fn new(stream: TcpStream) -> std::io::Result<Self> {
        stream.set_nodelay(true)?;
        Ok(Self {
            input: TBinaryInputProtocol::new(
                TFramedReadTransport::new(BufReader::new(stream.try_clone()?)),
                true,
            ),
            output: TBinaryOutputProtocol::new(
                TFramedWriteTransport::new(BufWriter::new(stream)),
                true,
            ),
        })
    }

    /// Gives the result, or else the exception that the method declares and threw.
    pub fn call(
        &mut self,
        method: &str,
        arguments: &Value,
    ) -> thrift::Result<Result<Value, Value>> {
        self.output
            .write_message_begin(&TMessageIdentifier::new(method, TMessageType::Call, 0))?;
        arguments.write(&mut self.output)?;
        self.output.write_message_end()?;
        self.output.flush()?;
        if self.input.read_message_begin()?.message_type == TMessageType::Exception {
            return Err(
                thrift::Error::read_application_error_from_in_protocol(&mut self.input)?.into(),
            );
        }
        let reply = Value::read(&mut self.input, TType::Struct, 0)?;
        self.input.read_message_end()?;
        let Value::Struct(mut fields) = reply else {
            unreachable!("a struct was read");
        };
        Ok(match fields.pop() {
            None => Ok(Value::Skipped),
            Some((0, result)) => Ok(result),
            Some((_, exception)) => Err(exception),
        })
    }
}
