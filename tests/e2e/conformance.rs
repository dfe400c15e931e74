//! The official conformance suite, through the daemon. Its exit code is the verdict: it counts
//! warnings as failures, and some scenarios print a tick with no server at all.

use std::{fs, sync::Mutex};

use crate::harness::*;

const REVISIONS: [&str; 2] = ["2025-11-25", "2026-07-28"];

/// One run starts some forty scenarios at once, and its one process must answer them all in time.
static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());

fn suite(home: &Home, args: &[&str]) -> String {
    let _turn = ONE_AT_A_TIME.lock();
    let mut command = home.program("node");
    let finished = Running::start(command.arg(official_server("conformance")).args(args)).finish();
    let failures = finished.stdout.lines().filter(|line| line.contains('✗') || line.contains('⚠'));
    assert_eq!(finished.code, Some(0), "{args:?}: {:#?}", failures.collect::<Vec<_>>());
    finished.stdout + &finished.stderr
}

/// The scenarios that count for a revision, as the suite itself lists them.
fn scored(revision: &str, side: &str) -> Vec<String> {
    let listing = official_server("conformance")
        .replace("dist/index.js", &format!("requirements/{revision}.yaml"));
    let listing = fs::read_to_string(listing).unwrap();
    let lines = listing.lines().skip_while(|line| *line != format!("{side}:")).skip(1);
    let lines = lines.take_while(|line| !line.starts_with(char::is_alphabetic));
    lines.filter_map(|line| Some(line.trim().strip_prefix("- ")?.to_owned())).collect()
}

fn as_client(selection: &[&str]) -> String {
    let driver = format!("node {}", fixture_file("conformance-client.js"));
    suite(
        &Home::new(),
        &[&["client", "--command", &driver, "--timeout", "170000"], selection].concat(),
    )
}

#[track_caller]
fn assert_passed(report: &str, scenarios: &[String], count: usize) {
    assert_eq!(scenarios.len(), count);
    scenarios.iter().for_each(|scenario| assert_has(report, &format!("✓ {scenario}: ")));
}

#[test]
fn the_daemon_passes_every_scored_client_scenario() {
    for (revision, count) in REVISIONS.into_iter().zip([18, 32]) {
        assert_passed(
            &as_client(&["--requirements", revision]),
            &scored(revision, "client"),
            count,
        );
    }
}

/// Every scenario that the suite has for one side.
fn listed(side: &str) -> Vec<String> {
    let listing = suite(&Home::new(), &["list", &format!("--{side}")]);
    let names =
        listing.lines().filter_map(|line| line.trim().strip_prefix("- ")?.split(' ').next());
    names.map(str::to_owned).collect()
}

fn unscored(side: &str) -> Vec<String> {
    let scored = REVISIONS.map(|revision| scored(revision, side)).concat();
    listed(side).into_iter().filter(|scenario| !scored.contains(scenario)).collect()
}

#[test]
fn the_daemon_passes_the_client_scenarios_that_no_revision_scores() {
    let scenarios = unscored("client");
    assert!(scenarios.iter().any(|it| it == "json-schema-2020-12-preservation"), "{scenarios:?}");
    for scenario in scenarios {
        assert_has(as_client(&["--scenario", &scenario]), "0 failed, 0 warnings");
    }
}

fn serving(era: Era) -> (Home, String) {
    let home = Home::new();
    home.ok(&[&["add", "fixture", "--", FIXTURE_SERVER, "--conformance"], era.options()].concat());
    home.ok(&["allow", "fixture/*"]);
    let url = home.ok(&["endpoint"]);
    (home, url)
}

#[test]
fn the_daemon_passes_every_scored_server_scenario() {
    for ((revision, count), era) in REVISIONS.into_iter().zip([30, 37]).zip(Era::BOTH) {
        let (home, url) = serving(era);
        let report = suite(&home, &["server", "--url", &url, "--requirements", revision]);
        assert_passed(&report, &scored(revision, "server"), count);
    }
}

#[test]
fn the_daemon_passes_the_server_scenarios_that_no_revision_scores() {
    let (scenarios, (home, url)) = (unscored("server"), serving(Era::Modern));
    assert_eq!(scenarios.iter().filter(|it| it.starts_with("tasks-")).count(), 10);
    for scenario in scenarios {
        let report = suite(&home, &["server", "--url", &url, "--scenario", &scenario]);
        assert_has(&report, " 0 failed, 0 warnings");
        // The suite has no checks for this one yet. No other may pass for want of them.
        assert_eq!(report.contains("Passed: 0/0"), scenario == "tasks-status-notifications");
    }
}
