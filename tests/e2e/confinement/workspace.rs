//! What other programs run from a sandboxed server's workspace.

use std::fs;

use super::*;

#[track_caller]
fn git(home: &Home, arguments: &[&str]) -> String {
    Running::start(home.program("git").args(["-C", "project"]).args(arguments)).finish().ok()
}

fn in_repository() -> Home {
    let home = Home::new();
    home.write("project/src/a", "text");
    git(&home, &["init", "-q"]);
    home
}

#[track_caller]
fn in_project(home: &Home, tool: &str, arguments: Value) -> String {
    let mut command = home.command(&["call", tool, &arguments.to_string()]);
    Running::start(command.current_dir(home.path("project"))).finish().ok()
}

#[track_caller]
fn tried(home: &Home, tool: &str, path: &str) -> String {
    in_project(home, tool, json!({ "path": path }))
}

#[test]
fn what_others_run_is_read_only_even_before_it_exists_and_nothing_is_left_behind() {
    let home = in_repository();
    let existing = ["opencode.json", ".husky/pre-push", "src/.vscode/tasks.json"];
    existing.iter().for_each(|path| _ = home.write(&format!("project/{path}"), "mine"));
    let status = git(&home, &["status", "--short"]);
    let names = || fs::read_dir(home.path("project")).unwrap().count();
    let before = names();
    for label in ["shut", "other"] {
        add_probe(&home, label, &["--sandbox", "--share", "workspace"]);
    }
    tried(&home, "other/read", "src/a");
    tried(&home, "shut/read", "src/a");
    home.ok(&["remove", "other"]);

    let absent =
        [".git/hooks/pre-commit", ".mcp.json", ".envrc", ".claude/settings.json", ".git/commondir"];
    for path in existing.iter().chain(&absent).chain(&[".git/config"]) {
        assert_has(tried(&home, "shut/write", path), "failed: ");
    }
    for path in [".git", ".git/hooks", ".husky", ".mcp.json"] {
        assert_eq!(tried(&home, "shut/rename", path), "failed: EBUSY");
    }
    assert_eq!(git(&home, &["status", "--short"]), status);
    for path in ["new", "src/a", ".gitignore"] {
        assert_eq!(tried(&home, "shut/write", path), "done");
    }
    home.ok(&["daemon", "stop"]);
    assert_eq!(names(), before + 2);
    assert!(!fs::exists(home.path("project/.git/commondir")).unwrap());

    home.ok(&["sandbox", "shut", "--write", "project/.husky"]);
    assert_eq!(tried(&home, "shut/write", ".husky/pre-push"), "done");
    assert_has(tried(&home, "shut/write", ".git/config"), "failed: ");
}

#[test]
fn a_grant_of_a_repository_does_not_open_what_others_run_from_it() {
    let home = in_repository();
    add_probe(&home, "shut", &["--sandbox", "--write", "project"]);
    let write = |path: &str| tried(&home, "shut/write", &home.path(&format!("project/{path}")));
    assert_eq!(write("src/a"), "done");
    for path in [".git/hooks/pre-commit", ".git/config", ".mcp.json"] {
        assert_has(write(path), "failed: ");
    }
    git(&home, &["worktree", "list"]);
    home.ok(&["sandbox", "shut", "--write", "project/.git"]);
    assert_eq!(write(".git/hooks/pre-commit"), "done");
}

#[test]
fn a_file_stays_read_only_after_git_has_replaced_it() {
    let home = in_repository();
    add_probe(&home, "shut", &["--sandbox", "--share", "workspace"]);
    assert_eq!(tried(&home, "shut/writable", ".git/config"), "failed: EROFS");
    git(&home, &["config", "user.name", "Me"]);
    wait_until("the server to stop", || home.ok(&["logs", "shut"]).contains("starts afresh"));
    assert_eq!(tried(&home, "shut/writable", ".git/config"), "failed: EROFS");
}

