//! The executor, through the public API.
//!
//! Tests wait for events and never for time, except where a wait can only make a fault easier to see.

mod asynchronous;
mod back_pressure;
mod blocking;
mod errors;
mod examples;
mod fields;
mod groupings;
mod holding;
mod lifecycle;
mod lines;
mod metrics;
mod random;
mod stopping;
mod support;
mod time_outs;
mod tracking;
