//! Hands whole tuples to serde, for sinks that take any schema.

use std::any::Any;

use serde::ser::{Serialize, SerializeStruct, Serializer};

use super::field::{Cons, Field, Optional};
use super::schema::{Row, Schema};

/// A field type whose values are `Serialize`.
#[diagnostic::on_unimplemented(
    message = "a field of type `{Self}` cannot be written out: it is not `Serialize`"
)]
pub trait SerializeField: Field {
    /// The value, for serde.
    fn serializable<'a>(value: &'a Self::Ref<'_>) -> impl Serialize + 'a;
}

#[diagnostic::do_not_recommend]
impl<T: Clone + Send + Serialize + 'static> SerializeField for T {
    fn serializable<'a>(value: &'a Self::Ref<'_>) -> impl Serialize + 'a {
        Value(value)
    }
}

/// Serde alone would take a `Vec<u8>` for a list of numbers.
struct Value<'a, T>(&'a T);

impl<T: Serialize + 'static> Serialize for Value<'_, T> {
    #[inline]
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let value: &dyn Any = self.0;
        if let Some(bytes) = value.downcast_ref::<Vec<u8>>() {
            Bytes(bytes).serialize(serializer)
        } else if let Some(bytes) = value.downcast_ref::<Option<Vec<u8>>>() {
            bytes.as_deref().map(Bytes).serialize(serializer)
        } else {
            self.0.serialize(serializer)
        }
    }
}

impl SerializeField for str {
    fn serializable<'a>(value: &'a Self::Ref<'_>) -> impl Serialize + 'a {
        &**value
    }
}

impl SerializeField for [u8] {
    fn serializable<'a>(value: &'a Self::Ref<'_>) -> impl Serialize + 'a {
        Bytes(value)
    }
}

impl<F: SerializeField + ?Sized> SerializeField for Optional<F> {
    fn serializable<'a>(value: &'a Self::Ref<'_>) -> impl Serialize + 'a {
        value.as_ref().map(F::serializable)
    }
}

struct Bytes<'a>(&'a [u8]);

impl Serialize for Bytes<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(self.0)
    }
}

/// Receives a tuple's fields one by one. See [`SerializeSchema::visit`].
pub trait FieldVisitor {
    /// What a visit can fail with.
    type Error;

    /// Takes the next field.
    fn field(&mut self, name: &'static str, value: &impl Serialize) -> Result<(), Self::Error>;
}

/// A schema whose fields are all `Serialize`.
pub trait SerializeSchema: Schema {
    /// Gives each field to `visitor`, in order.
    fn visit<V: FieldVisitor>(row: &Row<'_, Self>, visitor: &mut V) -> Result<(), V::Error>;

    /// The tuple, which serde sees as a struct.
    fn serializable(row: &Row<'_, Self>) -> impl Serialize;
}

impl<S: Schema<Fields: SerializeFields>> SerializeSchema for S {
    #[inline]
    fn visit<V: FieldVisitor>(row: &Row<'_, Self>, visitor: &mut V) -> Result<(), V::Error> {
        S::Fields::visit(&S::copy_fields(row), S::NAMES, visitor)
    }

    fn serializable(row: &Row<'_, Self>) -> impl Serialize {
        AsStruct::<S>(row)
    }
}

pub trait SerializeFields: Field {
    fn visit<V: FieldVisitor>(
        fields: &Self::Ref<'_>,
        names: &[&'static str],
        visitor: &mut V,
    ) -> Result<(), V::Error>;
}

impl SerializeFields for () {
    #[inline]
    fn visit<V: FieldVisitor>((): &(), _: &[&'static str], _: &mut V) -> Result<(), V::Error> {
        Ok(())
    }
}

impl<Head: SerializeField + ?Sized, Tail: SerializeFields> SerializeFields for Cons<Head, Tail> {
    #[inline]
    fn visit<V: FieldVisitor>(
        (head, tail): &Self::Ref<'_>,
        names: &[&'static str],
        visitor: &mut V,
    ) -> Result<(), V::Error> {
        visitor.field(names[0], &Head::serializable(head))?;
        Tail::visit(tail, &names[1..], visitor)
    }
}

struct AsStruct<'a, 'row, S: Schema>(&'a Row<'row, S>);

impl<S: SerializeSchema> Serialize for AsStruct<'_, '_, S> {
    fn serialize<Z: Serializer>(&self, serializer: Z) -> Result<Z::Ok, Z::Error> {
        let mut fields = StructFields(serializer.serialize_struct("Tuple", S::NAMES.len())?);
        S::visit(self.0, &mut fields)?;
        fields.0.end()
    }
}

struct StructFields<Z>(Z);

impl<Z: SerializeStruct> FieldVisitor for StructFields<Z> {
    type Error = Z::Error;

    fn field(&mut self, name: &'static str, value: &impl Serialize) -> Result<(), Z::Error> {
        self.0.serialize_field(name, value)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::write_plain;

    #[test]
    fn owned_bytes_are_written_as_borrowed_ones_are() {
        let (bytes, mut written) = (b"k".to_vec(), Vec::new());
        write_plain(&Vec::<u8>::serializable(&bytes), &mut written).unwrap();
        write_plain(
            &Option::<Vec<u8>>::serializable(&Some(bytes.clone())),
            &mut written,
        )
        .unwrap();
        write_plain(&<[u8]>::serializable(&&bytes[..]), &mut written).unwrap();
        assert_eq!(written, b"kkk");
    }
}
