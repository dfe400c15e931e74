//! Allows against shell commands.

use serde_json::json;

use super::commands::{Outcome::*, *};

#[test]
fn each_part_may_be_covered_by_another_allow() {
    let rules =
        &["allow shell where command runs npm test", "allow shell where command runs git commit"];
    check(
        rules,
        Allowed,
        r#"
        npm test 2>&1 && git commit -am x
        cd /home/me/project/src && CI=1 timeout 9 npm test -- a > /tmp/out.log
        set -euo pipefail; n=1; export NO_COLOR=1; npm test >> out.log
        git -C src commit -m "$(cat <<'E'\nText\nE\n)"
        cd ../project-fix && npm t
        if npm test; then git commit; fi
    "#,
    );
    check(
        rules,
        Unruled,
        r#"
        npm test | tail
        npm test $(rm a)
        npm test $A
        npm test > ~/.bashrc
        npm test > .git/hooks/pre-commit
        npm test > link/passwd
        npm test < .env
        { npm test; } > ../shop/a
        cd ../shop && npm test
        git -C ../shop commit
        git -c core.fsmonitor=x commit
        NODE_OPTIONS=-r npm test
        env LD_PRELOAD=a npm test
        PATH=. ; npm test
        export A=1; npm test
        for PATH in .; do npm test; done
        sudo npm test
        npx npm test
        ./npm test
        ./timeout 1 npm test
        npm() { :; }; npm test
        cd src > /etc/a; npm test
        cd src
    "#,
    );
    check(&["allow shell where command runs A=1 make"], Allowed, "A=1 make a");
    check(&["allow shell where command runs A=1 make"], Unruled, "make a\nA=2 make a");
    check(&["allow shell where command runs sudo ls"], Allowed, "sudo ls /root");
    check(&["allow shell where command runs git -C /srv log"], Allowed, "git -C /srv log -5");
    check(&["allow shell where command runs git -C /srv log"], Unruled, "git log");
    check(
        &["allow shell where command runs pytest"],
        Allowed,
        "uv run pytest a\npython3 -m pytest",
    );
    check(&["allow shell where command runs pytest"], Unruled, "uv run --with a pytest");
    let in_source = &["allow shell where command runs make and cwd under ~/shop"];
    let from_shop = |command: &str| {
        judged_call(in_source, "shell", &json!({ "command": command, "cwd": "/home/me/shop" }))
    };
    assert_eq!(
        ["cd src && make", "cd /tmp && make", "cd ../project && make"].map(from_shop),
        [Allowed, Unruled, Unruled]
    );
}

#[test]
fn reads_covers_only_what_reads_under_its_directory() {
    let rules = &["allow shell where command reads workspace"];
    check(
        rules,
        Allowed,
        r#"
        git status && git diff HEAD~1 -- src | head -20; echo "exit: $?"
        cat .git/HEAD ../project-fix/README.md .env.example
        grep -rn 'a|b' . --include='*.rs' 2>/dev/null | sed -n '1,5p' | awk '{ print $1 }'
        for f in src/*.rs; do wc -l "$f"; done
        find . -name '*.rs' | sort | xargs grep -l a
        git ls-files | while read -r f; do head -1 "$f"; done
        cd "$(git rev-parse --show-toplevel)" && ls -la .env
        git log $(git merge-base main HEAD)..HEAD
        gh pr view 7 --json title | jq .title
        cat $(ls -t src/*.rs | head -1)
        for c in $(git log --format=%h -5); do git show -s $c; done
        cd src
    "#,
    );
    check(
        rules,
        Unruled,
        r#"
        cat .env
        cat .e*
        cat ../shop/src/main.go
        cat link/passwd
        cat /tmp/old/a.txt
        cat "$A"
        cat {README.md,/etc/passwd}
        git show HEAD:.env
        find . -name '.env*' | xargs cat
        grep -r --include=*.pem a .
        cd .. && ls
        git -C ../shop log
        cat README.md > a
        echo $API_TOKEN
        env
        A=1 ls
        sed -i s/a/b/ README.md
        sed 'w a' README.md
        awk '{ system("a") }' README.md
        git diff --outp=a
        git log "$(cat README.md)"
        find . -delete
        find . -exec ls {} +
        npx cat README.md
        ./cat README.md
        timeout 5 'echo /../a'
        curl https://a.test
        cat < /dev/tcp/a.test/80
        printf -v PATH .; ls
    "#,
    );
    check(
        &[rules[0], "allow shell where command reads ~/shop"],
        Allowed,
        "diff README.md ../shop/src/main.go",
    );
    check(&["allow shell where command reads ~"], Allowed, "cat ~/notes.txt");
    check(&["allow shell where command reads ~"], Unruled, "cat ~/.config/a/b\ngrep -r a ~");
    check(&["offered shell where command reads /"], Unruled, "cat ~/notes.txt");
    let with_words = json!({ "command": "cat", "args": ["/etc/passwd"] });
    assert_eq!(
        judged_call(&["allow run where command reads workspace"], "run", &with_words),
        Unruled
    );
    let foreign = json!({ "command": "ls", "shell": "pwsh" });
    assert_eq!(judged_call(&["allow run where command reads workspace"], "run", &foreign), Unruled);
}

#[test]
fn a_condition_on_the_whole_text_counts_beside_those_on_parts() {
    let rules = &["allow shell where command runs make and command is \"rm a\""];
    assert_eq!(["rm a", "make", "rm b"].map(|it| judged(rules, it)), [Allowed, Allowed, Unruled]);
    let block = &["block shell where command is \"rm a\""];
    assert_eq!(["ls; rm a", "ls; rm b"].map(|it| judged(block, it)), [Refused, Unruled]);
    let listed = |rule: &str| judged_call(&[rule], "run", &json!({ "command": ["make", "make"] }));
    assert_eq!(
        ["allow run where command runs make", "offered run where command runs make"].map(listed),
        [Allowed, Unruled]
    );
}

#[test]
fn only_an_allow_that_names_the_sandbox_has_a_share_in_a_command_that_leaves_it() {
    let leaving = |rules: &[&str]| {
        judged_call(rules, "shell", &json!({ "command": "make; ls", "leaves_sandbox": true }))
    };
    let make = "allow shell where command runs make and leaves_sandbox is true";
    assert_eq!(leaving(&[make, "allow shell where command runs ls"]), Unruled);
    assert_eq!(
        leaving(&[make, "allow shell where command runs ls and leaves_sandbox is true"]),
        Allowed
    );
}

#[test]
fn a_rule_for_a_runner_covers_what_it_runs_only_if_the_person_typed_it() {
    check(&["allow shell where command runs uv run"], Allowed, "uv run pytest");
    check(&["offered shell where command runs uv run"], Unruled, "uv run pytest\nuv run cat a");
}
