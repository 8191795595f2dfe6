//! Checkpoints kept in Redis.

use std::time::Duration;

use stormy::checkpoint::Store;
use stormy::prelude::*;
use stormy_redis::{Redis, RedisStore};

use crate::support::{Cluster, Proxy, Single, assert_error, wait_until};

pub fn open(redis: &Redis) -> Result<RedisStore> {
    let topology = topology! {
        spout nothing = Iter::new(0..0);
        bolt print = Print::new();
        nothing -> shuffle -> print;
    };
    let mut store = redis.checkpoints("orders")?;
    store.open(&topology.control()).map(|()| store)
}

/// Writes a file of several chunks before `fault` and one after it, and reads both in a new run.
pub fn assert_files_outlast(redis: &Redis, fault: impl FnOnce()) {
    let mut large = vec![0; 3 << 20];
    fastrand::Rng::with_seed(1).fill(&mut large);
    let pieces: [&[u8]; 4] = [b"head", b"", &large, b"tail"];
    let mut store = open(redis).unwrap();
    store.write("before", &pieces).unwrap();
    fault();
    store.write("after", &pieces).unwrap();
    drop(store);

    let mut store = open(redis).unwrap();
    assert_eq!(store.list().unwrap().len(), 2);
    for name in ["before", "after"] {
        assert!(store.read(name).unwrap() == pieces.concat());
        store.remove(name).unwrap();
    }
}

#[test]
fn files_outlast_a_restart_of_the_server_and_leave_no_keys() {
    let single = Single::up();
    std::thread::scope(|scope| {
        assert_files_outlast(&single.redis(), || {
            single.server.kill();
            scope.spawn(|| single.server.start());
        });
    });
    assert_eq!(
        single.ask::<Vec<String>>("KEYS *"),
        ["stormy:checkpoints:{orders}"]
    );

    let mut store = open(&single.redis().outage_limit(Duration::from_millis(200))).unwrap();
    single.ask::<()>("FLUSHALL");
    assert_error(store.list(), &["lost its data"]);
    single.server.kill();
    assert_error(store.list(), &["unavailable for more than 200ms"]);
}

#[test]
fn files_outlast_resharding_and_a_crashed_primary() {
    let cluster = Cluster::up();
    let redis = Redis::cluster(&cluster.urls).unwrap();
    assert_files_outlast(&redis, || {
        cluster.move_slot("orders", || {});
        let primary = format!("node{}", cluster.owner("orders") + 1);
        cluster.server.kill_process(&primary);
    });
    let shown = redis.checkpoints("orders").unwrap();
    assert!(!format!("{shown} {shown:?}").contains("secret"));
}

#[test]
fn a_live_run_keeps_the_store_and_a_stalled_one_is_fenced() {
    let single = Single::up();
    let proxy = Proxy::before(&single.url);
    let mut first = open(&Redis::new(&proxy.url).unwrap()).unwrap();
    first.write("whole", &[b"rain"]).unwrap();
    assert_error(
        open(&single.redis()),
        &["another copy of this topology is using it"],
    );

    proxy.stall_after(3 << 19);
    let stalled = std::thread::spawn(move || first.write("torn", &[&vec![0; 3 << 20]]));
    wait_until("a chunk is stored", || single.ask::<u32>("DBSIZE") == 3);
    let mut second = open(&single.redis()).unwrap();
    proxy.stall_after(usize::MAX);
    assert_error(stalled.join().unwrap(), &["took it over"]);

    assert_eq!(second.list().unwrap(), ["whole"]);
    assert_eq!(single.ask::<u32>("DBSIZE"), 2);
    assert_error(open(&single.redis()), &["is using it"]);
}
