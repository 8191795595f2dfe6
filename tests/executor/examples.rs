//! The examples, as processes. `cargo test` builds them, but `cargo test --test executor` does not.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, Output, Stdio};

use crate::lines::file;
use crate::support::*;

fn example(name: &str) -> Command {
    let tests = std::env::current_exe().unwrap();
    let path = tests
        .ancestors()
        .nth(2)
        .unwrap()
        .join("examples")
        .join(name);
    assert!(path.exists(), "run `cargo build --examples` first");
    let mut command = Command::new(path);
    command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    command
}

fn count_input(input: &[u8]) -> Output {
    let mut child = example("word_count").arg("-").spawn().unwrap();
    child.stdin.take().unwrap().write_all(input).unwrap();
    child.wait_with_output().unwrap()
}

#[track_caller]
fn printed(output: Output) -> String {
    assert_eq!(String::from_utf8_lossy(&output.stderr), "");
    assert!(output.status.success());
    String::from_utf8(output.stdout).unwrap()
}

#[track_caller]
fn assert_refused(output: Output, parts: &[&str]) {
    assert_eq!((output.status.code(), output.stdout.len()), (Some(1), 0));
    assert_mentions(String::from_utf8_lossy(&output.stderr), parts);
}

/// Reads that many lines, closes the pipe, and checks that the process ends quietly.
fn head(mut child: Child, lines: usize) -> Vec<String> {
    let stdout = BufReader::new(child.stdout.take().unwrap());
    let head = stdout.lines().take(lines).map(Result::unwrap).collect();
    wait_until(|| child.try_wait().unwrap().is_some());
    printed(child.wait_with_output().unwrap());
    head
}

#[test]
fn word_count_counts_a_built_in_text() {
    let counts = printed(example("word_count").output().unwrap());
    assert!(
        counts.starts_with("the\t4\non\t2\nrain\t2\nand\t1\n"),
        "{counts}"
    );
}

#[test]
fn word_count_reads_standard_input() {
    let counts = printed(count_input("\u{feff}b a\tB\r\n\r\né  a".as_bytes()));
    assert_eq!(counts, "a\t2\nB\t1\nb\t1\né\t1\n");
    assert_eq!(printed(count_input(b"")), "");
}

#[test]
fn word_count_agrees_with_a_plain_loop() {
    let mut random = fastrand::Rng::with_seed(2);
    let mut text = String::new();
    while text.len() < 2_500_000 {
        let rarity = random.u32(1..15);
        let word = random.usize(..1 << rarity);
        text += &format!("{}{word}", "é-".repeat(word % 11));
        text += [" ", " ", " ", "\t", "  ", "\n", "\r\n"][random.usize(..7)];
    }
    let mut counts = HashMap::<&str, u64>::new();
    for word in text.split_ascii_whitespace().chain(["one", "more"]) {
        *counts.entry(word).or_default() += 1;
    }
    let mut expected = Vec::from_iter(counts);
    expected.sort_by_key(|&(word, count)| (std::cmp::Reverse(count), word));
    let expected = expected
        .iter()
        .map(|(word, count)| format!("{word}\t{count}\n"));

    let files = [file(&text), file("one more")];
    let output = example("word_count")
        .args(files.iter().map(|file| file.path()))
        .output();
    assert!(printed(output.unwrap()) == String::from_iter(expected));
}

#[test]
fn word_count_prints_no_counts_for_bad_input() {
    let good = file("rain");
    let output = example("word_count")
        .arg(good.path())
        .arg("absent.txt")
        .output();
    assert_refused(output.unwrap(), &["cannot read absent.txt"]);
    assert_refused(
        count_input(b"rain\n\xff"),
        &["standard input, line 2", "not UTF-8"],
    );
}

#[test]
fn word_count_ends_quietly_when_its_output_is_closed() {
    let words = file(String::from_iter((0..50_000).map(|n| format!("{n}\n"))));
    let child = example("word_count").arg(words.path()).spawn().unwrap();
    assert_eq!(head(child, 1), ["0\t1"]);
}

#[test]
fn sentences_prints_running_counts_until_its_output_is_closed() {
    let lines = head(example("sentences").spawn().unwrap(), 60);
    assert_eq!(lines.len(), 60);
    let mut counts = HashMap::<&str, u64>::new();
    for line in &lines {
        let (word, count) = line.split_once('\t').unwrap();
        assert!(word.chars().all(char::is_lowercase), "{word}");
        let expected = counts.entry(word).or_default();
        *expected += 1;
        assert_eq!(count, expected.to_string());
    }
}
