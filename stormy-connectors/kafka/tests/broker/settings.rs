//! Mistakes are refused when the run starts, by name.

use std::net::TcpListener;

use stormy_kafka::Kafka;

use crate::support::*;

fn kafka() -> Kafka {
    Kafka::new(brokers())
}

fn sink_refusal(kafka: &Kafka, topic: &str) -> String {
    write(kafka, topic, numbers(0..1)).unwrap_err().to_string()
}

#[test]
fn settings_that_would_void_the_guarantee_are_refused() {
    for (name, value) in [
        ("enable.auto.commit", "true"),
        ("auto.offset.reset", "latest"),
        ("group.id", "other"),
    ] {
        assert_says(
            &refusal(kafka().set(name, value).subscribe("g", ["t"])),
            &[name],
        );
    }
    for (name, value) in [
        ("acks", "0"),
        ("request.required.acks", "0"),
        ("delivery.report.only.error", "true"),
    ] {
        let kafka = kafka().set("enable.idempotence", false).set(name, value);
        assert_says(&sink_refusal(&kafka, "t"), &["cannot be"]);
    }
}

#[test]
fn bad_names_are_refused() {
    assert_says(
        &refusal(kafka().subscribe("g", ["^t.*"])),
        &["\"^t.*\" is not a Kafka topic name"],
    );
    assert_says(
        &refusal(kafka().subscribe("g", [""; 0])),
        &["needs a topic"],
    );
    assert_says(&refusal(kafka().subscribe("", ["t"])), &["consumer group"]);
    assert_says(
        &refusal(kafka().subscribe_matching("g", "(")),
        &["cannot subscribe to"],
    );
    assert_says(
        &sink_refusal(&kafka(), "a b"),
        &["\"a b\" is not a Kafka topic name"],
    );
    assert_says(
        &refusal(Kafka::new(" ").subscribe("g", ["t"])),
        &["host:port"],
    );
}

#[test]
fn a_misplaced_secret_is_not_repeated() {
    let misspelt = refusal(kafka().set("sasl.pasword", "hunter2").subscribe("g", ["t"]));
    assert_says(&misspelt, &["sasl.pasword"]);
    let in_address = Kafka::new(format!("me:hunter2@{}", brokers()));
    let shown = format!(
        "{misspelt} {in_address} {in_address:?} {}",
        in_address.check().unwrap_err()
    );
    assert!(!shown.contains("hunter2"), "{shown}");
}

#[test]
fn a_listener_that_is_not_kafka_is_named() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    std::thread::spawn(move || listener.incoming().for_each(drop));
    assert_says(
        &Kafka::new(&address).check().unwrap_err().to_string(),
        &["cannot connect to Kafka at", &address],
    );
}
