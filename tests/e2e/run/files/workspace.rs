//! The workspace, and git's work in it.

use super::*;

const COMMIT: &str = "echo more >> a; git add -A; git commit -qm inside";

#[test]
fn the_whole_repository_is_writable_from_a_subdirectory_a_worktree_and_a_submodule() {
    let home = with_repository();
    outside(
        &home,
        "git worktree add -q ../fix; git clone -q . ../kit
         git -c protocol.file.allow=always submodule -q add ../kit libs/kit",
    );
    for directory in ["project/src", "fix/src", "project/libs/kit/src"] {
        let finished = inside_of(&home, directory, &[], &format!("touch ../new; {COMMIT}"));
        assert_eq!(finished.stderr, "", "{directory}");
        let last = format!("git -C ../{directory} log -1 --format='%an %s' --name-only");
        let last = outside(&home, &last);
        assert!(last.starts_with("Ann inside") && last.contains("new"), "{directory}: {last}");
    }
    inside_of(&home, "fix", &[], "test ! -e ../project/src/a").ok();
}

#[test]
fn a_git_file_opens_no_directory_that_does_not_lead_back() {
    let home = with_repository();
    home.write("other/.git", format!("gitdir: {}\n", home.path("project/.git")));
    let finished = inside_of(&home, "other", &[], "test ! -e ../project/.git/HEAD");
    assert_has(&finished.stderr, "--write");
    finished.ok();
}

#[test]
fn the_home_and_gateposts_directories_are_no_workspace_and_a_repository_there_is_left_out() {
    let home = with_project(Home::new());
    home.ok(&["daemon", "start"]);
    for directory in ["", "gatepost", "gatepost/state"] {
        assert_has(
            inside_of(&home, directory, &[], "true").fails(2),
            "cannot be a run's workspace",
        );
    }
    home.write("diary", "hush");
    outside(&home, "git init -q ..");
    inside_of(&home, "project", &[], "touch a; test ! -e ../diary; test ! -e ../.git").ok();
    assert!(home.has("project/a"));
}

#[test]
fn git_has_the_persons_name_and_preferences_for_this_repository_and_no_secret_or_key() {
    let home = with_repository();
    let included = home.write("work.inc", "[user]\nemail = ann@work.example\n");
    home.write(".config/git/ignore", "*.swp\n");
    outside(
        &home,
        &format!(
            "git config --global includeIf.gitdir:project/.path {included}
             git config --file ~/.config/git/config pull.rebase true
             git config --global credential.helper '!echo hush'
             git config --global url.https://me:hush@example.com/.insteadOf https://example.com/
             git config --global commit.gpgSign true; git config tag.gpgSign true"
        ),
    );
    let script = format!("touch a.swp; {COMMIT}; git tag -m one v1; git config --list");
    let settings = quietly_inside(&home, &script);
    assert!(!settings.contains("hush") && settings.contains("pull.rebase=true"), "{settings}");
    assert_eq!(outside(&home, "git log -1 --format=%ae --name-only"), "ann@work.example\n\na");
}

#[test]
fn everyday_git_and_everyday_edits_work_and_nothing_else_appears_in_the_project() {
    let home = with_repository();
    home.write("project/.claude/settings.json", "{}");
    home.write("project/.husky/_/h", "generated");
    outside(&home, "git add -A; git commit -qm settings; git init -q --bare ../remote.git");
    let remote = home.path("remote.git");
    let script = format!(
        "test \"$(ls -A | tr '\\n' ' ')\" = '.claude .git .husky src '; test -z \"$(git status -s)\"
         mkdir -p .github/workflows .cargo; printf generated > .husky/_/h
         touch .github/workflows/ci.yml .cargo/config.toml CLAUDE.md Makefile; git mv src/a b
         git add -A; git commit -qm inside; git remote add origin {remote}; git push -qu origin main
         git worktree add -q fix; git clone -q {remote} copy; git -C fix commit -qm more --allow-empty"
    );
    let finished = inside_of(&home, "project", &["--write", &remote], &script);
    assert_eq!(finished.stderr, "");
    finished.ok();
    assert_eq!(outside(&home, "git rev-parse --abbrev-ref @{u}"), "origin/main");
    assert_eq!(outside(&home, "git status -s; git -C fix status -s"), "?? copy/\n?? fix/");
}

#[test]
fn a_branch_with_other_settings_can_be_checked_out_and_left_again() {
    let home = with_repository();
    home.write("project/.vscode/tasks.json", "main");
    outside(
        &home,
        "git add -A; git commit -qm tasks; git checkout -qb other
         echo other > .vscode/tasks.json; echo {} > .mcp.json; git add -A; git commit -qm other
         git checkout -q main",
    );
    // A file that is set aside shows that the watch has seen the checkout.
    let script = "git checkout -q other; echo a > .envrc; while test -e .envrc; do sleep 0.01; done
                  test -z \"$(git status -s)\"; git checkout -q main";
    let finished = inside_of(&home, "project", &[], script);
    assert_eq!(finished.stderr.matches("Set aside").count(), 1, "{}", finished.stderr);
    finished.ok();

    assert_has(inside_of(&home, "project", &[], "git checkout -q other").stderr, ".mcp.json");
    assert_eq!(home.read("project/.vscode/tasks.json"), "main");
}

#[test]
fn the_persons_uncommitted_change_to_settings_can_be_stashed() {
    let home = with_repository();
    home.write("project/.mcp.json", "{}");
    outside(&home, "git add -A; git commit -qm servers; echo mine > .mcp.json");
    assert_eq!(quietly_inside(&home, "git stash -q; cat .mcp.json; git stash pop -q"), "{}");
    assert_eq!(home.read("project/.mcp.json"), "mine\n");
}

#[test]
fn emptying_a_git_directory_gains_no_outer_repository() {
    let home = with_repository();
    outside(&home, "git init -q inner");
    inside_of(&home, "project/inner", &[], "rm .git/HEAD").ok();
    inside_of(&home, "project/inner", &[], "test ! -e ../src/a").ok();
}

#[test]
fn a_granted_home_shows_none_of_gateposts_files_and_the_private_home_is_left_alone() {
    let home = with_repository();
    let script = "test ! -e ../gatepost/state/runs; test ! -s ../store.key; echo {} > ~/.mcp.json";
    let finished = inside_of(&home, "project", &["--write", &home.path("")], script);
    assert!(!finished.stderr.contains(".mcp.json"), "{}", finished.stderr);
    finished.ok();
    assert!(home.has("gatepost/homes/default/.mcp.json"));
}

#[test]
fn git_inside_cannot_prune_the_worktrees_that_it_does_not_see() {
    let home = with_repository();
    outside(&home, "git worktree add -q ../fix; cd ../fix; touch staged; git add staged");
    inside(&home, &[], "git worktree prune");
    assert_eq!(outside(&home, "git -C ../fix status -s"), "A  staged");
}
