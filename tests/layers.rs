//! The direction of dependencies, between the crates and inside each.

use std::{
    collections::{BTreeMap, BTreeSet},
    process::Command,
};

use modules::{Crate, Module};

use crate::harness::*;

#[path = "layers/modules.rs"]
mod modules;

/// The members of each of these modules from the top down. Those in one row do not use each other.
const ORDERS: [(&str, &[&str]); 3] = [
    (
        "",
        &["app", "api", "service", "oauth mcp store platform", "proxy", "net", "runtime", "domain"],
    ),
    (
        "service",
        &[
            "reports",
            "labels rules runs",
            "settings",
            "answers",
            "feed",
            "calls",
            "admin",
            "sessions",
            "servers",
            "network",
            "descriptions",
            "gate",
            "credentials",
            "state",
        ],
    ),
    (
        "domain",
        &[
            "api_tools phone",
            "activity inbox changes notice report request restart",
            "bars policy",
            "call",
            "arguments",
            "effects",
            "config description",
            "auth",
            "mcp",
            "base",
        ],
    ),
];

fn source(name: &str) -> Crate {
    Crate::read(&source_file(&format!("{name}/src")))
}

/// A use as one between two members of a module, each with all that it holds. A module's own file
/// and the files under it are one module, so a use between those is none.
fn between_members((user, used): &(Module, Module)) -> Option<(Module, Module)> {
    let shared = user.iter().zip(used).take_while(|(one, other)| one == other).count();
    Some((user.get(..=shared)?.to_vec(), used.get(..=shared)?.to_vec()))
}

/// The uses that are part of a cycle, or lie between two cycles.
fn cycles(source: &Crate) -> Vec<String> {
    let mut uses = BTreeSet::from_iter(source.uses().iter().filter_map(between_members));
    loop {
        let (users, used): (BTreeSet<Module>, BTreeSet<Module>) = uses.iter().cloned().unzip();
        if uses.extract_if(.., |(from, to)| !used.contains(from) || !users.contains(to)).count()
            == 0
        {
            return uses
                .iter()
                .map(|(from, to)| format!("{} uses {}", from.join("/"), to.join("/")))
                .collect();
        }
    }
}

#[test]
fn a_cycle_is_found_however_its_paths_are_written() {
    let with = |back: &str| {
        let modules = [
            ("", "pub use self::{a::*, c::C};"),
            ("a", "pub use inner::A;"),
            ("a/inner", "use crate::b::{self, B}; pub struct A;"),
            ("b", "pub struct B(super::C);"),
            ("c", back),
        ];
        let name = |path: &str| path.split_terminator('/').map(str::to_owned).collect();
        cycles(&Crate(BTreeMap::from_iter(
            modules.map(|(path, code)| (name(path), code.to_owned())),
        )))
    };
    assert_eq!(with("pub struct C(std::a::A, u8);"), [""; 0]);
    for back in [
        "use crate::{a::{A as X}};",
        "use super::A;",
        "m!(crate::a::inner::A::new());",
        "use crate::a::*;",
    ] {
        assert_eq!(with(back), ["a uses b", "b uses c", "c uses a"], "{back}");
    }
}

#[test]
fn no_modules_form_a_cycle() {
    for name in ["daemon", "client"] {
        assert_eq!(cycles(&source(name)), [""; 0], "in {name}");
    }
}

#[test]
fn a_module_of_the_daemon_uses_only_those_below_it() {
    let uses = source("daemon").uses();
    assert!(uses.contains(
        &[["api", "shared"].map(String::from).into(), vec!["service".to_owned()]].into()
    ));
    for (parent, order) in ORDERS {
        let parent = Vec::from_iter(parent.split_terminator('/').map(str::to_owned));
        let row = |module: &Module| {
            let member = module.strip_prefix(&parent[..])?.first()?;
            let row = order.iter().position(|row| row.split(' ').any(|name| name == member));
            Some((
                row.unwrap_or_else(|| panic!("{member} has no place in the order")),
                member.clone(),
            ))
        };
        for (user, used) in &uses {
            let Some((from, member)) = row(user) else { continue };
            let is_down =
                row(used).map_or(*used != parent, |(to, other)| to > from || other == member);
            assert!(is_down, "{} uses {}", user.join("/"), used.join("/"));
        }
    }
}

