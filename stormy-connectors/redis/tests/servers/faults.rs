//! One server that crashes, stalls, fills up or is cut off, under load.

use std::fs;
use std::time::Duration;

use stormy::Ending;
use stormy_redis::Redis;
use stormy_redis::redis::{TypedCommands, pipe};

use crate::support::{Load, Proxy, Single, address, assert_error, plain, store, wait_until};

#[test]
fn each_write_takes_effect_once_across_crashes_of_the_server() {
    let single = Single::up();
    let load = Load::start(&single.redis());
    for _ in 0..3 {
        single.server.kill();
        single.server.start();
        load.goes_on();
    }
    load.check(|| plain(&single.url));
}

#[test]
fn a_write_that_a_crash_tore_in_the_log_does_not_come_back_with_the_next_crash() {
    let single = Single::up();
    let mut connection = single.redis().connect().unwrap();
    let mut add_one = || connection.incr("count", 1).unwrap();
    assert_eq!([add_one(), add_one()], [1, 2]);

    single.server.kill();
    let log = "server/appendonlydir/appendonly.aof.1.incr.aof";
    let log = single.server.dir().join(log);
    let whole = fs::read(&log).unwrap();
    fs::write(&log, whole.strip_suffix(b"EXEC\r\n").unwrap()).unwrap();
    single.server.start();
    assert_eq!(add_one(), 2);

    single.server.kill();
    single.server.start();
    assert_eq!(add_one(), 3);
}

#[test]
fn each_write_takes_effect_once_across_cut_connections() {
    let single = Single::up();
    let proxy = Proxy::before(&single.url);
    proxy.cut_at_random(1, 60_000);
    let load = Load::start(&Redis::new(&proxy.url).unwrap());
    wait_until("many connections are cut", || {
        proxy.cuts() >= 40 || load.run.is_finished()
    });
    load.check(|| plain(&single.url));
}

#[test]
fn each_write_takes_effect_once_when_the_server_outwaits_the_time_out() {
    let single = Single::up();
    let load = Load::start(&single.redis().timeout(Duration::from_secs(2)));
    single.ask::<()>("CLIENT PAUSE 3000 WRITE");
    load.check(|| plain(&single.url));
}

#[test]
fn writes_wait_while_the_server_is_full_or_short_of_replicas() {
    let single = Single::up();
    let load = Load::start(&single.redis());
    let faults = [
        ("maxmemory", "OOM"),
        ("min-replicas-to-write", "NOREPLICAS"),
    ];
    for (setting, refusal) in faults {
        single.ask::<()>(&format!("CONFIG SET {setting} 1"));
        wait_until("a write is refused", || {
            single.ask::<String>("INFO errorstats").contains(refusal)
        });
        single.ask::<()>(&format!("CONFIG SET {setting} 0"));
        load.goes_on();
    }
    load.check(|| plain(&single.url));
}

#[test]
fn an_outage_past_the_limit_ends_the_run_naming_the_server() {
    let single = Single::up();
    let load = Load::start(&single.redis().outage_limit(Duration::from_millis(300)));
    single.server.kill();
    assert_error(
        load.join(),
        &[address(&single.url), "unavailable for more than 300ms"],
    );
}

#[test]
fn a_cancel_ends_the_wait_for_a_dead_server() {
    let single = Single::up();
    let load = Load::start(&single.redis());
    single.server.kill();
    load.run.control().cancel();
    match load.join() {
        // No task had met the outage yet.
        Ok(report) => assert_eq!(report.ending, Ending::Cancelled),
        unwritten => _ = assert_error(unwritten, &["aborted", address(&single.url)]),
    }
}

#[test]
fn no_key_is_left_without_its_expiry_wherever_the_connection_is_cut() {
    let single = Single::up();
    let proxy = Proxy::before(&single.url);
    // With no second attempt, each run leaves what a process that died at the cut would.
    let redis = Redis::new(&proxy.url).unwrap().outage_limit(Duration::ZERO);
    let (minute, numbers) = (Duration::from_secs(60), || (0..500).map(|n| (n, n)));
    proxy.cut_at_random(2, 8_000);
    for round in 0..10 {
        let strings = redis
            .strings()
            .prefix(&format!("string{round}:"))
            .expire(minute);
        let hash = redis.hash(&format!("hash{round}")).expire_whole(minute);
        let lists = redis
            .lists()
            .prefix(&format!("list{round}:"))
            .expire(minute);
        let outcomes = [
            store!(strings.store(), numbers()),
            store!(hash.store(), numbers()),
            store!(lists.store(), numbers()),
        ];
        for error in outcomes.into_iter().filter_map(Result::err) {
            assert!(error.to_string().contains("unavailable"), "{error}");
        }
    }
    assert!(proxy.cuts() > 0);

    let keys: Vec<String> = single.ask("KEYS *");
    for kind in ["string", "hash", "list"] {
        assert!(
            keys.iter().any(|key| key.starts_with(kind)),
            "no {kind} was written"
        );
    }
    let mut lifetimes = pipe();
    keys.iter().for_each(|key| _ = lifetimes.ttl(key));
    let lifetimes: Vec<i64> = lifetimes.query(&mut plain(&single.url)).unwrap();
    assert!(!lifetimes.contains(&-1));
}
