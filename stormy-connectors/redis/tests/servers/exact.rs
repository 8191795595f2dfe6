//! Increments and pushes in runs with checkpoints.

use std::fmt;
use std::time::Duration;

use stormy::Control;
use stormy::checkpoint::Store;
use stormy::prelude::*;
use stormy_redis::redis::{Commands, ConnectionLike};
use stormy_redis::{Redis, RedisStore};

use crate::support::{Cluster, Proxy, Single, assert_error, pairs, plain};

const KEYS: u64 = 7;

/// Emits numbers up to `end` at a gentle pace.
#[spout(output(key: u64, value: u64), state(next))]
struct Numbers {
    next: u64,
    end: u64,
}

impl Spout for Numbers {
    fn next_tuple(&mut self, out: &mut Output<Self>) -> Result<Next> {
        if self.next >= self.end {
            return Ok(Next::Done);
        }
        out.emit((self.next % KEYS, self.next));
        self.next += 1;
        Ok(if self.next.is_multiple_of(10) {
            Next::Idle
        } else {
            Next::More
        })
    }
}

/// Ends the run just before it stores a checkpoint, or just after, by turns.
struct Dying {
    store: RedisStore,
    steps_left: u32,
}

impl Dying {
    fn step(&mut self) -> Result<()> {
        self.steps_left = self.steps_left.checked_sub(1).ok_or("it died")?;
        Ok(())
    }
}

impl Store for Dying {
    fn write(&mut self, name: &str, pieces: &[&[u8]]) -> Result<()> {
        self.step()?;
        self.store.write(name, pieces)?;
        self.step()
    }

    fn open(&mut self, control: &Control) -> Result<()> {
        self.store.open(control)
    }

    fn remove(&mut self, name: &str) -> Result<()> {
        self.store.remove(name)
    }

    fn read(&mut self, name: &str) -> Result<Vec<u8>> {
        self.store.read(name)
    }

    fn list(&mut self) -> Result<Vec<String>> {
        self.store.list()
    }
}

impl fmt::Display for Dying {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.store.fmt(f)
    }
}

fn add_up(redis: &Redis, tasks: usize, end: u64, store: impl Store + 'static) -> Result<()> {
    let lists = redis.lists().prefix("list:");
    topology! {
        spout numbers = Numbers { next: 0, end };
        bolt add[tasks] = redis.hash("sums").increment();
        bolt push[tasks] = lists.clone().expire(Duration::from_secs(3600)).store();
        numbers -> shuffle -> add;
        numbers -> fields(key) -> push;
    }
    .checkpoint_interval(Duration::from_millis(10))
    .state_store(store)
    .run()?;
    Ok(())
}

#[track_caller]
fn assert_each_once(reader: &mut impl ConnectionLike, end: u64) {
    for key in 0..KEYS {
        let numbers = Vec::from_iter((key..end).step_by(KEYS as usize));
        assert_eq!(reader.hget("sums", key), Ok(numbers.iter().sum::<u64>()));
        assert_eq!(reader.lrange(format!("list:{key}"), 0, -1), Ok(numbers));
    }
}

fn assert_exact_through_deaths(redis: &Redis, reader: &mut impl ConnectionLike) {
    let store = || redis.checkpoints("sums").unwrap();
    for (steps_left, tasks) in (4..).zip([3, 1, 4, 2, 1, 3]) {
        let dying = Dying {
            store: store(),
            steps_left,
        };
        assert_error(add_up(redis, tasks, u64::MAX, dying), &["it died"]);
    }
    add_up(redis, 2, 0, store()).unwrap();
    let lengths = (0..KEYS).map(|key| reader.llen::<_, u64>(format!("list:{key}")).unwrap());
    let end = lengths.sum::<u64>() + 100;
    assert!(end > 100);
    for tasks in [5, 1] {
        add_up(redis, tasks, end, store()).unwrap();
        assert_each_once(reader, end);
    }
}

