//! A schema is a list of named fields, with the struct through which user code sees them.

use std::fmt;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::field::{Field, Ref, Slot};
use super::wire::Codecs;

/// The names and types of a stream's fields.
///
/// `#[spout]` and `#[bolt]` generate a schema for each list of fields that they declare.
/// [`#[derive(Schema)]`](macro@crate::Schema) makes one of your own struct. A struct that borrows
/// stands for its schema with the lifetime `'static`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a tuple schema",
    note = "add `#[derive(stormy::Schema)]` to its struct"
)]
pub trait Schema: Sized + 'static {
    /// One tuple: the struct itself, borrowing for `'a`.
    type Row<'a>;

    /// One tuple's values with nothing borrowed: a Rust tuple, or the bare value of a single field.
    type Values: Send + 'static;

    /// The names of the fields, in order.
    const NAMES: &'static [&'static str];

    #[doc(hidden)]
    type Fields: Field;

    /// The fields as `Option`s, so that each can be moved out by name.
    #[doc(hidden)]
    type Parts<'a>;

    #[doc(hidden)]
    fn into_fields(row: Self::Row<'_>) -> Ref<'_, Self::Fields>;

    #[doc(hidden)]
    fn from_fields(fields: Ref<'_, Self::Fields>) -> Self::Row<'_>;

    #[doc(hidden)]
    fn copy_fields<'a>(row: &Self::Row<'a>) -> Ref<'a, Self::Fields>;

    #[doc(hidden)]
    fn into_parts(row: Self::Row<'_>) -> Self::Parts<'_>;

    /// Copies what the tuple borrows.
    fn into_values(row: Self::Row<'_>) -> Self::Values;

    /// Roughly how much heap the tuple's own values hold, for back-pressure.
    #[doc(hidden)]
    fn weight(row: &Self::Row<'_>) -> usize;

    /// Adds those of its types that are not built in and can cross to another process.
    #[doc(hidden)]
    fn register(_: &mut Codecs) {}

    #[doc(hidden)]
    fn inspect(row: &Self::Row<'_>, each: &mut dyn FnMut(&dyn fmt::Debug));
}

/// One tuple of the schema `S`.
pub type Row<'a, S> = <S as Schema>::Row<'a>;

#[doc(hidden)]
pub type Slots<'a, S> = Slot<'a, <S as Schema>::Fields>;

/// A tuple of the schema `S` that borrows nothing, for keeping or for sending to another thread.
pub struct OwnedRow<S: Schema>(pub(crate) <S::Fields as Field>::Owned);

impl<S: Schema> OwnedRow<S> {
    /// Copies what `row` borrows.
    pub fn new(row: Row<'_, S>) -> Self {
        Self(S::Fields::to_owned(S::into_fields(row)))
    }

    /// Copies all of `row`.
    pub fn copy_of(row: &Row<'_, S>) -> Self {
        Self(S::Fields::to_owned(S::copy_fields(row)))
    }

    /// The tuple, borrowing its text from here.
    pub fn row(&self) -> Row<'_, S> {
        S::from_fields(S::Fields::borrow(&self.0))
    }
}

impl<S: Schema> Clone for OwnedRow<S> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

/// So that tuples can be part of a bolt's state.
impl<S: Schema<Fields: Field<Owned: Serialize>>> Serialize for OwnedRow<S> {
    fn serialize<Z: Serializer>(&self, serializer: Z) -> Result<Z::Ok, Z::Error> {
        self.0.serialize(serializer)
    }
}

impl<'de, S: Schema<Fields: Field<Owned: Deserialize<'de>>>> Deserialize<'de> for OwnedRow<S> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Deserialize::deserialize(deserializer).map(Self)
    }
}

impl<S: Schema> fmt::Debug for OwnedRow<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        debug_row::<S>(&self.row(), "", f)
    }
}

#[doc(hidden)]
#[inline(always)]
pub fn copy_row<'a, S: Schema>(row: &Row<'a, S>) -> Row<'a, S> {
    S::from_fields(S::copy_fields(row))
}

#[doc(hidden)]
pub fn debug_row<S: Schema>(
    row: &Row<'_, S>,
    name: &str,
    f: &mut fmt::Formatter<'_>,
) -> fmt::Result {
    let mut shown = f.debug_struct(name);
    let mut names = S::NAMES.iter();
    S::inspect(row, &mut |value| {
        shown.field(names.next().expect("a name per field"), value);
    });
    shown.finish()
}

/// The tuple as an error shows it, cut short if it is long.
#[doc(hidden)]
#[cold]
pub fn describe<S: Schema>(row: &Row<'_, S>) -> String {
    use std::io::Write;

    let mut buffer = [0; 240];
    let mut room = &mut buffer[..];
    let whole = write!(room, "{}", fmt::from_fn(|f| debug_row::<S>(row, "", f))).is_ok();
    let unused = room.len();
    let written = buffer[..buffer.len() - unused].utf8_chunks().next();
    let text = written.map_or("{}", |chunk| chunk.valid().trim_start());
    if whole {
        text.to_owned()
    } else {
        format!("{text}…")
    }
}

/// The schema of a component that declares no `output(..)` or no `input(..)`.
#[derive(Clone, Copy, Debug, stormy_macros::Schema)]
pub struct NoFields {}
