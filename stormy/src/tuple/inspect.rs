//! Shows and weighs a field by whichever traits its type happens to have.
//!
//! Generated code calls these methods on `&Probe(&field)`. Method lookup tries the impl with the
//! bound first, and reaches the fallback by borrowing once more.

use std::any::Any;
use std::fmt::Debug;

use serde::Serialize;

/// What back-pressure charges for a value that owns memory and cannot be measured.
const UNKNOWN_WEIGHT: usize = 8 << 10;

pub struct Probe<'a, T>(pub &'a T);

pub trait ShowDebug<'a> {
    fn shown(&self) -> &'a dyn Debug;
}

impl<'a, T: Debug> ShowDebug<'a> for Probe<'a, T> {
    fn shown(&self) -> &'a dyn Debug {
        self.0
    }
}

pub trait ShowOpaque<'a> {
    fn shown(&self) -> &'a dyn Debug {
        &..
    }
}

impl<'a, T> ShowOpaque<'a> for &Probe<'a, T> {}

pub trait WeighSerialized {
    fn weight(&self) -> usize;
}

impl<T: Serialize + 'static> WeighSerialized for Probe<'_, T> {
    #[inline(always)]
    fn weight(&self) -> usize {
        known_weight(self.0)
            .or_else(|| postcard::experimental::serialized_size(self.0).ok())
            .unwrap_or(UNKNOWN_WEIGHT)
    }
}

pub trait WeighOpaque {
    fn weight(&self) -> usize;
}

impl<T: 'static> WeighOpaque for &Probe<'_, T> {
    #[inline(always)]
    fn weight(&self) -> usize {
        opaque_weight(self.0)
    }
}

#[inline(always)]
fn known_weight<T: 'static>(value: &T) -> Option<usize> {
    let any: &dyn Any = value;
    (!std::mem::needs_drop::<T>())
        .then_some(0)
        .or_else(|| any.downcast_ref().map(String::capacity))
        .or_else(|| any.downcast_ref().map(Vec::<u8>::capacity))
}

/// The weight of a value where nothing is known of its traits.
#[inline(always)]
pub(super) fn opaque_weight<T: 'static>(value: &T) -> usize {
    known_weight(value).unwrap_or(UNKNOWN_WEIGHT)
}
