//! Storm's model for Rust.
