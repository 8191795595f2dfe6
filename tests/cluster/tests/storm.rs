//! The same behaviours on a real Storm cluster, and the subcommands.

use std::process::{Command, Output};
use std::time::{Duration, Instant};

use stormy_test_cluster::{check, has_finished};
use stormy_test_servers::Server;

fn behaviours(arguments: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_behaviours"));
    command.args(arguments).env_remove("STORM_NIMBUS");
    command
}

#[track_caller]
fn printed(
    Output {
        status,
        stdout,
        stderr,
    }: Output,
) -> String {
    assert!(status.success(), "{}", String::from_utf8_lossy(&stderr));
    String::from_utf8(stdout).unwrap()
}

#[track_caller]
fn assert_refused(Output { status, stderr, .. }: Output, cause: &str) {
    let stderr = String::from_utf8(stderr).unwrap();
    assert!(!status.success() && stderr.contains(cause), "{stderr}");
}

#[test]
fn the_behaviours_hold_on_storm_and_the_subcommands_steer_it() {
    let (storm, folder) = (Server::up("storm"), tempfile::tempdir().unwrap());
    let (notes, config) = (
        folder.path().join("it's $HOME"),
        folder.path().join("settings.toml"),
    );
    std::fs::create_dir(&notes).unwrap();
    std::fs::write(&config, "debug = [\"dam\", \"windows\"]").unwrap();
    let motto = "secret `id` \"ü\"";
    let run = |arguments: &[&str]| {
        let mut command = behaviours(&[
            "--notes",
            notes.to_str().unwrap(),
            "--config",
            config.to_str().unwrap(),
        ]);
        command
            .args(arguments)
            .env("STORM_NIMBUS", storm.export("STORM_NIMBUS"));
        command.env("BEHAVIOURS_MOTTO", motto).output().unwrap()
    };
    let logs = || {
        let found = Command::new("grep")
            .args(["-rh", "--include=*.log", ""])
            .arg(storm.dir())
            .output();
        String::from_utf8_lossy(&found.unwrap().stdout).into_owned()
    };
    let wait_until = |condition: &dyn Fn() -> bool| {
        let began = Instant::now();
        while !condition() {
            assert!(
                began.elapsed() < Duration::from_secs(180),
                "waited in vain:\n{}",
                logs()
            );
            std::thread::sleep(Duration::from_millis(200));
        }
    };
    let is_listed = |text: &str| printed(run(&["list"])).contains(text);
    let children = || {
        let pattern = format!("^{}/.*--as-worker", storm.dir().display());
        let found = Command::new("pgrep")
            .args(["-f", &pattern])
            .output()
            .unwrap();
        String::from_utf8(found.stdout).unwrap().lines().count()
    };

    printed(run(&["submit", "all", "--workers", "2"]));
    assert_refused(run(&["submit", "all"]), "`all` is already running");
    // The workers have their own copy.
    std::fs::write(&config, "").unwrap();
    wait_until(&|| has_finished(&notes));
    check(&notes, motto);
    assert!(is_listed("all\tACTIVE\t2\t"));
    assert_eq!(children(), 2);
    wait_until(&|| logs().matches("the run has ended").count() == 2);
    let logs = logs();
    for expected in [
        "job 500 is on standard output",
        "stormy::tuples",
        "Prepared bolt on_tick",
        "Opened spout numbers",
    ] {
        assert!(
            logs.contains(expected),
            "`{expected}` is not in Storm's logs"
        );
    }
    assert!(!logs.contains("secret `id`"));

    printed(run(&["deactivate", "all"]));
    wait_until(&|| is_listed("all\tINACTIVE"));
    printed(run(&["activate", "all"]));
    wait_until(&|| is_listed("all\tACTIVE"));
    assert_refused(run(&["kill", "other"]), "other is not alive");
    printed(run(&["kill", "all", "--wait", "0"]));
    wait_until(&|| !is_listed("all\t") && children() == 0);
}

#[test]
fn a_submission_that_cannot_work_is_refused() {
    let submit = |name, address: &str| {
        behaviours(&["--notes", "unused", "submit", name, "--nimbus", address])
            .output()
            .unwrap()
    };
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    assert_refused(submit("a.b", &address), "Storm takes no name");
    let with_dashboard = [
        "--notes", "unused", "--ui", "0", "submit", "all", "--nimbus", &address,
    ];
    assert_refused(
        behaviours(&with_dashboard).output().unwrap(),
        "`ui` cannot be set for a cluster",
    );
    let hanging_up = std::thread::spawn(move || drop(listener.accept()));
    assert_refused(
        submit("all", &address),
        &format!("Nimbus at {address} did not answer"),
    );
    hanging_up.join().unwrap();
    assert_refused(
        submit("all", &address),
        &format!("cannot reach Nimbus at {address}"),
    );
}
