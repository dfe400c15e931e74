//! The test `command reads`.

use std::os::unix::fs::symlink;

use super::project::{Stage::Asking, *};

fn with_reading() -> Project {
    let project = Project::new();
    project.home.write("project/.env", "KEY=1");
    project.rule("allow", "host/shell", &["command reads workspace"]);
    project
}

#[test]
fn reading_the_workspace_is_covered_whichever_program_reads() {
    with_reading().commands(
        Asking,
        RUNS,
        &[
            "ls -la",
            "pwd",
            "cat README.md | head -5",
            "cat /home/dev/project/src/a.py",
            "cd src && wc -l *.go 2>/dev/null",
            "for f in src/*.go; do wc -l \"$f\"; done",
            "tail -n 20 README.md; echo \"exit: $?\"",
            "sort README.md | uniq -c | cut -d' ' -f1 | tr a b",
            "diff README.md docs/guide.md",
            "grep -rn '/etc/passwd' src --include='*.go'",
            "rg -n 'func main' -t go",
            "find . -name '*.go' -not -path './vendor/*'",
            "sed -n '10,20p' src/a.py",
            "sed 's/a/b/g' README.md",
            "awk -F: '$2 > 3 { print $1 }' README.md",
            "jq -r '.scripts | keys[]' package.json",
            "tar -tzf dist/app.tar.gz",
            "git status --short",
            "git -C src log --oneline -5",
            "git diff main...HEAD -- src",
            "git show HEAD:src/a.py",
            "git branch -a",
            "git stash list",
            "git remote -v",
            "git config --get user.name",
        ],
    );
}

#[test]
fn a_search_through_a_secret_is_covered_unless_it_would_print_some_of_it() {
    let project = with_reading();
    project.home.write("project/web/.env.local", "# See the wiki.\nTOKEN=2");
    let reading = [
        "grep -rn wiki .",
        "grep -rl KEY .",
        "grep -r KEY src",
        "rg KEY",
        "grep -r KEY --include='*.go' .",
    ];
    project.commands(Asking, RUNS, &reading);
    let revealing = [
        "grep -r KEY .",
        "grep -rni token",
        "grep -rv x web",
        "grep -r -A1 wiki .",
        "egrep -r 'x|KEY' .",
        "rg -uu KEY",
        "diff -rN src web",
    ];
    project.commands(Asking, ASKS, &revealing);
}

#[test]
fn reading_the_state_of_a_service_is_covered() {
    with_reading().commands(
        Asking,
        RUNS,
        &[
            "gh pr view 7 --json title",
            "gh pr diff 7 | grep -n retry | head",
            "gh api repos/acme/shop/pulls/7/comments --jq '.[].body'",
            "docker ps -a",
            "docker volume ls",
            "docker compose logs --tail 20 db",
            "kubectl -n shop get pods",
            "helm list",
            "terraform state list",
            "aws ec2 describe-instances",
            "aws s3 ls",
            "npm ls",
            "pip list",
            "uv pip list",
            "go version",
        ],
    );
}

#[test]
fn what_writes_or_runs_another_program_is_no_read() {
    with_reading().commands(
        Asking,
        ASKS,
        &[
            "cat README.md > copy.md",
            "cat README.md | tee copy.md",
            "sort -o README.md README.md",
            "sort --compress-program=./x README.md",
            "uniq README.md copy.md",
            "sed -i s/a/b/ README.md",
            "sed -ni p README.md",
            "sed -n 'w copy.md' README.md",
            "sed 's/a/some-tool/e' README.md",
            "awk 'BEGIN { system(\"some-tool\") }'",
            "awk '{ print > \"copy.md\" }' README.md",
            "awk '{ print | \"some-tool\" }' README.md",
            "find . -delete",
            "find . -fprint list.txt",
            "find . -exec some-tool {} +",
            "ls | xargs some-tool",
            "rg --pre ./x main",
            "tar -xf dist/app.tar",
            "tar -tf dist/app.tar --use-compress-program=./x",
            "git diff --output=copy.md",
            "git diff --outp=copy.md",
            "git grep -O./x main",
            "git -c core.pager=./x log",
            "GIT_EXTERNAL_DIFF=./x git diff",
            "git branch -D topic",
            "git branch topic",
            "git config user.name Eve",
            "git stash",
            "gh api -X DELETE repos/acme/shop",
            "gh api repos/acme/shop/issues -f title=x",
            "gh pr merge 7",
            "kubectl delete pod web",
            "make",
            "npm test",
            "./cat README.md",
        ],
    );
}

#[test]
fn what_prints_a_secret_or_names_a_host_is_no_read() {
    with_reading().commands(
        Asking,
        ASKS,
        &[
            "cat .env",
            "cat .e*",
            "env",
            "printenv GITHUB_TOKEN",
            "gh auth token",
            "gh auth status --show-token",
            "git credential fill",
            "kubectl get secret db -o yaml",
            "kubectl config view --raw",
            "aws secretsmanager get-secret-value --secret-id db",
            "aws ecr get-login-password",
            "terraform output -raw password",
            "curl -s https://example.com/a",
            "git ls-remote https://example.com/a.git",
            "kubectl --server https://example.com get pods",
            "aws --endpoint-url https://example.com s3 ls",
            "cat README.md > /dev/tcp/example.com/80",
        ],
    );
}

#[test]
fn reading_keeps_to_the_directory_that_the_rule_names() {
    let project = with_reading();
    symlink("../other", project.home.path("project/linked")).unwrap();
    let in_other = [
        "cat ../other/notes.txt",
        "cat ~/other/notes.txt",
        "cat linked/notes.txt",
        "cat README.md src/../../other/notes.txt",
        "cd ../other && ls",
        "wc -l < ../other/notes.txt",
        "git -C ../other log",
        "grep -f ../other/notes.txt README.md",
    ];
    let elsewhere = [
        "cat /etc/hosts",
        "grep -r key ~",
        "cat ../*/notes.txt ../.profile",
        "cat {README.md,/etc/hosts}",
        "cat \"$FILE\"",
        "cd \"$PLACE\" && cat notes.txt",
        "echo /etc/hosts | xargs cat",
        "git diff --no-index /etc/hosts README.md",
    ];
    project.commands(Asking, ASKS, &in_other);
    project.commands(Asking, ASKS, &elsewhere);
    project.rule("allow", "host/shell", &["command reads ~/other"]);
    project.commands(Asking, RUNS, &in_other);
    project.commands(Asking, ASKS, &elsewhere);
}
