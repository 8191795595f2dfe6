//! Flags, the environment and the file.

use std::process::Command;

use tempfile::NamedTempFile;

use crate::support::*;

fn with_file(text: &str, arguments: &str) -> (Command, NamedTempFile) {
    let file = NamedTempFile::new().unwrap();
    std::fs::write(&file, text).unwrap();
    let mut command = shop(&format!("--orders 10 {arguments}"));
    command.arg("--config").arg(file.path());
    (command, file)
}

#[test]
fn help_has_the_programs_flags_beside_the_settings() {
    let (help, _) = exits(0, &mut shop("--help"));
    assert!(help.starts_with("Prices orders"), "{help}");
    assert_has(&help, &["--coupon", "--max-pending", "graph", "narrow"]);
}

#[test]
fn a_short_run_writes_nothing_to_standard_error() {
    let expected = "orders[1] acked 10\nprice[3] acked 10\n";
    let (stdout, stderr) = exits(0, &mut shop("--orders 10"));
    assert!(stdout.starts_with(expected), "{stdout}");
    assert_eq!(stderr, "");
}

#[test]
fn flags_override_the_environment_which_overrides_the_file() {
    let text = "\u{feff}MAX_TASKS = 6\r\n\r\n[tasks]\r\nprice = 4\r\nrevenue = 9\r\n";
    let (mut command, _file) = with_file(text, "");
    assert_has(&exits(0, &mut command).0, &["price[4]", "revenue[6]"]);
    command.env("STORMY_TASKS", "price=5");
    command.env("STORMY_MAX_TASKS", "7");
    assert_has(&exits(0, &mut command).0, &["price[5]", "revenue[7]"]);
    command.args(["--tasks", "price=1", "--max-tasks", "8"]);
    assert_has(&exits(0, &mut command).0, &["price[1]", "revenue[8]"]);
}

#[test]
fn a_bad_flag_is_refused_with_its_cause() {
    for (arguments, cause) in [
        ("--max-pendng 5", "'--max-pending'"),
        ("--max-pending 0", "above zero"),
        ("--tasks prise=2", "did you mean `price`?"),
        ("--tasks price", "as in count=4"),
        ("--tasks orders=2", "declare it as `orders[n]`"),
        ("--tasks price=5000", "from 1 to 1024"),
        ("--debug=x", "the components are `orders`, `price`"),
        ("--duration 10", "unit"),
        ("--checkpoint-interval 999999999y", "100 years"),
        ("--log degub", "`degub` is not"),
        ("--ui 99999", "expected a port"),
        ("--config absent.toml", "cannot read absent.toml"),
    ] {
        assert_has(&exits(2, &mut shop(arguments)).1, &[cause]);
    }
}

#[test]
fn a_bad_file_is_refused_with_its_line() {
    for (line, cause) in [
        ("max_pendng = 5", "did you mean `max-pending`?"),
        ("max-pending = -1", "above zero"),
        ("max-pending = [1, 2]", "cannot be this array"),
        ("duration = 5s", "quoted"),
        ("[stormy]", "`stormy` is not a setting"),
    ] {
        let (mut command, file) = with_file(&format!("# A title\n{line}"), "");
        let place = format!("{}, line 2: ", file.path().display());
        assert_has(&exits(2, &mut command).1, &[&place, cause]);
    }
}

#[test]
fn a_misspelt_variable_is_refused_and_a_foreign_one_is_not() {
    let error = |name, value| exits(2, shop("").env(name, value)).1;
    assert_has(&error("STORMY_STATEDIR", "x"), &["mean STORMY_STATE_DIR?"]);
    assert_has(&error("STORMY_DURATION", "x"), &["STORMY_DURATION: "]);
    let foreign = ["STORMY_SERVICE_HOST", "STORMY_SERVICES_DIR", "STORMY_PORT"];
    let mut command = shop("--orders 1");
    command.envs(foreign.map(|name| (name, "x")));
    exits(0, command.env("STORMY_DURATION", ""));
}

#[test]
fn debug_logs_each_tuple_of_the_chosen_components() {
    let (_, log) = exits(0, &mut shop("--orders 3 --max-tasks 1 --debug --log off"));
    assert_eq!(log.lines().count(), 6, "{log}");
    assert_has(
        &log,
        &[
            r#"orders[0] emits { id: 2, country: "de", coupon: None, cents: 102 }"#,
            "price[0].errors emits ",
        ],
    );
    let (mut command, _file) = with_file("debug = true", "--debug=false,orders");
    assert_eq!(exits(0, &mut command).1.lines().count(), 10);
}

#[test]
fn a_run_goes_on_from_its_state_dir_unless_checkpoints_are_off() {
    let state = tempfile::tempdir().unwrap();
    let run = |arguments| exits(0, shop(arguments).env("STORMY_STATE_DIR", state.path())).0;
    assert_has(&run("--orders 7"), &["orders[1] acked 7\n"]);
    assert_has(&run("--orders 9"), &["orders[1] acked 2\n"]);
    let afresh = run("--orders 9 --without-checkpoints");
    assert_has(&afresh, &["orders[1] acked 9\n"]);
}
