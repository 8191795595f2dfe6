//! Compiles and runs the code in the manual.

#[cfg(doctest)]
#[doc = include_str!("../../docs/dsl.md")]
mod dsl {}

#[cfg(doctest)]
#[doc = include_str!("../../docs/guarantees.md")]
mod guarantees {}

#[cfg(doctest)]
#[doc = include_str!("../../docs/state.md")]
mod state {}

#[cfg(doctest)]
#[doc = include_str!("../../docs/time.md")]
mod time {}

#[cfg(doctest)]
#[doc = include_str!("../../docs/testing.md")]
mod testing {}

#[cfg(doctest)]
#[doc = include_str!("../../docs/operating.md")]
mod operating {}

#[cfg(doctest)]
#[doc = include_str!("../../docs/tutorial.md")]
mod tutorial {}

#[cfg(doctest)]
#[doc = include_str!("../../README.md")]
mod readme {}
