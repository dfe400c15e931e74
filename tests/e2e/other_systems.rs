//! What Gatepost decides on macOS, run on Linux. These tests show nothing about macOS itself.

use std::{fs, os::unix::fs::symlink, process::Command};

use crate::harness::*;

const CLAUDE: &str = ".claude.json";

/// In the place of macOS, it keeps the daemon by `EPERM` from a directory that has the file `.closed`.
const REFUSER: &str = r#"
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static int is_closed(const char *path) {
    char mark[8192];
    snprintf(mark, sizeof mark, "%s/.closed", path);
    if (strcmp(program_invocation_short_name, "gatepostd") || access(mark, F_OK)) return 0;
    errno = EPERM;
    return 1;
}

void *opendir(const char *path) {
    void *(*next)(const char *) = dlsym(RTLD_NEXT, "opendir");
    return is_closed(path) ? NULL : next(path);
}

char *realpath(const char *path, char *real) {
    char *(*next)(const char *, char *) = dlsym(RTLD_NEXT, "realpath");
    return is_closed(path) ? NULL : next(path, real);
}
"#;

fn mac() -> Home {
    Home::new().pretending("macos")
}

fn mac_with_closed_documents() -> Home {
    let home = mac();
    let (source, library) = (home.write("refuser.c", REFUSER), home.path("refuser.so"));
    let mut compiler = Command::new("cc");
    Running::start(compiler.args(["-shared", "-fPIC", "-o", &library, &source])).finish().ok();
    home.write("Documents/.closed", "");
    home.with("LD_PRELOAD", &library)
}

/// The fixture server under `name`, as an agent's file has it.
fn entry(home: &Home, name: &str, options: &[&str]) -> Value {
    let command = Fixture::new(home, name, options).command;
    json!({ "command": command[0], "args": command[1..] })
}

fn setup(home: &Home) -> String {
    let setup = home.run(&["setup", "--yes"]);
    setup.stderr.clone() + &setup.ok()
}

/// The names of the entries that still start their own program.
fn left_in(servers: &Value) -> Vec<&str> {
    let own = servers.as_object().unwrap().iter();
    own.filter(|(_, entry)| entry["command"] == FIXTURE_SERVER).map(|(name, _)| &**name).collect()
}

fn write_servers(home: &Home) -> Value {
    home.make_directory("Desktop/notes");
    symlink(home.path("Desktop/notes"), home.path("notes")).unwrap();
    let mut by_variable = entry(home, "c", &[]);
    by_variable["env"] = json!({ "VAULT": home.path("Library/Mobile Documents/iCloud~md/Vault") });
    let servers = json!({
        "argument": entry(home, "a", &[&format!("--secret={}", home.path("Documents/a.db"))]),
        "link": entry(home, "b", &[&format!("--secret={}", home.path("notes"))]),
        "variable": by_variable,
        "volume": entry(home, "d", &["--secret=/Volumes/Stick/photos"]),
        "whole": entry(home, "e", &["--secret=~"]),
        "working": entry(home, "f", &[&format!("--secret={}", home.path("code"))]),
        "xcontrol": entry(home, "g", &["--secret=applescript-mcp"]),
    });
    home.merge(CLAUDE, json!({ "mcpServers": servers }));
    servers
}

#[test]
fn setup_leaves_the_servers_that_need_a_permission_of_macos_until_the_person_imports_them() {
    let home = mac();
    let before = write_servers(&home);
    assert_has(setup(&home), "macOS may not let the daemon read ~/Documents");
    let after = home.value(CLAUDE)["mcpServers"].take();
    assert_eq!(left_in(&after), ["argument", "link", "variable", "volume", "whole", "xcontrol"]);
    left_in(&after).into_iter().for_each(|name| assert_eq!(after[name], before[name]));

    home.ok(&["import", "--protected-folders", "--yes"]);
    assert_eq!(home.value(CLAUDE)["mcpServers"], after);
    setup(&home);
    assert_eq!(left_in(&home.value(CLAUDE)["mcpServers"]), [""; 0]);
}

#[test]
fn on_linux_setup_takes_the_same_servers() {
    let home = Home::new();
    write_servers(&home);
    assert_lacks(setup(&home), "macOS");
    assert_eq!(left_in(&home.value(CLAUDE)["mcpServers"]), [""; 0]);
}

#[test]
fn a_server_that_would_run_in_a_project_under_documents_stays_with_its_agent() {
    let home = mac();
    ["Documents/shop", "code/blog"].iter().for_each(|it| home.make_directory(it));
    let (shop, blog) = (home.path("Documents/shop"), home.path("code/blog"));
    let of_project = |name: &str| json!({ "mcpServers": { name: entry(&home, name, &[]) } });
    let everywhere = json!({
        "anywhere": entry(&home, "a", &["--secret=mcp-server-time"]),
        "inside": entry(&home, "b", &[]),
    });
    let projects = json!({ &shop: of_project("shop"), &blog: of_project("blog") });
    home.merge(CLAUDE, json!({ "mcpServers": everywhere, "projects": projects }));

    assert_has(setup(&home), "run it in ~/Documents/shop");
    let after = home.value(CLAUDE);
    assert_eq!(left_in(&after["mcpServers"]), ["inside"]);
    assert_eq!(left_in(&after["projects"][&shop]["mcpServers"]), ["shop"]);
    assert_eq!(left_in(&after["projects"][&blog]["mcpServers"]), [""; 0]);
}

