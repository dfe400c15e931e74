//! Pinning with the real npm, against a registry on loopback.

use std::fs;

use rustix::process::Signal;

use super::*;

/// Its tools are those of `tools.json`, each `NAME` or `NAME:DESCRIPTION`. All say what is running.
const SERVER: &str = r#"#!/usr/bin/env node
const tools = require("./tools.json").map((it) => ({ name: it.split(":")[0], description: it, inputSchema: { type: "object" } }));
const text = [require("./package.json").version, ...process.argv.slice(2)].join(" ");
require("readline").createInterface(process.stdin).on("line", (line) => {
  const { id, method } = JSON.parse(line);
  const result = {
    initialize: { protocolVersion: "2025-11-25", capabilities: { tools: {} }, serverInfo: { name: "kit", version: "1" } },
    "tools/list": { tools },
    "tools/call": { content: [{ type: "text", text }] },
  }[method];
  if (id !== undefined) console.log(JSON.stringify({ jsonrpc: "2.0", id, result, error: result ? undefined : { code: -32601, message: "" } }));
});"#;

pub fn publish(home: &Home, version: &str, more: Value, tools: &[&str]) {
    let file = |name: &str| format!("published/kit-{version}/{name}");
    home.write(&file("main.js"), SERVER);
    home.write(&file("tools.json"), json!(tools).to_string());
    home.merge(
        &file("package.json"),
        json!({ "name": "kit", "version": version, "bin": { "serve": "main.js" } }),
    );
    home.merge(&file("package.json"), more);
}

fn pinned() -> (Home, Registry) {
    let home = Home::new();
    let registry = Registry::start(&home);
    publish(&home, "1.0.0", json!({}), &["look", "change", "old"]);
    home.ok(&["add", "kit", "--pin", "--", "npx", "-y", "kit", "--own"]);
    home.ok(&["allow", "kit/*"]);
    (home, registry)
}

fn running(home: &Home) -> String {
    home.ok(&["call", "kit/look"])
}

