//! Writes values as plain text.

use std::fmt::{self, Display};
use std::io::Write;

use serde::ser::{Impossible, Serialize, Serializer};

use crate::error::Result;

/// Appends `value` to `out` as a person would write it: text and bytes as they are, numbers and
/// `bool`s as Rust shows them, `None` as nothing, and anything with parts as JSON.
///
/// ```
/// let mut out = Vec::new();
/// stormy::write_plain("say \"hi\" ", &mut out)?;
/// stormy::write_plain(&Some(2.5), &mut out)?;
/// stormy::write_plain(&["a", "b"], &mut out)?;
/// assert_eq!(out, br#"say "hi" 2.5["a","b"]"#);
/// # Ok::<(), stormy::Error>(())
/// ```
#[inline]
pub fn write_plain<T: Serialize + ?Sized>(value: &T, out: &mut Vec<u8>) -> Result<()> {
    value
        .serialize(Scalar(out))
        .or_else(|NotScalar| Ok(serde_json::to_writer(out, value)?))
}

struct Scalar<'a>(&'a mut Vec<u8>);

/// Also stands for the value's own errors, which the JSON attempt then meets and reports.
#[derive(Debug)]
struct NotScalar;

impl Display for NotScalar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("not a scalar")
    }
}

impl std::error::Error for NotScalar {}

impl serde::ser::Error for NotScalar {
    fn custom<T: Display>(_: T) -> Self {
        Self
    }
}

type Written = Result<(), NotScalar>;
type Compound = Impossible<(), NotScalar>;

macro_rules! methods {
    (integers $($method:ident($type:ty))+) => {
        $(#[inline]
        fn $method(self, value: $type) -> Written {
            self.serialize_str(itoa::Buffer::new().format(value))
        })+
    };
    (displayed $($method:ident($type:ty))+) => {
        $(fn $method(self, value: $type) -> Written {
            self.collect_str(&value)
        })+
    };
    (compound $($method:ident($($type:ty),+) -> $kind:ident)+) => {
        $(type $kind = Compound;

        fn $method(self, $(_: $type),+) -> Result<Compound, NotScalar> {
            Err(NotScalar)
        })+
    };
}

impl Serializer for Scalar<'_> {
    type Ok = ();
    type Error = NotScalar;

    methods!(integers
        serialize_i8(i8) serialize_i16(i16) serialize_i32(i32) serialize_i64(i64) serialize_i128(i128)
        serialize_u8(u8) serialize_u16(u16) serialize_u32(u32) serialize_u64(u64) serialize_u128(u128));
    methods!(displayed serialize_bool(bool) serialize_f32(f32) serialize_f64(f64) serialize_char(char));
    methods!(compound
        serialize_seq(Option<usize>) -> SerializeSeq
        serialize_tuple(usize) -> SerializeTuple
        serialize_tuple_struct(&'static str, usize) -> SerializeTupleStruct
        serialize_tuple_variant(&'static str, u32, &'static str, usize) -> SerializeTupleVariant
        serialize_map(Option<usize>) -> SerializeMap
        serialize_struct(&'static str, usize) -> SerializeStruct
        serialize_struct_variant(&'static str, u32, &'static str, usize) -> SerializeStructVariant);

    fn collect_str<T: Display + ?Sized>(self, value: &T) -> Written {
        write!(self.0, "{value}").map_err(|_| NotScalar)
    }

    #[inline]
    fn serialize_str(self, value: &str) -> Written {
        self.serialize_bytes(value.as_bytes())
    }

    #[inline]
    fn serialize_bytes(self, value: &[u8]) -> Written {
        self.0.extend_from_slice(value);
        Ok(())
    }

    fn serialize_none(self) -> Written {
        Ok(())
    }

    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Written {
        value.serialize(self)
    }

    fn serialize_unit(self) -> Written {
        Ok(())
    }

    fn serialize_unit_struct(self, name: &'static str) -> Written {
        self.serialize_str(name)
    }

    fn serialize_unit_variant(self, _: &'static str, _: u32, variant: &'static str) -> Written {
        self.serialize_str(variant)
    }

    fn serialize_newtype_struct<T: Serialize + ?Sized>(
        self,
        _: &'static str,
        value: &T,
    ) -> Written {
        value.serialize(self)
    }

    fn serialize_newtype_variant<T: Serialize + ?Sized>(
        self,
        _: &'static str,
        _: u32,
        _: &'static str,
        _: &T,
    ) -> Written {
        Err(NotScalar)
    }
}
