//! Which server holds which key.

use std::collections::HashMap;
use std::ops::{Index, IndexMut};
use std::time::{Duration, Instant};

use redis::cluster_routing::Slot;
use redis::{ConnectionAddr, Value, cmd, from_redis_value};

use super::node::{Node, Role, Setback};
use crate::Redis;

/// How soon a healthy client learns of new replicas and of a primary that was replaced.
const REFRESH_INTERVAL: Duration = Duration::from_secs(5);

/// A server's place in [`Servers`].
pub(super) type NodeId = usize;

/// The data servers met so far, and the keys that each one serves.
pub(super) struct Servers {
    nodes: Vec<Node>,
    layout: Layout,
    /// The server to ask first about the layout: the last that answered.
    informant: usize,
    refreshed: Instant,
}

enum Layout {
    Single,
    Sentinel {
        service: String,
        sentinels: Vec<Node>,
        primary: NodeId,
    },
    Cluster {
        owners: HashMap<Slot, NodeId>,
    },
}

impl Servers {
    /// Learns the layout from the first seed that answers.
    pub fn discover(redis: &Redis) -> Result<Self, Setback> {
        let mut servers = Self {
            nodes: Vec::new(),
            layout: Layout::Single,
            informant: 0,
            refreshed: Instant::now(),
        };
        if let Some(service) = redis.service.clone() {
            let sentinels = redis.seeds.iter().cloned().map(Node::new).collect();
            servers.layout = Layout::Sentinel {
                service,
                sentinels,
                primary: 0,
            };
        } else {
            for seed in &redis.seeds {
                servers.id_of(redis, seed.addr().clone());
            }
            servers.ask_in_turn(servers.nodes.len(), |servers, id| {
                servers.meet_seed(redis, id)
            })?;
        }
        servers.refresh(redis)?;
        Ok(servers)
    }

    fn meet_seed(&mut self, redis: &Redis, id: NodeId) -> Result<(), Setback> {
        let unfit = match self[id].role(redis)? {
            Role::ClusterNode => {
                self.layout = Layout::Cluster {
                    owners: HashMap::new(),
                };
                return Ok(());
            }
            Role::Sentinel => "it is a sentinel; use `Redis::sentinel`",
            _ if self.nodes.len() > 1 => "it is not part of a cluster, so give only its own URL",
            _ => return Ok(()),
        };
        Err(self[id].setback(unfit.into()))
    }

    pub fn is_cluster(&self) -> bool {
        matches!(self.layout, Layout::Cluster { .. })
    }

    pub fn owner(&self, key: &[u8]) -> NodeId {
        match &self.layout {
            Layout::Single => 0,
            Layout::Sentinel { primary, .. } => *primary,
            // Any node can tell what has become of a slot with no known owner.
            Layout::Cluster { owners } => owners
                .get(&Slot::for_key(key))
                .copied()
                .unwrap_or(self.informant),
        }
    }

    /// One slot of each primary; of a single server, none.
    pub fn slot_per_primary(&self) -> Vec<Slot> {
        let Layout::Cluster { owners } = &self.layout else {
            return Vec::new();
        };
        let slots: HashMap<_, _> = owners.iter().map(|(&slot, &owner)| (owner, slot)).collect();
        slots.into_values().collect()
    }

    /// The slot and server that a MOVED or ASK reply from `from` names.
    pub fn redirection(&mut self, redis: &Redis, from: NodeId, to: &str) -> Option<(Slot, NodeId)> {
        let (slot, address) = to.split_once(' ')?;
        let (host, port) = address.rsplit_once(':')?;
        Some((
            Slot::new(slot.parse().ok()?)?,
            self.named_by(redis, from, host, port.parse().ok()?),
        ))
    }

    pub fn reassign(&mut self, slot: Slot, owner: NodeId) {
        if let Layout::Cluster { owners } = &mut self.layout {
            owners.insert(slot, owner);
        }
    }

    pub fn is_due_for_refresh(&self) -> bool {
        !matches!(self.layout, Layout::Single) && self.refreshed.elapsed() > REFRESH_INTERVAL
    }

    /// Asks for the layout again. If nobody answers, the old one stands.
    pub fn refresh(&mut self, redis: &Redis) -> Result<(), Setback> {
        let result = match &self.layout {
            Layout::Single => Ok(()),
            Layout::Sentinel { sentinels, .. } => self
                .ask_in_turn(sentinels.len(), |servers, id| {
                    servers.ask_sentinel(redis, id)
                }),
            Layout::Cluster { .. } => self.ask_in_turn(self.nodes.len(), |servers, id| {
                servers.ask_cluster(redis, id)
            }),
        };
        self.refreshed = Instant::now();
        result
    }

