//! From agents' own files to Gatepost, and back.

mod accounts;
mod apis;
mod careful;
mod connect;
mod denied_files;
mod doctor;
mod files;
mod first_hour;
#[cfg(feature = "_components")]
mod first_minutes;
mod further_agents;
mod import;
mod later;
mod losses;
mod permissions;
mod plan;
mod projects;
mod restrictions;
mod setup;
mod shell;
mod shell_rules;
#[cfg(feature = "_components")]
mod upgrade;

use std::{collections::BTreeMap, fs, os::unix::fs::PermissionsExt, path::Path};

use crate::harness::*;

const CURSOR: &str = ".cursor/mcp.json";
const CURSORS_BACKUP: &str = "gatepost/state/backups/cursor/mcp.json.gatepost-backup";

/// An entry for the fixture server. Its journal tells it from others.
fn entry(home: &Home, journal: &str) -> Value {
    let command = Fixture::new(home, &format!("journals/{journal}"), &[]).command;
    fs::create_dir_all(home.path("journals")).unwrap();
    json!({ "command": command[0], "args": command[1..] })
}

fn with(mut entry: Value, more: Value) -> Value {
    entry.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    entry
}

fn write_servers(home: &Home, file: &str, servers: Value) -> String {
    home.write(file, format!("{:#}\n", json!({ "mcpServers": servers })))
}

fn names(home: &Home, file: &str, table: &str) -> Vec<String> {
    home.value(file)[table].as_object().into_iter().flat_map(|it| it.keys().cloned()).collect()
}

/// What `doctor` has against the agents, a line for each finding.
fn agent_findings(home: &Home) -> String {
    let findings = parse(&home.run(&["doctor", "--json"]).stdout)["findings"].take();
    let is_fault =
        |it: &&Value| string(&it["subject"]).starts_with("agent ") && it["verdict"] != "ok";
    let line = |it: &Value| {
        format!(
            "{} {}: {}\n",
            string(&it["verdict"]),
            string(&it["subject"]),
            string(&it["message"])
        )
    };
    items(&findings).iter().filter(is_fault).map(line).collect()
}

fn labels(home: &Home) -> Vec<String> {
    let mut labels: Vec<String> =
        items(&home.json("status")["servers"]).iter().map(|it| string(&it["label"])).collect();
    labels.sort();
    labels
}

/// Each rule as `PROFILE LABEL/PATTERN`, in the alphabet's order.
fn rules_by_profile(home: &Home) -> Vec<String> {
    let line = |it: &Value| {
        format!("{} {}/{}", string(&it["profile"]), string(&it["label"]), string(&it["pattern"]))
    };
    let mut rules = Vec::from_iter(items(&home.json("rules")["rules"]).iter().map(line));
    rules.sort();
    rules
}

fn settings(home: &Home, label: &str) -> Value {
    home.value("gatepost/config.toml")["servers"][label].take()
}

/// All that is in the home and not Gatepost's own: each path with its mode and content.
fn snapshot(home: &Home) -> BTreeMap<String, (u32, String)> {
    fn visit(path: &Path, found: &mut BTreeMap<String, (u32, String)>) {
        let metadata = path.symlink_metadata().unwrap();
        let content = String::from_utf8_lossy(&fs::read(path).unwrap_or_default()).into_owned();
        found.insert(path.display().to_string(), (metadata.permissions().mode(), content));
        for child in fs::read_dir(path).into_iter().flatten().map(|child| child.unwrap().path()) {
            if !["gatepost", "store.key", "journals"].iter().any(|own| child.ends_with(own)) {
                visit(&child, found);
            }
        }
    }
    let mut found = BTreeMap::new();
    visit(Path::new(&home.path("")), &mut found);
    found
}

/// The official SDK calls `whoami` by an entry, with no more of an environment than agents give.
fn call_by(home: &Home, entry: &Value) -> Running {
    let command = entry["command"]
        .as_array()
        .cloned()
        .unwrap_or_else(|| [&[entry["command"].clone()], items(&entry["args"])].concat());
    let env = entry
        .get("env")
        .or(entry.get("environment"))
        .and_then(Value::as_object)
        .cloned()
        .unwrap_or_default();
    let steps =
        home.write("journals/steps.json", r#"[["call", {"name": "whoami", "arguments": {}}]]"#);
    let mut client = home.program(&component("bin/node"));
    client
        .env_clear()
        .env("HOME", home.path(""))
        .envs(env.iter().map(|(name, value)| (name, string(value))));
    Running::start(
        client.args([&fixture_file("client.js"), "sdk", &steps]).args(command.iter().map(string)),
    )
}

fn answer_of(call: Running) -> Value {
    parse(&string(&parse(&call.finish().ok())[0]["result"]["content"][0]["text"]))
}

/// What a server says of its process, when it is called from `directory`.
fn whoami(home: &Home, label: &str, directory: &str) -> Value {
    home.ok(&["allow", &format!("{label}/whoami")]);
    parse(
        &Running::start(home.command(&["call", &format!("{label}/whoami")]).current_dir(directory))
            .finish()
            .ok(),
    )
}
