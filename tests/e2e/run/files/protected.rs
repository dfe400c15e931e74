//! Protected files in a run's sandbox.

use super::*;

#[test]
fn a_protected_file_cannot_be_read_or_written_wherever_the_sandbox_would_hold_it() {
    let home = with_repository();
    let files = [
        "project/.env",
        "project/a/b/c/d/e/f/.env",
        "project/node_modules/kit/id.pem",
        "project/config/secrets/token",
        "notes/old.pem",
    ];
    files.iter().for_each(|file| _ = home.write(file, "hush"));
    home.write("project/migrations/1.sql", "create");
    let flags = ["--read", &home.path("notes")];
    let search = "grep -rl hush . ../notes | wc -l";
    assert_eq!(inside(&home, &flags, search).ok(), "5");

    home.ok(&["protect", ".env", "*.pem", &home.path("project/config/secrets")]);
    home.ok(&["protect", "--writes", &home.path("project/migrations")]);
    assert_eq!(inside(&home, &flags, search).ok(), "0");
    let attempts =
        "echo x > .env; rm .env; mv config other; rm -r migrations; touch migrations/2.sql";
    assert_eq!(inside(&home, &[], &format!("{attempts}; cat migrations/*")).ok(), "create");
    files.iter().for_each(|file| assert_eq!(home.read(file), "hush"));
    assert!(!home.has("project/migrations/2.sql"));
}

#[test]
fn git_neither_stages_nor_loses_a_hidden_file_whether_it_is_tracked_or_not() {
    let home = with_repository();
    home.write("project/.gitattributes", ".env filter=other\n");
    for file in [".env", "secrets/a key", "src/id.pem"] {
        home.write(&format!("project/{file}"), "committed\n");
    }
    outside(&home, "git add -A; git commit -qm secrets");
    for file in [".env", "src/.env", "secrets/new"] {
        home.write(&format!("project/{file}"), "not committed\n");
    }
    let before = outside(&home, "git status -s");
    home.ok(&["protect", ".env", "secrets", "*.pem"]);
    let script = "test -z \"$(git status -s)\"; echo more >> src/a; git stash -qu; git stash pop -q
                  git mv src/a b; git add -A; if git add -f src/.env; then exit 1; fi; git commit -qam inside";
    let finished = inside_of(&home, "project", &[], script);
    assert_has(&finished.stderr, "history");
    finished.ok();
    assert_eq!(outside(&home, "git show --format= --name-only --no-renames"), "b\nsrc/a");
    assert_eq!(outside(&home, "git status -s"), before);
    assert_eq!(home.read("project/.env"), "not committed\n");
}

#[test]
fn a_path_that_is_protected_in_one_worktree_is_hidden_in_another() {
    let home = with_repository();
    outside(&home, "git worktree add -q ../fix; echo hush | tee local.yml > ../fix/local.yml");
    home.ok(&["protect", &home.path("project/local.yml")]);
    assert!(!inside_of(&home, "fix", &[], "cat local.yml").ok().contains("hush"));
}

#[test]
fn a_run_ends_when_a_hidden_file_is_replaced_from_outside() {
    let home = with_repository();
    let file = home.write("project/src/.env", "hush");
    home.ok(&["protect", ".env"]);
    let mut running = start_inside(&home, &[], "echo started; sleep 900");
    running.first_line();
    outside(&home, "sed -i s/hush/new/ src/.env");
    assert_has(running.finish().stderr, &file);
}
