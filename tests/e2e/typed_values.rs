//! Values as people type them, in flags and in the config.

use crate::harness::*;

fn settings(home: &Home) -> Value {
    home.control_api().get("/v1/settings").json()
}

#[test]
fn a_credential_that_was_copied_with_its_scheme_is_sent_with_it_once() {
    let (mock, home) = (Mock::start(), Home::new());
    mock.always("/api/a", Act::text(200, "ok"));
    home.write("token", "bearer abc\n");
    for (flags, sent) in [
        (&["--bearer", "Bearer abc"][..], "Bearer abc"),
        (&["--bearer", "Authorization: Bearer abc"], "Bearer abc"),
        (&["--bearer", "Bearerabc"], "Bearer Bearerabc"),
        (&["--bearer-file=~/token"], "Bearer abc"),
        (&["--bearer", "${file:~/token}"], "Bearer abc"),
        (&["--basic", "Basic YTpi"], "Basic YTpi"),
    ] {
        home.ok(&[&["add", "crm", &mock.url("/api"), "--api"], flags].concat());
        home.ok(&["fetch", "crm/a"]);
        assert_eq!(mock.seen("/api/a").pop().unwrap().header("authorization"), Some(sent));
        home.ok(&["remove", "crm"]);
    }
}

#[test]
fn a_flag_takes_a_word_in_any_case_and_a_path_from_the_home() {
    let home = Home::new();
    home.make_directory("notes");
    let notes = home.path("notes");
    let flags = ["--share", "Session", "--roots=NONE", "--cwd=~/notes", "--project=~"];
    Fixture::add(&home, "kit", &flags, &[]);
    home.ok(&[
        "profile",
        "add",
        "night",
        "--mode",
        "ReadOnly",
        "--tokens",
        "None",
        "--workspace=~/notes",
    ]);
    let all = settings(&home);
    let (kit, night) = (&all["servers"]["kit"], &all["profiles"]["night"]);
    assert_eq!(json!([kit["share"], kit["roots"], kit["cwd"]]), json!(["session", "none", notes]));
    assert_eq!(
        json!([night["mode"], night["tokens"], night["workspaces"]]),
        json!(["read-only", [], [notes]])
    );
    home.ok(&["classify", "kit/echo", "Read"]);
    assert_eq!(home.ok(&["call", "kit/echo"]), "{}");
    assert_eq!(home.audit(&["--kind", "CALL", "--decision", "Allowed"]).len(), 1);
    assert_has(home.fails(&["profile", "add", "day", "--mode", "read"], 2), "read-only");
}

#[test]
fn the_config_takes_the_same_and_keeps_its_spelling_through_an_edit() {
    let home = Home::new();
    home.make_directory("notes");
    home.make_directory("bin");
    std::os::unix::fs::symlink(FIXTURE_SERVER, home.path("bin/kit")).unwrap();
    let written = "[servers.kit]\ncommand = '~/bin/kit'\ncwd = '~/notes'\nshare = 'Session'\n\n\
                   [apis.crm]\nurl = 'http://127.0.0.1:9'\nproxy = 'None'\noauth = { grant = 'Device', resource = 'Omit' }\n\n\
                   [profiles.night]\nmode = 'read_only'\nservers = 'All'\nworkspaces = ['~/notes']\n";
    home.write("gatepost/config.toml", written);
    home.ok(&["allow", "kit/*"]);
    assert_has(home.ok(&["call", "kit/whoami"]), &home.path("notes"));
    let all = settings(&home);
    assert_eq!(all["apis"]["crm"]["oauth"]["resource"], "omit");
    assert_eq!(all["profiles"]["night"]["workspaces"], json!([home.path("notes")]));
    home.ok(&["profile", "add", "day"]);
    assert_has(home.config(), written);
}

#[test]
fn a_condition_takes_its_test_in_any_case_and_a_directory_from_where_it_is_typed() {
    let home = Home::new();
    home.make_directory("project/notes");
    Fixture::allowed(&home, "kit", &[], &["--argument", "path"]);
    let mut block = home.command(&["block", "kit/echo", "--where", "path UNDER ./notes"]);
    Running::start(block.current_dir(home.path("project"))).finish().ok();
    let path = |name: &str| format!("path={}", home.path(name));
    home.fails(&["call", "kit/echo", &path("project/notes/a")], 4);
    home.ok(&["call", "kit/echo", &path("notes/a")]);
    assert_has(home.fails(&["block", "kit/echo", "--where", "path under notes"], 2), "./");
}
