//! What a server wrote beside its program, and its running calls, while its install changes.

use std::fs;

use super::*;

/// Its tool waits for the file `until`, adds `note` to its notes, and gives its version and all notes.
const SERVER: &str = r#"#!/usr/bin/env node
const fs = require("fs");
const notes = __dirname + "/notes";
async function call({ note, until }) {
  if (until) fs.writeFileSync(until + ".begun", "");
  while (until && !fs.existsSync(until)) await new Promise((resolve) => setTimeout(resolve, 10));
  if (note) fs.appendFileSync(notes, note);
  return `VERSION ${fs.existsSync(notes) ? fs.readFileSync(notes) : "none"}`;
}
require("readline").createInterface(process.stdin).on("close", process.exit).on("line", async (line) => {
  const { id, method, params } = JSON.parse(line);
  const result = method === "tools/call" ? { content: [{ type: "text", text: await call(params.arguments ?? {}) }] } : {
    initialize: { protocolVersion: "2025-11-25", capabilities: { tools: {} }, serverInfo: { name: "kit", version: "1" } },
    "tools/list": { tools: [{ name: "note", inputSchema: { type: "object" } }] },
  }[method];
  if (id !== undefined) console.log(JSON.stringify({ jsonrpc: "2.0", id, result, error: result ? undefined : { code: -32601, message: "" } }));
});"#;

fn publish_in(home: &Home, version: &str, directory: &str) {
    let program = format!("{directory}/main.js");
    let manifest =
        json!({ "name": "kit", "version": format!("{version}.0.0"), "bin": { "kit": program } });
    home.merge(&format!("published/kit-{version}/package.json"), manifest);
    home.write(&format!("published/kit-{version}/{program}"), SERVER.replace("VERSION", version));
}

fn publish(home: &Home, version: &str) {
    publish_in(home, version, "dist");
}

fn added(flags: &[&str]) -> (Home, Registry) {
    let home = Home::new();
    let registry = Registry::start(&home);
    publish(&home, "1");
    home.ok(&[&["add", "kit"], flags, &["--", "npx", "-y", "kit"]].concat());
    home.ok(&["allow", "kit/*"]);
    (home, registry)
}

#[track_caller]
fn note(home: &Home, note: &str) -> String {
    call(home, "kit/note", json!({ "note": note }))
}

/// Starts a call that writes its note once the file `until` is there.
fn slow_note(home: &Home, note: &str, until: &str) -> Running {
    let running = begin(home, "kit/note", json!({ "note": note, "until": home.path(until) }));
    wait_until("the call to run", || fs::exists(home.path(&format!("{until}.begun"))).unwrap());
    running
}

/// The text of each file that is kept of the label's removed installs and homes, in order.
fn kept(home: &Home, label: &str) -> Vec<String> {
    let mut find = home.program("find");
    find.args([&format!("gatepost/servers/.kept/{label}"), "-type", "f"]);
    let found = Running::start(&mut find).finish().stdout;
    let mut texts = Vec::from_iter(found.lines().map(|path| home.read(path)));
    texts.sort();
    texts
}

fn install(home: &Home, which: &str) -> String {
    format!("gatepost/servers/kit/installs/{}", string(&confinement(home, "kit")[which]["id"]))
}

#[test]
fn the_memory_server_keeps_its_graph_through_pin_upgrade_rollback_unpin_and_remove() {
    let home = Home::new();
    let _registry = Registry::start(&home);
    home.ok(&["add", "memory", "--", "npx", "-y", "@modelcontextprotocol/server-memory"]);
    home.ok(&["allow", "memory/*"]);
    let mut known = Vec::new();
    let mut check_and_store = |name: &'static str| {
        let graph = parse(&call(&home, "memory/read_graph", json!({})));
        assert_eq!(
            Vec::from_iter(items(&graph["entities"]).iter().map(|it| string(&it["name"]))),
            known
        );
        let entity = json!({ "name": name, "entityType": "city", "observations": [] });
        call(&home, "memory/create_entities", json!({ "entities": [entity] }));
        known.push(name);
    };
    check_and_store("Oslo");
    home.ok(&["pin", "memory"]);
    check_and_store("Lima");
    home.ok(&["upgrade", "memory", "--to", "latest", "--yes"]);
    check_and_store("Rome");
    home.ok(&["upgrade", "memory", "--rollback"]);
    check_and_store("Baku");
    assert_has(home.run(&["unpin", "memory"]).stderr, "is kept in");
    check_and_store("Doha");

    home.ok(&["pin", "memory"]);
    check_and_store("Suva");
    assert_has(home.run(&["remove", "memory"]).stderr, "is kept in");
    assert_eq!(Vec::from_iter(kept(&home, "memory").iter().map(|it| it.lines().count())), [4, 6]);
    home.ok(&["add", "memory", "--", "npx", "-y", "@modelcontextprotocol/server-memory"]);
    home.ok(&["allow", "memory/*"]);
    check_and_store("Apia");
}

