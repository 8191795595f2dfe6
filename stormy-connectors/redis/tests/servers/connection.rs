//! A user's own commands on the managed connection.

use std::collections::HashMap;

use stormy_redis::Redis;
use stormy_redis::redis::{self, Commands, RedisResult, Script, cmd, pipe};

use crate::support::{Cluster, Proxy, Single, address, assert_error, plain};

fn through_proxy(single: &Single) -> (Proxy, stormy_redis::Connection) {
    let proxy = Proxy::before(&single.url);
    let connection = Redis::new(&proxy.url).unwrap().connect().unwrap();
    (proxy, connection)
}

#[test]
fn replies_equal_those_of_a_plain_connection() {
    let single = Single::up();
    let mut managed = single.redis().database(1).connect().unwrap();
    let mut plain = plain(&single.url);
    let commands = [
        "SET k v",
        "SET k w NX",
        "GETSET k é",
        "GETDEL none",
        "RPUSH k v",
        "RPUSH l a b c",
        "LPOP l 2",
        "LPOP none",
        "SPOP none 2",
        "INCRBY n 9007199254740993",
        "decr n",
        "INCR n",
        "HINCRBY h f -9223372036854775807",
        "INCRBYFLOAT x 0.1",
        "ZADD z 1.5 a 2 b",
        "ZPOPMAX z",
        "XADD s 1-1 a b",
        "XGROUP CREATE s g 0",
        "XREADGROUP GROUP g c STREAMS s >",
        "BLPOP l 1",
        "PUBLISH news hi",
        "MGET k none",
        "PING",
        "EVAL return{1,ARGV[1]} 0 a",
        "CONFIG GET maxmemory",
        "DEL k l none",
    ];
    for text in commands {
        let command = redis::Cmd::new()
            .arg(text.split(' ').collect::<Vec<_>>())
            .take();
        if ["INCRBY ", "decr", "INCR ", "HINCRBY"]
            .iter()
            .any(|name| text.starts_with(name))
        {
            assert_eq!(
                command.query::<i64>(&mut managed),
                command.query(&mut plain),
                "{text}"
            );
            continue;
        }
        let [ours, theirs] = [&mut managed as &mut dyn redis::ConnectionLike, &mut plain]
            .map(|connection| connection.req_command(&command).unwrap());
        assert_eq!(ours, theirs, "{text}");
    }
}

#[test]
fn a_write_whose_reply_is_lost_runs_once_and_gets_that_reply() {
    let single = Single::up();
    single.ask::<()>("RPUSH jobs a b c");
    let (proxy, mut connection) = through_proxy(&single);
    assert_eq!(connection.incr("count", 1), Ok(1));

    proxy.lose_reply_to("INCRBY");
    assert_eq!(connection.incr("count", 1), Ok(2));
    proxy.lose_reply_to("LPOP");
    assert_eq!(connection.lpop("jobs", None), Ok("a".to_owned()));
    proxy.lose_reply_to("INCRBY");
    let both = pipe()
        .atomic()
        .incr("count", 1)
        .lpop("jobs", None)
        .get("none")
        .query(&mut connection);
    assert_eq!(both, Ok((3, "b".to_owned(), None::<String>)));
    proxy.lose_reply_to("LLEN");
    assert_eq!(connection.llen("jobs"), Ok(1));
    assert_eq!((proxy.cuts(), single.ask("GET count")), (4, 3));
}

#[test]
fn a_write_that_arrives_after_its_resend_does_nothing() {
    let single = Single::up();
    // This user cannot have the old connection closed, so only the receipt guards it.
    single.ask::<()>("ACL SETUSER default -client");
    let (proxy, mut connection) = through_proxy(&single);
    proxy.delay("EVALSHA");
    assert_eq!(connection.incr("count", 1), Ok(1));
    assert_eq!(connection.incr("count", 1), Ok(2));
    drop(connection);
    proxy.deliver_delayed();
    assert_eq!(single.ask::<u64>("GET count"), 2);
}

#[test]
fn a_script_whose_reply_is_lost_is_an_error_and_is_not_run_again() {
    let single = Single::up();
    let (proxy, mut connection) = through_proxy(&single);
    let script = Script::new("return redis.call('INCR', KEYS[1])");
    assert_eq!(script.key("count").invoke(&mut connection), Ok(1));
    proxy.lose_reply_to("EVALSHA");
    let lost = script.key("count").invoke::<u64>(&mut connection);
    assert_error(lost, &["may or may not have run", address(&proxy.url)]);
    assert_eq!(connection.get("count"), Ok(2));
}

