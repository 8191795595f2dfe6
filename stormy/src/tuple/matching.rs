//! The traits through which the compiler matches emits to schemas, and streams to inputs by name.
//!
//! Generated code wraps each in a local trait with its own message, so users never see these.

use std::marker::PhantomData;

use super::field::{Field, Optional, Ref};
use super::schema::{Row, Schema};

/// A schema with a field whose name hashes to `NAME`.
#[doc(hidden)]
pub trait Has<const NAME: u64>: Schema {
    type Type: Field + ?Sized;

    fn take<'a>(parts: &mut Self::Parts<'a>) -> Ref<'a, Self::Type>;
}

/// A field type that can be read as the borrowed type `To`, as `String` can as `str`.
#[doc(hidden)]
pub trait Lend<To: Field + ?Sized>: Field {
    fn lend<'a>(value: &'a Self::Ref<'_>) -> Ref<'a, To>;
}

macro_rules! lend {
    ($to:ty: $($from:ty),+; $owned:ty) => {
        $(impl Lend<$to> for $from {
            #[inline(always)]
            fn lend<'a>(value: &'a Self::Ref<'_>) -> &'a $to {
                value
            }
        })+
        lend!(@optional $to: Optional<$to>, Option<$owned>);
    };
    (@optional $to:ty: $($from:ty),+) => {
        $(impl Lend<Optional<$to>> for $from {
            #[inline(always)]
            fn lend<'a>(value: &'a Self::Ref<'_>) -> Option<&'a $to> {
                value.as_deref()
            }
        })+
    };
}

lend!(str: str, String, &'static str; String);
lend!([u8]: [u8], Vec<u8>, &'static [u8]; Vec<u8>);

/// Makes tuples of the schema `To` out of tuples of the schema `S`.
#[diagnostic::on_unimplemented(
    message = "this bolt takes whole tuples of one shape, and an earlier edge brings another than `{S}`",
    label = "its edges differ in shape",
    note = "give each edge the same fields with `-> select(..) ->`"
)]
#[doc(hidden)]
pub trait Projection<S: Schema>: 'static {
    type To: Schema;

    fn project<R>(row: Row<'_, S>, then: impl FnOnce(Row<'_, Self::To>) -> R) -> R;
}

/// The projection that keeps a tuple as it is.
pub struct Whole<S>(PhantomData<fn(S)>);

impl<S: Schema> Projection<S> for Whole<S> {
    type To = S;

    #[inline(always)]
    fn project<R>(row: Row<'_, S>, then: impl FnOnce(Row<'_, S>) -> R) -> R {
        then(row)
    }
}

/// A schema whose tuples can be written as a `V`: as its struct, as a Rust tuple in declared order,
/// or as the bare value of a single field.
///
/// Text may be anything that is `AsRef<str>`, and bytes anything that is `AsRef<[u8]>`.
#[diagnostic::on_unimplemented(
    message = "`{V}` cannot be emitted on a stream of `{Self}`",
    note = "a component that is generic over its schema emits with `emit_row`"
)]
pub trait Accepts<V>: Schema {
    #[doc(hidden)]
    fn with_row<R>(value: V, then: impl FnOnce(Row<'_, Self>) -> R) -> R;
}
