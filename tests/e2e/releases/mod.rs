//! What each release stored, which every later one must open, and the answers that the manual shows.
//! A directory is made once, by `record`, and then never changes.

mod exchanges;
mod record;

use std::{env, fs, path::Path};

use crate::harness::*;

/// A stored token is bound to its root, so the provider is always here.
const PROVIDER: &str = "127.0.0.1:21871";
/// The release whose stored files the recorded requests find.
const EXCHANGES_START_FROM: &str = "0.3.0";
const ADOPTION_FILE: &str = "gatepost/state/adoption.json";
const AGENTS_FILE: &str = ".cursor/mcp.json";

/// Each file of a release, and where it lies in a home. `{home}` in a text stands for that.
fn places(adoption: &str) -> [(&'static str, String); 6] {
    let backup = string(&parse(adoption)["changes"][0]["backup"]);
    [
        ("config.toml", "gatepost/config.toml"),
        ("store.db", "gatepost/state/store.db"),
        ("store.key", "store.key"),
        ("adoption.json", ADOPTION_FILE),
        ("agent.json", AGENTS_FILE),
        ("agent-backup.json", backup.trim_start_matches("{home}/")),
    ]
    .map(|(name, place)| (name, place.to_owned()))
}

fn restored(release: &Path) -> Home {
    let home = Home::new();
    for (name, place) in places(&fs::read_to_string(release.join("adoption.json")).unwrap()) {
        let bytes = fs::read(release.join(name)).unwrap();
        let filled = |text: &str| text.replace("{home}/", &home.path("")).into_bytes();
        home.write(&place, str::from_utf8(&bytes).map_or(bytes.clone(), filled));
    }
    fs::set_permissions(
        home.path("store.key"),
        std::os::unix::fs::PermissionsExt::from_mode(0o600),
    )
    .unwrap();
    home
}

/// The upgrade step for whoever relies on taking a static credential.
fn exporting(config: String) -> String {
    config.replace("[apis.fixed]", "[apis.fixed]\nexport = true")
}

fn upgraded(release: &Path) -> Home {
    let home = restored(release);
    home.write("gatepost/config.toml", exporting(home.config()));
    home
}

fn opens_whole(release: &Path, mock: &Mock) {
    let home = restored(release);
    let recorded = home.audit(&["--kind", "call"]);
    assert_eq!((&recorded[0]["tool"], &recorded[0]["outcome"]), (&json!("look"), &json!("ok")));
    assert_has(home.ok(&["tools"]), "change");
    assert_eq!(home.server("kit")["running"], 0, "the stored catalog was not used");

    assert_eq!(
        [home.ok(&["call", "kit/look"]), home.ok(&["call", "kit/count"])],
        ["look", "count"]
    );
    assert_has(home.fails(&["call", "kit/erase"], 4), "blocked");
    if !["0.1.0", "0.2.0"].iter().any(|without_conditions| release.ends_with(without_conditions)) {
        assert_eq!(home.ok(&["call", "kit/change", "branch=topic"]), "change");
        assert_has(home.ok(&["explain", "kit/change", "branch=main"]), "It asks");
        home.ok(&[
            "add",
            "managed",
            &mock.url("/managed"),
            "--api",
            "--export",
            "--bearer",
            "${secret:managed}",
        ]);
        assert_eq!(home.ok(&["token", "managed"]), "managed-secret");
    }
    home.fails(&["token", "fixed"], 4);
    home.configure(exporting);
    assert_eq!(home.ok(&["token", "fixed"]), "stored-secret");
    assert_eq!(home.ok(&["token", "crm"]), "stored-access");

    mock.always("/token", Act::json(200, json!({ "access_token": "renewed" })));
    assert_eq!(home.renew("crm", "stored-access").ok(), "renewed");
    let refresh = mock.grants("refresh_token").pop().unwrap();
    assert_eq!(refresh.form("refresh_token").unwrap(), "stored-refresh");
    assert_eq!(refresh.form("client_id").unwrap(), "stored-client");
    mock.always("/token", Act::Pass);

    home.ok(&["setup", "--undo", "--yes"]);
    assert_eq!(parse(&fs::read_to_string(home.path(AGENTS_FILE)).unwrap()), record::agents_own());
}

#[test]
fn what_each_release_stored_opens_whole_and_the_answers_that_the_manual_shows_stay() {
    let (mock, all) = (Mock::at(PROVIDER), source_file("tests/releases"));
    mock.sample.books().clients.push("stored-client".to_owned());
    let newest = Path::new(&all).join(env!("CARGO_PKG_VERSION"));
    if env::var_os("GATEPOST_TEST_RECORD").is_some() && !newest.join("store.db").exists() {
        fs::create_dir_all(&newest).unwrap();
        record::files(&newest, &mock);
    }
    let entries = fs::read_dir(&all).unwrap().map(|entry| entry.unwrap().path());
    let releases = Vec::from_iter(entries.filter(|path| path.is_dir()));
    assert!(releases.contains(&newest), "this version has no recording; see docs/contributing.md");
    for release in releases {
        println!("{}", release.display());
        opens_whole(&release, &mock);
    }
    exchanges::replay(&upgraded(&Path::new(&all).join(EXCHANGES_START_FROM)));
}
