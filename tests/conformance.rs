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

#[test]
fn the_daemon_passes_the_auth_scenarios_that_no_revision_scores() {
    let listing = suite(&Home::new(), &["list", "--client"]);
    let mut auth: Vec<&str> =
        listing.split_whitespace().filter(|word| word.starts_with("auth/")).collect();
    assert_eq!(auth.len(), 33);
    let scored = REVISIONS.map(|revision| scored(revision, "client")).concat();
    auth.retain(|scenario| !scored.iter().any(|scored| scored == scenario));
    for scenario in auth {
        assert_has(as_client(&["--scenario", scenario]), "0 failed, 0 warnings");
    }
}

#[test]
fn the_daemon_passes_every_scored_server_scenario() {
    for ((revision, count), era) in REVISIONS.into_iter().zip([30, 37]).zip(Era::BOTH) {
        let (home, fixture) = (Home::new(), fixture_file("conformance-server.js"));
        home.ok(&[&["add", "fixture", "--", "node", &fixture], era.options()].concat());
        home.ok(&["allow", "fixture/*"]);
        let report =
            suite(&home, &["server", "--url", &home.ok(&["endpoint"]), "--requirements", revision]);
        assert_passed(&report, &scored(revision, "server"), count);
        if era == Era::Modern {
            assert_has(&report, "✓ http-header-validation: ");
            assert_has(&report, "✓ http-custom-header-server-validation: ");
        }
    }
}
