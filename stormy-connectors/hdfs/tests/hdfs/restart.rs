//! The server is killed under load. A server takes long to start, so one outage serves all cases.

use std::time::Duration;

use stormy::checkpoint::Store;
use stormy::prelude::*;
use stormy_hdfs::Directory;
use stormy_test_servers::Server;

use crate::checkpoints;
use crate::eventually;
use crate::feed::{assert_each_once, published_ids};
use crate::outages::Flood;
use crate::place::Place;
use crate::spout::{numbers, read_all, spout};
use crate::victim::Victim;

/// More than the spout reads from a DataNode at once.
const LINES: u64 = 300_000;

#[test]
fn runs_ride_out_a_restart_unless_it_outlasts_their_limit() {
    if let Some(url) = Victim::job() {
        Flood::start(url.into()).run.join().unwrap();
        return;
    }
    let server = Server::up("hdfs");
    let [patient, impatient, watched, inbox, kept, lost] =
        [(); 6].map(|()| Place::on_hdfs(server.export("HDFS_URL")));
    inbox.put("numbers", numbers(LINES).join("\n"));
    let writing = Flood::start(Directory::new(&patient.url));
    let giving_up =
        Flood::start(Directory::new(&impatient.url).outage_limit(Duration::from_secs(2)));
    let victim = Victim::spawn(
        "restart::runs_ride_out_a_restart_unless_it_outlasts_their_limit",
        &watched.url,
    );
    eventually("all have published", || {
        [&patient, &impatient, &watched]
            .iter()
            .all(|it| it.visible_names().len() > 1)
    });

    let (seen, mut lines) = (Collected::new(), Vec::<String>::new());
    let reading = topology! {
        spout files = spout(&inbox.url).until_empty();
        bolt keep = seen.sink();
        files -> select(line) -> shuffle -> keep;
    };
    let reading = reading.max_pending(100).start().unwrap();
    eventually("reading has begun", || {
        lines.extend(seen.take());
        !lines.is_empty()
    });
    reading.pause();
    let peak_before = victim.peak_kib();

    let mut store = checkpoints::open(&kept.url).unwrap();
    let brief = Directory::new(&lost.url).outage_limit(Duration::from_secs(1));
    let mut impatient_store = checkpoints::open(brief).unwrap();

    server.kill();
    reading.resume();
    let storing = std::thread::spawn(move || store.write("file", &[b"rain"]).map(|()| store));
    let error = impatient_store
        .write("file", &[b"rain"])
        .unwrap_err()
        .to_string();
    assert!(error.contains("the outage limit"), "{error}");
    let acked_before_giving_up = giving_up.assert_gives_up(&impatient);
    let error = read_all(spout(&inbox.url)).unwrap_err().to_string();
    let expected = format!("cannot reach {}", inbox.url);
    assert!(error.contains(&expected), "{error}");
    let acked = writing.counts.acked();

    server.start();
    writing.assert_goes_on(&patient, acked);
    let mut store = storing.join().unwrap().unwrap();
    assert_eq!(store.read("file").unwrap(), b"rain");

    let published = watched.visible_names().len();
    eventually("the victim goes on", || {
        watched.visible_names().len() > published + 2
    });
    let growth = victim.peak_kib() - peak_before;
    assert!(growth < 16 << 10, "it grew by {growth} KiB");
    drop(victim);

    reading.join().unwrap();
    lines.extend(seen.take());
    assert!(lines == numbers(LINES));
    assert_eq!(inbox.names(), ["_archive/numbers"]);

    let recovered = published_ids_after_recovery(&impatient);
    assert!(recovered.len() as u64 >= acked_before_giving_up);
    assert_each_once(&recovered, recovered.len() as u64);
}

fn published_ids_after_recovery(place: &Place) -> Vec<u64> {
    topology! {
        spout nothing = Iter::new(0..0);
        bolt store = stormy_hdfs::HdfsSink::new(&place.url);
        nothing -> shuffle -> store;
    }
    .run()
    .unwrap();
    published_ids(place)
}
