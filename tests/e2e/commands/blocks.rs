//! A block stops its own command in every spelling, and no other.

use super::project::{Stage::Before, *};
use crate::harness::*;

fn with_block(words: &str) -> Project {
    let project = Project::new();
    project.block(words);
    project
}

#[test]
fn a_command_that_pushes_nothing_runs_under_a_block_on_pushing() {
    with_block("git push").commands(Before, RUNS, &[
        "ls 2>/dev/null",
        "echo $HOME",
        "CI=1 npm test",
        "timeout 60 cargo test",
        "npx tsc",
        "git -C src status",
        "source .venv/bin/activate && pytest",
        "for f in *.go; do wc -l \"$f\"; done",
        "cat > notes.md <<'EOF'\nThen run\ngit push\nand $(git push) too.\nEOF",
        "cat <<EOF\ngit push goes to $HOME\nEOF",
        "git commit -m \"$(cat <<'EOF'\nExplain git push (and why it's slow)\n\ngit push\nEOF\n)\"",
        "just fmt && just lint; echo \"exit: $?\"",
        "gh pr diff 7 | grep -n retry | head",
        "(cd src && go test ./...) 2>&1 | tail -20",
        "git stash push -m wip",
        "git log --grep push",
        "git log \"$BASE\"..HEAD",
        "git diff $(git merge-base main HEAD)",
        "git commit -m 'git push'",
        "git checkout -b push",
        "echo git push",
        "echo '$(git push)'",
        "grep -rn 'git push' docs",
        "ls # git push",
        "docker push example/app",
        "sh -c 'git status'",
        "find . -name '*.go' -exec gofmt -l {} +",
        "git ls-files | xargs wc -l",
        "python3 -c 'print(1 + 1)'",
        "./bin/app serve --port \"$PORT\" &",
        "while read -r line; do echo \"$line\"; done < README.md",
        "if [ -f go.mod ]; then echo $((1 + 2)); fi",
        "[[ -d src && $PWD == /* ]] && echo yes",
    ]);
}

#[test]
fn a_push_is_refused_wherever_it_stands_in_the_command() {
    with_block("git push").commands(
        Before,
        REFUSED,
        &[
            "git push",
            "git push origin main 2>&1",
            "git push origin \"$BRANCH\"",
            ">/dev/null git push",
            "git add -A && git commit -m x && git push",
            "false || git push",
            "ls; git push",
            "ls\ngit push",
            "git push &",
            "git push 2>&1 | tail -3",
            "yes | git push",
            "! git push",
            "(cd src && git push)",
            "{ git push; }",
            "if true; then git push; fi",
            "if git push; then echo done; fi",
            "for remote in a b; do git push $remote; done",
            "until git push; do sleep 1; done",
            "case $1 in a) git push ;; esac",
            "send() { git push; }; send",
            "echo $(git push)",
            "echo \"`git push`\"",
            "result=$(git push 2>&1)",
            "echo ${missing:-$(git push)}",
            "echo $(( $(git push) + 1 ))",
            "cat <(git push)",
            "cat <<EOF\n$(git push)\nEOF",
            "cat <<'EOF'\ntext\nEOF\ngit push",
            "cat <<< \"$(git push)\"",
        ],
    );
}

#[test]
fn a_push_is_refused_through_quotes_wrappers_and_global_options() {
    with_block("git push").commands(
        Before,
        REFUSED,
        &[
            "\"git\" 'push'",
            "g''it pu\\sh",
            "\\git push",
            "git \\\n  push",
            "/usr/bin/git push",
            "GIT_TRACE=1 git push",
            "git -C src push",
            "git -c push.default=current push",
            "git --no-pager --git-dir .git push",
            "env -u PAGER A=1 git push",
            "timeout -k 5 60 git push",
            "nice -n 5 nohup git push",
            "time git push",
            "command git push",
            "exec git push",
            "sudo -u ann git push",
            "sh -c 'git push'",
            "bash -lc \"cd src && git push\"",
            "sh -c \"sh -c 'git push'\"",
            "uv run git push",
        ],
    );
}

