//! The types that a tuple's fields can have.

use std::marker::PhantomData;

use super::inspect::opaque_weight;
use super::text::{INLINE, Text};
use super::wire::{Codecs, ValueCodec, read_array, read_text, write_text};
use crate::error::Result;

/// A type that a tuple's field can have: `str`, `[u8]`, an `Option` of either, or any
/// `Clone + Send + 'static` type.
///
/// Give a component's type parameter the bound `Field + ?Sized` to let it stand for any of these.
/// Its values are then seen as [`Field::Ref`].
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be the type of a tuple's field",
    note = "a field is `str`, `[u8]`, an `Option` of either, or any `Clone + Send + 'static` type"
)]
pub trait Field: sealed::Sealed + 'static {
    /// What a component reads and emits: `&str` for `str`, and the value itself for sized types.
    type Ref<'a>: Clone;

    /// The value with nothing borrowed: `String` for `str`, and the value itself for sized types.
    type Owned: Clone + Send + 'static;

    /// Copies what is borrowed.
    fn to_owned(value: Self::Ref<'_>) -> Self::Owned;

    /// Borrows text, and clones anything else.
    fn borrow(value: &Self::Owned) -> Self::Ref<'_>;

    /// Narrows the borrow, which generic code cannot do by coercion.
    fn shorten<'short, 'long: 'short>(value: Self::Ref<'long>) -> Self::Ref<'short>;

    /// The fixed-size form in which the value travels between tasks.
    #[doc(hidden)]
    type Slot<'a>: Clone + Send;

    #[doc(hidden)]
    fn pack(value: Self::Ref<'_>) -> Self::Slot<'_>;

    /// Adds the name of its type, or that of each field in a list.
    #[doc(hidden)]
    fn name_types(names: &mut Vec<&'static str>) {
        names.push(std::any::type_name::<Self>());
    }

    /// Roughly how much heap the value holds, apart from text.
    #[doc(hidden)]
    #[inline(always)]
    fn weight(_: &Self::Ref<'_>) -> usize {
        0
    }

    /// Whether it has text that does not fit in its slot.
    #[doc(hidden)]
    #[inline(always)]
    fn is_long(_: &Self::Ref<'_>) -> bool {
        false
    }

    /// How many bytes of text the slot points at.
    #[doc(hidden)]
    fn outside_len(slot: &Self::Slot<'_>) -> usize;

    /// Points the slot at the copies that `keep` makes.
    #[doc(hidden)]
    fn relocate<'a, 'b>(
        slot: Self::Slot<'a>,
        keep: &mut impl FnMut(&'a [u8]) -> &'b [u8],
    ) -> Self::Slot<'b>;

    /// What writes its values for another process, and reads them back.
    #[doc(hidden)]
    type Coder: Send;

    /// Gives the name of a type in it that cannot be written.
    #[doc(hidden)]
    fn coder(codecs: &Codecs) -> Result<Self::Coder, &'static str>;

    #[doc(hidden)]
    fn encode(value: &Self::Ref<'_>, coder: &Self::Coder, out: &mut Vec<u8>) -> Result<()>;

    #[doc(hidden)]
    fn decode<'a>(input: &mut &'a [u8], coder: &Self::Coder) -> Result<Self::Ref<'a>>;

    /// Moves the value out of its slot.
    ///
    /// # Safety
    /// The slot must not be read or dropped again. A slot of `str`
    /// must have been packed from one, and relocated only to true copies.
    #[doc(hidden)]
    unsafe fn read<'a>(slot: &'a Self::Slot<'_>) -> Self::Ref<'a>;

    /// Borrows text from the slot, and clones anything else.
    ///
    /// # Safety
    /// A slot of `str` must have been packed from one, and relocated only to true copies.
    #[doc(hidden)]
    unsafe fn view<'a>(slot: &'a Self::Slot<'_>) -> Self::Ref<'a>;
}

/// Shorthand for [`Field::Ref`].
pub type Ref<'a, F> = <F as Field>::Ref<'a>;

#[doc(hidden)]
pub type Slot<'a, F> = <F as Field>::Slot<'a>;

/// The field type behind `Option<str>` and `Option<[u8]>`, which Rust itself cannot name.
pub struct Optional<F: ?Sized>(PhantomData<fn(&F)>);

/// A field followed by more fields. A schema's fields are stored as one nested field.
#[doc(hidden)]
pub struct Cons<Head: ?Sized, Tail>(PhantomData<fn(&Head, Tail)>);

mod sealed {
    pub trait Sealed {}
    impl<T: Clone> Sealed for T {}
    impl Sealed for str {}
    impl Sealed for [u8] {}
    impl<F: ?Sized> Sealed for super::Optional<F> {}
    impl<Head: ?Sized, Tail> Sealed for super::Cons<Head, Tail> {}
}

#[diagnostic::do_not_recommend]
impl<T: Clone + Send + 'static> Field for T {
    type Ref<'a> = T;
    type Owned = T;
    type Slot<'a> = T;
    type Coder = ValueCodec<T>;

    fn coder(codecs: &Codecs) -> Result<Self::Coder, &'static str> {
        codecs.get()
    }

    #[inline(always)]
    fn encode(value: &Self::Ref<'_>, coder: &Self::Coder, out: &mut Vec<u8>) -> Result<()> {
        (coder.write)(value, out)
    }

    #[inline(always)]
    fn decode<'a>(input: &mut &'a [u8], coder: &Self::Coder) -> Result<Self::Ref<'a>> {
        (coder.read)(input)
    }

    #[inline(always)]
    fn to_owned(value: T) -> T {
        value
    }

    #[inline(always)]
    fn borrow(value: &T) -> T {
        value.clone()
    }

    #[inline(always)]
    fn shorten<'short, 'long: 'short>(value: T) -> T {
        value
    }

    #[inline(always)]
    fn pack(value: Self::Ref<'_>) -> Self::Slot<'_> {
        value
    }

    #[inline(always)]
    fn weight(value: &T) -> usize {
        opaque_weight(value)
    }

    #[inline(always)]
    fn outside_len(_: &T) -> usize {
        0
    }

    #[inline(always)]
    fn relocate<'a, 'b>(
        slot: Self::Slot<'a>,
        _: &mut impl FnMut(&'a [u8]) -> &'b [u8],
    ) -> Self::Slot<'b> {
        slot
    }

    #[inline(always)]
    unsafe fn read<'a>(slot: &'a Self::Slot<'_>) -> Self::Ref<'a> {
        // SAFETY: the caller gives up the slot.
        unsafe { std::ptr::read(slot) }
    }

    #[inline(always)]
    unsafe fn view<'a>(slot: &'a Self::Slot<'_>) -> Self::Ref<'a> {
        slot.clone()
    }
}