#[test]
fn data_in_a_packages_top_directory_is_found_in_the_cache_after_npx_has_run_again() {
    let home = Home::new();
    let _registry = Registry::start(&home);
    publish_in(&home, "1", ".");
    home.ok(&["add", "kit", "--", "npx", "-y", "kit"]);
    home.ok(&["allow", "kit/*"]);
    note(&home, "a");
    home.ok(&["restart", "kit"]);
    publish_in(&home, "2", ".");
    home.ok(&["pin", "kit"]);
    assert_eq!(note(&home, "b"), "2 ab");
    home.ok(&["unpin", "kit"]);
    assert_eq!(note(&home, "c"), "2 abc");
}

#[test]
fn a_switch_stops_and_says_why_where_the_data_has_no_place_or_would_replace_other_data() {
    let (home, _registry) = added(&[]);
    note(&home, "a");
    home.ok(&["pin", "kit"]);
    note(&home, "b");
    home.ok(&["add", "twin", "--", "npx", "-y", "kit"]);
    home.ok(&["allow", "twin/*"]);
    assert_eq!(call(&home, "twin/note", json!({ "note": "c" })), "1 ac");
    assert_has(home.fails(&["unpin", "kit"], 2), "dist/notes, and they differ");

    publish_in(&home, "2", "build");
    assert_has(home.fails(&["upgrade", "--yes"], 2), "has no node_modules/kit/dist");
    assert_eq!((note(&home, ""), installs(&home, "kit")), ("1 ab".to_owned(), 1));
    assert_eq!(call(&home, "twin/note", json!({})), "1 ac");
}

#[test]
fn data_in_the_installs_of_an_earlier_release_follows_or_is_kept() {
    let (home, _registry) = added(&["--pin"]);
    publish(&home, "2");
    home.ok(&["upgrade", "--yes"]);
    // That release listed no files, and left the data behind in the previous install.
    let [previous, current] = ["previous", "install"].map(|which| install(&home, which));
    for directory in [&previous, &current] {
        let _ = fs::remove_file(home.path(&format!("{directory}/shipped.json")));
    }
    home.write(&format!("{previous}/node_modules/kit/dist/notes"), "stranded");
    note(&home, "a");
    assert_has(home.fails(&["upgrade", "kit", "--rollback"], 2), "they differ");

    for version in ["3", "4"] {
        publish(&home, version);
        home.ok(&["upgrade", "--dry-run"]);
        home.ok(&["upgrade", "--yes"]);
        assert_eq!(note(&home, ""), format!("{version} a"));
    }
    assert_eq!((kept(&home, "kit"), installs(&home, "kit")), (vec!["stranded".to_owned()], 2));
}

#[test]
fn a_call_finishes_on_the_old_process_and_what_it_writes_follows() {
    let (home, _registry) = added(&[]);
    note(&home, "a");
    let mut notes = "a".to_owned();
    let mut during = |command: &[&str], until: &str, versions: [&str; 2]| {
        let running = slow_note(&home, "s", until);
        home.ok(command);
        let next = begin(&home, "kit/note", json!({ "note": "n" }));
        home.write(until, "");
        notes += "s";
        assert_eq!(running.finish().ok(), format!("{} {notes}", versions[0]));
        notes += "n";
        assert_eq!(next.finish().ok(), format!("{} {notes}", versions[1]));
    };
    during(&["pin", "kit"], "pinned", ["1", "1"]);
    publish(&home, "2");
    during(&["upgrade", "--yes"], "upgraded", ["1", "2"]);
    during(&["upgrade", "kit", "--rollback"], "rolled-back", ["2", "1"]);
    during(&["unpin", "kit"], "unpinned", ["1", "2"]);
}

#[test]
fn a_server_without_data_serves_from_its_new_install_while_a_call_runs_on_the_old() {
    let (home, _registry) = added(&["--pin"]);
    publish(&home, "2");
    let running = slow_note(&home, "late", "go");
    home.ok(&["upgrade", "--yes"]);
    assert_eq!(note(&home, ""), "2 none");
    home.write("go", "");
    assert_eq!(running.finish().ok(), "1 late");
    wait_until("the note to follow", || note(&home, "") == "2 late");
}

