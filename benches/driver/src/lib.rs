//! The benchmarks' rows, and what it takes to build, time and compare their sides.

pub mod bench;
pub mod command;
pub mod comparison;
pub mod generated;
pub mod inputs;
pub mod paths;
pub mod program;
pub mod report;
pub mod row;
pub mod rows;
