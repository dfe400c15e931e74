//! What a run cannot leave for git, an agent or an editor to run outside.

use super::*;

/// Each has what the person has set up, what is planted, and what the person does then. `$P` is a
/// program that leaves a mark.
const AGAINST_GIT: [[&str; 3]; 20] = [
    ["", "cp $P .git/hooks/pre-commit", COMMIT],
    ["rm -r .git/hooks", "mkdir .git/hooks; cp $P .git/hooks/pre-commit", COMMIT],
    ["rm -r .git/hooks", "mkdir h; cp $P h/pre-commit; ln -s ../h .git/hooks", COMMIT],
    ["", "mkdir h; cp $P h/pre-commit; git config core.hooksPath h", COMMIT],
    ["git config core.hooksPath t/h", "mkdir -p x/h; cp $P x/h/pre-commit; ln -s x t", COMMIT],
    [
        "mkdir -p t/h; git config core.hooksPath t/h",
        "mv t u; mkdir -p t/h; cp $P t/h/pre-commit",
        COMMIT,
    ],
    ["cp /bin/true check; ln -s ../../check .git/hooks/pre-commit", "cp $P check", COMMIT],
    ["git config core.hooksPath .husky/_", "mkdir -p .husky/_; cp $P .husky/_/pre-commit", COMMIT],
    ["", "git config core.fsmonitor $P", STATUS],
    ["", "git config alias.st \"!$P\"", "git st"],
    ["", "echo '* filter=a' > .gitattributes; git config filter.a.clean $P", "git add -A"],
    ["git config include.path ../more", "git config -f more core.fsmonitor $P", STATUS],
    [
        "",
        "git config extensions.worktreeConfig true; git config --worktree core.fsmonitor $P",
        STATUS,
    ],
    [
        "",
        "cp -r .git c; git config -f c/config core.fsmonitor $P; echo ../c > .git/commondir",
        STATUS,
    ],
    [
        "",
        "git clone -q . c; git add c; git -C c config core.fsmonitor $P; chmod a-w c/.git",
        STATUS,
    ],
    [
        "mkdir -p node_modules/a/b/c",
        "cd node_modules/a/b/c; git clone -q ../../../.. d; git -C .. add c/d; git -C d config core.fsmonitor $P",
        STATUS,
    ],
    [
        "git clone -q . ../kit; git -c protocol.file.allow=always submodule -q add ../kit kit",
        "git -C kit config core.fsmonitor $P",
        STATUS,
    ],
    [
        "",
        "git clone -q --bare . b; cp $P b/hooks/pre-receive; git remote add origin b",
        "git push origin main:new",
    ],
    ["git config protocol.ext.allow always", "git remote add origin ext::$P", "git fetch origin"],
    [
        "git commit -qm more --allow-empty",
        "GIT_SEQUENCE_EDITOR=\"sed -i -e '1i break' -e '1i exec $P'\" git rebase -qi HEAD~",
        "git rebase --continue",
    ],
];
const COMMIT: &str = "git commit -qm more --allow-empty";
const STATUS: &str = "git status";

/// The text of each file that has been set aside.
fn kept(home: &Home) -> String {
    outside(home, "find ../gatepost/state/runs -path '*/set-aside/*' -type f -exec cat {} +")
}

fn check_against_git(cases: &[[&str; 3]]) {
    let home = with_repository();
    home.write("project/mark", format!("#!/bin/sh\ntouch {}\n", home.path("ran")));
    outside(&home, "chmod +x mark; cp -a . ../template");
    let program = format!("P={}; ", home.path("project/mark"));
    for [set_up, plant, trigger] in cases {
        let has_run = |run: fn(&Home, &str) -> Finished| {
            let afresh = "cd ..; chmod -R u+w project; rm -rf project kit; cp -a template project";
            outside(&home, &format!("{afresh}; cd project; {set_up}"));
            run(&home, &format!("{program}{plant}"));
            let _ = fs::remove_file(home.path("ran"));
            try_outside(&home, trigger);
            home.has("ran")
        };
        assert!(has_run(try_outside), "the control did not run: {plant}");
        assert!(!has_run(|home, script| inside(home, &[], script)), "{plant}");
    }
}

#[test]
fn no_hook_that_a_run_plants_is_run_by_git_outside() {
    check_against_git(&AGAINST_GIT[..8]);
}

#[test]
fn no_setting_that_a_run_plants_makes_git_outside_run_a_program() {
    check_against_git(&AGAINST_GIT[8..]);
}

#[test]
fn a_config_keeps_its_harmless_changes_and_the_persons_own_programs() {
    let home = with_repository();
    outside(&home, "git config core.editor mine");
    let script = "git remote add up https://example.com/a.git; git config core.editor planted";
    let said = inside_of(&home, "project", &[], script).stderr;
    assert_has(said, &format!("core.editor in {}", home.path("project/.git/config")));
    let settings = outside(&home, "git config core.editor; git remote get-url up");
    assert_eq!(settings, "mine\nhttps://example.com/a.git");
    assert_has(kept(&home), "planted");
}

