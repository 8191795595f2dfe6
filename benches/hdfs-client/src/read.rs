//! Reads the lines of a folder's files and archives them, with the spout or with a bare loop on the same
//! library. It prints millions of lines a second, and then their tally.

use std::time::Instant;

use hdfs_native::WriteOptions;
use hdfs_native::sync::{Client, ClientBuilder};
use stormy::prelude::*;
use stormy_hdfs::HdfsSpout;
use workloads::jobs::digest;
use workloads::source::print_rate;
use workloads::tally::{self, Tally};

use crate::USAGE;
use crate::orders::{orders, times, write_order};

const FOLDER: &str = "/hdfs-spout";
const FILES: u64 = 4;
const LINES_PER_FILE: u64 = 2_000_000;

/// Where each file waits, and where it is archived.
fn paths() -> impl Iterator<Item = [String; 2]> {
    (0..FILES).map(|file| ["", "/_archive"].map(|folder| format!("{FOLDER}{folder}/{file}.log")))
}

fn connect(url: &str) -> Result<Client> {
    Ok(ClientBuilder::new().with_url(url).build()?)
}

/// Writes the files into the archive, dated so long ago that the spout takes them as settled.
pub fn fill(url: &str) -> Result<()> {
    let (server, times) = (connect(url)?, times());
    let mut orders = orders(FILES * LINES_PER_FILE, &times);
    for [_, path] in paths() {
        let mut text = Vec::new();
        let some = orders.by_ref().take(LINES_PER_FILE as usize);
        some.for_each(|order| write_order(&order, &mut text));
        let mut file = server.create(&path, WriteOptions::default().overwrite(true))?;
        file.write_bytes(text.into())?;
        file.close()?;
        server.set_times(&path, 1, 1)?;
    }
    Ok(())
}

/// Depends on the line's place, its length and its last eight bytes.
#[inline]
fn line_digest(number: u64, line: &str) -> u64 {
    let end = line.as_bytes().last_chunk().copied().unwrap_or_default();
    digest(number << 8 | line.len() as u64, u64::from_le_bytes(end))
}

#[bolt(input(line: str, number: u64))]
struct Total<'a>(&'a mut Tally);

impl Bolt for Total<'_> {
    fn execute(&mut self, input: Input<Self>, _: &mut Output<Self>) -> Result<()> {
        self.0.add(line_digest(input.number, input.line));
        Ok(())
    }
}

fn spout(url: &str, tally: &mut Tally) -> Result<()> {
    topology! {
        spout lines = HdfsSpout::new(format!("{url}{FOLDER}")).until_empty();
        bolt total = Total(tally);
        lines -> shuffle -> total;
    }
    .run()?;
    Ok(())
}

/// The library reads ahead on its own threads. The loop checks that the text is UTF-8, and saves no positions.
fn bare_loop(url: &str, tally: &mut Tally) -> Result<()> {
    let server = connect(url)?;
    for [path, archived] in paths() {
        let file = server.read(&path)?;
        let (mut unread, mut number) = (Vec::new(), 0);
        for bytes in file.read_range_stream(0, file.file_length()) {
            unread.extend_from_slice(&bytes?);
            let whole = memchr::memrchr(b'\n', &unread).map_or(0, |last| last + 1);
            let (text, mut start) = (str::from_utf8(&unread[..whole])?, 0);
            for end in memchr::memchr_iter(b'\n', text.as_bytes()) {
                number += 1;
                tally.add(line_digest(number, &text[start..end]));
                start = end + 1;
            }
            unread.drain(..whole);
        }
        server.rename(&path, &archived, false)?;
    }
    Ok(())
}

pub fn run(url: &str, side: &str) -> Result<()> {
    let read = match side {
        "stormy" => spout,
        "loop" => bare_loop,
        _ => return Err(USAGE.into()),
    };
    let server = connect(url)?;
    paths().try_for_each(|[path, archived]| server.rename(&archived, &path, false))?;

    let (mut tally, started) = (Tally::default(), Instant::now());
    read(url, &mut tally)?;
    print_rate(FILES * LINES_PER_FILE, started.elapsed());
    tally::print(&[tally]);
    Ok(())
}
