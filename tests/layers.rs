//! The direction of dependencies, between the crates and inside the daemon.

use std::{collections::BTreeSet, fs, path::Path, process::Command};

use crate::harness::*;

const ADAPTERS: [&str; 4] = ["oauth", "mcp", "store", "platform"];
const LAYERS: [&[&str]; 5] = [&["app"], &["api"], &["service"], &ADAPTERS, &["domain"]];

/// Each source file with its text, less comments.
fn sources(directory: &Path) -> Vec<(String, String)> {
    let of = |path: &Path| match path.extension() {
        None => sources(path),
        Some(kind) if kind == "rs" => {
            let text = fs::read_to_string(path).unwrap();
            let code = text.lines().filter(|line| !line.trim_start().starts_with("//"));
            vec![(path.display().to_string(), Vec::from_iter(code).join("\n"))]
        }
        Some(_) => Vec::new(),
    };
    fs::read_dir(directory).unwrap().flat_map(|entry| of(&entry.unwrap().path())).collect()
}

fn module(name: &str) -> Vec<(String, String)> {
    sources(source_file(&format!("daemon/src/{name}")).as_ref())
}

/// The first segment of each path that starts with `crate::`, in braces too.
fn reached_from(code: &str) -> BTreeSet<String> {
    let mut reached = BTreeSet::new();
    for rest in code.split("crate::").skip(1) {
        let mut depth = 0;
        for part in rest.split_inclusive(['{', '}', ',', ';']) {
            if depth <= 1 {
                let word = part.trim_start().split(|c: char| !c.is_alphanumeric()).next();
                reached.extend(word.filter(|word| !word.is_empty()).map(str::to_owned));
            }
            depth += i32::from(part.ends_with('{')) - i32::from(part.ends_with('}'));
            if depth <= 0 || !rest.starts_with('{') {
                break;
            }
        }
    }
    reached
}

#[test]
fn a_module_of_the_daemon_reaches_only_the_layers_below_it() {
    assert_eq!(
        Vec::from_iter(reached_from("use crate::{a::{b, c}, d};\ncrate::e::f(g, h)")),
        ["a", "d", "e"]
    );
    for (at, layer) in LAYERS.iter().enumerate() {
        for own in *layer {
            let allowed = [&[*own][..], &LAYERS[at + 1..].concat()].concat();
            for (file, code) in module(own) {
                for reached in reached_from(&code) {
                    assert!(allowed.contains(&&*reached), "{file} reaches {reached}");
                }
            }
        }
    }
}

#[test]
fn the_domain_is_pure_and_each_outside_crate_stays_behind_its_adapter() {
    let impure = ["tokio::", "reqwest::", "fs::", "env::var", "::now()", "process::"];
    let behind =
        [("rmcp::", &["mcp", "app"][..]), ("rusqlite", &["store"]), ("oauth2::", &["oauth"])];
    for own in LAYERS.concat() {
        let foreign =
            behind.iter().filter(|(_, homes)| !homes.contains(&own)).map(|(name, _)| name);
        let banned = Vec::from_iter(foreign.chain(impure.iter().filter(|_| own == "domain")));
        for (file, code) in module(own) {
            banned.iter().for_each(|name| assert!(!code.contains(*name), "{file} uses {name}"));
        }
    }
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
