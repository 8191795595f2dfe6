//! `redis_words` and `redis_lookup`.

use stormy_redis::redis::{Client, Commands, Connection};
use stormy_test_servers::Server;

use crate::process::{Ended, Example};

fn connect(url: &str) -> Connection {
    Client::open(url).unwrap().get_connection().unwrap()
}

fn run(example: &str, url: &str) -> Ended {
    Example::start(example, &["--redis", url]).wait()
}

#[test]
fn redis_words_sets_each_word_behind_a_password() {
    let server = Server::up("redis_secure");
    let url = server.export("REDIS_URL");
    let Ended { stdout, stderr, .. } = run("redis_words", url).success();
    assert!(!(stdout + &stderr).contains("secret"));

    let mut redis = connect(url);
    let mut words: Vec<String> = redis.keys("*").unwrap();
    words.sort();
    assert_eq!(
        words.join(" "),
        "far hills on over rain the thunder water wind"
    );
    assert_eq!(redis.mget(&words), Ok(vec![1_u64; words.len()]));
}

#[test]
fn redis_lookup_finds_the_same_with_either_bolt() {
    let server = Server::up("redis");
    let url = server.export("REDIS_URL");
    let counts = [("rain", 2), ("wind", 0), ("water", 31), ("other", 4)];
    connect(url)
        .hset_multiple::<_, _, _, ()>("wordCount", &counts)
        .unwrap();

    let stdout = run("redis_lookup", url).success().stdout;
    for bolt in ["lookup bolt: ", "own bolt: "] {
        let mut lines: Vec<_> = stdout
            .lines()
            .filter_map(|line| line.strip_prefix(bolt))
            .collect();
        lines.sort_unstable();
        assert_eq!(
            lines,
            [
                "rain = 2",
                "thunder is not in wordCount",
                "water = 31",
                "wind = 0"
            ]
        );
    }
}

#[test]
fn the_redis_examples_name_a_dead_server_and_how_to_start_one() {
    let server = Server::up("redis_secure");
    let url = server.export("REDIS_URL");
    let (_, address) = url.split_once('@').unwrap();
    server.kill();
    for example in ["redis_words", "redis_lookup"] {
        let error = run(example, url).failure();
        assert!(
            error.contains(address) && error.contains("scripts/services up redis"),
            "{error}"
        );
        assert!(!error.contains("secret"), "{error}");
    }
}
