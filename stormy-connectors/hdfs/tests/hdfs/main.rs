//! Topologies run against the local disk and, with the feature `server-tests`, against HDFS.

/// Makes two tests of each function, one for each file system.
macro_rules! on_both {
    ($($test:ident),+ $(,)?) => {
        mod on_disk {
            $(#[test]
            fn $test() {
                super::$test(&crate::place::Place::on_disk());
            })+
        }

        #[cfg(feature = "server-tests")]
        mod on_hdfs {
            $(#[test]
            fn $test() {
                super::$test(&crate::place::Place::on_hdfs(&stormy_test_servers::shared("HDFS_URL")));
            })+
        }
    };
}

mod checkpoints;
mod crashes;
mod exact;
mod feed;
mod outages;
mod place;
#[cfg(feature = "server-tests")]
mod restart;
mod sink;
mod spout;
mod victim;

use std::time::{Duration, Instant};

#[track_caller]
fn eventually(what: &str, mut condition: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(120);
    while !condition() {
        assert!(Instant::now() < deadline, "it never happened that {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}