#[test]
fn each_write_takes_effect_once_through_deaths_and_lost_replies() {
    let single = Single::up();
    let proxy = Proxy::before(&single.url);
    proxy.cut_at_random(1, 8_000);
    assert_exact_through_deaths(&Redis::new(&proxy.url).unwrap(), &mut plain(&single.url));
    assert!(proxy.cuts() > 0);
    // However the widths changed, neither bolt ever had more than five tasks.
    let markers: Vec<String> = single.ask("KEYS stormy:applied:*");
    assert!((2..=2 * 5).contains(&markers.len()), "{markers:?}");
}

#[test]
fn each_write_takes_effect_once_through_deaths_in_a_cluster() {
    let cluster = Cluster::up();
    assert_exact_through_deaths(&cluster.redis(), &mut cluster.reader());
}

#[test]
fn a_refused_write_is_tried_again_by_the_next_run() {
    let single = Single::up();
    let redis = single.redis();
    let run = |end| add_up(&redis, 1, end, redis.checkpoints("sums").unwrap());
    single.ask::<()>("SET list:3 rain");
    for _ in 0..2 {
        assert_error(
            run(50),
            &["`RPUSH list:3 3` failed", "WRONGTYPE", "`rejected`"],
        );
    }
    single.ask::<()>("DEL list:3");
    run(50).unwrap();
    assert_each_once(&mut plain(&single.url), 50);
}

/// The keys of the pairs that a bolt rejects in a run with checkpoints.
macro_rules! rejected {
    ($bolt:expr, $pairs:expr) => {{
        let (state, keys) = (tempfile::tempdir().unwrap(), Collected::new());
        let run = topology! {
            spout pairs = pairs($pairs);
            bolt write = $bolt;
            bolt keep = keys.sink();
            pairs -> global -> write;
            write.rejected -> select(key) -> global -> keep;
        };
        run.state_dir(state.path()).run().unwrap();
        let keys: Vec<u8> = keys.take();
        keys
    }};
}

#[test]
fn writes_that_redis_would_refuse_are_rejected_up_to_the_end_of_the_input() {
    let single = Single::up();
    let redis = single.redis();
    single.ask::<()>(&format!("MSET 1 rain 2 {} 3 5 4 0.5", i64::MAX));
    single.ask::<()>("HSET hash 1 rain 2 5");
    single.ask::<()>("RPUSH 5 rain");
    single.ask::<()>("ZADD scores inf 1");

    let amounts = (1..=6_u8).map(|key| (key, 1)).chain([(7, u64::MAX)]);
    let keys = rejected!(redis.strings().increment(), amounts);
    assert_eq!(keys, [1, 2, 4, 5, 7]);
    let amounts = [(1_u8, 0.5), (4, 0.5), (8, f64::NAN)];
    assert_eq!(rejected!(redis.strings().increment(), amounts), [1, 8]);
    assert_eq!(single.ask::<[u64; 3]>("MGET 3 4 6"), [6, 1, 1]);

    let amounts = [(1_u8, 1), (2, 1)];
    assert_eq!(rejected!(redis.hash("hash").increment(), amounts), [1]);
    assert_eq!(single.ask::<u64>("HGET hash 2"), 6);
    let amounts = [(1_u8, f64::NEG_INFINITY), (2, f64::INFINITY)];
    let keys = rejected!(redis.sorted_set("scores").increment(), amounts);
    assert_eq!(keys, [1]);
    assert_eq!(rejected!(redis.lists().store(), [(1_u8, 0), (5, 0)]), [1]);
    assert_eq!(single.ask::<u64>("LLEN 5"), 2);
}

#[test]
fn an_amount_that_no_key_could_take_stays_out_of_the_checkpoints() {
    let (single, state) = (Single::up(), tempfile::tempdir().unwrap());
    let run = |amount: u64| {
        let run = topology! {
            spout pairs = pairs([(1_u8, amount)]);
            bolt add = single.redis().strings().increment();
            pairs -> global -> add;
        };
        run.state_dir(state.path()).run()
    };
    assert_error(run(u64::MAX), &["INCRBY 1", "cannot add", "`rejected`"]);
    run(2).unwrap();
    assert_eq!(single.ask::<u64>("GET 1"), 2);
}
