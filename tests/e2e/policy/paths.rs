//! A rule about a path holds for the file, however a call spells the way to it.

use std::{fs, os::unix::fs::symlink};

use super::conditions::{decisions, with_files, write};
use crate::harness::*;

const COMPOSED: &str = "R\u{e9}sum\u{e9}";
const DECOMPOSED: &str = "Re\u{301}sume\u{301}";

fn read(home: &Home, path: &str) -> String {
    text_of(&Agent::legacy(home).call("read_text_file", json!({ "path": home.path(path) })))
}

#[test]
fn a_block_holds_in_another_unicode_form_and_through_a_link_of_that_name() {
    let home = with_files();
    home.write(&format!("{COMPOSED}/cv"), "private");
    symlink(home.path(COMPOSED), home.path("project/caf\u{e9}")).unwrap();
    home.ok(&["allow", "files/read_text_file"]);
    assert_eq!(read(&home, &format!("{DECOMPOSED}/cv")), "private");
    home.ok(&["block", "files/read_text_file", "--where", &format!("path under ~/{COMPOSED}")]);
    assert_has(read(&home, &format!("{DECOMPOSED}/cv")), "blocked");
    assert_has(read(&home, "project/cafe\u{301}/cv"), "blocked");
}

#[test]
fn an_allow_covers_another_unicode_form_and_no_link_that_hides_behind_one() {
    let home = with_files();
    home.make_directory(COMPOSED);
    symlink("../elsewhere", home.path(&format!("{COMPOSED}/caf\u{e9}"))).unwrap();
    home.ok(&["allow", "files/write_file", "--where", &format!("path under ~/{COMPOSED}")]);
    let paths = [format!("{DECOMPOSED}/new"), format!("{COMPOSED}/cafe\u{301}/new")];
    assert_eq!(
        decisions(&home, "files/write_file", paths.map(|it| write(&home, &it))),
        ["runs", "asks"]
    );
}

#[test]
fn a_block_follows_a_directory_that_was_moved_and_left_a_link() {
    let home = with_files();
    home.write("project/secret/key", "private");
    home.ok(&["allow", "files/read_text_file"]);
    home.ok(&["block", "files/read_text_file", "--where", "path under ~/project/secret"]);
    fs::rename(home.path("project/secret"), home.path("elsewhere/kept")).unwrap();
    symlink("../elsewhere/kept", home.path("project/secret")).unwrap();
    assert_has(read(&home, "elsewhere/kept/key"), "blocked");
    fs::rename(home.path("project"), home.path("elsewhere/project")).unwrap();
    symlink("elsewhere/project", home.path("project")).unwrap();
    fs::remove_file(home.path("project/secret")).unwrap();
    home.write("project/secret/key", "private");
    assert_has(read(&home, "elsewhere/project/secret/key"), "blocked");
}

#[test]
fn is_and_like_find_a_path_in_every_spelling() {
    for condition in
        ["path like ~/project/secret/*", "path is ~/project/secret/key", "path like */key"]
    {
        let home = with_files();
        symlink("secret/key", home.path("project/link")).unwrap();
        home.ok(&["allow", "files/write_file"]);
        home.ok(&["block", "files/write_file", "--where", condition]);
        let paths = ["secret/key", "/secret/./key", "src/../secret/key", "link", "src/a"];
        let calls = paths.map(|it| write(&home, &format!("project/{it}")));
        assert_eq!(
            decisions(&home, "files/write_file", calls),
            ["refused", "refused", "refused", "refused", "runs"],
            "{condition}"
        );
        let relative = json!({ "path": "~/project/secret/key", "content": "" });
        assert_ne!(decisions(&home, "files/write_file", [relative]), ["runs"], "{condition}");
    }
}

#[test]
fn a_typed_allow_covers_a_protected_file_only_by_naming_it() {
    let home = with_files();
    symlink("../elsewhere", home.path("project/out")).unwrap();
    let allow = |condition: &str| home.ok(&["allow", "files/write_file", "--where", condition]);
    let paths = [".env", ".github/ci.yml", ".git/hooks/x", "AGENTS.md", "out/a.md", "a.md"];
    let runs = || {
        let calls = paths.map(|it| write(&home, &format!("project/{it}")));
        decisions(&home, "files/write_file", calls).map(|it| it == "runs")
    };
    allow("path under ~/project");
    allow("path like ~/project/*.md");
    assert_eq!(runs(), [false, false, false, false, false, true]);
    allow("path is ~/project/.env");
    allow("path under ~/project/.github");
    allow("path like */AGENTS.md");
    assert_eq!(runs(), [true, true, false, true, false, true]);
}

#[test]
fn a_block_on_path_holds_for_the_tools_that_name_their_paths_otherwise() {
    let home = with_files();
    home.ok(&["allow", "files/*"]);
    home.ok(&["block", "files/*", "--where", "path under ~/project/secret"]);
    let [key, open, other] = ["secret/key", "a", "b"].map(|it| home.path(&format!("project/{it}")));
    let reads = [json!({ "paths": [open, key] }), json!({ "paths": [open] })];
    assert_eq!(decisions(&home, "files/read_multiple_files", reads), ["refused", "runs"]);
    let moves = [[&*key, &open], [&open, &key], ["project/secret/key", &open], [&open, &other]]
        .map(|[source, destination]| json!({ "source": source, "destination": destination }));
    assert_eq!(decisions(&home, "files/move_file", moves), ["refused", "refused", "asks", "runs"]);
}
