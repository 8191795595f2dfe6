//! Every row, in the order of the results. Each module holds the rows of one subject.

use crate::row::Row;

const SUBJECTS: &[&[Row]] = &[];

pub fn all() -> impl Iterator<Item = &'static Row> {
    SUBJECTS.iter().copied().flatten()
}
