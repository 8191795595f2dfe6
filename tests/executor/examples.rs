//! The examples, as processes. `cargo test` builds them, but `cargo test --test executor` does not.

use std::collections::{BTreeMap, HashMap};
use std::fmt::Display;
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

/// Each window's lines, without the time that they start with.
fn by_window(output: &str) -> BTreeMap<i64, Vec<&str>> {
    let mut windows = BTreeMap::<_, Vec<_>>::new();
    for line in output.lines() {
        let (time, rest) = line.split_once('\t').unwrap();
        windows.entry(time.parse().unwrap()).or_default().push(rest);
    }
    windows
}

#[test]
fn trending_words_ranks_the_words_of_each_window() {
    let text = file("\u{feff}Sea, fog; SEA!\r\n\r\n-- it's ice, fog, sea\r\nit's hail");
    let output = example("trending_words")
        .args(["--top", "3"])
        .arg(text.path())
        .output();
    let output = printed(output.unwrap());
    let windows = by_window(&output);
    // The words may straddle a slide, and then the first and last windows have only some of them.
    assert!(windows.len() >= 5, "{output}");
    assert!(windows.keys().all(|second| second % 2 == 0), "{output}");
    let fifth = windows.values().nth(4).unwrap();
    assert_eq!(fifth, &["1\tsea\t3", "2\tfog\t2", "3\tit's\t2"]);
}

#[test]
fn trending_words_prints_while_its_input_is_open() {
    let mut child = example("trending_words").arg("-").spawn().unwrap();
    let mut input = child.stdin.take().unwrap();
    input.write_all(b"gale\n").unwrap();
    let mut output = BufReader::new(child.stdout.take().unwrap()).lines();
    let first = output.next().unwrap().unwrap();
    assert!(first.ends_with("\t1\tgale\t1"), "{first}");
    drop(input);
    assert_eq!(output.count(), 4, "a word is in five windows");
    printed(child.wait_with_output().unwrap());
}

const CAMPAIGNS: &str = r#"{"a0": "boots", "a1": "boots", "a2": "coats"}"#;

fn ad_event(ad: usize, kind: &str, time: impl Display) -> String {
    format!(
        r#"{{"ad_id":"a{ad}","ip_address":"1.2.3.4","event_type":"{kind}","event_time":{time}}}"#
    ) + "\n"
}

fn count_views(events: &str) -> Output {
    let (campaigns, events) = (file(CAMPAIGNS), file(events));
    let mut command = example("ad_campaigns");
    command
        .arg("--campaigns")
        .args([campaigns.path(), events.path()]);
    command.output().unwrap()
}

#[test]
fn ad_campaigns_makes_up_a_minute_of_events() {
    let output = printed(example("ad_campaigns").output().unwrap());
    let windows = by_window(&output);
    assert!(windows.values().map(Vec::len).eq([3; 6]), "{output}");
    let views = output.lines().map(|line| line.rsplit('\t').next().unwrap());
    let views: u64 = views.map(|views| views.parse::<u64>().unwrap()).sum();
    assert!((1800..2200).contains(&views), "a third of 6,000 are views");
}

#[test]
fn ad_campaigns_agrees_with_a_plain_loop() {
    let mut random = fastrand::Rng::with_seed(3);
    let (mut events, mut counts) = (String::from("\r\n"), BTreeMap::<_, u64>::new());
    for number in 0..30_000 {
        let (ad, kind) = (random.usize(..3), ["view", "click"][random.usize(..2)]);
        let time = 1_700_000_000_000 + 7 * number + random.i64(0..5000);
        let quote = ["", "\""][random.usize(..2)];
        events += &ad_event(ad, kind, format!("{quote}{time}{quote}"));
        if kind == "view" {
            let campaign = ["boots", "boots", "coats"][ad];
            *counts.entry((time - time % 10_000, campaign)).or_default() += 1;
        }
    }
    let expected =
        (counts.iter()).map(|((start, campaign), views)| format!("{start}\t{campaign}\t{views}"));
    let output = printed(count_views(&events));
    let mut lines = Vec::from_iter(output.lines());
    lines.sort_unstable();
    assert_eq!(lines, Vec::from_iter(expected));
}

#[test]
fn ad_campaigns_names_the_event_that_it_cannot_count() {
    for (event, cause) in [
        (ad_event(7, "view", "1700000000000"), "in no campaign"),
        (
            ad_event(7, "veiw", "1700000000000"),
            "view, click or purchase",
        ),
        (ad_event(7, "view", "1700000000"), "Unix milliseconds"),
        (ad_event(7, "view", "1.5"), "whole milliseconds"),
        (r#"{"ad_id": "a7"}"#.into(), "missing field `event_type`"),
    ] {
        assert_refused(count_views(&event), &["a7", cause]);
    }
}
