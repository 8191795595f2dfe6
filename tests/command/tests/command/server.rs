//! `/metrics`, `/healthz` and what the server refuses.

use std::collections::HashSet;

use crate::support::*;

#[test]
fn metrics_are_in_prometheus_format() {
    let state = tempfile::tempdir().unwrap();
    let running = Running::start(shop("--work 20000 --state-dir").arg(state.path()));
    let awaited = [
        "\nstormy_bottleneck{component=\"price\"} 1\n",
        "\nstormy_checkpoint_age_seconds ",
        "\nstormy_sent_total{component=\"price\",stream=\"errors\",to=\"rejects\"} ",
    ];
    let text = running.until("/metrics", |_, it| awaited.iter().all(|x| it.contains(x)));
    assert_has(
        &text,
        &[
            "\nstormy_healthy 1\n",
            "\nstormy_failed_total{component=\"revenue\",task=\"1\"} 0\n",
            "\nstormy_complete_latency_seconds_bucket{component=\"orders\",le=\"0.01\"} 0\n",
            "\n# HELP coupons_total Coupons seen.\n# TYPE coupons_total counter\n",
            "\ncoupons_total{component=\"price\",task=\"2\",verdict=\"refused\"} ",
            "\nlast_price{component=\"price\"} ",
        ],
    );
    let (mut family, mut seen) = ("", HashSet::new());
    for line in text.lines().filter(|line| !line.starts_with("# HELP")) {
        let (name, value) = line.rsplit_once(' ').unwrap();
        assert!(seen.insert(name), "{name} is there twice");
        match name.strip_prefix("# TYPE ") {
            Some(name) => family = name,
            None => assert!(name.starts_with(family) && value.parse::<f64>().is_ok()),
        }
    }
}

#[test]
fn healthz_tells_a_stalled_run_from_a_live_one() {
    let live = Running::start(&mut shop(""));
    let stuck = Running::start(&mut shop(&format!("{STUCK} --stall-limit 200ms")));
    let text = stuck.until("/healthz", |status, _| status == 503);
    assert_has(&text, &["stalled: bolt `price`, task "]);
    let answer = live.request("GET", "/healthz", "localhost");
    assert_eq!(answer, (200, "live\n".into()));
}

#[test]
fn the_server_is_read_only_and_on_loopback() {
    let running = Running::start(&mut shop(""));
    assert!(running.address.starts_with("127.0.0.1:"));
    for (method, path, host, status) in [
        ("GET", "/", "localhost:8080", 200),
        ("GET", "/api/state?after=x", "[::1]:8080", 200),
        ("HEAD", "/metrics", "127.0.0.1", 200),
        ("POST", "/", "localhost", 405),
        ("GET", "/absent", "localhost", 404),
        ("GET", "/api/state", "another.invalid", 403),
    ] {
        assert_eq!(running.request(method, path, host).0, status, "{path}");
    }
    let (_, error) = exits(1, &mut shop(&format!("--ui {}", running.address)));
    assert_has(&error, &["cannot serve the dashboard at", &running.address]);
}
