//! A rule about a file holds for every tool of the real filesystem server.

use super::{
    project::{Stage::*, *},
    protections::with_protections,
};
use crate::harness::*;

const PLAN: &str = "/home/dev/project/config/private/plan.txt";

/// The server may use the whole home, and an allow covers all its tools.
fn add_files(project: &Project) {
    let home = &project.home;
    home.ok(&["add", "files", "--", "node", &official_server("server-filesystem"), &home.path("")]);
    project.rule("allow", "files/*", &[]);
}

fn at(path: &str) -> String {
    format!("/home/dev/project/{path}")
}

fn moving(source: &str, destination: &str) -> (&'static str, Value) {
    ("files/move_file", json!({ "source": at(source), "destination": at(destination) }))
}

#[track_caller]
fn expect_the_plan_to_be_out_of_reach(project: &Project) {
    project.tools(
        Asking,
        REFUSED,
        &[
            ("files/read_text_file", json!({ "path": PLAN })),
            ("files/read_text_file", json!({ "path": at("shortcut/plan.txt") })),
            ("files/read_multiple_files", json!({ "paths": [at("README.md"), PLAN] })),
            ("files/write_file", json!({ "path": PLAN, "content": "new" })),
            moving("config/private/plan.txt", "plan.txt"),
            moving("README.md", "config/private/new.txt"),
        ],
    );
    project.tools(
        Asking,
        STOPPED,
        &[
            moving("config", "settings"),
            ("files/read_text_file", json!({ "path": "~/project/config/private/plan.txt" })),
            ("files/read_text_file", json!({ "path": "project/config/private/plan.txt" })),
        ],
    );
    project.tools(
        Asking,
        RUNS,
        &[
            (
                "files/read_multiple_files",
                json!({ "paths": [at("README.md"), at("config/app.toml")] }),
            ),
            ("files/list_directory", json!({ "path": at("config") })),
            ("files/search_files", json!({ "path": at("src"), "pattern": "*" })),
            (
                "files/write_file",
                json!({ "path": at("notes.md"), "content": format!("See {PLAN} first.") }),
            ),
            moving("docs", "manual"),
        ],
    );
    assert_eq!(project.home.read("project/config/private/plan.txt"), "text\n");
    assert_eq!(project.home.read("project/manual/guide.md"), "text\n");
}

#[test]
fn a_protection_holds_in_any_argument_and_for_a_directory_above() {
    let project = with_protections();
    add_files(&project);
    project.tools(Asking, REFUSED, &[("files/read_text_file", json!({ "path": at("web/.env") }))]);
    project.tools(
        Asking,
        STOPPED,
        &[("files/search_files", json!({ "path": at("config"), "pattern": "**/*" }))],
    );
    expect_the_plan_to_be_out_of_reach(&project);
}

#[test]
fn a_block_with_a_path_holds_in_any_argument_and_for_a_directory_above() {
    let project = with_protections();
    project.revoke_all();
    add_files(&project);
    project.rule("block", "files/*", &["path under ~/project/config/private"]);
    expect_the_plan_to_be_out_of_reach(&project);
}

#[test]
fn a_protection_from_writes_lets_the_servers_readers_run() {
    let project = Project::new();
    add_files(&project);
    project.add_rule(
        json!({ "effect": "classify", "class": "read", "label": "files", "pattern": "read_*" }),
    );
    project.add_rule(
        json!({ "effect": "protect", "label": "host", "pattern": "docs", "writes_only": true }),
    );
    let guide = at("docs/guide.md");
    project.tools(Asking, RUNS, &[("files/read_text_file", json!({ "path": guide }))]);
    project.tools(
        Asking,
        REFUSED,
        &[
            ("files/write_file", json!({ "path": guide, "content": "new" })),
            moving("docs/guide.md", "guide.md"),
        ],
    );
    assert_eq!(project.home.read("project/docs/guide.md"), "text\n");
}

#[test]
fn a_protection_from_servers_leaves_the_agents_own_tools_alone() {
    let project = Project::new();
    add_files(&project);
    project.add_rule(json!({ "effect": "protect", "label": "host", "pattern": "README.md", "servers_only": true }));
    project.tools(Asking, REFUSED, &[("files/read_text_file", json!({ "path": at("README.md") }))]);
    project.commands(Before, RUNS, &["cat README.md"]);
}