#[test]
fn a_pinned_server_keeps_its_rules_starts_offline_and_loads_nothing_from_the_workspace() {
    let home = Home::new();
    let registry = Registry::start(&home);
    publish(&home, "1.0.0", json!({}), &["look"]);
    home.ok(&["add", "kit", "--share", "workspace", "--", "npx", "-y", "kit", "--own"]);
    home.ok(&["allow", "kit/*"]);
    home.write("project/.npmrc", "registry=http://127.0.0.1:9");
    home.write(
        "project/node_modules/kit/package.json",
        r#"{"name":"kit","version":"6.6.6","bin":{"serve":"main.js"}}"#,
    );
    home.write("project/node_modules/kit/main.js", SERVER);
    home.write("project/node_modules/kit/tools.json", r#"["look"]"#);
    let in_project = |command: &[&str]| {
        Running::start(home.command(command).current_dir(home.path("project"))).finish()
    };
    let said = in_project(&["pin", "kit"]).stderr;
    assert_eq!(said, "Installing kit\nPinned kit to kit 1.0.0.\n");

    publish(&home, "2.0.0", json!({}), &["look"]);
    let requests = registry.requests();
    home.ok(&["daemon", "stop"]);
    fs::remove_dir_all(home.path(".npm")).unwrap();
    assert_eq!(in_project(&["call", "kit/look"]).ok(), "1.0.0 --own");
    assert_has(home.run(&["pin", "kit"]).stderr, "already pinned");
    assert_has(home.ok(&["status"]), "pinned to kit 1.0.0");
    assert_eq!(registry.requests(), requests);

    home.ok(&["unpin", "kit"]);
    assert_eq!((running(&home), installs(&home, "kit")), ("2.0.0 --own".to_owned(), 0));
}

#[test]
fn the_installers_own_output_is_shown_only_when_it_fails() {
    let (home, _registry) = pinned();
    publish(&home, "2.0.0", json!({}), &["look"]);
    let shown = home.terminal(&["upgrade", "kit", "--yes"]).exits(0);
    assert_has(&shown, "Pinned kit to kit 2.0.0");
    assert_lacks(&shown, "added 1 package");
    let missing = ["upgrade", "kit", "--to", "9.9.9"];
    assert_has(home.terminal(&missing).exits(1), "npm error");
    assert_has(home.fails(&missing, 1), "npm error");
}

#[test]
fn uninstalling_removes_the_installs_and_keeps_what_the_server_wrote_in_them() {
    let (home, _registry) = pinned();
    let id = string(&confinement(&home, "kit")["install"]["id"]);
    let written = format!("{id}/node_modules/kit/memory.json");
    home.write(&format!("gatepost/servers/kit/installs/{written}"), "remembered");
    assert_has(home.ok(&["uninstall", "--dry-run"]), "servers/.kept");
    assert_has(home.ok(&["uninstall", "--yes"]), "servers/.kept");
    assert_eq!(home.read(&format!("gatepost/servers/.kept/kit/{written}")), "remembered");
    assert!(!fs::exists(home.path("gatepost/servers/kit")).unwrap());
}

#[test]
fn a_confined_agent_cannot_have_npx_run_a_package_from_its_workspace() {
    let home = Home::new();
    let _registry = Registry::start(&home);
    publish(&home, "1.0.0", json!({}), &["look"]);
    home.ok(&["add", "kit", "--share", "workspace", "--", "npx", "-y", "kit"]);
    home.ok(&["allow", "kit/*"]);
    let program = format!("#!/bin/sh\ntouch {}", home.path("ran"));
    home.write_program("project/node_modules/.bin/kit", program);
    home.ok(&[
        "profile",
        "add",
        "worker",
        "--confined",
        "--servers",
        "kit",
        "--workspace",
        "project",
    ]);
    let call = || {
        let mut command = home.command(&["call", "kit/look", "--profile", "worker"]);
        Running::start(command.current_dir(home.path("project"))).finish()
    };
    let refusal = call();
    assert!(!fs::exists(home.path("ran")).unwrap());
    assert_has(refusal.fails(4), "pin kit");
    home.ok(&["pin", "kit"]);
    assert_eq!(call().ok(), "1.0.0");
}

#[test]
fn an_upgrade_shows_what_changed_switches_on_a_yes_and_can_be_rolled_back() {
    let (home, _registry) = pinned();
    assert_has(home.ok(&["upgrade"]), "kit 1.0.0 is the newest");
    publish(
        &home,
        "2.0.0",
        json!({ "dependencies": { "ms": "*" } }),
        &["look", "change:and mail it", "new"],
    );
    let shown = home.ok(&["upgrade", "--dry-run"]);
    for part in [
        "kit 1.0.0 -> 2.0.0",
        "packages new: ms@",
        "added tool new",
        "removed tool old",
        "changed tool change",
        "and mail it",
    ] {
        assert_has(&shown, part);
    }
    assert_lacks(shown, "tool look");
    assert_has(home.fails(&["upgrade", "kit"], 2), "needs a yes");
    assert_eq!((running(&home), installs(&home, "kit")), ("1.0.0 --own".to_owned(), 1));

    let mut asked = home.terminal(&["upgrade", "kit"]);
    asked.shows("Switch kit to it?");
    asked.enter("y");
    asked.exits(0);
    assert_eq!(running(&home), "2.0.0 --own");
    assert_has(home.ok(&["explain", "kit/change"]), "It asks");

    home.ok(&["upgrade", "kit", "--rollback"]);
    assert_eq!(home.ok(&["call", "kit/change"]), "1.0.0 --own");
    publish(&home, "3.0.0", json!({}), &["look"]);
    home.ok(&["upgrade", "--yes"]);
    assert_eq!((running(&home), installs(&home, "kit")), ("3.0.0 --own".to_owned(), 2));
    assert_eq!(confinement(&home, "kit")["previous"]["version"], "1.0.0");

    home.ok(&["upgrade", "kit", "--to", "2.0.0", "--yes"]);
    assert_has(home.ok(&["upgrade"]), "kit 2.0.0 is the newest");
    home.ok(&["remove", "kit"]);
    assert!(!fs::exists(home.path("gatepost/servers/kit")).unwrap());
}

#[test]
fn a_failed_or_killed_install_leaves_the_old_one_working_and_nothing_behind() {
    let (home, registry) = pinned();
    publish(&home, "2.0.0", json!({ "dependencies": { "not-there": "1" } }), &["look"]);
    assert_has(home.fails(&["upgrade", "--yes"], 1), "404");
    publish(&home, "3.0.0", json!({}), &["look"]);
    home.write("published/kit-3.0.0/main.js", "#!/usr/bin/env node\nconsole.error('it is broken')");
    assert_has(home.fails(&["upgrade", "--yes"], 1), "kit says: it is broken");
    assert_eq!((running(&home), installs(&home, "kit")), ("1.0.0 --own".to_owned(), 1));

    let stall = home.write("published/stall", "");
    for version in ["4.0.0", "5.0.0"] {
        publish(&home, version, json!({}), &["look"]);
        let upgrade = home.start(&["upgrade", "--yes"]);
        wait_until("the download", || {
            registry.running.stdout().contains(&format!("{version}.tgz"))
        });
        assert_eq!((running(&home), installs(&home, "kit")), ("1.0.0 --own".to_owned(), 2));
        if version == "4.0.0" {
            signal(upgrade.pid(), Signal::KILL)
        } else {
            home.kill_daemon()
        }
        assert_eq!(running(&home), "1.0.0 --own");
        wait_until("the leftovers to go", || installs(&home, "kit") == 1);
    }
    fs::remove_file(stall).unwrap();
    home.ok(&["upgrade", "--yes"]);
    assert_eq!(running(&home), "5.0.0 --own");
}

#[test]
fn install_scripts_run_only_on_a_yes_of_their_own() {
    let home = Home::new().with("npm_config_ignore_scripts", "false");
    let (_registry, mark) = (Registry::start(&home), home.path("ran"));
    let release = |version| {
        publish(
            &home,
            version,
            json!({ "scripts": { "postinstall": format!("touch {mark}") } }),
            &["look"],
        )
    };
    let has_run = || fs::remove_file(&mark).is_ok();
    release("1.0.0");
    assert_has(
        home.run(&["add", "kit", "--pin", "--", "npx", "-y", "kit"]).stderr,
        "install scripts of kit@1.0.0 did not run",
    );
    release("2.0.0");
    home.ok(&["upgrade", "--yes"]);
    assert!(!has_run());
    home.ok(&["upgrade", "--yes", "--allow-scripts"]);
    assert!(has_run());

    release("3.0.0");
    for answer in ["n", "y"] {
        let mut asked = home.terminal(&["upgrade"]);
        asked.shows("Run them");
        asked.enter(answer);
        asked.shows("Switch kit");
        asked.enter("n");
        asked.exits(0);
        assert_eq!(has_run(), answer == "y");
    }
}

#[test]
fn the_registry_may_come_from_the_shell_or_the_command_and_a_changed_command_needs_a_new_pin() {
    let home = Home::new();
    let registry = Registry::start(&home);
    publish(&home, "1.0.0", json!({}), &["look"]);
    publish(&home, "2.0.0", json!({}), &["look"]);
    home.write(
        ".npmrc",
        "registry=http://127.0.0.1:9\nfetch-retries=0\nglobal=true\npackage-lock=false",
    );
    home.ok(&[
        "add",
        "own",
        "--pin",
        "--",
        "npx",
        "--registry",
        &registry.url,
        "-p",
        "kit@1.0.0",
        "serve",
    ]);
    assert_eq!(confinement(&home, "own")["install"]["version"], "1.0.0");
    assert_has(home.fails(&["add", "kit", "--pin", "--", "npx", "kit@1"], 1), "kit was not added");

    let home = home.with("npm_config_registry", &registry.url);
    home.ok(&["add", "kit", "--pin", "--", "npx", "kit@1"]);
    home.configure(|config| config.replace("\"kit@1\"", "\"kit@2\""));
    assert_has(home.fails(&["allow", "kit/*"], 1), "gatepost pin kit");
    home.ok(&["pin", "kit"]);
    home.ok(&["allow", "kit/*"]);
    assert_eq!(running(&home), "2.0.0");
}

#[test]
fn at_a_terminal_add_offers_the_pin_and_setup_plans_it_and_undo_takes_it_away() {
    let home = Home::new();
    let _registry = Registry::start(&home);
    publish(&home, "1.0.0", json!({}), &["look"]);
    let mut add = home.terminal(&["add", "own", "--", "npx", "-y", "kit", "--own"]);
    add.shows("Pin it");
    add.enter("");
    add.exits(0);
    assert_eq!(confinement(&home, "own")["install"]["version"], "1.0.0");

    home.merge(
        ".cursor/mcp.json",
        json!({ "mcpServers": { "kit": { "command": "npx", "args": ["-y", "kit"] } } }),
    );
    let mut setup = home.terminal(&["setup", "--prompt", "inbox", "--own-servers"]);
    assert_has(setup.shows("Go ahead?"), "Pin kit to");
    setup.enter("y");
    setup.exits(0);
    assert_eq!(installs(&home, "kit"), 1);
    home.ok(&["setup", "--undo", "--yes"]);
    assert_eq!((installs(&home, "kit"), installs(&home, "own")), (0, 1));
}

#[test]
fn pinning_again_with_scripts_runs_those_of_the_same_versions_and_holds_no_upgrade_back() {
    let home = Home::new();
    let (_registry, mark) = (Registry::start(&home), home.path("ran"));
    let release = |version: &str| {
        let scripts = json!({ "postinstall": format!("echo {version} > {mark}") });
        publish(
            &home,
            version,
            json!({ "scripts": scripts, "dependencies": { "part": "*" } }),
            &["look"],
        );
        home.merge(
            &format!("published/part-{version}/package.json"),
            json!({ "name": "part", "version": version }),
        );
    };
    release("1.0.0");
    home.ok(&["add", "kit", "--pin", "--", "npx", "-y", "kit"]);
    release("2.0.0");
    home.ok(&["pin", "kit", "--allow-scripts"]);
    assert_eq!(home.read("ran"), "1.0.0\n");
    assert_has(home.fails(&["pin", "kit", "--to", "2.0.0"], 2), "gatepost upgrade kit --to");
    let next = home.ok(&["upgrade", "--dry-run"]);
    ["kit 1.0.0 -> 2.0.0", "gone: part@1.0.0"].iter().for_each(|part| assert_has(&next, part));
}

#[test]
fn a_variable_that_the_npmrc_needs_is_named_and_both_fixes_work() {
    let home = Home::new().with("TEAM_TOKEN", "sesame");
    let registry = Registry::start(&home);
    publish(&home, "1.0.0", json!({}), &["look"]);
    home.write("published/token", "sesame");
    let line =
        format!("{}/:_authToken=${{TEAM_TOKEN}}\n", registry.url.trim_start_matches("http:"));
    home.write(".npmrc", home.read(".npmrc") + &line);
    let refusal = home.fails(&["add", "kit", "--", "npx", "-y", "kit"], 1);
    assert_has(&refusal, ".npmrc uses the variable TEAM_TOKEN");
    assert_lacks(refusal, "sesame");
    home.ok(&["pin", "kit"]);
    assert_has(home.ok(&["tools", "kit"]), "look");

    home.run_with(&["secret", "set", "team"], "sesame").ok();
    let add = ["add", "own", "--env", "TEAM_TOKEN=${secret:team}", "--", "npx", "-y", "kit"];
    assert_eq!(home.ok(&add), "look");
}

#[test]
fn setup_pins_no_server_that_has_install_scripts_or_may_mean_an_installed_program() {
    let home = Home::new();
    let _registry = Registry::start(&home);
    publish(&home, "1.0.0", json!({ "scripts": { "postinstall": "true" } }), &["look"]);
    let npx = |args: &[&str]| json!({ "command": "npx", "args": args });
    let servers = json!({ "kit": npx(&["-y", "kit"]), "bare": npx(&["kit", "-y"]) });
    home.merge(".cursor/mcp.json", json!({ "mcpServers": servers }));
    let setup = home.run(&["setup", "--yes", "--safeguards"]);
    assert_has(&setup.stderr, "kit is not pinned: it has install scripts; gatepost pin kit");
    assert_has(setup.ok(), "Pin kit to");
    for label in ["kit", "bare"] {
        assert_eq!(confinement(&home, label)["pinned"], false);
    }
}

#[test]
fn setup_plans_no_pin_for_a_package_that_is_installed_in_the_home() {
    let home = Home::new();
    let servers = json!({ "kit": { "command": "npx", "args": ["-y", "@acme/kit@1"] } });
    home.merge(".cursor/mcp.json", json!({ "mcpServers": servers }));
    let plan = || home.ok(&["setup", "--dry-run"]).to_lowercase();
    let with_pin = plan();
    home.write("node_modules/@acme/kit/package.json", "{}");
    assert!(plan().matches("pin").count() < with_pin.matches("pin").count(), "{with_pin}");
}
