//! Typed tuples: fields, the schemas made of them, and how both are stored, hashed and shown.

pub(crate) mod codec;
pub(crate) mod field;
pub(crate) mod hash;
#[doc(hidden)]
pub(crate) mod inspect;
pub(crate) mod matching;
pub(crate) mod plain;
pub(crate) mod schema;
pub(crate) mod serialize;
pub(crate) mod shape;
pub(crate) mod text;
pub(crate) mod wire;