macro_rules! text_field {
    ($text:ty, $owned:ty, $check:expr, |$bytes:ident| $from_bytes:expr) => {
        impl Field for $text {
            type Ref<'a> = &'a $text;
            type Owned = $owned;
            type Slot<'a> = Text<'a>;
            type Coder = ();

            fn coder(_: &Codecs) -> Result<(), &'static str> {
                Ok(())
            }

            #[inline(always)]
            fn encode(value: &&$text, (): &(), out: &mut Vec<u8>) -> Result<()> {
                write_text(value.as_ref(), out);
                Ok(())
            }

            #[inline(always)]
            fn decode<'a>(input: &mut &'a [u8], (): &()) -> Result<&'a $text> {
                $check(read_text(input)?).map_err(Into::into)
            }

            #[inline(always)]
            fn to_owned(value: &$text) -> $owned {
                value.into()
            }

            #[inline(always)]
            fn borrow(value: &$owned) -> &$text {
                value
            }

            #[inline(always)]
            fn shorten<'short, 'long: 'short>(value: &'long $text) -> &'short $text {
                value
            }

            #[inline(always)]
            fn pack(value: Self::Ref<'_>) -> Self::Slot<'_> {
                Text::new(value.as_ref())
            }

            #[inline(always)]
            fn is_long(value: &&$text) -> bool {
                value.len() > INLINE
            }

            #[inline(always)]
            fn outside_len(slot: &Text<'_>) -> usize {
                slot.outside().map_or(0, <[u8]>::len)
            }

            #[inline(always)]
            fn relocate<'a, 'b>(
                slot: Self::Slot<'a>,
                keep: &mut impl FnMut(&'a [u8]) -> &'b [u8],
            ) -> Self::Slot<'b> {
                slot.relocate(keep)
            }

            #[inline(always)]
            unsafe fn read<'a>(slot: &'a Text<'_>) -> &'a $text {
                // SAFETY: the caller's promise covers `view`'s.
                unsafe { Self::view(slot) }
            }

            #[inline(always)]
            unsafe fn view<'a>(slot: &'a Text<'_>) -> &'a $text {
                let $bytes = slot.as_bytes();
                $from_bytes
            }
        }
    };
}

text_field!([u8], Vec<u8>, Ok::<_, std::convert::Infallible>, |bytes| {
    bytes
});
text_field!(str, String, std::str::from_utf8, |bytes| {
    // SAFETY: the caller promises that these are the bytes of a `str`.
    unsafe { std::str::from_utf8_unchecked(bytes) }
});

impl<F: Field + ?Sized> Field for Optional<F> {
    type Ref<'a> = Option<F::Ref<'a>>;
    type Owned = Option<F::Owned>;
    type Slot<'a> = Option<F::Slot<'a>>;
    type Coder = F::Coder;

