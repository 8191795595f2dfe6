//! The page, in headless Chromium.

use std::process::Command;

use crate::support::SHOP;

#[test]
fn the_page_works_in_chromium() {
    let output = Command::new("node")
        .arg(concat!(
            env!("CARGO_MANIFEST_DIR"),
            "/browser/dashboard.test.js"
        ))
        .env("SHOP", SHOP)
        .env("SCREENSHOTS", env!("CARGO_TARGET_TMPDIR"))
        .output()
        .expect("run `scripts/dashboard install` first");
    let report = [output.stdout, output.stderr].concat();
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&report)
    );
}
