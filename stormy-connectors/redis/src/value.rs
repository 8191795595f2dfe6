//! Fields as Redis holds them: text and bytes as they are, numbers bare, the rest as JSON.

use serde::de::value::StrDeserializer;
use serde::de::{DeserializeOwned, Deserializer, Error as _, Visitor};
use stormy::{Field, Result, SerializeField};

/// A number that can be a score or an increment.
#[diagnostic::on_unimplemented(message = "Redis needs a number here, and `{Self}` is not one")]
pub trait Number: SerializeField {
    /// Whether it may have a fraction, which takes other commands.
    #[doc(hidden)]
    const IS_FLOAT: bool;
}

macro_rules! numbers {
    ($is_float:literal: $($type:ty)+) => {
        $(impl Number for $type {
            const IS_FLOAT: bool = $is_float;
        })+
    };
}

numbers!(false: i8 i16 i32 i64 isize u8 u16 u32 u64 usize);
numbers!(true: f32 f64);

/// A field type that a lookup can give: `str`, `[u8]`, or one that is `Deserialize`. It reads
/// what a store bolt writes.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be read from Redis: it is not `Deserialize`"
)]
pub trait FromRedis: Field {
    /// Reads a stored value.
    #[doc(hidden)]
    fn from_redis(bytes: Vec<u8>) -> Result<Self::Owned>;
}

impl FromRedis for [u8] {
    fn from_redis(bytes: Vec<u8>) -> Result<Vec<u8>> {
        Ok(bytes)
    }
}

impl FromRedis for str {
    fn from_redis(bytes: Vec<u8>) -> Result<String> {
        Ok(String::from_utf8(bytes)?)
    }
}

#[diagnostic::do_not_recommend]
impl<T: Clone + Send + DeserializeOwned + 'static> FromRedis for T {
    fn from_redis(bytes: Vec<u8>) -> Result<T> {
        Ok(T::deserialize(Plain(&bytes))?)
    }
}

/// Appends a field's stored form to `out`.
pub(crate) fn write(value: &impl serde::Serialize, out: &mut Vec<u8>) -> Result<()> {
    let start = out.len();
    stormy::write_plain(value, out)?;
    if out.len() == start && serde_json::to_value(value)?.is_null() {
        return Err("Redis has no null, and this field is `None`".into());
    }
    Ok(())
}

/// The inverse of [`stormy::write_plain`].
#[derive(Clone, Copy)]
struct Plain<'de>(&'de [u8]);

type Read<T> = serde_json::Result<T>;

impl<'de> Plain<'de> {
    fn text(self) -> Read<&'de str> {
        str::from_utf8(self.0).map_err(serde_json::Error::custom)
    }

    fn json<T>(
        self,
        read: impl FnOnce(&mut serde_json::Deserializer<serde_json::de::SliceRead<'de>>) -> Read<T>,
    ) -> Read<T> {
        let mut json = serde_json::Deserializer::from_slice(self.0);
        let value = read(&mut json)?;
        json.end().map(|()| value)
    }
}

macro_rules! methods {
    (parsed $($method:ident $visit:ident)+) => {
        $(fn $method<V: Visitor<'de>>(self, visitor: V) -> Read<V::Value> {
            visitor.$visit(self.text()?.parse().map_err(serde_json::Error::custom)?)
        })+
    };
    (json $($method:ident($($name:ident: $type:ty),*))+) => {
        $(fn $method<V: Visitor<'de>>(self, $($name: $type,)* visitor: V) -> Read<V::Value> {
            self.json(|json| json.$method($($name,)* visitor))
        })+
    };
}