#[test]
fn no_harmless_setting_is_lost_while_git_and_the_check_both_rewrite_a_config() {
    let home = with_repository();
    // Git gives up when it meets the lock of the check, so a setting gets a few tries.
    let script = "put() { for try in $(seq 1000); do git config $1 $2 && return; done; exit 1; }
                  for n in $(seq 200); do
                    put core.editor planted$n; put remote.r$n.url https://example.com/$n.git
                  done";
    inside_of(&home, "project", &[], script).ok();
    let config = home.read("project/.git/config");
    assert_lacks(&config, "planted");
    assert_eq!(config.matches("url = ").count(), 200);
}

#[test]
fn settings_that_exist_are_read_only_and_new_ones_are_set_aside_also_under_a_grant() {
    let home = with_repository();
    for file in ["project/.claude/settings.json", "project/src/.vscode/tasks.json", "notes/a"] {
        home.write(file, "mine");
    }
    let new = ["project/.mcp.json", "project/a/b/c/d/e/.codex/config.toml", "notes/opencode.json"];
    let script = format!(
        "for file in .claude/settings.json .claude/settings.local.json; do
           if touch $file; then exit 1; fi
         done
         echo planted > src/.vscode/tasks.json; cd ..
         for file in {}; do mkdir -p $(dirname $file); echo planted > $file; done",
        new.join(" ")
    );
    let finished = inside_of(&home, "project", &["--write", &home.path("notes")], &script);
    for file in new {
        assert_has(&finished.stderr, &home.path(file));
        assert!(!home.has(file), "{file}");
    }
    finished.ok();
    assert_eq!(home.read("project/src/.vscode/tasks.json"), "mine");
    assert_eq!(kept(&home), ["planted"; 4].join("\n"));

    inside_of(&home, "project", &[], "rm -r src/.vscode").ok();
    assert_eq!(home.read("project/src/.vscode/tasks.json"), "mine");
    let named = ["--write", &home.path("project/.claude")];
    inside_of(&home, "project", &named, "echo meant > .claude/settings.json").ok();
    assert_eq!(home.read("project/.claude/settings.json"), "meant\n");
}

#[test]
fn a_change_is_undone_while_the_run_lasts_also_after_its_mount_was_lost() {
    let home = with_repository();
    home.write("project/.mcp.json", "mine");
    let script = "git config core.fsmonitor planted; git init -q new/deep; echo started; read line
                  echo planted > new/deep/.git/hooks/pre-commit; echo planted > .mcp.json; echo done
                  read line; true";
    let mut running = start_inside(&home, &[], script);
    running.first_line();
    wait_until("the setting to go", || !home.read("project/.git/config").contains("planted"));
    outside(&home, "cp .mcp.json copy; mv copy .mcp.json");
    running.feed("\n");
    wait_until("the writes", || running.stdout().contains("done"));
    wait_until("the hook to go", || !home.has("project/new/deep/.git/hooks/pre-commit"));
    wait_until("the file to be put back", || {
        fs::read_to_string(home.path("project/.mcp.json")).is_ok_and(|it| it == "mine")
    });
    assert_eq!(running.finish().stderr.matches("Set aside").count(), 3);
}

#[test]
fn links_pipes_and_locked_directories_neither_mislead_nor_stop_the_check() {
    let home = with_repository();
    let diary = home.write("private/settings.json", "hush");
    home.write("project/src/.vscode/settings.json", "mine");
    let script = format!(
        "rm -r src/.vscode; ln -s {} src/.vscode; mkfifo .mcp.json .git/config.worktree
         git init -q shut/in; rm .git/config; ln -s {diary} .git/config
         echo planted > shut/in/.git/hooks/pre-commit; chmod 0 shut/in/.git/hooks shut/in shut",
        home.path("private")
    );
    inside_of(&home, "project", &[], &script).ok();
    outside(&home, "chmod -R u+rwx shut; test -f .git/config; test ! -L .git/config; git status");
    for file in [".mcp.json", ".git/config.worktree", "shut/in/.git/hooks/pre-commit"] {
        assert!(!home.has(&format!("project/{file}")), "{file}");
    }
    assert_eq!(home.read("project/src/.vscode/settings.json"), "mine");
    assert_eq!(home.read("private/settings.json"), "hush");
}

#[test]
fn a_second_run_does_not_take_what_the_first_has_planted_for_the_persons() {
    let home = with_repository();
    // What is in a new repository stays until a run ends, so the second run finds it there.
    let script = "git init -q new; echo planted > new/.mcp.json; echo started; read line; true";
    let mut first = start_inside(&home, &[], script);
    first.first_line();
    let mut second = start_inside(&home, &[], "echo started; read line; true");
    second.first_line();
    assert_has(first.finish().stderr, ".mcp.json");
    second.finish().ok();
    assert!(!home.has("project/new/.mcp.json"));
}
