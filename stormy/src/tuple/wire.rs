//! How a field's values are written for another process.
//!
//! Any `Clone + Send` type can be a field, so generic code cannot ask for serde. Each schema registers
//! those of its concrete types that have it, and an edge looks its types up when it has to cross.

use std::any::{Any, TypeId};
use std::collections::HashMap;
use std::marker::PhantomData;
use std::time::{Duration, SystemTime};

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::shape::shape_of;
use crate::error::Result;

#[doc(hidden)]
pub struct ValueCodec<T> {
    pub(super) write: fn(&T, &mut Vec<u8>) -> Result<()>,
    pub(super) read: fn(&mut &[u8]) -> Result<T>,
}

#[doc(hidden)]
pub struct Codecs(HashMap<TypeId, Box<dyn Any>>);

impl Codecs {
    /// For a type whose layout serde alone settles, so that nothing need describe it.
    fn add_plain<T: Serialize + DeserializeOwned + 'static>(&mut self) {
        self.add(ValueCodec::<T> {
            write: write_compact,
            read: read_compact,
        });
    }

    fn add<T: 'static>(&mut self, codec: ValueCodec<T>) {
        self.0.entry(TypeId::of::<T>()).or_insert(Box::new(codec));
    }

    /// Gives the name of the type if it has none.
    pub(super) fn get<T: 'static>(&self) -> Result<ValueCodec<T>, &'static str> {
        let codec = self
            .0
            .get(&TypeId::of::<T>())
            .and_then(|codec| codec.downcast_ref());
        let &ValueCodec { write, read } = codec.ok_or(std::any::type_name::<T>())?;
        Ok(ValueCodec { write, read })
    }
}

impl Default for Codecs {
    fn default() -> Self {
        let mut codecs = Self(HashMap::new());
        macro_rules! plain {
            ($($type:ty),+) => {
                $(codecs.add_plain::<$type>();
                codecs.add_plain::<Option<$type>>();)+
            };
        }
        plain!(
            (),
            bool,
            char,
            f32,
            f64,
            i8,
            i16,
            i32,
            i64,
            i128,
            isize,
            u8,
            u16,
            u32,
            u64,
            u128,
            usize,
            String,
            Vec<u8>,
            Duration,
            SystemTime
        );
        codecs
    }
}

fn write_compact<T: Serialize>(value: &T, out: &mut Vec<u8>) -> Result<()> {
    postcard::to_io(value, out)?;
    Ok(())
}

fn read_compact<T: DeserializeOwned>(input: &mut &[u8]) -> Result<T> {
    let value;
    (value, *input) = postcard::take_from_bytes(input)?;
    Ok(value)
}

#[inline(always)]
pub(super) fn write_text(text: &[u8], out: &mut Vec<u8>) {
    match u8::try_from(text.len()) {
        Ok(short) if short < u8::MAX => out.push(short),
        _ => {
            out.push(u8::MAX);
            out.extend((text.len() as u64).to_le_bytes());
        }
    }
    out.extend_from_slice(text);
}

#[inline(always)]
pub(super) fn read_text<'a>(input: &mut &'a [u8]) -> Result<&'a [u8]> {
    let len = match read_array(input)? {
        [u8::MAX] => usize::try_from(u64::from_le_bytes(read_array(input)?))?,
        [short] => short.into(),
    };
    input.split_off(..len).ok_or_else(cut_short)
}

#[inline(always)]
pub(crate) fn read_array<const N: usize>(input: &mut &[u8]) -> Result<[u8; N]> {
    let array;
    (array, *input) = input.split_first_chunk().ok_or_else(cut_short)?;
    Ok(*array)
}

#[cold]
fn cut_short() -> crate::Error {
    "a tuple is cut short".into()
}

/// Generated code calls `register` on a borrow of this. Method lookup tries the impl with the bound first.
#[doc(hidden)]
pub struct ValueProbe<T>(pub PhantomData<T>);

#[doc(hidden)]
pub trait Crosses {
    fn register(&self, codecs: &mut Codecs);
}

impl<T: Serialize + DeserializeOwned + 'static> Crosses for ValueProbe<T> {
    fn register(&self, codecs: &mut Codecs) {
        if shape_of::<T>().is_ok() {
            codecs.add(ValueCodec::<T> {
                write: |value, out| super::codec::encode(value, out),
                read: |input| Ok(rmp_serde::from_read(input)?),
            });
        }
    }
}

#[doc(hidden)]
pub trait StaysHere {
    fn register(&self, _: &mut Codecs) {}
}

impl<T> StaysHere for &ValueProbe<T> {}