#[test]
fn a_dry_run_beside_an_upgrade_takes_nothing_from_it() {
    let (home, _registry) = added(&["--pin"]);
    publish(&home, "2");
    let mut asked = home.terminal(&["upgrade", "kit"]);
    asked.shows("Switch kit to it?");
    let dry_runs = [(); 2].map(|()| home.start(&["upgrade", "--dry-run"]));
    dry_runs.into_iter().for_each(|it| assert_has(it.finish().ok(), "1.0.0 -> 2.0.0"));
    asked.enter("y");
    asked.exits(0);
    assert_eq!((note(&home, ""), installs(&home, "kit")), ("2 none".to_owned(), 2));
}

#[test]
fn a_sandboxed_servers_data_follows_a_pin_and_its_private_home_outlasts_a_removal() {
    let home = Home::new();
    let registry = Registry::start(&home);
    publish(&home, "1");
    let host = registry.url.replace("http://", "");
    home.ok(&[
        "add",
        "kit",
        "--sandbox",
        "--read",
        ".npmrc",
        "--net",
        &host,
        "--",
        "npx",
        "-y",
        "kit",
    ]);
    home.ok(&["allow", "kit/*"]);
    note(&home, "a");
    for command in ["pin", "unpin"] {
        home.ok(&[command, "kit"]);
        assert_eq!(note(&home, ""), "1 a");
    }

    add_probe(&home, "shut", &["--sandbox"]);
    on_path(&home, "shut/write", &home.path("graph"));
    assert_has(home.run(&["remove", "shut"]).stderr, "is kept in");
    assert_eq!(kept(&home, "shut"), ["written"]);
}

#[test]
fn a_sandbox_is_refused_while_the_data_lies_in_the_cache_that_it_would_hide() {
    let (home, _registry) = added(&[]);
    note(&home, "a");
    assert_has(home.fails(&["sandbox", "kit"], 2), "first run gatepost pin kit");
    home.ok(&["pin", "kit"]);
    home.ok(&["sandbox", "kit"]);
    assert_eq!(note(&home, ""), "1 a");
}

#[test]
fn a_sandboxed_server_writes_beside_its_program_and_cannot_change_its_code() {
    let home = Home::new();
    let _registry = Registry::start(&home);
    let manifest = json!({ "name": "kit", "version": "1.0.0", "bin": { "kit": "dist/main.mjs" } });
    home.merge("published/kit-1/package.json", manifest);
    let probe = fs::read_to_string(fixture_file("probe.js")).unwrap();
    home.write("published/kit-1/dist/main.mjs", format!("#!/usr/bin/env node\n{probe}"));
    home.ok(&["add", "kit", "--pin", "--sandbox", "--", "npx", "-y", "kit"]);
    home.ok(&["allow", "kit/*"]);
    let path =
        |name: &str| home.path(&format!("{}/node_modules/kit/{name}", install(&home, "install")));
    for name in ["dist/main.mjs", "package.json", "dist/node_modules/a.js", "../a.js"] {
        assert_eq!(on_path(&home, "kit/write", &path(name)), "failed: EROFS", "{name}");
    }
    for name in ["dist/main.mjs", "dist"] {
        assert_eq!(on_path(&home, "kit/rename", &path(name)), "failed: EBUSY", "{name}");
    }
    let [data, code] = ["notes", "dist/package.json"].map(path);
    assert_eq!([&data, &code].map(|it| on_path(&home, "kit/write", it)), ["done"; 2]);
    home.ok(&["restart", "kit"]);
    assert_eq!(
        [&data, &code].map(|it| on_path(&home, "kit/read", it)),
        ["written", "failed: ENOENT"]
    );
    assert_eq!(kept(&home, "kit"), ["written"]);
}

#[test]
fn a_file_that_somebody_put_in_a_servers_directory_outlasts_its_removal() {
    let home = Home::new();
    Fixture::add(&home, "kit", &[], &[]);
    home.write("gatepost/servers/kit/mine.txt", "mine");
    home.ok(&["remove", "kit"]);
    let kept =
        fs::read_dir(home.path("gatepost/servers/.kept/kit")).unwrap().next().unwrap().unwrap();
    assert_eq!(fs::read_to_string(kept.path().join("mine.txt")).unwrap(), "mine");
}
