//! Servers, a faulty network and a load.

mod cluster;
pub mod load;
mod proxy;

use std::time::{Duration, Instant};

use stormy::prelude::*;
use stormy_redis::Redis;
use stormy_redis::redis::{self, FromRedisValue};
use stormy_test_servers::Server;

pub use self::cluster::Cluster;
pub use self::load::Load;
pub use self::proxy::Proxy;

/// A server of the test's own, with its URL.
pub struct Single {
    pub server: Server,
    pub url: String,
}

impl Single {
    pub fn up() -> Self {
        let server = Server::up("redis");
        Self {
            url: server.export("REDIS_URL").to_owned(),
            server,
        }
    }

    pub fn redis(&self) -> Redis {
        Redis::new(&self.url).unwrap()
    }

    #[track_caller]
    pub fn ask<T: FromRedisValue>(&self, command: &str) -> T {
        ask(&self.url, command)
    }
}

/// Runs a command, split at spaces, without the connector.
#[track_caller]
pub fn ask<T: FromRedisValue>(url: &str, command: &str) -> T {
    try_ask(url, command).unwrap()
}

pub fn try_ask<T: FromRedisValue>(url: &str, command: &str) -> redis::RedisResult<T> {
    let words: Vec<_> = command.split(' ').collect();
    redis::Cmd::new()
        .arg(words)
        .query(&mut redis::Client::open(url)?.get_connection()?)
}

#[track_caller]
pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    let started = Instant::now();
    while !holds() {
        assert!(
            started.elapsed() < Duration::from_secs(120),
            "gave up waiting until {what}"
        );
        std::thread::sleep(Duration::from_millis(5));
    }
}

#[track_caller]
pub fn assert_error<T>(
    result: std::result::Result<T, impl std::fmt::Display>,
    parts: &[&str],
) -> String {
    let Err(error) = result else {
        panic!("expected an error holding {parts:?}")
    };
    let error = format!("{error:#}");
    assert!(
        parts.iter().all(|part| error.contains(part)),
        "expected {parts:?} in: {error}"
    );
    error
}

/// The `host:port` of a URL.
pub fn address(url: &str) -> &str {
    url.rsplit(['@', '/']).next().unwrap()
}

/// The `redis` crate's own connection, to check results with.
pub fn plain(url: &str) -> redis::Connection {
    redis::Client::open(url).unwrap().get_connection().unwrap()
}

#[derive(Schema)]
pub struct Pair<K, V> {
    pub key: K,
    pub value: V,
}

/// A spout of the fields `key` and `value`.
pub fn pairs<K: Clone + Send + 'static, V: Clone + Send + 'static>(
    pairs: impl IntoIterator<Item = (K, V)>,
) -> Iter<impl Iterator<Item = Pair<K, V>>, Pair<K, V>> {
    Iter::rows(pairs.into_iter().map(|(key, value)| Pair { key, value }))
}

/// Runs a bolt on `key` and `value` pairs.
macro_rules! store {
    ($bolt:expr, $pairs:expr) => {
        stormy::topology! {
            spout pairs = $crate::support::pairs($pairs);
            bolt store[2] = $bolt;
            pairs -> fields(key) -> store;
        }
        .run()
    };
}

pub(crate) use store;
