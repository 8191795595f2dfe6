//! Increments and pushes in runs with checkpoints.

use std::fmt;
use std::time::Duration;

use stormy::Control;
use stormy::checkpoint::Store;
use stormy::prelude::*;
use stormy_redis::redis::{Commands, ConnectionLike};
use stormy_redis::{Redis, RedisStore};

use crate::support::{Cluster, Proxy, Single, assert_error, plain, wait_until};

const KEYS: u64 = 7;

/// Emits numbers up to `end` at a gentle pace, and then ends, or with `lingers` idles.
#[spout(output(key: u64, value: u64), state(next))]
struct Numbers {
    next: u64,
    end: u64,
    lingers: bool,
}

impl Spout for Numbers {
    fn next_tuple(&mut self, out: &mut Output<Self>) -> Result<Next> {
        if self.next >= self.end {
            return Ok(if self.lingers { Next::Idle } else { Next::Done });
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
        spout numbers = Numbers { next: 0, end, lingers: false };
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
fn a_refused_write_is_tried_again_by_the_next_run_unless_it_is_rejected() {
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

    single.ask::<()>("SET count:3 rain");
    let (rejected, mut values) = (Collected::new(), Vec::<u64>::new());
    let run = topology! {
        spout numbers = Numbers { next: 0, end: 20, lingers: true };
        bolt add = redis.strings().prefix("count:").increment();
        bolt keep = rejected.sink();
        numbers -> shuffle -> add;
        add.rejected -> select(value) -> shuffle -> keep;
    };
    let run = run
        .state_store(redis.checkpoints("counts").unwrap())
        .start()
        .unwrap();
    wait_until("three are rejected", || {
        values.extend(rejected.take());
        values.len() >= 3
    });
    run.stop();
    run.join().unwrap();
    assert_eq!(values, [3, 10, 17]);
    assert_eq!(single.ask::<u64>("GET count:4"), 4 + 11 + 18);
}
