//! Signals, `--duration`, exit codes and what a terminal shows.

use std::fs::File;
use std::io::Read;
use std::os::unix::process::ExitStatusExt;
use std::process::Stdio;

use rustix::process::Signal;
use rustix::pty::{OpenptFlags, grantpt, openpt, ptsname, unlockpt};

use crate::support::*;

#[test]
fn a_signal_drains_and_is_a_success_only_if_the_next_run_can_go_on() {
    let state = tempfile::tempdir().unwrap();
    for (signal, keeps_state, code) in [
        (Signal::TERM, false, 143),
        (Signal::INT, false, 130),
        (Signal::TERM, true, 0),
    ] {
        let mut command = shop("");
        if keeps_state {
            command.arg("--state-dir").arg(state.path());
        }
        let mut running = Running::start(&mut command);
        running.signal(signal);
        running.logged(match keeps_state {
            true => "from which the next run goes on",
            false => "the results cover only part",
        });
        let (status, stdout) = running.wait();
        assert_eq!(status.code(), Some(code));
        let acked = Vec::from_iter(stdout.lines().map(|line| line.split(' ').next_back()));
        assert_eq!(acked[0], acked[1], "{stdout}");
    }
}

#[test]
fn a_second_signal_quits() {
    let mut running = Running::start(&mut shop(STUCK));
    running.until("/metrics", |_, text| {
        text.contains("stormy_queue_fill{component=\"price\",task=\"0\"} 1\n")
    });
    running.signal(Signal::INT);
    running.logged("a second signal quits");
    running.until("/healthz", |_, text| text == "draining\n");
    running.signal(Signal::INT);
    assert_eq!(running.wait().0.signal(), Some(Signal::INT.as_raw()));
}

#[test]
fn a_run_that_cannot_drain_exits_with_1() {
    let arguments = format!("{STUCK} --duration 1s --drain-deadline 10ms");
    let (stdout, stderr) = exits(1, &mut shop(&arguments));
    assert_eq!(stdout, "");
    assert_has(&stderr, &["error: bolt `price`", "drain deadline of 10ms"]);
}

#[test]
fn a_long_run_shows_progress_and_a_summary_on_a_terminal_alone() {
    let terminal = openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC).unwrap();
    grantpt(&terminal).unwrap();
    unlockpt(&terminal).unwrap();
    let path = ptsname(&terminal, []).unwrap().into_string().unwrap();
    let stderr = File::options().write(true).open(path).unwrap();
    let long = || shop("--duration 2500ms");
    let mut shown = long().stdout(Stdio::null()).stderr(stderr).spawn().unwrap();
    assert_eq!(exits(0, &mut long()).1, "");

    let mut screen = Vec::new();
    // A terminal reports its end as an error.
    _ = File::from(terminal).read_to_end(&mut screen);
    assert!(shown.wait().unwrap().success());
    assert_has(
        &String::from_utf8(screen).unwrap(),
        &[
            " tuples in · ",
            "\x1b[2Kstopped and drained after ",
            "\nrevenue ",
        ],
    );
}