#[test]
fn the_domain_is_pure_and_each_outside_crate_stays_behind_its_adapter() {
    let impure = ["tokio::", "reqwest::", "fs::", "env::var", "::now()", "process::"];
    let behind =
        [("rmcp::", &["mcp", "app"][..]), ("rusqlite", &["store"]), ("oauth2::", &["oauth"])];
    for (module, code) in source("daemon").0.iter().filter(|(module, _)| !module.is_empty()) {
        let layer = &*module[0];
        let foreign =
            behind.iter().filter(|(_, homes)| !homes.contains(&layer)).map(|(name, _)| name);
        for name in foreign.chain(impure.iter().filter(|_| layer == "domain")) {
            assert!(!code.contains(name), "{} uses {name}", module.join("/"));
        }
    }
}

#[test]
fn each_child_that_the_daemon_may_start_on_windows_is_kept_from_opening_a_window() {
    // The modules are read as Linux has them, so `os` is that of Unix.
    let is_unix_only = |module: &Module| module.iter().any(|it| it == "os" || it == "linux");
    let mut starters = Vec::new();
    for (module, code) in source("daemon").0.iter().filter(|(it, _)| !is_unix_only(it)) {
        let before = code.match_indices("Command::new(").map(|(at, _)| &code[..at]);
        let starts = before.filter(|text| !text.ends_with(char::is_alphanumeric));
        starters.extend(starts.map(|_| module.join("/")));
    }
    assert_eq!(starters, ["platform/process"], "only process::command may make a Command");
}

#[test]
fn the_client_and_the_daemon_meet_only_in_proto_and_the_client_stays_light() {
    let heavy = ["gatepost-daemon", "tokio", "rustls", "keyring-core", "rusqlite"];
    for (package, banned) in [
        ("gatepost-proto", &[&heavy[..], &["gatepost-client"]].concat()[..]),
        ("gatepost-client", &heavy),
        ("gatepost-daemon", &["gatepost-client"]),
    ] {
        let mut tree = Command::new(env!("CARGO"));
        tree.args(["tree", "--frozen", "--edges=normal", "--prefix=none", "--package", package]);
        let tree = Running::start(&mut tree).finish().ok();
        assert_has(&tree, "\nserde v");
        banned.iter().for_each(|name| assert_lacks(&tree, &format!("\n{name} v")));
    }
}

/// The words of a text in lower case, also where they are parts of an identifier.
fn words(text: &str) -> BTreeSet<String> {
    let mut spaced = String::new();
    for (before, letter) in " ".chars().chain(text.chars()).zip(text.chars()) {
        spaced.extend((before.is_lowercase() && letter.is_uppercase()).then_some(' '));
        spaced.push(letter.to_ascii_lowercase());
    }
    spaced.split(|c: char| !c.is_ascii_alphabetic()).map(str::to_owned).collect()
}

#[test]
fn only_the_module_of_an_agent_names_it() {
    let client = source("client");
    let is_agents = |module: &Module| module.first().is_some_and(|it| it == "agents");
    let is_common = |module: &Module| module.get(1).is_some_and(|it| it == "common");
    let own_modules = client.0.keys().filter(|it| is_agents(it) && it.len() == 2 && !is_common(it));
    // `claude_code` is named by its first word, and `lm_studio` by its last.
    let name_of =
        |module: &Module| module[1].split('_').find(|it| it.len() > 2).unwrap().to_owned();
    let names = BTreeSet::from_iter(own_modules.map(name_of));
    assert!(names.len() >= 19 && words("Host::ClaudeCode").contains("claude"), "{names:?}");
    for (module, code) in client.0.iter().filter(|(it, _)| !is_agents(it) || is_common(it)) {
        let mut named =
            Vec::from_iter(words(&code.replace("&amp;", "")).intersection(&names).cloned());
        // A terminal has a cursor too.
        named.retain(|name| {
            name != "cursor" || !module.starts_with(&["cli", "watch"].map(String::from))
        });
        assert_eq!(named, [""; 0], "in {}", module.join("/"));
    }
}

#[test]
fn agents_and_hooks_use_nothing_that_adopts_or_prints() {
    let uses = source("client").uses();
    let first = |module: &Module| module.first().cloned().unwrap_or_default();
    let uses = BTreeSet::from_iter(
        uses.iter().map(|(user, used)| [first(user), first(used)].join(" uses ")),
    );
    assert!(uses.contains("hook uses agents"));
    for banned in ["agents uses adopt", "agents uses hook", "hook uses adopt", "adopt uses cli"] {
        assert!(!uses.contains(banned), "{banned}");
    }
}
