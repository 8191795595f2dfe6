//! Redis's data structures, each of which makes the bolts that write and read it.
//!
//! The bolts of one structure agree on where a tuple's `key` is kept. Under a plural name
//! ([`Strings`], [`Lists`], [`Sets`], [`HyperLogLogs`]) it names a Redis key. Under a singular
//! one ([`Hash`](struct@Hash), [`Set`], [`SortedSet`], [`Geo`]) it names a member of one Redis key.
//!
//! Only the type of a lookup's value has to be given, as in `lookup::<_, u64>()`. The other
//! types are inferred from the edge.

use std::time::Duration;

use stormy::{KeyField, SerializeField, SerializeSchema};

use crate::bolts::template::Repeats::{Accumulate, Harmless, Replace};
use crate::bolts::template::{Expiry, Layout, Place};
use crate::bolts::{Add, AddMember, Filter, Lookup, LookupPosition, Pop, Store, StorePosition};
use crate::client::Delivery;
use crate::{FromRedis, Number, Redis};

macro_rules! key_each {
    ($($(#[$doc:meta])* $method:ident -> $name:ident;)+) => {$(
        $(#[$doc])*
        #[derive(Clone, Debug)]
        pub struct $name(Place);

        impl Redis {
            $(#[$doc])*
            pub fn $method(&self) -> $name {
                $name(self.place(Layout::KeyEach { prefix: String::new() }))
            }
        }

        impl $name {
            /// Puts `prefix` before each key.
            pub fn prefix(mut self, prefix: &str) -> Self {
                self.0.layout = Layout::KeyEach { prefix: prefix.into() };
                self
            }

            /// Has each key expire this long after the last write to it.
            pub fn expire(mut self, after: Duration) -> Self {
                self.0.expiry = Some(Expiry::Key(after));
                self
            }
        }
    )+};
}

macro_rules! member_of {
    ($($(#[$doc:meta])* $method:ident -> $name:ident;)+) => {$(
        $(#[$doc])*
        #[derive(Clone, Debug)]
        pub struct $name(Place);

        impl Redis {
            $(#[$doc])*
            pub fn $method(&self, name: &str) -> $name {
                $name(self.place(Layout::MemberOf { name: name.into() }))
            }
        }

        impl $name {
            /// Has all the members expire together, this long after the last write to any of them.
            pub fn expire_whole(mut self, after: Duration) -> Self {
                self.0.expiry = Some(Expiry::Key(after));
                self
            }
        }
    )+};
}

key_each! {
    /// A string for each key.
    strings -> Strings;
    /// A list for each key.
    lists -> Lists;
    /// A set for each key.
    sets -> Sets;
    /// A HyperLogLog for each key, which estimates its count of distinct values.
    hyper_log_logs -> HyperLogLogs;
}

member_of! {
    /// One hash, with a field for each key.
    hash -> Hash;
    /// One set, whose members are the keys.
    set -> Set;
    /// One sorted set, with a score for each key.
    sorted_set -> SortedSet;
    /// One geospatial index, with a position for each key.
    geo -> Geo;
}

impl Redis {
    fn place(&self, layout: Layout) -> Place {
        Place {
            redis: self.clone(),
            layout,
            expiry: None,
        }
    }
}

impl Strings {
    /// `SET key value`
    pub fn store<K: KeyField + SerializeField + ?Sized, V: SerializeField + ?Sized>(
        &self,
    ) -> Store<K, V> {
        Store::new(self.0.write("SET", Replace))
    }

    /// `INCRBY key value`, or `INCRBYFLOAT`
    pub fn increment<K: SerializeField + ?Sized, V: Number>(&self) -> Add<K, V> {
        Add::new(self.0.increment::<V>("INCRBY", "INCRBYFLOAT"))
    }

    /// `GET key`
    pub fn lookup<K: SerializeField + ?Sized, V: FromRedis + ?Sized>(&self) -> Lookup<K, V> {
        Lookup::new(self.0.read("GET"))
    }

    /// `EXISTS key`
    pub fn filter<S: SerializeSchema>(&self) -> Filter<S> {
        Filter::new(self.0.read("EXISTS"), 1)
    }
}

impl Hash {
    /// Has each field expire this long after the last write to it. This needs Redis 7.4,
    /// and an older server is refused at the start.
    pub fn expire(mut self, after: Duration) -> Self {
        self.0.expiry = Some(Expiry::Field(after));
        self
    }

    /// `HSET name key value`
    pub fn store<K: KeyField + SerializeField + ?Sized, V: SerializeField + ?Sized>(
        &self,
    ) -> Store<K, V> {
        Store::new(self.0.write("HSET", Replace))
    }

    /// `HINCRBY name key value`, or `HINCRBYFLOAT`
    pub fn increment<K: SerializeField + ?Sized, V: Number>(&self) -> Add<K, V> {
        Add::new(self.0.increment::<V>("HINCRBY", "HINCRBYFLOAT"))
    }

    /// `HGET name key`
    pub fn lookup<K: SerializeField + ?Sized, V: FromRedis + ?Sized>(&self) -> Lookup<K, V> {
        Lookup::new(self.0.read("HGET"))
    }

    /// `HEXISTS name key`
    pub fn filter<S: SerializeSchema>(&self) -> Filter<S> {
        Filter::new(self.0.read("HEXISTS"), 1)
    }
}

impl Lists {
    /// `RPUSH key value`
    pub fn store<K: KeyField + SerializeField + ?Sized, V: SerializeField + ?Sized>(
        &self,
    ) -> Store<K, V> {
        Store::new(self.0.write("RPUSH", Accumulate))
    }

    /// `LRANGE key 0 -1`: a tuple for each element, all of which stay in the list.
    pub fn lookup<K: SerializeField + ?Sized, V: FromRedis + ?Sized>(&self) -> Lookup<K, V> {
        Lookup::new(self.0.read("LRANGE").followed_by(&["0", "-1"]))
    }

    /// `LINDEX key 0`: the first element, which stays in the list.
    pub fn first<K: SerializeField + ?Sized, V: FromRedis + ?Sized>(&self) -> Lookup<K, V> {
        Lookup::new(self.0.read("LINDEX").followed_by(&["0"]))
    }

    /// `LPOP key`, once for each `ticket`. Redis remembers which element a ticket took for at
    /// least `remember`, which should cover the latest that a tuple may be replayed.
    pub fn pop<K, T, V>(&self, remember: Duration) -> Pop<K, T, V>
    where
        K: SerializeField + ?Sized,
        T: SerializeField + ?Sized,
        V: FromRedis + ?Sized,
    {
        let mut template = self.0.read("LPOP");
        template.delivery = Delivery::Repeatable;
        Pop::new(template, remember)
    }

    /// `LLEN key` is above zero.
    pub fn filter<S: SerializeSchema>(&self) -> Filter<S> {
        Filter::new(self.0.read("LLEN"), 1)
    }
}

impl Set {
    /// `SADD name key`
    pub fn store<K: SerializeField + ?Sized>(&self) -> AddMember<K> {
        AddMember::new(self.0.write("SADD", Harmless))
    }

    /// `SISMEMBER name key`
    pub fn filter<S: SerializeSchema>(&self) -> Filter<S> {
        Filter::new(self.0.read("SISMEMBER"), 1)
    }
}

impl Sets {
    /// `SADD key value`
    pub fn store<K: SerializeField + ?Sized, V: SerializeField + ?Sized>(&self) -> Add<K, V> {
        Add::new(self.0.write("SADD", Harmless))
    }

    /// `SMEMBERS key`: a tuple for each member.
    pub fn lookup<K: SerializeField + ?Sized, V: FromRedis + ?Sized>(&self) -> Lookup<K, V> {
        Lookup::new(self.0.read("SMEMBERS"))
    }

    /// `SCARD key`
    pub fn count<K: SerializeField + ?Sized>(&self) -> Lookup<K, u64> {
        Lookup::new(self.0.read("SCARD"))
    }

    /// `SISMEMBER key value`, for a tuple's first two fields.
    pub fn filter<S: SerializeSchema>(&self) -> Filter<S> {
        const { assert!(S::NAMES.len() >= 2, "this filter needs a key and a value") };
        Filter::new(self.0.read("SISMEMBER"), 2)
    }
}

impl SortedSet {
    /// `ZADD name value key`
    pub fn store<K: KeyField + SerializeField + ?Sized, V: Number>(&self) -> Store<K, V> {
        Store::new(self.0.write("ZADD", Replace).values_first())
    }

    /// `ZINCRBY name value key`
    pub fn increment<K: SerializeField + ?Sized, V: Number>(&self) -> Add<K, V> {
        Add::new(self.0.write("ZINCRBY", Accumulate).values_first())
    }

    /// `ZSCORE name key`
    pub fn lookup<K: SerializeField + ?Sized>(&self) -> Lookup<K, f64> {
        Lookup::new(self.0.read("ZSCORE"))
    }

    /// `ZSCORE name key` finds a score.
    pub fn filter<S: SerializeSchema>(&self) -> Filter<S> {
        Filter::new(self.0.read("ZSCORE"), 1)
    }
}

impl HyperLogLogs {
    /// `PFADD key value`
    pub fn store<K: SerializeField + ?Sized, V: SerializeField + ?Sized>(&self) -> Add<K, V> {
        Add::new(self.0.write("PFADD", Harmless))
    }

    /// `PFCOUNT key`
    pub fn lookup<K: SerializeField + ?Sized>(&self) -> Lookup<K, u64> {
        Lookup::new(self.0.read("PFCOUNT"))
    }

    /// `PFCOUNT key` is above zero.
    pub fn filter<S: SerializeSchema>(&self) -> Filter<S> {
        Filter::new(self.0.read("PFCOUNT"), 1)
    }
}

impl Geo {
    /// `GEOADD name longitude latitude key`
    pub fn store<K: KeyField + SerializeField + ?Sized>(&self) -> StorePosition<K> {
        StorePosition::new(self.0.write("GEOADD", Replace).values_first())
    }

    /// `GEOPOS name key`
    pub fn lookup<K: SerializeField + ?Sized>(&self) -> LookupPosition<K> {
        LookupPosition::new(self.0.read("GEOPOS"))
    }

    /// `ZSCORE name key` finds a position.
    pub fn filter<S: SerializeSchema>(&self) -> Filter<S> {
        Filter::new(self.0.read("ZSCORE"), 1)
    }
}
