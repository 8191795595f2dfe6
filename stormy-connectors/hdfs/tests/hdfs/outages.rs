//! The file system is out of reach.

use std::fs;
use std::net::TcpListener;
use std::sync::Arc;
use std::time::Duration;

use stormy::Handle;
use stormy::prelude::*;
use stormy_hdfs::{Directory, HdfsSink};

use crate::eventually;
use crate::feed::{Counts, Feed, assert_each_once, published_ids};
use crate::place::Place;

/// A run that writes as fast as it can.
pub struct Flood {
    pub run: Handle,
    pub counts: Arc<Counts>,
    errors: Collected<String>,
}

impl Flood {
    pub fn start(directory: Directory) -> Self {
        let flood = Self::paused(directory);
        flood.run.resume();
        flood
    }

    fn paused(directory: Directory) -> Self {
        let ((feed, counts), errors) = (Feed::new(0..u64::MAX), Collected::new());
        let topology = topology! {
            spout feed = feed;
            bolt store = HdfsSink::new(directory).sync_every(1_000).rotate_at(256 << 10);
            bolt log = errors.sink();
            feed -> shuffle -> store;
            store.errors -> select(error) -> shuffle -> log;
        };
        topology.control().pause();
        let run = topology
            .drain_deadline(Duration::from_secs(120))
            .start()
            .unwrap();
        Self {
            run,
            counts,
            errors,
        }
    }

    /// Gives how many tuples it had acked.
    #[track_caller]
    pub fn assert_gives_up(self, place: &Place) -> u64 {
        eventually("it gives up", || self.run.is_finished());
        let error = self.run.join().unwrap_err().to_string();
        assert!(
            error.contains(&place.url) && error.contains("outage limit"),
            "{error}"
        );
        assert_eq!(self.errors.take(), [""; 0], "an outage is no tuple's fault");
        self.counts.acked()
    }

    #[track_caller]
    pub fn assert_goes_on(self, place: &Place, acked: u64) {
        eventually("writing goes on", || {
            let (emitted, now) = (self.counts.emitted(), self.counts.acked());
            assert!(emitted < now + 500_000, "tuples pile up");
            now > acked + 10_000
        });
        self.run.stop();
        self.run.join().unwrap();
        assert_each_once(&published_ids(place), self.counts.emitted());
    }
}

#[test]
fn runs_wait_for_a_volume_that_has_gone_unless_it_outlasts_their_limit() {
    let start_and_remove = |place: &Place, seconds| {
        // A sink has finished starting, and making its directory, once it has cleared this away.
        place.put(".store-0-0000000000001-0123456789ab.csv.inprogress", "");
        let directory = Directory::new(&place.url).outage_limit(Duration::from_secs(seconds));
        let flood = Flood::paused(directory);
        eventually("the sink has started", || place.names().is_empty());
        fs::remove_dir(&place.url["file://".len()..]).unwrap();
        flood.run.resume();
        flood
    };
    let (returning, gone) = (Place::on_disk(), Place::on_disk());
    let patient = start_and_remove(&returning, 300);
    assert_eq!(start_and_remove(&gone, 1).assert_gives_up(&gone), 0);
    assert_eq!(patient.counts.acked(), 0);

    fs::create_dir(&returning.url["file://".len()..]).unwrap();
    patient.assert_goes_on(&returning, 0);
}

#[test]
fn a_server_that_never_answers_is_named() {
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("hdfs://{}/orders", silent.local_addr().unwrap());
    let error = Directory::new(&url).check().unwrap_err().to_string();
    assert!(
        error.contains(&url) && error.contains("no answer"),
        "{error}"
    );
}
