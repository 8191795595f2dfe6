//! The `kafka_echo` example.

use stormy_test_kafka::{ClosedPort, Topic, unique};

use crate::process::Example;

fn echo(flags: &[&str]) -> String {
    Example::start("kafka_echo", flags).wait().success().stdout
}

#[test]
fn each_run_prints_its_own_message_from_a_topic_that_did_not_exist() {
    let topic = unique("echo");
    for _ in 0..2 {
        assert_eq!(echo(&["--topic", &topic]), "echo[0]: hello, stormy\n");
    }
}

#[test]
fn a_new_group_starts_from_the_earliest_record() {
    let topic = Topic::new(1);
    topic.fill(["first", "zwölf"]);
    assert_eq!(
        echo(&["--brokers", &topic.brokers, "--topic", &topic.name]),
        "echo[0]: first\necho[0]: zwölf\necho[0]: hello, stormy\n"
    );
}

#[test]
fn a_broker_that_is_down_is_named_with_a_way_to_start_one() {
    let port = ClosedPort::reserve();
    let error = Example::start("kafka_echo", &["--brokers", &port.address])
        .wait()
        .failure();
    assert!(
        error.contains(&format!("cannot connect to Kafka at {}", port.address)),
        "{error}"
    );
    assert!(error.contains("scripts/services up kafka"), "{error}");
}
