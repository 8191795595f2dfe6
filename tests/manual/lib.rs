//! Compiles and runs the code in the manual.

#[cfg(doctest)]
#[doc = include_str!("../../docs/dsl.md")]
mod dsl {}

#[cfg(doctest)]
#[doc = include_str!("../../docs/guarantees.md")]
mod guarantees {}