#[test]
fn each_command_of_a_pipeline_gets_its_own_error() {
    let single = Single::up();
    let mut connection = single.redis().connect().unwrap();
    let mut commands = pipe();
    commands
        .ignore_errors()
        .incr("n", 1)
        .rpush("n", 1)
        .blpop("none", 0.01)
        .incr("n", 1);
    let replies: Vec<RedisResult<Option<u64>>> = commands.query(&mut connection).unwrap();
    let replies: Vec<_> = replies
        .iter()
        .map(|reply| reply.as_ref().map_err(|e| e.code()))
        .collect();
    assert_eq!(
        replies,
        [
            Ok(&Some(1)),
            Err(Some("WRONGTYPE")),
            Ok(&None),
            Ok(&Some(2))
        ]
    );
}

#[test]
fn a_command_too_long_for_a_script_still_runs() {
    let single = Single::up();
    let mut connection = single.redis().connect().unwrap();
    for count in [6_998, 20_000] {
        assert_eq!(
            connection.rpush(count, (0..count).collect::<Vec<u32>>()),
            Ok(count)
        );
    }
}

#[test]
fn what_cannot_be_managed_is_refused_and_runs_on_a_dedicated_connection() {
    let single = Single::up();
    let mut connection = single.redis().connect().unwrap();
    assert_error(
        cmd("select").arg(1).exec(&mut connection),
        &["SELECT", "dedicated"],
    );
    assert_error(
        cmd("FROBNICATE").exec(&mut connection),
        &["FROBNICATE", "unknown command"],
    );
    let blocking = pipe()
        .atomic()
        .set("k", 1)
        .blpop("l", 1.0)
        .exec(&mut connection);
    assert_error(blocking, &["BLPOP in a transaction"]);
    let short = pipe()
        .atomic()
        .set("k", 1)
        .cmd("SET")
        .arg("j")
        .exec(&mut connection);
    assert_error(short, &["wrong number of arguments"]);
    assert_eq!(single.ask::<u64>("DBSIZE"), 0);

    let mut dedicated = connection.dedicated("k").unwrap();
    let set =
        |plain: &mut redis::Connection, pipe: &mut redis::Pipeline| pipe.set("k", 7).query(plain);
    redis::transaction::<_, _, (), _>(&mut dedicated, &["k"], set).unwrap();
    assert_eq!(connection.get("k"), Ok(7));
}

#[test]
fn receipts_expire_and_a_clean_close_deletes_them() {
    let single = Single::up();
    let mut connection = single.redis().connect().unwrap();
    (1..=3).for_each(|count| assert_eq!(connection.incr("count", 1), Ok(count)));
    let [receipt]: [String; 1] = single.ask("KEYS stormy:*");
    assert!(single.ask::<i64>(&format!("TTL {receipt}")) > 300);
    drop(connection);
    assert_eq!(single.ask::<Vec<String>>("KEYS *"), ["count"]);
}

#[test]
fn commands_find_their_nodes_in_a_cluster_with_or_without_tls() {
    let cluster = Cluster::up();
    let tls = Redis::new(cluster.server.export("REDIS_TLS_URL")).unwrap();
    let tls = tls.trust(cluster.server.export("REDIS_CA_FILE")).unwrap();
    for redis in [cluster.redis(), tls] {
        let mut connection = redis.connect().unwrap();
        let mut commands = pipe();
        (0..100_u64).for_each(|key| _ = commands.incr(key, key).ignore().get(key));
        assert_eq!(
            commands.query(&mut connection),
            Ok((0..100).collect::<Vec<u64>>())
        );

        let script = Script::new("return redis.call('GET', KEYS[1])");
        (0..10).for_each(|key| assert_eq!(script.key(key).invoke(&mut connection), Ok(key)));
        let mut together = pipe();
        together
            .atomic()
            .hset("{a}1", "f", 1)
            .ignore()
            .rename("{a}1", "{a}2")
            .ignore()
            .hgetall("{a}2");
        assert_eq!(
            together.query(&mut connection),
            Ok((HashMap::from([("f".to_owned(), 1)]),))
        );

        assert_error(
            pipe().atomic().del(1).del(2).exec(&mut connection),
            &["same slot"],
        );
        assert_error(connection.keys::<_, ()>("*"), &["KEYS", "its own answer"]);
        cmd("FLUSHALL").exec(&mut connection).unwrap();
        let mut reader = cluster.reader();
        assert!((0..100).all(|key| !reader.exists::<_, bool>(key).unwrap()));
    }
}