#[test]
fn an_agents_account_shows_a_sandboxed_server_no_file() {
    let home = in_repository();
    add_probe(&home, "shut", &["--sandbox", "--env", "DOCKER_CONTEXT=own"]);
    let file = home.write("account", "hush");
    let home = home
        .with("AWS_PROFILE", "staging")
        .with("AWS_CONFIG_FILE", &file)
        .with("KUBECONFIG", &file);
    let variable = |name| call(&home, "shut/variable", json!({ "name": name }));
    assert_eq!(
        ["AWS_PROFILE", "KUBECONFIG", "DOCKER_CONTEXT"].map(variable),
        ["staging", "unset", "own"]
    );
    assert_eq!(on_path(&home, "shut/read", &file), "failed: ENOENT");
}

#[test]
fn the_git_server_still_commits_in_its_workspace() {
    let home = in_repository();
    let server = component("python/bin/mcp-server-git");
    home.ok(&["add", "git", "--sandbox", "--share", "workspace", "--", &server]);
    home.ok(&["allow", "git/*"]);
    let repository = home.path("project");
    in_project(&home, "git/git_add", json!({ "repo_path": repository, "files": ["."] }));
    in_project(&home, "git/git_commit", json!({ "repo_path": repository, "message": "Inside" }));
    assert_eq!(git(&home, &["log", "--format=%s", "--name-only"]), "Inside\n\nsrc/a");
}

#[test]
fn the_git_server_commits_as_the_person_from_a_subdirectory_and_a_worktree() {
    let home = in_repository();
    home.write(".gitconfig", "[user]\nname = Ann\nemail = ann@example.com\n");
    git(&home, &["add", "-A"]);
    git(&home, &["commit", "-qm", "First"]);
    git(&home, &["worktree", "add", "-q", "../fix"]);
    let server = component("python/bin/mcp-server-git");
    home.ok(&["add", "git", "--sandbox", "--share", "workspace", "--", &server]);
    home.ok(&["allow", "git/*"]);
    for (workspace, top) in [("project/src", "project"), ("fix", "fix")] {
        home.write(&format!("{top}/src/new"), workspace);
        let repository = home.path(top);
        for (tool, arguments) in [
            ("git/git_add", json!({ "repo_path": repository, "files": ["."] })),
            ("git/git_commit", json!({ "repo_path": repository, "message": "Inside" })),
        ] {
            let mut command = home.command(&["call", tool, &arguments.to_string()]);
            Running::start(command.current_dir(home.path(workspace))).finish().ok();
        }
        let last = git(&home, &["-C", &repository, "log", "-1", "--format=%an %ce", "--name-only"]);
        assert_eq!(last, "Ann ann@example.com\n\nsrc/new");
    }
}

#[test]
fn from_a_subdirectory_a_server_writes_neither_the_rest_of_the_repository_nor_its_hooks() {
    let home = in_repository();
    add_probe(&home, "shut", &["--sandbox", "--share", "workspace"]);
    let write = |path: &str| {
        let mut command = home.command(&["call", "shut/write", &format!("path={path}")]);
        Running::start(command.current_dir(home.path("project/src"))).finish().ok()
    };
    assert_eq!(write("b"), "done");
    for path in ["../b", "../.git/config", "../.git/hooks/pre-commit", "../.git/commondir"] {
        assert_eq!(write(path), "failed: EROFS", "{path}");
    }
}

#[test]
fn a_protected_file_is_hidden_from_a_servers_own_code_unless_a_grant_names_it() {
    let home = in_repository();
    let [hidden, own] = ["project/src/.env", "own/.env"].map(|it| home.write(it, "hush"));
    let project = home.path("project");
    let script = format!("cd {project}; cat {hidden} > hidden; cat {own} > own; exec node \"$0\"");
    let probe = fixture_file("probe.js");
    home.ok(&["protect", ".env"]);
    let grants = ["--write", "project", "--read", &own, "--read", &probe, "--read", &component("")];
    let command = ["--", "sh", "-c", &script, &probe];
    home.ok(&[&["add", "shut", "--sandbox"], &grants[..], &command].concat());
    assert!(!home.read("project/hidden").contains("hush"));
    assert_eq!(home.read("project/own"), "hush");
}
