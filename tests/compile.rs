//! What the macros refuse, and what they accept.
//!
//! After changing a message or a bound that one quotes, run with `TRYBUILD=overwrite` and review the
//! `.stderr` files.

#[path = "compile/pass/mod.rs"]
mod pass;

use std::fs;
use std::path::Path;

/// Signs of generated code or of stormy's insides, which a headline must not show.
const HIDDEN: &[&str] = &[
    "__",
    "_::",
    "{closure",
    "Has<",
    "Has_",
    "Cons<",
    "Node<",
    "Port<",
    "Whole<",
    "trait bound",
];

/// No message has a number this long, unless it is the hash of a name.
const HASH_DIGITS: usize = 8;

#[test]
fn each_mistake_gives_one_clear_error() {
    let cases = trybuild::TestCases::new();
    cases.compile_fail("tests/compile/fail/*.rs");
    // These are only pinned: the compiler repeats their error, or its headline cannot name the culprit.
    cases.compile_fail("tests/compile/other/*.rs");
    // This runs them.
    drop(cases);

    for entry in fs::read_dir("tests/compile/fail").unwrap() {
        let program = entry.unwrap().path();
        if program.extension() == Some("rs".as_ref()) {
            assert_one_clear_error(&program);
        }
    }
}

fn assert_one_clear_error(program: &Path) {
    let name = program.file_name().unwrap().to_str().unwrap();
    let source = fs::read_to_string(program).unwrap();
    let stderr = fs::read_to_string(program.with_extension("stderr")).unwrap();

    let is_headline = |line: &&str| line.starts_with("error") || line.starts_with("warning");
    assert_eq!(stderr.lines().filter(is_headline).count(), 1, "{name}");
    let mut numbers = stderr.split(|c: char| !c.is_ascii_digit());
    assert!(
        numbers.all(|digits| digits.len() < HASH_DIGITS),
        "{name} shows a hash"
    );

    let lines: Vec<_> = stderr.lines().collect();
    let (headline, place, blamed) = (lines[0], lines[1], lines[3]);
    assert!(place.contains(name), "{name} is blamed on {place}");
    assert!(
        !blamed.contains("topology!"),
        "{name} is blamed on the whole macro"
    );
    assert!(
        !HIDDEN.iter().any(|sign| headline.contains(sign)),
        "{name}: {headline}"
    );
    let mut quoted = headline
        .split('`')
        .skip(1)
        .step_by(2)
        .flat_map(|code| code.split(['&', ' ']));
    assert!(
        quoted.any(|word| !word.is_empty() && source.contains(word)),
        "{name} is not told in the program's own words: {headline}"
    );
}