    /// Turns to another informant, as one that is cut off from the rest keeps an old view.
    pub fn doubt_informant(&mut self) {
        let count = match &self.layout {
            Layout::Sentinel { sentinels, .. } => sentinels.len(),
            _ => self.nodes.len(),
        };
        self.informant = (self.informant + 1) % count;
    }

    fn ask_in_turn(
        &mut self,
        count: usize,
        ask: impl Fn(&mut Self, usize) -> Result<(), Setback>,
    ) -> Result<(), Setback> {
        let mut result = Ok(());
        for id in (self.informant..count).chain(0..self.informant) {
            result = ask(self, id);
            if result.is_ok() {
                self.informant = id;
                break;
            }
        }
        result
    }

    fn ask_sentinel(&mut self, redis: &Redis, index: usize) -> Result<(), Setback> {
        let Layout::Sentinel {
            service, sentinels, ..
        } = &mut self.layout
        else {
            return Ok(());
        };
        let (service, sentinel) = (service.as_str(), &mut sentinels[index]);
        let question = |topic| cmd("SENTINEL").arg(topic).arg(service).take();
        // Replicas are counted first: if a failover ends between the two questions, the count
        // is then too high for the new primary, and never too low for the old one.
        let replicas = sentinel.query::<Vec<HashMap<String, String>>>(redis, &question("REPLICAS"));
        let Some((host, port)) = sentinel.query(redis, &question("GET-MASTER-ADDR-BY-NAME"))?
        else {
            return Err(
                sentinel.setback(format!("the sentinel watches nothing called {service:?}"))
            );
        };
        let healthy = replicas?.into_iter().filter(|replica| {
            replica
                .get("master-link-status")
                .is_some_and(|link| link == "ok")
                && replica
                    .get("flags")
                    .is_some_and(|flags| !flags.contains("s_down"))
        });

        let id = self.id_of(redis, redis.address(host, port));
        if !matches!(self[id].role(redis)?, Role::Primary) {
            return Err(self[id].setback("a sentinel names it, but it is not a primary".into()));
        }
        self[id].replicas = healthy.count();
        if let Layout::Sentinel { primary, .. } = &mut self.layout {
            *primary = id;
        }
        Ok(())
    }

    fn ask_cluster(&mut self, redis: &Redis, informant: NodeId) -> Result<(), Setback> {
        let ranges: Vec<Vec<Value>> = self[informant].query(redis, cmd("CLUSTER").arg("SLOTS"))?;
        let mut owners = HashMap::new();
        for range in ranges {
            let Some((first, last, members)) = self.read_slot_range(redis, informant, range) else {
                return Err(self[informant].setback("its list of slots cannot be read".into()));
            };
            self[members[0]].replicas = members.len() - 1;
            owners.extend(
                (first..=last)
                    .filter_map(Slot::new)
                    .map(|slot| (slot, members[0])),
            );
        }
        if owners.is_empty() {
            return Err(self[informant].setback("its cluster serves no slots".into()));
        }
        self.layout = Layout::Cluster { owners };
        Ok(())
    }

    /// A first and last slot, and their primary followed by its healthy replicas.
    fn read_slot_range(
        &mut self,
        redis: &Redis,
        informant: NodeId,
        range: Vec<Value>,
    ) -> Option<(u16, u16, Vec<NodeId>)> {
        let mut range = range.into_iter();
        let first = from_redis_value(range.next()?).ok()?;
        let last = from_redis_value(range.next()?).ok()?;
        let members = range.map(|member| {
            let mut member = member.into_sequence().ok()?.into_iter();
            let host: Option<String> = from_redis_value(member.next()?).ok()?;
            let port = from_redis_value(member.next()?).ok()?;
            Some(self.named_by(redis, informant, &host.unwrap_or_default(), port))
        });
        let members: Vec<_> = members.collect::<Option<_>>()?;
        (!members.is_empty()).then_some((first, last, members))
    }

    /// An empty host stands for the informant's own.
    fn named_by(&mut self, redis: &Redis, informant: NodeId, host: &str, port: u16) -> NodeId {
        let host = match self[informant].address() {
            ConnectionAddr::Tcp(own, _) | ConnectionAddr::TcpTls { host: own, .. }
                if host.is_empty() =>
            {
                own
            }
            _ => host,
        };
        self.id_of(redis, redis.address(host.to_owned(), port))
    }

    fn id_of(&mut self, redis: &Redis, address: ConnectionAddr) -> NodeId {
        self.nodes
            .iter()
            .position(|node| *node.address() == address)
            .unwrap_or_else(|| {
                self.nodes.push(Node::new(redis.data_server(address)));
                self.nodes.len() - 1
            })
    }
}

impl Index<NodeId> for Servers {
    type Output = Node;

    fn index(&self, id: NodeId) -> &Node {
        &self.nodes[id]
    }
}

impl IndexMut<NodeId> for Servers {
    fn index_mut(&mut self, id: NodeId) -> &mut Node {
        &mut self.nodes[id]
    }
}
