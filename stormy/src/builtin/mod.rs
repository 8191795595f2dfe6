//! Ready-made spouts and sinks.

mod collect;
mod iter;
mod lines;
mod print;
mod sort;

pub use collect::{Collect, Collected};
pub use iter::{Item, Iter};
pub use lines::{Lines, LinesOutput};
pub use print::Print;
pub use sort::{Sort, SortKey, SortKeyPart};
