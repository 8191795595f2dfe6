use stormy_redis::Redis;
use stormy_redis::redis::cluster::{ClusterClient, ClusterConnection};
use stormy_test_servers::Server;

use super::{address, ask, try_ask};

/// A cluster of the test's own. Nodes 0 to 2 start as the primaries.
pub struct Cluster {
    pub server: Server,
    pub urls: Vec<String>,
}

impl Cluster {
    pub fn up() -> Self {
        let server = Server::up("redis_cluster");
        let urls = server
            .export("REDIS_CLUSTER_URLS")
            .split(' ')
            .map(String::from)
            .collect();
        Self { server, urls }
    }

    pub fn redis(&self) -> Redis {
        Redis::new(&self.urls[0]).unwrap()
    }

    /// The `redis` crate's own client, to check results with.
    pub fn reader(&self) -> ClusterConnection {
        let live = self
            .urls
            .iter()
            .filter(|url| try_ask::<()>(url, "PING").is_ok());
        ClusterClient::new(live.map(String::as_str))
            .unwrap()
            .get_connection()
            .unwrap()
    }

    /// Which of the first primaries serves `key`.
    pub fn owner(&self, key: &str) -> usize {
        (0..3)
            .find(|&node| try_ask::<()>(&self.urls[node], &format!("EXISTS {key}")).is_ok())
            .unwrap()
    }

    /// Moves the slot of `key` to the next primary as `redis-cli` would, calling `between`
    /// after each few keys.
    pub fn move_slot(&self, key: &str, mut between: impl FnMut()) {
        let owner = self.owner(key);
        let [from, to, other] = [0, 1, 2].map(|step| self.urls[(owner + step) % 3].as_str());
        let slot: u16 = ask(from, &format!("CLUSTER KEYSLOT {key}"));
        let [from_id, to_id] = [from, to].map(|url| ask::<String>(url, "CLUSTER MYID"));
        ask::<()>(to, &format!("CLUSTER SETSLOT {slot} IMPORTING {from_id}"));
        ask::<()>(from, &format!("CLUSTER SETSLOT {slot} MIGRATING {to_id}"));

        // The nodes speak TLS to each other.
        let port: Vec<String> = ask(to, "CONFIG GET tls-port");
        let password = to
            .strip_prefix("redis://:")
            .unwrap()
            .trim_end_matches(address(to));
        let target = format!(
            "127.0.0.1 {}  0 60000 AUTH {}",
            port[1],
            password.trim_end_matches('@')
        );
        loop {
            let keys: Vec<String> = ask(from, &format!("CLUSTER GETKEYSINSLOT {slot} 50"));
            if keys.is_empty() {
                break;
            }
            ask::<()>(from, &format!("MIGRATE {target} KEYS {}", keys.join(" ")));
            between();
        }
        for url in [to, from, other] {
            ask::<()>(url, &format!("CLUSTER SETSLOT {slot} NODE {to_id}"));
        }
    }
}
