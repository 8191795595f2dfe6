//! Passwords, ACL users, databases and TLS.

use stormy_redis::Redis;
use stormy_redis::redis::Commands;
use stormy_test_servers::Server;

use crate::support::{address, ask, assert_error, store};

fn secure() -> (Server, String) {
    let server = Server::up("redis_secure");
    let password = std::fs::read_to_string(server.dir().join("password")).unwrap();
    (server, password.trim().to_owned())
}

#[test]
fn a_password_and_a_database_come_from_the_url_or_the_builder() {
    let (server, password) = secure();
    let url = format!("{}/3", server.export("REDIS_URL"));
    let bare = Redis::new(&format!("redis://{}", address(server.export("REDIS_URL")))).unwrap();
    let settings = [
        Redis::new(&url).unwrap(),
        bare.password(&password).database(3),
    ];
    for redis in settings {
        redis
            .connect()
            .unwrap()
            .incr::<_, _, ()>("count", 1)
            .unwrap();
    }
    assert_eq!(ask::<u64>(&url, "GET count"), 2);
    assert_eq!(ask::<u64>(server.export("REDIS_URL"), "DBSIZE"), 0);
}

#[test]
fn a_failed_start_names_the_server_and_no_password() {
    let (server, password) = secure();
    let address = address(server.export("REDIS_URL"));
    let bare = Redis::new(&format!("redis://{address}")).unwrap();
    let errors = [
        assert_error(bare.connect(), &[address, "needs a password"]),
        assert_error(
            bare.clone().password("secret-guess").connect(),
            &[address, "WRONGPASS"],
        ),
        assert_error(
            bare.clone().password(&password).database(99).connect(),
            &["out of range"],
        ),
        {
            server.kill();
            assert_error(bare.password(&password).connect(), &[address, "refused"])
        },
    ];
    assert!(
        errors.iter().all(|error| !error.contains("secret")),
        "{errors:?}"
    );
}

#[test]
fn an_acl_user_writes_within_its_keys() {
    let (server, _) = secure();
    let redis = Redis::new(server.export("REDIS_ACL_URL")).unwrap();
    let refused = redis.connect().unwrap().incr::<_, _, ()>("app:count", 1);
    assert_error(refused, &["bookkeeping_prefix"]);

    let mut connection = redis
        .bookkeeping_prefix("app:stormy:")
        .unwrap()
        .connect()
        .unwrap();
    assert_eq!(connection.incr("app:count", 1), Ok(1));
    assert!(connection.incr::<_, _, ()>("other", 1).is_err());
    assert!(!ask::<bool>(server.export("REDIS_URL"), "EXISTS other"));
}

#[test]
fn tls_checks_the_server_and_can_present_a_certificate() {
    let (server, _) = secure();
    let redis = Redis::new(server.export("REDIS_TLS_URL")).unwrap();
    assert_error(redis.connect(), &["certificate"]);
    let redis = redis.trust(server.export("REDIS_CA_FILE")).unwrap();
    assert_eq!(redis.connect().unwrap().incr("count", 1), Ok(1));

    ask::<()>(
        server.export("REDIS_URL"),
        "CONFIG SET tls-auth-clients yes",
    );
    assert_error(redis.connect(), &["cannot connect"]);
    let redis =
        redis.client_certificate(server.dir().join("cert.pem"), server.dir().join("key.pem"));
    assert_eq!(redis.unwrap().connect().unwrap().incr("count", 1), Ok(2));
}

#[test]
fn bolts_write_over_tls_as_an_acl_user() {
    let (server, password) = secure();
    let redis = Redis::new(server.export("REDIS_TLS_URL")).unwrap();
    let redis = redis.trust(server.export("REDIS_CA_FILE")).unwrap();
    let redis = redis.login("app", &format!("app-{password}"));
    store!(redis.hash("app:ages").store(), [("ash", 7)]).unwrap();
    assert_eq!(
        ask::<u8>(server.export("REDIS_URL"), "HGET app:ages ash"),
        7
    );

    let outside = store!(redis.hash("ages").store(), [("ash", 7)]);
    assert!(!assert_error(outside, &["NOPERM", "HSET ages ash 7"]).contains("secret"));
}
