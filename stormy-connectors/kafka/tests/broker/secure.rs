//! TLS and SASL, on a broker of the test's own.

use std::fs;

use stormy_kafka::{Kafka, Sasl};
use stormy_test_kafka::unique;
use stormy_test_servers::Server;

use crate::support::*;

#[test]
fn logins_work_and_no_password_is_logged() {
    let server = Server::up("kafka_secure");
    let log_path = server.dir().join("client.log");
    let log = fs::File::create(&log_path).unwrap();
    tracing_subscriber::fmt()
        .with_max_level(tracing::Level::DEBUG)
        .with_writer(log)
        .init();

    let [user, password, certificate, key] = ["USER", "PASSWORD", "CERTIFICATE", "KEY"]
        .map(|name| server.export(&format!("KAFKA_{name}")));
    let at = |variable| Kafka::new(server.export(variable)).set("debug", "all");
    let sasl = at("KAFKA_SASL_BROKERS").tls_authority(certificate);
    let tls = at("KAFKA_TLS_BROKERS").tls_authority(certificate);
    let mut shown = String::new();

    let logins = [Sasl::Plain, Sasl::ScramSha256, Sasl::ScramSha512]
        .map(|how| sasl.clone().sasl(how, user, password));
    for kafka in logins
        .into_iter()
        .chain([tls.clone().tls_identity(certificate, key)])
    {
        let topic = unique("secure");
        write(&kafka, &topic, numbers(0..10)).unwrap();
        let subscription = kafka.subscribe(&topic, [&topic]);
        shown += &format!("{subscription:?}");
        assert_eq!(read(subscription), upto(0..10));
    }

    let wrong = format!("{password}-wrong");
    let refused = [
        (
            sasl.clone().sasl(Sasl::Plain, user, &wrong),
            "Authentication failed",
        ),
        (
            sasl.sasl(Sasl::ScramSha512, user, &wrong),
            "Authentication failed",
        ),
        (
            at("KAFKA_SASL_BROKERS")
                .tls()
                .sasl(Sasl::Plain, user, password),
            "certificate verify failed",
        ),
        (tls, "cannot connect"),
    ];
    for (kafka, cause) in refused {
        let error = refusal(kafka.subscribe("g", ["t"]));
        assert_says(&error, &[&kafka.to_string(), cause]);
        shown += &error;
    }

    let log = fs::read_to_string(log_path).unwrap();
    assert_says(&log, &["SCRAM-SHA-512", "Authentication failed"]);
    assert!(!log.contains(password) && !shown.contains(password));
}
