//! `graph`, and subcommands from outside stormy.

use crate::support::*;

#[test]
fn graph_prints_mermaid_and_opens_no_state() {
    let parent = tempfile::tempdir().unwrap();
    let mut command = shop("--tasks price=5 --state-dir state graph");
    let (graph, log) = exits(0, command.current_dir(&parent));
    assert_eq!((&graph[..], &log[..]), (include_str!("shop.mmd"), ""));
    assert_eq!(parent.path().read_dir().unwrap().count(), 0);
}

#[test]
fn graph_prints_dot() {
    let (graph, _) = exits(0, &mut shop("graph --format dot"));
    assert_eq!(graph, include_str!("shop.dot"));
}

#[test]
fn an_extension_can_skip_the_program_or_take_over_the_run() {
    assert_eq!(exits(0, &mut shop("hello")).0, "hello\n");
    let (stdout, _) = exits(0, &mut shop("--orders 4 narrow"));
    assert_has(&stdout, &["price[1] acked 4\n"]);
}
