//! How keys and states are written into checkpoints.
//!
//! It is MessagePack with field names. That describes itself, so every serde attribute works.

use std::marker::PhantomData;

use rmp_serde::decode::ReadRefReader;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::field::{Cons, Field};
use super::serialize::SerializeField;
use super::shape::shape_of;
use crate::error::Result;

pub type Decoder<'a> = rmp_serde::Deserializer<ReadRefReader<'a, [u8]>>;

#[inline]
pub(crate) fn encode(value: &(impl Serialize + ?Sized), out: &mut Vec<u8>) -> Result<()> {
    Ok(rmp_serde::encode::write_named(out, value)?)
}

#[inline]
pub(crate) fn decode<T: DeserializeOwned>(input: &mut Decoder<'_>) -> Result<T> {
    Ok(Deserialize::deserialize(input)?)
}

pub(crate) fn decoder(bytes: &[u8]) -> Decoder<'_> {
    Decoder::from_read_ref(bytes)
}

/// Fields that can be written and read back, one value each.
pub trait StoredFields: Field {
    fn write(fields: &Self::Ref<'_>, out: &mut Vec<u8>) -> Result<()>;
    fn read(input: &mut Decoder<'_>) -> Result<Self::Owned>;
    fn shapes() -> Result<Vec<String>>;
}

impl StoredFields for () {
    fn write((): &(), _: &mut Vec<u8>) -> Result<()> {
        Ok(())
    }

    fn read(_: &mut Decoder<'_>) -> Result<()> {
        Ok(())
    }

    fn shapes() -> Result<Vec<String>> {
        Ok(Vec::new())
    }
}

impl<Head, Tail> StoredFields for Cons<Head, Tail>
where
    Head: SerializeField<Owned: DeserializeOwned> + ?Sized,
    Tail: StoredFields,
{
    #[inline]
    fn write((head, tail): &Self::Ref<'_>, out: &mut Vec<u8>) -> Result<()> {
        encode(&Head::serializable(head), out)?;
        Tail::write(tail, out)
    }

    #[inline]
    fn read(input: &mut Decoder<'_>) -> Result<Self::Owned> {
        Ok((decode(input)?, <Tail as StoredFields>::read(input)?))
    }

    fn shapes() -> Result<Vec<String>> {
        Ok([vec![shape_of::<Head::Owned>()?], Tail::shapes()?].concat())
    }
}

/// The functions of `StoredFields`, for a key that has them. One that does not still works in a run
/// without checkpoints.
pub struct KeyCodec<F: Field> {
    pub(crate) write: fn(&F::Ref<'_>, &mut Vec<u8>) -> Result<()>,
    pub(crate) read: fn(&mut Decoder<'_>) -> Result<F::Owned>,
    pub(crate) shapes: fn() -> Result<Vec<String>>,
}

/// Generated code calls `codec` on a borrow of this. Method lookup tries the impl with the bound first.
pub struct KeyProbe<F>(pub PhantomData<F>);

#[doc(hidden)]
pub trait HasCodec<F: Field> {
    fn codec(&self) -> Option<KeyCodec<F>>;
}

impl<F: StoredFields> HasCodec<F> for KeyProbe<F> {
    fn codec(&self) -> Option<KeyCodec<F>> {
        Some(KeyCodec {
            write: F::write,
            read: <F as StoredFields>::read,
            shapes: F::shapes,
        })
    }
}

#[doc(hidden)]
pub trait LacksCodec<F: Field> {
    fn codec(&self) -> Option<KeyCodec<F>> {
        None
    }
}

impl<F: Field> LacksCodec<F> for &KeyProbe<F> {}
