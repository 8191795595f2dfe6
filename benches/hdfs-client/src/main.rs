//! Reads or writes files on HDFS, with stormy's connector or with a bare loop on the same library.

mod orders;
mod read;
mod write;

use stormy::Result;

const USAGE: &str = "usage: hdfs-client fill | read SIDE | write SIDE RECORDS RECORDS_PER_SYNC, with stormy or loop";

fn main() -> Result<()> {
    let url = &std::env::var("HDFS_URL")?;
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["fill"] => read::fill(url),
        ["read", side] => read::run(url, side),
        ["write", side, count, per_sync] => {
            write::run(url, side, count.parse()?, per_sync.parse()?)
        }
        _ => Err(USAGE.into()),
    }
}