impl<'de> Deserializer<'de> for Plain<'de> {
    type Error = serde_json::Error;

    methods!(parsed
        deserialize_i8 visit_i8 deserialize_i16 visit_i16 deserialize_i32 visit_i32
        deserialize_i64 visit_i64 deserialize_i128 visit_i128
        deserialize_u8 visit_u8 deserialize_u16 visit_u16 deserialize_u32 visit_u32
        deserialize_u64 visit_u64 deserialize_u128 visit_u128
        deserialize_f32 visit_f32 deserialize_f64 visit_f64 deserialize_bool visit_bool
        deserialize_char visit_char deserialize_str visit_string deserialize_string visit_string);
    methods!(json
        deserialize_seq() deserialize_map() deserialize_tuple(length: usize)
        deserialize_tuple_struct(name: &'static str, length: usize)
        deserialize_struct(name: &'static str, fields: &'static [&'static str]));
    serde::forward_to_deserialize_any!(identifier ignored_any unit);

    /// With no type to go by, whatever is valid JSON is taken for it.
    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Read<V::Value> {
        if serde_json::from_slice::<serde::de::IgnoredAny>(self.0).is_ok() {
            self.json(|json| json.deserialize_any(visitor))
        } else {
            self.deserialize_str(visitor)
        }
    }

    fn deserialize_bytes<V: Visitor<'de>>(self, visitor: V) -> Read<V::Value> {
        visitor.visit_bytes(self.0)
    }

    fn deserialize_byte_buf<V: Visitor<'de>>(self, visitor: V) -> Read<V::Value> {
        visitor.visit_bytes(self.0)
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Read<V::Value> {
        visitor.visit_some(self)
    }

    fn deserialize_unit_struct<V: Visitor<'de>>(self, _: &str, visitor: V) -> Read<V::Value> {
        visitor.visit_unit()
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _: &str, visitor: V) -> Read<V::Value> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        name: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Read<V::Value> {
        if self.0.starts_with(b"{") {
            self.json(|json| json.deserialize_enum(name, variants, visitor))
        } else {
            visitor.visit_enum(StrDeserializer::new(self.text()?))
        }
    }
}

#[cfg(test)]
mod tests {
    use std::fmt::Debug;

    use serde::{Deserialize, Serialize};

    use super::*;

    #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
    enum Sky {
        Clear,
        Rain { depth: f64, note: Option<String> },
    }

    #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
    struct Name(String);

    #[track_caller]
    fn round_trip<T>(value: T)
    where
        T: Clone + Debug + PartialEq + Send + Serialize + DeserializeOwned + 'static,
    {
        let mut stored = Vec::new();
        write(&value, &mut stored).unwrap();
        assert_eq!(T::from_redis(stored).unwrap(), value);
    }

    #[test]
    fn what_is_written_reads_back_the_same() {
        let mut random = fastrand::Rng::with_seed(4);
        let pieces = ["", "\"", "null", "12", "{", "é", " ", "\n", "[1]"];
        for _ in 0..2_000 {
            let text: String = (0..3).filter_map(|_| random.choice(pieces)).collect();
            let float = f64::from_bits(random.u64(..));
            round_trip(random.u64(..));
            round_trip(random.i128(..));
            round_trip(random.char(..));
            round_trip(Some(random.bool()));
            round_trip(if float.is_nan() { f64::INFINITY } else { float });
            round_trip(Name(text.clone()));
            round_trip((text.clone(), vec![random.u8(..)]));
            round_trip(Sky::Rain {
                depth: random.f64(),
                note: Some(text.clone()),
            });
            round_trip(text);
        }
        round_trip(Sky::Clear);
        round_trip(serde_json::json!({ "a": [1, "b"] }));
    }

    #[test]
    fn a_value_of_another_type_and_none_are_errors() {
        assert!(u8::from_redis(b"256".into()).is_err());
        assert!(u64::from_redis(b"".into()).is_err());
        assert!(str::from_redis(b"\xff".into()).is_err());
        assert!(Vec::<u8>::from_redis(b"[1] 2".into()).is_err());
        assert!(Sky::from_redis(b"Hail".into()).is_err());
        assert!(write(&None::<u8>, &mut Vec::new()).is_err());
    }
}
