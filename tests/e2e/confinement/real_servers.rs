//! The official servers at work in their sandboxes.

use super::*;

#[track_caller]
fn add(home: &Home, label: &str, flags: &[&str], command: &[&str]) {
    home.ok(&[&["add", label, "--sandbox"], flags, &["--"], command].concat());
    home.ok(&["allow", &format!("{label}/*")]);
}

#[test]
fn the_filesystem_server_pinned_by_npm_has_only_what_is_granted_whatever_its_arguments_say() {
    let home = Home::new();
    let (_registry, key) = (Registry::start(&home), home.write(".ssh/id", "hush"));
    home.make_directory("notes");
    add(
        &home,
        "files",
        &["--pin", "--write", "notes"],
        &["npx", "-y", "@modelcontextprotocol/server-filesystem", &home.path("")],
    );
    call(&home, "files/write_file", json!({ "path": "~/notes/a", "content": "text" }));
    assert_eq!(home.read("notes/a"), "text");
    assert_has(
        begin(&home, "files/read_text_file", json!({ "path": key })).finish().stdout,
        "ENOENT",
    );
    home.ok(&["sandbox", "files", "--off"]);
    assert_eq!(on_path(&home, "files/read_text_file", &key), "hush");
}

#[test]
fn the_memory_server_remembers_in_its_private_home() {
    let home = Home::new();
    let file = format!("MEMORY_FILE_PATH={}", home.path("memory.jsonl"));
    add(&home, "memory", &["--env", &file], &["node", &official_server("server-memory")]);
    call(
        &home,
        "memory/create_entities",
        json!({ "entities": [{ "name": "Oslo", "entityType": "city", "observations": [] }] }),
    );
    home.ok(&["daemon", "stop"]);
    assert_has(call(&home, "memory/read_graph", json!({})), "Oslo");
    assert_has(home.read("gatepost/servers/memory/home/memory.jsonl"), "Oslo");
}

#[test]
fn the_git_server_commits_in_its_repository() {
    let home = Home::new();
    home.write("project/a", "text");
    Running::start(home.program("git").args(["init", "-q", "project"])).finish().ok();
    add(&home, "git", &["--write", "project"], &[&component("python/bin/mcp-server-git")]);
    let repository = home.path("project");
    call(&home, "git/git_add", json!({ "repo_path": repository, "files": ["a"] }));
    call(&home, "git/git_commit", json!({ "repo_path": repository, "message": "From inside" }));
    assert_has(
        Running::start(home.program("git").args(["-C", "project", "log"])).finish().ok(),
        "From inside",
    );
}

#[test]
fn the_time_server_pinned_by_uv_tells_the_time() {
    let home = uv::home();
    add(
        &home,
        "time",
        &["--pin"],
        &[&component("python/bin/uvx"), "mcp-server-time", "--local-timezone", "UTC"],
    );
    let converted = call(
        &home,
        "time/convert_time",
        json!({ "source_timezone": "UTC", "time": "12:00", "target_timezone": "Asia/Tokyo" }),
    );
    assert_has(converted, "21:00:00+09:00");
}

#[test]
fn the_fetch_server_reads_a_granted_site_and_asks_about_another() {
    let home = Home::new();
    let (site, other) = (Site::start(&home), Site::start(&home));
    add(
        &home,
        "web",
        &["--net", &site.plain],
        &[&component("python/bin/mcp-server-fetch"), "--allow-private-ips"],
    );
    assert_has(
        call(&home, "web/fetch", json!({ "url": format!("http://{}/page", site.plain) })),
        "GET /page",
    );
    let waiting =
        begin(&home, "web/fetch", json!({ "url": format!("http://{}/page", other.plain) }));
    home.ok(&["deny", &home.approval()]);
    waiting.finish().fails(1);
    assert_eq!(other.requests(), 0);
}

#[test]
fn an_unpinned_npx_asks_for_its_registry_from_inside() {
    let home = Home::new();
    let registry = Registry::start(&home);
    npm::publish(&home, "1.0.0", json!({}), &["look"]);
    let adding =
        home.start(&["add", "kit", "--sandbox", "--read", ".npmrc", "--", "npx", "-y", "kit"]);
    let asked = home.approvals(1).remove(0);
    assert_eq!(asked["tool"], registry.url.replace("http://", "connect:"));
    home.ok(&["approve", &string(&asked["id"]), "--session"]);
    assert_eq!(adding.finish().ok(), "look");
}

#[test]
fn the_memory_server_pinned_by_npm_keeps_its_graph_beside_its_program() {
    let home = Home::new();
    let _registry = Registry::start(&home);
    add(&home, "memory", &["--pin"], &["npx", "-y", "@modelcontextprotocol/server-memory"]);
    let entity = json!({ "name": "Oslo", "entityType": "city", "observations": [] });
    call(&home, "memory/create_entities", json!({ "entities": [entity] }));
    home.ok(&["daemon", "stop"]);
    assert_has(call(&home, "memory/read_graph", json!({})), "Oslo");
}
