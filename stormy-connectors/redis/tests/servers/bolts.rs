//! What each bolt writes, finds and rejects.

use std::collections::{BTreeSet, HashMap};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use stormy::prelude::*;
use stormy_redis::Redis;
use stormy_redis::redis::Commands;

use crate::support::{Proxy, Single, address, assert_error, pairs, plain, store};

const MINUTE: Duration = Duration::from_secs(60);

/// What a bolt emits for `keys`, and what it finds missing.
macro_rules! find {
    ($bolt:expr, $keys:expr) => {{
        let (found, missing) = (Collected::new(), Collected::new());
        topology! {
            spout keys = Iter::new($keys);
            bolt find = $bolt;
            bolt keep = found.sink();
            bolt note = missing.sink();

            keys -> select(item as key) -> shuffle -> find -> shuffle -> keep;
            find.missing -> shuffle -> note;
        }
        .run()
        .unwrap();
        (found.take(), missing.take())
    }};
}

#[test]
fn strings_hold_text_numbers_and_structs() {
    #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
    struct Tree {
        rings: u32,
    }

    let single = Single::up();
    let strings = single.redis().strings().prefix("s:");
    let command = "x\r\n*1\r\n$8\r\nFLUSHALL\r\n";
    store!(
        strings.store(),
        [("text", "old"), ("text", command), ("", "")]
    )
    .unwrap();
    store!(strings.store(), [("oak", Tree { rings: 9 })]).unwrap();
    store!(strings.increment(), [(7, 5), (7, -2)]).unwrap();
    store!(strings.increment(), [("sum", 0.5), ("sum", 0.25)]).unwrap();
    assert_eq!(
        single.ask::<[String; 3]>("MGET s:oak s:7 s:sum"),
        [r#"{"rings":9}"#, "3", "0.75"]
    );

    let texts = vec![("text", command.to_owned()), ("", String::new())];
    assert_eq!(
        find!(strings.lookup::<_, str>(), ["text", "none", ""]),
        (texts, vec!["none"])
    );
    assert_eq!(
        find!(strings.lookup::<_, Tree>(), ["oak"]).0,
        [("oak", Tree { rings: 9 })]
    );
    assert_eq!(find!(strings.filter(), [7, 8]), (vec![7], vec![8]));
}

#[test]
fn bytes_are_copied_from_one_structure_to_another_unchanged() {
    let single = Single::up();
    plain(&single.url)
        .set::<_, _, ()>("raw", b"\0\xff")
        .unwrap();
    topology! {
        spout keys = Iter::new(["raw"]);
        bolt lookup = single.redis().strings().lookup::<_, [u8]>();
        bolt store = single.redis().hash("copies").store();
        keys -> select(item as key) -> shuffle -> lookup -> global -> store;
    }
    .run()
    .unwrap();
    assert_eq!(single.ask::<Vec<u8>>("HGET copies raw"), b"\0\xff");
}

#[test]
fn a_hash_keeps_the_last_write_to_each_field() {
    let single = Single::up();
    let hash = single.redis().hash("h");
    store!(hash.store(), (0..20_000_u64).map(|n| (n % 100, n))).unwrap();
    let last: HashMap<u64, u64> = (19_900..20_000).map(|n| (n % 100, n)).collect();
    assert_eq!(single.ask::<HashMap<u64, u64>>("HGETALL h"), last);

    store!(hash.increment(), [(0, 100)]).unwrap();
    assert_eq!(
        find!(hash.lookup::<_, u64>(), [0, 100]),
        (vec![(0, 20_000)], vec![100])
    );
    assert_eq!(find!(hash.filter(), [0, 100]), (vec![0], vec![100]));
}

#[test]
fn looking_up_a_list_leaves_its_elements() {
    let single = Single::up();
    let lists = single.redis().lists();
    store!(lists.store(), [("a", 1), ("b", 2), ("a", 3)]).unwrap();
    assert_eq!(
        find!(lists.first::<_, u8>(), ["a", "a", "c"]),
        (vec![("a", 1); 2], vec!["c"])
    );
    assert_eq!(
        find!(lists.lookup::<_, u8>(), ["a", "c"]),
        (vec![("a", 1), ("a", 3)], vec!["c"])
    );
    assert_eq!(find!(lists.filter(), ["b", "c"]), (vec!["b"], vec!["c"]));
    assert_eq!(single.ask::<Vec<u8>>("LRANGE a 0 -1"), [1, 3]);
}

#[test]
fn a_replayed_pop_gets_the_same_element() {
    #[spout(output(key: str, ticket: u32), id = u32)]
    struct Tickets(Vec<u32>);

    impl Spout for Tickets {
        fn next_tuple(&mut self, out: &mut Output<Self>) -> Result<Next> {
            let Some(ticket) = self.0.pop() else {
                return Ok(Next::Done);
            };
            out.emit_tracked(ticket, ("jobs", ticket));
            Ok(Next::More)
        }

        fn fail(&mut self, ticket: u32, _: &Failure) -> Result<()> {
            self.0.push(ticket);
            Ok(())
        }
    }

    #[bolt(input(ticket: u32, value: u32), output(value: u32))]
    struct FailFirstTry(BTreeSet<u32>);

    impl Bolt for FailFirstTry {
        fn execute(&mut self, input: Input<Self>, out: &mut Output<Self>) -> Result<()> {
            if self.0.insert(input.ticket) {
                input.fail();
            } else {
                out.emit(input.value);
            }
            Ok(())
        }
    }

    let single = Single::up();
    let jobs: Vec<u32> = (0..300).collect();
    plain(&single.url).rpush::<_, _, ()>("jobs", &jobs).unwrap();
    let proxy = Proxy::before(&single.url);
    proxy.lose_reply_to("EVALSHA");
    let lists = Redis::new(&proxy.url).unwrap().lists();
    let (done, unserved) = (Collected::new(), Collected::new());
    topology! {
        spout tickets = Tickets((0..305).collect());
        bolt pop[2] = lists.pop::<_, _, u32>(MINUTE);
        bolt work = FailFirstTry(BTreeSet::new());
        bolt keep = done.sink();
        bolt note = unserved.sink();

        tickets -> shuffle -> pop -> shuffle -> work -> shuffle -> keep;
        pop.missing -> shuffle -> note;
    }
    .run()
    .unwrap();
    let mut done = done.take();
    done.sort_unstable();
    assert_eq!((done, unserved.take().len(), proxy.cuts()), (jobs, 5, 1));
}

#[test]
fn sets_are_stored_and_filtered_under_the_same_keys() {
    let single = Single::up();
    let (set, sets) = (single.redis().set("trees"), single.redis().sets());
    store!(set.store(), [("ash", ()), ("ash", ())]).unwrap();
    assert_eq!(
        find!(set.filter(), ["ash", "elm"]),
        (vec!["ash"], vec!["elm"])
    );

    store!(sets.store(), [("odd", 1), ("odd", 3), ("odd", 1)]).unwrap();
    assert_eq!(
        find!(sets.count(), ["odd", "even"]).0,
        [("odd", 2), ("even", 0)]
    );
    assert_eq!(
        find!(sets.lookup::<_, u8>(), ["odd"]).0,
        [("odd", 1), ("odd", 3)]
    );
    let passed = Collected::new();
    topology! {
        spout numbers = pairs([("odd", 2), ("odd", 3), ("even", 3)]);
        bolt member = sets.filter();
        bolt keep = passed.sink();
        numbers -> shuffle -> member -> shuffle -> keep;
    }
    .run()
    .unwrap();
    assert_eq!(passed.take(), [("odd", 3)]);
}

#[test]
fn a_sorted_set_holds_scores_and_a_zero_score_is_present() {
    let single = Single::up();
    let scores = single.redis().sorted_set("z");
    store!(scores.store(), [("a", 9), ("a", 0), ("b", 2)]).unwrap();
    store!(scores.increment(), [("b", 0.5)]).unwrap();
    assert_eq!(
        find!(scores.lookup(), ["a", "b", "c"]),
        (vec![("a", 0.0), ("b", 2.5)], vec!["c"])
    );
    assert_eq!(find!(scores.filter(), ["a", "c"]), (vec!["a"], vec!["c"]));
}

#[test]
fn a_hyper_log_log_counts_distinct_values() {
    let single = Single::up();
    let visitors = single.redis().hyper_log_logs();
    store!(visitors.store(), (0..100).map(|n| ("home", n % 7))).unwrap();
    assert_eq!(
        find!(visitors.lookup(), ["home", "shop"]).0,
        [("home", 7), ("shop", 0)]
    );
    assert_eq!(
        find!(visitors.filter(), ["home", "shop"]),
        (vec!["home"], vec!["shop"])
    );
}

#[test]
fn positions_are_stored_and_one_off_the_map_is_rejected() {
    #[derive(Schema)]
    struct Place {
        key: &'static str,
        longitude: f64,
        latitude: f64,
    }

    let single = Single::up();
    let geo = single.redis().geo("places");
    let places = [("pole", 0.0, 90.0), ("port", -9.14, 38.72)];
    let rejected = Collected::new();
    topology! {
        spout places = Iter::rows(places.map(|(key, longitude, latitude)| Place { key, longitude, latitude }));
        bolt store = geo.store();
        bolt log = rejected.sink();

        places -> global -> store;
        store.rejected -> select(key) -> shuffle -> log;
    }
    .run()
    .unwrap();
    assert_eq!(rejected.take(), ["pole"]);
    let (found, missing) = find!(geo.lookup(), ["port", "pole"]);
    let [("port", longitude, latitude)] = found[..] else {
        panic!("{found:?}")
    };
    assert!(
        (longitude + 9.14).abs() < 1e-4 && (latitude - 38.72).abs() < 1e-4,
        "{found:?}"
    );
    assert_eq!(missing, ["pole"]);
    assert_eq!(
        find!(geo.filter(), ["port", "pole"]),
        (vec!["port"], vec!["pole"])
    );
}

#[test]
fn a_lookup_carries_a_field_and_rejects_what_it_cannot_read() {
    let single = Single::up();
    single.ask::<()>("MSET good 1 bad x");
    single.ask::<()>("RPUSH list 1");
    let (found, missing, rejected) = (Collected::new(), Collected::new(), Collected::new());
    topology! {
        spout keys = pairs([("bad", 'a'), ("list", 'b'), ("good", 'c'), ("none", 'd')]);
        bolt lookup = single.redis().strings().lookup::<_, u8>().carrying();
        bolt keep = found.sink();
        bolt note = missing.sink();
        bolt log = rejected.sink();

        keys -> select(key, value as carried) -> shuffle -> lookup -> shuffle -> keep;
        lookup.missing -> shuffle -> note;
        lookup.rejected -> select(carried, error) -> shuffle -> log;
    }
    .run()
    .unwrap();
    assert_eq!(
        (found.take(), missing.take()),
        (vec![("good", 'c', 1)], vec![("none", 'd')])
    );
    let rejected = rejected.take();
    let [('a', unreadable), ('b', refused)] = &rejected[..] else {
        panic!("{rejected:?}")
    };
    assert!(
        unreadable.contains("invalid digit") && refused.contains("WRONGTYPE"),
        "{rejected:?}"
    );
}

#[test]
fn a_refused_write_is_rejected_alone_or_else_stops_the_run() {
    let single = Single::up();
    single.ask::<()>("SET text x");
    let lists = single.redis().lists().expire(MINUTE);
    let rejected = Collected::new();
    topology! {
        spout items = pairs([("list", 1), ("text", 2), ("list", 3)]);
        bolt push = lists.store();
        bolt log = rejected.sink();

        items -> global -> push;
        push.rejected -> select(key, value) -> shuffle -> log;
    }
    .run()
    .unwrap();
    assert_eq!(rejected.take(), [("text", 2)]);
    assert_eq!(single.ask::<Vec<u8>>("LRANGE list 0 -1"), [1, 3]);
    assert_eq!(single.ask::<i64>("TTL text"), -1);

    let unwired = store!(lists.store(), [("text", 4)]);
    assert_error(
        unwired,
        &[
            "RPUSH text 4",
            "WRONGTYPE",
            address(&single.url),
            "`rejected`",
        ],
    );
    assert_error(
        store!(lists.store(), [("list", None::<u8>)]),
        &["`None`", "list"],
    );
    assert_error(
        store!(lists.clone().expire(Duration::ZERO).store(), [(1, 1)]),
        &["from 1 ms"],
    );
}

#[test]
fn hash_fields_expire_alone_or_an_older_server_is_refused() {
    let single = Single::up();
    single.ask::<()>("HSET h kept 1");
    let outcome = store!(
        single.redis().hash("h").expire(MINUTE).store(),
        [("brief", 2)]
    );
    if let [None] = single.ask::<[Option<Vec<stormy_redis::redis::Value>>; 1]>("COMMAND INFO HTTL")
    {
        assert_error(outcome, &["Redis 7.4"]);
        assert_eq!(single.ask::<u8>("HLEN h"), 1);
    } else {
        outcome.unwrap();
        assert!(matches!(
            single.ask::<[i64; 2]>("HTTL h FIELDS 2 kept brief"),
            [-1, 1..=60]
        ));
    }
}

#[test]
fn large_values_are_looked_up_a_few_at_a_time() {
    #[bolt(input(value: [u8]), output(length: usize))]
    struct Measure;

    impl Bolt for Measure {
        fn execute(&mut self, input: Input<Self>, out: &mut Output<Self>) -> Result<()> {
            out.emit(input.value.len());
            Ok(())
        }
    }

    let single = Single::up();
    single.ask::<()>("SETRANGE big 499999 x");
    // Redis cuts off a client that asks for more than this at once.
    let limit = ["SET", "client-output-buffer-limit", "normal 40mb 0 0"];
    stormy_redis::redis::cmd("CONFIG")
        .arg(&limit)
        .exec(&mut plain(&single.url))
        .unwrap();
    let lengths = Collected::new();
    topology! {
        spout keys = Iter::new(["big"; 300]);
        bolt lookup = single.redis().outage_limit(Duration::ZERO).strings().lookup::<_, [u8]>();
        bolt measure = Measure;
        bolt keep = lengths.sink();
        keys -> select(item as key) -> shuffle -> lookup -> shuffle -> measure -> shuffle -> keep;
    }
    .run()
    .unwrap();
    assert_eq!(lengths.take(), [500_000; 300]);
}
