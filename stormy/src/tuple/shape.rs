//! Describes a type as serde sees it, so that a checkpoint notices when it changes.
//!
//! Names of types and modules play no part, since moving or renaming one changes no stored byte. The
//! description is stored, so it must stay the same in every release.

use serde::de::value::{Error, U32Deserializer};
use serde::de::{self, DeserializeOwned, DeserializeSeed, Deserializer, Error as _, Visitor};

use crate::error::Result;

/// Past this depth a type is taken to contain itself without end.
const DEEPEST: usize = 48;

/// Builds values of `T` from nothing, and notes what it asks for. A type that checks its values may
/// refuse ours, and is then described up to that point.
pub(crate) fn shape_of<T: DeserializeOwned>() -> Result<String> {
    let mut shapes = Vec::new();
    let (mut pass, mut passes) = (0, 1);
    while pass < passes {
        let mut trace = Trace {
            pass,
            ..Trace::default()
        };
        _ = T::deserialize(&mut trace);
        if ["option<option<", "option<()>"]
            .iter()
            .any(|lossy| trace.text.contains(lossy))
        {
            return Err("an `Option` of an `Option` or of `()` would be restored as `None`; use an enum or a `bool`".into());
        }
        (pass, passes) = (pass + 1, passes.max(trace.most_variants));
        shapes.push(trace.text);
    }
    Ok(shapes.join(" | "))
}

#[derive(Default)]
struct Trace {
    text: String,
    /// Which variant of each enum is taken.
    pass: usize,
    most_variants: usize,
    /// The structs and enums that are being built.
    inside: Vec<&'static str>,
}

impl Trace {
    /// Whether a type has come round to itself, so that containers must stay empty.
    fn is_recursing(&self) -> bool {
        let mut names = self.inside.iter().enumerate();
        names.any(|(at, name)| self.inside[..at].contains(name))
    }

    fn between<T>(
        &mut self,
        [open, close]: [&str; 2],
        inner: impl FnOnce(&mut Self) -> Result<T, Error>,
    ) -> Result<T, Error> {
        self.text.push_str(open);
        let value = inner(self);
        self.text.push_str(close);
        value
    }

    fn within<T>(
        &mut self,
        name: &'static str,
        inner: impl FnOnce(&mut Self) -> Result<T, Error>,
    ) -> Result<T, Error> {
        if self.inside.len() == DEEPEST {
            return Err(Error::custom("too deep"));
        }
        self.inside.push(name);
        let value = inner(self);
        self.inside.pop();
        value
    }

    fn items<'de, V: Visitor<'de>>(
        &mut self,
        brackets: [&str; 2],
        left: usize,
        visitor: V,
    ) -> Result<V::Value, Error> {
        self.between(brackets, |trace| {
            visitor.visit_seq(Items {
                trace,
                left,
                separator: "",
            })
        })
    }

    fn fields<'de, V: Visitor<'de>>(
        &mut self,
        names: &[&str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        let open = format!("{{{}: ", names.join(", "));
        self.items([&open, "}"], names.len(), visitor)
    }
}

macro_rules! scalars {
    ($($method:ident => $name:literal, $visit:ident($($value:expr)?);)+) => {
        $(fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
            self.text.push_str($name);
            visitor.$visit($($value)?)
        })+
    };
}

impl<'de> Deserializer<'de> for &mut Trace {
    type Error = Error;

    scalars! {
        deserialize_any => "any", visit_unit();
        deserialize_ignored_any => "any", visit_unit();
        deserialize_unit => "()", visit_unit();
        deserialize_bool => "bool", visit_bool(true);
        deserialize_i8 => "i8", visit_i8(1);
        deserialize_i16 => "i16", visit_i16(1);
        deserialize_i32 => "i32", visit_i32(1);
        deserialize_i64 => "i64", visit_i64(1);
        deserialize_i128 => "i128", visit_i128(1);
        deserialize_u8 => "u8", visit_u8(1);
        deserialize_u16 => "u16", visit_u16(1);
        deserialize_u32 => "u32", visit_u32(1);
        deserialize_u64 => "u64", visit_u64(1);
        deserialize_u128 => "u128", visit_u128(1);
        deserialize_f32 => "f32", visit_f32(1.0);
        deserialize_f64 => "f64", visit_f64(1.0);
        deserialize_char => "char", visit_char('1');
        deserialize_str => "str", visit_str("1");
        deserialize_string => "str", visit_str("1");
        deserialize_identifier => "str", visit_str("1");
        deserialize_bytes => "[u8]", visit_bytes(&[1; 16]);
        deserialize_byte_buf => "[u8]", visit_bytes(&[1; 16]);
    }

    fn is_human_readable(&self) -> bool {
        false
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        self.between(["option<", ">"], |trace| {
            if trace.is_recursing() {
                visitor.visit_none()
            } else {
                visitor.visit_some(trace)
            }
        })
    }

