//! Every row, in the order of the results. Each module holds the rows of one subject.

mod checkpoints;
mod cluster;
mod compile;
mod dashboard;
mod executor;
mod hdfs;
mod jobs;
mod kafka;
mod redis;
mod windows;
mod word_count;

use crate::row::Row;

const SUBJECTS: &[&[Row]] = &[
    word_count::ROWS,
    executor::ROWS,
    jobs::ROWS,
    checkpoints::ROWS,
    windows::ROWS,
    dashboard::ROWS,
    kafka::ROWS,
    redis::ROWS,
    hdfs::ROWS,
    cluster::ROWS,
    compile::ROWS,
];

pub fn all() -> impl Iterator<Item = &'static Row> {
    SUBJECTS.iter().copied().flatten()
}
