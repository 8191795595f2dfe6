//! Redis for stormy: bolts that store, look up and filter, and a managed [`Connection`] for
//! bolts of your own. [`Redis::checkpoints`] keeps a topology's checkpoints.
//!
//! [`Redis`] says where the server is. It gives the [`structures`], and they make the [`bolts`].
//!
//! ```no_run
//! use stormy::prelude::*;
//! use stormy_redis::Redis;
//!
//! #[derive(Schema)]
//! struct Sale {
//!     shop: String,
//!     cents: u64,
//! }
//!
//! let takings = Redis::new("redis://127.0.0.1:6379")?.hash("takings");
//! topology! {
//!     spout sales = Iter::rows([Sale { shop: "north".into(), cents: 250 }]);
//!     bolt add[2] = takings.increment();
//!
//!     sales -> select(shop as key, cents as value) -> shuffle -> add;
//! }
//! .run()?;
//! # Ok::<(), stormy::Error>(())
//! ```

pub mod bolts;
mod checkpoints;
mod client;
mod connection;
mod error;
#[cfg(doctest)]
mod misuse;
mod settings;
pub mod structures;
mod value;

pub use redis;

pub use crate::checkpoints::RedisStore;
pub use crate::connection::Connection;
pub use crate::error::Error;
pub use crate::settings::Redis;
pub use crate::value::{FromRedis, Number};

#[cfg(doctest)]
#[doc = include_str!("../../../docs/redis.md")]
mod manual {}
