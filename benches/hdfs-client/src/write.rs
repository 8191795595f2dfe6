//! Writes orders to one HDFS file, syncing as often on either side, with the sink or with a bare
//! loop on the same library. It prints millions of records a second, and then a digest of the file.
//!
//! The clock stops when the last record is known to be on disk. Closing the file is left out:
//! whenever the NameNode has not yet heard from the DataNode, the library sleeps for half a second.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::{OnceLock, mpsc};
use std::thread;
use std::time::Instant;

use bytes::Bytes;
use hdfs_native::{ClientBuilder, WriteOptions, sync};
use stormy::prelude::*;
use stormy_hdfs::{Delimited, HdfsSink};
use tokio::runtime;

use crate::USAGE;
use crate::orders::{Order, orders, times, write_order};

const FOLDER: &str = "/hdfs-sink";

/// Emits each order as a tracked message.
#[spout(output(id: u64, member: u32, cents: u32, created: str), id = u64)]
struct Orders<'a, I: Iterator<Item = Order<'a>>> {
    orders: I,
    all_acked: &'a OnceLock<Instant>,
}

impl<'a, I: Iterator<Item = Order<'a>>> Spout for Orders<'a, I> {
    fn next_tuple(&mut self, out: &mut Output<Self>) -> Result<Next> {
        let Some(it) = self.orders.next() else {
            return Ok(Next::Done);
        };
        out.emit_tracked(it.id, (it.id, it.member, it.cents, it.created));
        Ok(Next::More)
    }

    fn close(&mut self) -> Result<()> {
        self.all_acked.get_or_init(Instant::now);
        Ok(())
    }
}

fn sink(url: &str, count: u64, times: &[String], per_sync: usize) -> Result<Instant> {
    let all_acked = OnceLock::new();
    topology! {
        spout orders = Orders { orders: orders(count, times), all_acked: &all_acked };
        bolt store = HdfsSink::new(format!("{url}{FOLDER}"))
            .format(Delimited::new('|'))
            .sync_every(per_sync);
        orders -> shuffle -> store;
    }
    .run()?;
    Ok(*all_acked.get().ok_or("the spout was never closed")?)
}

/// Makes the next records on one thread while another does all the I/O, and checks no value for
/// quoting.
fn bare_loop(url: &str, count: u64, times: &[String], per_sync: usize) -> Result<Instant> {
    let runtime = runtime::Builder::new_current_thread()
        .enable_all()
        .build()?;
    thread::scope(|scope| {
        let (batches, queue) = mpsc::sync_channel(1);
        scope.spawn(move || {
            let mut orders = orders(count, times);
            loop {
                let mut batch = Vec::with_capacity(per_sync * 48);
                for order in orders.by_ref().take(per_sync) {
                    write_order(&order, &mut batch);
                }
                if batch.is_empty() || batches.send(Bytes::from(batch)).is_err() {
                    return;
                }
            }
        });
        runtime.block_on(async move {
            let client = ClientBuilder::new().with_url(url).build()?;
            let path = format!("{FOLDER}/orders");
            let mut file = client.create(&path, WriteOptions::default()).await?;
            for batch in queue {
                file.write_bytes(batch).await?;
                file.hsync().await?;
            }
            let all_synced = Instant::now();
            file.close().await?;
            Ok(all_synced)
        })
    })
}

pub fn run(url: &str, side: &str, count: u64, per_sync: usize) -> Result<()> {
    let server = sync::ClientBuilder::new().with_url(url).build()?;
    server.delete(FOLDER, true)?;
    let times = times();

    let started = Instant::now();
    let ended = match side {
        "stormy" => sink(url, count, &times, per_sync)?,
        "loop" => bare_loop(url, count, &times, per_sync)?,
        _ => return Err(USAGE.into()),
    };
    println!("{}", count as f64 / 1e6 / (ended - started).as_secs_f64());

    for file in server.list_status(FOLDER, false)? {
        let bytes = server.read(&file.path)?.read_range(0, file.length)?;
        let digest = BuildHasherDefault::<DefaultHasher>::default().hash_one(&bytes);
        println!("{} bytes, digest {digest:x}", bytes.len());
    }
    Ok(())
}