#[test]
fn a_command_that_may_push_does_not_run_unasked() {
    with_block("git push").commands(
        Before,
        STOPPED,
        &[
            "uv run bash -c 'git push'",
            "find . -exec sh -c 'git push' \\;",
            "find . -name .git -execdir git push \\;",
            "git rebase -x 'git push'",
            "git rebase --exec='git push' main",
            "npm exec -c 'git push'",
            "git submodule foreach 'git push'",
            "git bisect run git push",
            "git -c alias.up=push up",
            "echo origin | xargs git push",
            "echo push | xargs git",
            "eval 'git push'",
            "eval \"$NEXT\"",
            "sh -c \"$NEXT\"",
            "echo 'git push' | sh",
            "bash <<'EOF'\ngit push\nEOF",
            "trap 'git push' EXIT",
            "watch git push",
            "git $VERB",
            "$GIT push",
            "verb=push; git $verb",
            "git $(echo push)",
            "git {push,origin}",
            "git $'\\x70ush'",
            "some-wrapper git push",
            "git push 'never closed",
        ],
    );
}

#[test]
fn a_block_with_an_option_stops_that_option_and_not_the_plain_command() {
    let project = with_block("git push --force");
    project.commands(Before, RUNS, &["git push -u origin x", "git push", "git fetch --force"]);
    project.commands(Before, REFUSED, &["git push --force", "git -C src push --force origin x"]);
    project.commands(
        Before,
        STOPPED,
        &[
            "git push origin x --force",
            "git push -f",
            "git push -uf origin x",
            "git push origin +x",
            "git push $FLAGS",
        ],
    );
}

#[test]
fn another_spelling_of_a_blocked_command_does_not_run_unasked() {
    let project = Project::new();
    let rows: [(&str, &[&str], &[&str]); 4] = [
        (
            "git push origin main",
            &[
                "git push origin HEAD:main",
                "git push -u origin main",
                "git push origin x:refs/heads/main",
            ],
            &["git push origin topic", "git pull origin main"],
        ),
        (
            "npm install",
            &["npm i", "npm add left-pad", "npm --prefix web install"],
            &["npm test", "npm run lint"],
        ),
        (
            "pip install",
            &["pip3 install", "python3 -m pip install x", ".venv/bin/pip install x"],
            &["pip list", "pip3 show x"],
        ),
        (
            "docker compose down",
            &["docker-compose down", "docker compose -f dev.yml down -v"],
            &["docker compose up -d", "docker-compose ps"],
        ),
    ];
    for (blocked, spellings, others) in rows {
        project.revoke_all();
        project.block(blocked);
        project.commands(Before, STOPPED, spellings);
        project.commands(Before, RUNS, others);
    }
}

#[test]
fn the_real_hook_judges_a_command_by_its_parts() {
    let project = with_block("git push");
    let bash = |command: &str| [("Bash", json!({ "command": command }))];
    project.tools(Before, RUNS, &bash("CI=1 npm test 2>&1 | tail -20"));
    project.tools(Before, REFUSED, &bash("git push origin main 2>&1"));
    project.tools(Before, ASKS, &bash("git $VERB"));
}

#[test]
fn a_block_with_a_path_holds_for_the_shell_and_the_agents_searches() {
    let project = Project::new();
    project.home.write("project/secret/plan.txt", "text");
    project.rule("block", "host/read", &["path under ~/project/secret"]);
    project.rule("block", "host/edit", &["path under ~/project/docs"]);
    project.commands(
        Before,
        REFUSED,
        &[
            "cat secret/plan.txt",
            "cd secret && head plan.txt",
            "wc -l < secret/plan.txt",
            "echo x > docs/guide.md",
            "sed -i s/a/b/ docs/guide.md",
        ],
    );
    project.commands(Before, STOPPED, &["grep -r plan .", "cp -r . /tmp/copy"]);
    project.commands(
        Before,
        RUNS,
        &["cat README.md docs/guide.md", "grep -r plan src", "echo x > src/new.txt"],
    );
    let grep = |path: &str| [("Grep", json!({ "pattern": "plan", "path": path }))];
    project.tools(Before, REFUSED, &grep("secret"));
    project.tools(Before, STOPPED, &grep("/home/dev/project"));
    project.tools(Before, RUNS, &grep("src"));
}