    fn deserialize_unit_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        visitor: V,
    ) -> Result<V::Value, Error> {
        self.text.push_str("{}");
        visitor.visit_unit()
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        visitor: V,
    ) -> Result<V::Value, Error> {
        self.within(name, |trace| visitor.visit_newtype_struct(trace))
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        self.items(["[", "]"], usize::from(!self.is_recursing()), visitor)
    }

    fn deserialize_tuple<V: Visitor<'de>>(self, len: usize, visitor: V) -> Result<V::Value, Error> {
        self.items(["(", ")"], len, visitor)
    }

    fn deserialize_tuple_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        len: usize,
        visitor: V,
    ) -> Result<V::Value, Error> {
        self.within(name, |trace| trace.deserialize_tuple(len, visitor))
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        self.between(["map<", ">"], |trace| {
            visitor.visit_map(Items {
                left: 2 * usize::from(!trace.is_recursing()),
                trace,
                separator: "",
            })
        })
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        self.within(name, |trace| trace.fields(fields, visitor))
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        name: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        self.most_variants = self.most_variants.max(variants.len());
        self.within(name, |trace| {
            // Taking another variant each time round lets a recursive enum come to an end.
            let rounds = trace.inside.iter().filter(|&&outer| outer == name).count();
            let variant = (trace.pass + rounds - 1).checked_rem(variants.len());
            let variant = variant.ok_or_else(|| Error::custom("no variants"))?;
            trace.text.push_str(variants[variant]);
            visitor.visit_enum(Variant(trace, variant as u32))
        })
    }
}

struct Items<'a> {
    trace: &'a mut Trace,
    left: usize,
    separator: &'static str,
}

impl<'de> de::SeqAccess<'de> for Items<'_> {
    type Error = Error;

    fn next_element_seed<T: DeserializeSeed<'de>>(
        &mut self,
        seed: T,
    ) -> Result<Option<T::Value>, Error> {
        let Some(left) = self.left.checked_sub(1) else {
            return Ok(None);
        };
        self.trace.text.push_str(self.separator);
        (self.left, self.separator) = (left, ", ");
        seed.deserialize(&mut *self.trace).map(Some)
    }
}

impl<'de> de::MapAccess<'de> for Items<'_> {
    type Error = Error;

    fn next_key_seed<K: DeserializeSeed<'de>>(
        &mut self,
        seed: K,
    ) -> Result<Option<K::Value>, Error> {
        de::SeqAccess::next_element_seed(self, seed)
    }

    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Result<V::Value, Error> {
        self.next_key_seed(seed)?
            .ok_or_else(|| Error::custom("a value without a key"))
    }
}

struct Variant<'a>(&'a mut Trace, u32);

impl<'de> de::EnumAccess<'de> for Variant<'_> {
    type Error = Error;
    type Variant = Self;

    fn variant_seed<V: DeserializeSeed<'de>>(self, seed: V) -> Result<(V::Value, Self), Error> {
        Ok((seed.deserialize(U32Deserializer::new(self.1))?, self))
    }
}

impl<'de> de::VariantAccess<'de> for Variant<'_> {
    type Error = Error;

    fn unit_variant(self) -> Result<(), Error> {
        Ok(())
    }

    fn newtype_variant_seed<T: DeserializeSeed<'de>>(self, seed: T) -> Result<T::Value, Error> {
        self.0.between(["(", ")"], |trace| seed.deserialize(trace))
    }

    fn tuple_variant<V: Visitor<'de>>(self, len: usize, visitor: V) -> Result<V::Value, Error> {
        self.0.deserialize_tuple(len, visitor)
    }

    fn struct_variant<V: Visitor<'de>>(
        self,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        self.0.fields(fields, visitor)
    }
}

#[cfg(test)]
#[allow(dead_code)]
mod tests {
    use std::collections::{BTreeSet, HashMap};

    use serde::Deserialize;

    use super::shape_of;

    #[derive(Deserialize)]
    struct Meters(f64);

    #[derive(Deserialize)]
    struct Trip {
        length: Meters,
        stops: BTreeSet<String>,
        fares: HashMap<u8, Option<(i32, bool)>>,
    }

    #[derive(Deserialize)]
    struct Chain {
        next: Option<Box<Chain>>,
        value: u8,
    }

    #[derive(Deserialize)]
    enum Tree {
        Fork(Box<Tree>, Box<Tree>),
        Leaf { value: u16 },
    }

    #[test]
    fn shapes_are_spelt_as_stored_checkpoints_have_them() {
        assert_eq!(shape_of::<u64>().unwrap(), "u64");
        assert_eq!(
            shape_of::<Trip>().unwrap(),
            "{length, stops, fares: f64, [str], map<u8, option<(i32, bool)>>}"
        );
        assert_eq!(
            shape_of::<Chain>().unwrap(),
            "{next, value: option<{next, value: option<>, u8}>, u8}"
        );
        assert_eq!(
            shape_of::<Tree>().unwrap(),
            "Fork(Leaf{value: u16}, Leaf{value: u16}) | Leaf{value: u16}"
        );
        assert_eq!(shape_of::<serde_json::Value>().unwrap(), "any");
    }

    #[test]
    fn a_type_that_would_not_read_back_is_refused() {
        assert!(shape_of::<Vec<Option<Option<u8>>>>().is_err());
        assert!(shape_of::<Option<()>>().is_err());
    }
}
