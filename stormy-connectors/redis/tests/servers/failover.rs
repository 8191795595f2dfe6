//! Keys and primaries that move, under Cluster and Sentinel.

use std::time::Duration;

use stormy_redis::Redis;
use stormy_redis::redis::Commands;
use stormy_test_servers::Server;

use crate::checkpoints::assert_files_outlast;
use crate::support::{Cluster, Load, ask, assert_error, plain, store, try_ask, wait_until};

#[test]
fn keys_are_stored_on_three_nodes_at_each_stage_of_moving_a_slot() {
    let cluster = Cluster::up();
    let strings = cluster.redis().strings();
    let key = |n: u32| {
        if n < 200 {
            format!("{{hot}}{n}")
        } else {
            n.to_string()
        }
    };
    let source = &cluster.urls[cluster.owner("hot")];
    let mut stage = 0;
    let mut store_and_check = || {
        stage += 1;
        let writes = (0..2_000).map(|n| (key(n / 2), stage * 10 + n % 2));
        store!(strings.store(), writes).unwrap();
        let mut reader = cluster.reader();
        (0..1_000).for_each(|n| assert_eq!(reader.get(key(n)), Ok(stage * 10 + 1)));
    };
    store_and_check();
    cluster.move_slot("hot", &mut store_and_check);
    store_and_check();
    assert!(ask::<String>(source, "INFO errorstats").contains("errorstat_ASK"));
    assert!(
        cluster.urls[..3]
            .iter()
            .all(|url| ask::<u32>(url, "DBSIZE") > 0)
    );
}

#[test]
fn each_write_takes_effect_once_across_resharding_and_a_crashed_primary() {
    let cluster = Cluster::up();
    let load = Load::start(&cluster.redis());
    for _ in 0..3 {
        cluster.move_slot("hot", || std::thread::sleep(Duration::from_millis(20)));
        load.goes_on();
    }
    // This is also the only node that the connector was told of.
    cluster.server.kill_process("node1");
    load.goes_on();
    load.check(|| cluster.reader());
}

struct Sentinels {
    server: Server,
    urls: Vec<String>,
}

impl Sentinels {
    fn up() -> Self {
        let server = Server::up("redis_sentinel");
        let urls = server.export("REDIS_SENTINEL_URLS").split(' ');
        Self {
            urls: urls.map(String::from).collect(),
            server,
        }
    }

    fn redis(&self, service: &str) -> Redis {
        let redis = Redis::sentinel(&self.urls, service).unwrap();
        redis.password(self.server.export("REDIS_PASSWORD"))
    }

    /// The URL of the primary, as the last sentinel knows it.
    fn primary(&self) -> String {
        let (host, port): (String, u16) =
            ask(&self.urls[2], "SENTINEL GET-MASTER-ADDR-BY-NAME stormy");
        format!(
            "redis://:{}@{host}:{port}",
            self.server.export("REDIS_PASSWORD")
        )
    }

    fn replace_primary_under_load(&self, fault: impl FnOnce()) {
        let (old, load) = (self.primary(), Load::start(&self.redis("stormy")));
        assert_files_outlast(&self.redis("stormy"), fault);
        wait_until("the replica takes over", || self.primary() != old);
        load.check(|| plain(&self.primary()));
    }
}

#[test]
fn each_write_takes_effect_once_when_a_sentinel_and_the_primary_crash() {
    let sentinels = Sentinels::up();
    assert_error(
        sentinels.redis("other").connect(),
        &["nothing called \"other\""],
    );
    let as_server = Redis::new(&sentinels.urls[0]).unwrap();
    assert_error(as_server.connect(), &["`Redis::sentinel`"]);
    sentinels.replace_primary_under_load(|| {
        sentinels.server.kill_process("sentinel1");
        sentinels.server.kill_process("node1");
    });
}

/// The old primary goes on taking writes for some seconds, and then forgets them.
#[test]
fn each_write_takes_effect_once_across_a_planned_failover() {
    let sentinels = Sentinels::up();
    let fail_over = || try_ask::<()>(&sentinels.urls[2], "SENTINEL FAILOVER stormy").is_ok();
    sentinels.replace_primary_under_load(|| wait_until("a failover starts", fail_over));
}