    fn coder(codecs: &Codecs) -> Result<Self::Coder, &'static str> {
        F::coder(codecs)
    }

    #[inline(always)]
    fn encode(value: &Self::Ref<'_>, coder: &Self::Coder, out: &mut Vec<u8>) -> Result<()> {
        out.push(value.is_some().into());
        value
            .as_ref()
            .map_or(Ok(()), |value| F::encode(value, coder, out))
    }

    #[inline(always)]
    fn decode<'a>(input: &mut &'a [u8], coder: &Self::Coder) -> Result<Self::Ref<'a>> {
        (read_array(input)? != [0])
            .then(|| F::decode(input, coder))
            .transpose()
    }

    #[inline(always)]
    fn to_owned(value: Self::Ref<'_>) -> Self::Owned {
        value.map(F::to_owned)
    }

    #[inline(always)]
    fn borrow(value: &Self::Owned) -> Self::Ref<'_> {
        value.as_ref().map(F::borrow)
    }

    #[inline(always)]
    fn shorten<'short, 'long: 'short>(value: Self::Ref<'long>) -> Self::Ref<'short> {
        value.map(F::shorten)
    }

    #[inline(always)]
    fn pack(value: Self::Ref<'_>) -> Self::Slot<'_> {
        value.map(F::pack)
    }

    #[inline(always)]
    fn is_long(value: &Self::Ref<'_>) -> bool {
        value.as_ref().is_some_and(F::is_long)
    }

    #[inline(always)]
    fn outside_len(slot: &Self::Slot<'_>) -> usize {
        slot.as_ref().map_or(0, F::outside_len)
    }

    #[inline(always)]
    fn relocate<'a, 'b>(
        slot: Self::Slot<'a>,
        keep: &mut impl FnMut(&'a [u8]) -> &'b [u8],
    ) -> Self::Slot<'b> {
        slot.map(|slot| F::relocate(slot, keep))
    }

    #[inline(always)]
    unsafe fn read<'a>(slot: &'a Self::Slot<'_>) -> Self::Ref<'a> {
        // SAFETY: the caller's promise covers the inner slot.
        slot.as_ref().map(|slot| unsafe { F::read(slot) })
    }

    #[inline(always)]
    unsafe fn view<'a>(slot: &'a Self::Slot<'_>) -> Self::Ref<'a> {
        // SAFETY: the caller's promise covers the inner slot.
        slot.as_ref().map(|slot| unsafe { F::view(slot) })
    }
}

impl<Head: Field + ?Sized, Tail: Field> Field for Cons<Head, Tail> {
    type Ref<'a> = (Head::Ref<'a>, Tail::Ref<'a>);
    type Owned = (Head::Owned, Tail::Owned);
    type Slot<'a> = (Head::Slot<'a>, Tail::Slot<'a>);
    type Coder = (Head::Coder, Tail::Coder);

    fn coder(codecs: &Codecs) -> Result<Self::Coder, &'static str> {
        Ok((Head::coder(codecs)?, Tail::coder(codecs)?))
    }

    #[inline(always)]
    fn encode(value: &Self::Ref<'_>, coder: &Self::Coder, out: &mut Vec<u8>) -> Result<()> {
        Head::encode(&value.0, &coder.0, out)?;
        Tail::encode(&value.1, &coder.1, out)
    }

    #[inline(always)]
    fn decode<'a>(input: &mut &'a [u8], coder: &Self::Coder) -> Result<Self::Ref<'a>> {
        Ok((
            Head::decode(input, &coder.0)?,
            Tail::decode(input, &coder.1)?,
        ))
    }

    fn name_types(names: &mut Vec<&'static str>) {
        names.push(std::any::type_name::<Head>());
        Tail::name_types(names);
    }

    #[inline(always)]
    fn to_owned((head, tail): Self::Ref<'_>) -> Self::Owned {
        (Head::to_owned(head), Tail::to_owned(tail))
    }

    #[inline(always)]
    fn borrow((head, tail): &Self::Owned) -> Self::Ref<'_> {
        (Head::borrow(head), Tail::borrow(tail))
    }

    #[inline(always)]
    fn shorten<'short, 'long: 'short>((head, tail): Self::Ref<'long>) -> Self::Ref<'short> {
        (Head::shorten(head), Tail::shorten(tail))
    }

    #[inline(always)]
    fn pack((head, tail): Self::Ref<'_>) -> Self::Slot<'_> {
        (Head::pack(head), Tail::pack(tail))
    }

    #[inline(always)]
    fn is_long((head, tail): &Self::Ref<'_>) -> bool {
        Head::is_long(head) || Tail::is_long(tail)
    }

    #[inline(always)]
    fn outside_len((head, tail): &Self::Slot<'_>) -> usize {
        Head::outside_len(head) + Tail::outside_len(tail)
    }

    #[inline(always)]
    fn relocate<'a, 'b>(
        (head, tail): Self::Slot<'a>,
        keep: &mut impl FnMut(&'a [u8]) -> &'b [u8],
    ) -> Self::Slot<'b> {
        (Head::relocate(head, keep), Tail::relocate(tail, keep))
    }

    #[inline(always)]
    unsafe fn read<'a>((head, tail): &'a Self::Slot<'_>) -> Self::Ref<'a> {
        // SAFETY: the caller's promise covers both halves.
        unsafe { (Head::read(head), Tail::read(tail)) }
    }

    #[inline(always)]
    unsafe fn view<'a>((head, tail): &'a Self::Slot<'_>) -> Self::Ref<'a> {
        // SAFETY: the caller's promise covers both halves.
        unsafe { (Head::view(head), Tail::view(tail)) }
    }
}