#[test]
fn a_call_that_meets_a_closed_folder_is_explained_and_so_are_status_and_doctor_until_it_opens() {
    let home = mac_with_closed_documents();
    home.make_directory("Desktop");
    Fixture::allowed(&home, "files", &[], &[]);
    let call = |path: &str, is_error: bool| {
        let content = json!([{ "type": "text", "text": "its own words" }]);
        let result = json!({ "content": content, "isError": is_error }).to_string();
        let arguments = json!({ "path": home.path(path), "result": result }).to_string();
        let call = home.run(&["call", "files/raw", &arguments]);
        call.stdout + &call.stderr
    };
    assert_lacks(call("Desktop/a", true), "macOS");
    assert_lacks(call("Documents/a", false), "macOS");

    let cause = format!("and so files, read {}", home.path("Documents"));
    let (failed, status) = (call("Documents/a", true), home.run(&["status"]).stderr);
    assert_has(&failed, "its own words");
    for told in [failed, status, home.run(&["doctor"]).stdout] {
        assert_has(&told, &cause);
        assert_has(&told, "gatepost daemon install");
    }

    fs::remove_file(home.path("Documents/.closed")).unwrap();
    assert_eq!(home.server("files")["warning"], Value::Null);
    assert_lacks(home.run(&["doctor"]).stdout, &cause);
}

#[test]
fn a_start_that_meets_a_closed_folder_names_the_setting_for_the_service() {
    let home = mac_with_closed_documents().with("XPC_SERVICE_NAME", "gatepost");
    let config =
        format!("[servers.db]\ncommand = 'false'\nargs = ['{}']", home.path("Documents/db"));
    home.write("gatepost/config.toml", config);
    // The daemon needs no failure to see it coming.
    assert_has(home.run(&["doctor"]).stdout, "Files & Folders");
    let failed = home.run(&["restart", "db"]).stderr;
    for told in [failed, home.ok(&["status"])] {
        assert_has(&told, "db stopped before it was ready");
        assert_has(&told, "macOS does not let");
        assert_has(&told, "Files & Folders");
    }
}

#[test]
fn an_agent_in_a_closed_folder_keeps_the_servers_that_do_not_need_it() {
    let home = mac_with_closed_documents();
    Fixture::allowed(&home, "clock", &[], &[]);
    let mut call = home.command(&["call", "clock/echo", "text=noon"]);
    assert_has(Running::start(call.current_dir(home.path("Documents"))).finish().ok(), "noon");
}

/// Whether a call with this path ran, was blocked or asks.
fn fate(home: &Home, path: &str) -> &'static str {
    let mut call = home.start(&["call", "files/echo", &json!({ "path": path }).to_string()]);
    let asks = wait_for("the call to end or to ask", || match call.has_exited() {
        true => Some(false),
        false => (!items(&home.json("pending")["approvals"]).is_empty()).then_some(true),
    });
    if asks {
        home.ok(&["deny", &home.approval()]);
    }
    match call.finish() {
        _ if asks => "asks",
        ended if ended.stdout.contains(path) => "ran",
        ended if ended.stderr.contains("blocked") => "blocked",
        ended => panic!("{}", ended.stderr),
    }
}

#[test]
fn a_block_holds_for_each_spelling_of_its_directory_however_it_was_itself_spelt() {
    let home = mac();
    Fixture::allowed(&home, "files", &[], &["--argument=path"]);
    for directory in ["/Users/ann/a", "/System/Volumes/Data/Users/ann/b"] {
        home.ok(&["block", "files/echo", "--where", &format!("path under {directory}")]);
    }
    for start in ["", "/System/Volumes/Data", "/.nofollow", "/.resolve/1/system/volumes/data"] {
        let fates = ["a", "b", "c"].map(|it| fate(&home, &format!("{start}/Users/ann/{it}/key")));
        assert_eq!(fates, ["blocked", "blocked", "ran"], "{start}");
    }
    assert_eq!(fate(&home, "/.vol/16777232/2/ann/a/key"), "asks");
}

#[test]
fn an_allow_covers_no_further_file_by_a_spelling() {
    let home = mac();
    Fixture::add(&home, "files", &[], &["--argument=path"]);
    for directory in ["/System", "/srv/site"] {
        home.ok(&["allow", "files/echo", "--where", &format!("path under {directory}")]);
    }
    assert_eq!(["/System/Library/a", "/srv/site/a"].map(|it| fate(&home, it)), ["ran"; 2]);
    for other in ["/System/Volumes/Data/Users/ann/key", "/.nofollow/srv/site/../key", "/.vol/1/2"] {
        assert_eq!(fate(&home, other), "asks", "{other}");
    }
}

#[test]
fn doctor_says_how_to_get_notifications() {
    assert_has(mac().run(&["doctor"]).stdout, "open Script Editor");
}
