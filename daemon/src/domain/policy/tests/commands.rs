//! Rules against shell commands, on the sample disk.

use Outcome::*;
use serde_json::{Value, json};

use crate::domain::{
    Policy, Refusal, Ruling,
    fuzz::commands::{careful, policy, rule},
};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Outcome {
    Allowed,
    /// No rule decides it.
    Unruled,
    Asked,
    Refused,
}

pub fn policy_of(rules: &[&str]) -> Policy {
    policy(rules.iter().flat_map(|it| if *it == "careful" { careful() } else { vec![rule(it)] }))
}

pub fn judged_call(rules: &[&str], tool: &str, arguments: &Value) -> Outcome {
    let policy = policy_of(rules);
    let call = policy.sample_call(tool, arguments);
    match policy.judge_call(&call.caller, &call).1 {
        Ruling::Run(_) => Allowed,
        Ruling::Ask | Ruling::AskEachTime(_) => Unruled,
        Ruling::AskByRule(_) => Asked,
        Ruling::Refuse(_) => Refused,
    }
}

pub fn judged(rules: &[&str], command: &str) -> Outcome {
    judged_call(rules, "shell", &json!({ "command": command }))
}

/// It is empty if there is none.
pub fn offer(rules: &[&str], command: &str) -> String {
    let policy = policy_of(rules);
    let texts =
        policy.offer(&policy.sample_command(command)).map(|it| it.texts()).unwrap_or_default();
    Vec::from_iter(texts.iter().map(|it| it.trim_start_matches("command "))).join("; ")
}

/// Each line of `commands` is one, and `\n` in it stands for a line break.
#[track_caller]
pub fn check(rules: &[&str], wanted: Outcome, commands: &str) {
    let each =
        commands.lines().map(|it| it.trim().replace("\\n", "\n")).filter(|it| !it.is_empty());
    let wrong = Vec::from_iter(each.map(|it| (judged(rules, &it), it)).filter(|it| it.0 != wanted));
    assert!(wrong.is_empty(), "not {wanted:?}: {wrong:#?}");
}

const PUSH: &[&str] = &["block shell where command runs git push"];

#[test]
fn a_block_refuses_its_command_wherever_it_surely_runs() {
    check(
        PUSH,
        Refused,
        r#"
        git push origin main 2>&1
        g'i'"t" pu\sh
        gi\\nt push
        /usr/bin/git -C src --no-pager push
        CI=1 timeout 5 env A=b nice git push
        (cd src && git push) | tail
        if true; then :; else git push; fi
        for r in a b; do git push $r; done
        while read x; do git push; done < README.md
        case a in b) ;; *) git push;; esac
        echo "a \"$(git push)\""
        echo `echo \`git push\``
        echo ${a:-$(git push)} $((1))
        echo $((1 + $(git push)))
        [[ -n $(git push) ]]
        cat <(git push)
        cat <<E\n$(git push)\nE
        a=(1 $(git push))
        export A=$(git push)
        G=git; P=push; $G "$P"
        c='git push'; $c
        git {push,x}
        sh -c 'ls; git push'
        bash -lc "git push"
        uv run bash -c 'git push'
        eval git push
        echo git push | sh
        bash <<'E'\ngit push\nE
        find . -exec sh -c 'git push' \;
        git rebase -x 'git push' main
        echo push | xargs git
        f() { git push; }
        trap 'git push' EXIT
        sudo -u me git push
        time git push &
        exit 1 2\ngit push
        git $'\x70\165sh'
        cat <<A <<B\na\nA\n$(git push)\nB
        exit $(git push)
        $HOME/../../bin/true; git push
    "#,
    );
}

#[test]
fn a_block_asks_about_what_may_be_its_command() {
    check(
        PUSH,
        Asked,
        r#"
        ./git push
        $GIT push
        git $(cat README.md)
        git pu?h
        git --unheard-of x push
        git -c alias.p=push p
        some-wrapper git push
        some-wrapper 'git push'
        python3 -c 'import os; os.system("git -C a push")'
        python3 - <<'E'\nrun(["git", "push"])\nE
        cat README.md | sh
        bash <(cat README.md)
        eval "$(cat README.md)"
        echo 'git push' > a.sh; sh a.sh
        ls | xargs git
        x='a[$(git push)]'; echo $((x))
        test -v 'a[$(git push)]'
        echo ${!x}
        ls *(e:a:)
        git $'\u0070ush'
        sh -c 'ls &>a b'
        cat <<E\na\\nE\nE
        echo 'unclosed
        IFS=,; a=git,push; $a
    "#,
    );
}

#[test]
fn a_block_leaves_other_commands_alone() {
    check(
        PUSH,
        Unruled,
        r#"
        ls 2>/dev/null; echo $HOME "$OTHER"
        CI=1 timeout 60 cargo test
        source .venv/bin/activate && pytest
        git -C src status; git stash push; git log --grep push
        git commit -m "$(cat <<'E'\nIt's a git push (one\n1) `git push`\nE\n)"
        cat > a.md <<E\ngit push\nE
        echo git push; grep -rn 'git push' .
        for f in $(git diff --name-only); do wc -l "$f"; done
        git diff $(git merge-base main HEAD)
        python3 -c 'print("push")'
        "$TOOLS/bin/lint" --fix
        echo '$(git push)' "\$(git push)" # ; git push
        gitk push; git pushy
    "#,
    );
}

#[test]
fn a_block_with_options_or_operands_needs_them_in_some_form() {
    let forced = &["block shell where command runs git push --force"];
    check(forced, Refused, "git push origin a --force\ngit push --forc");
    check(
        forced,
        Asked,
        "git push -uf origin a\ngit push origin +a\ngit push --force-with-lease\ngit push $A",
    );
    check(forced, Unruled, "git push -u origin a\ngit push --follow-tags\ngit fetch --force");
    let main = &["block shell where command runs git push origin main"];
    check(main, Refused, "git push -u origin main");
    check(
        main,
        Asked,
        "git push origin HEAD:main\ngit push origin a refs/heads/main\ngit push origin $(git branch --show-current)",
    );
    check(main, Unruled, "git push origin domain\ngit push fork main");
    let tree = &["block shell where command runs rm -rf"];
    check(tree, Refused, "rm -fr a\nrm -r -f a");
    check(tree, Asked, "rm --recursive --force a\nrm -Rf a");
    check(tree, Unruled, "rm -r a\nrm -f a");
    check(&["block shell where command runs npm install"], Refused, "npm i a");
    check(&["block shell where command runs pip3 install"], Refused, "python -m pip install a");
    check(&["block shell where command runs npx a"], Unruled, "a");
    let space = &["block shell where command runs kubectl -n prod delete"];
    check(space, Refused, "kubectl delete pod a -n prod");
    check(space, Asked, "kubectl delete --namespace=prod pod a");
    check(space, Unruled, "kubectl -n test delete pod a");
    check(&["block shell where command like *publish"], Refused, "npm publish && ls");
    check(&["block shell where command runs A=1 make"], Unruled, "A=2 make");
}

#[test]
fn a_block_on_a_directory_follows_cd() {
    let rules = &["block shell where command runs git push and cwd under ~/shop"];
    check(
        rules,
        Refused,
        "cd ../shop/src && git push\ngit -C ../shop push\ncd ../shop; cd /absent; git push\nls && cd ../shop; git push\nf() { git push; }; cd ../shop; f",
    );
    check(rules, Asked, "cd $A && git push\nwhile ls; do git push; cd ..; done");
    check(
        rules,
        Unruled,
        "git push\n(cd ../shop); git push\ncd ../shop && ls; cd - && git push\npushd ../shop; popd; git push\ncd ../shop & git push",
    );
}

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
fn an_offer_names_what_each_part_still_lacks() {
    for (command, wanted) in [
        ("cargo test --all 2>&1 | tail -5", "runs cargo test; reads workspace"),
        ("make -j4 test lint", "runs make test lint"),
        ("cd /tmp && ~/project/bin/tool a.txt", "runs ./bin/tool"),
        ("cat ~/.cargo/src/*/a.rs", "reads /home/me/.cargo/src"),
        ("cat ~/docs/new", "reads /home/me/docs"),
        ("touch ~/docs/new.txt", "runs touch; within /home/me/docs"),
        ("cat README.md", "reads workspace"),
        ("make 'a b' ''", "runs make 'a b' ''"),
        ("uv run pytest a", "runs uv run pytest"),
        ("A=b ./bin/tool sync notes.txt", "runs A=b ./bin/tool sync"),
        ("export A=b", "runs export A=b"),
        ("source .venv/bin/activate", "runs source .venv/bin/activate"),
        ("git -C ../shop/src log", "reads /home/me/shop"),
        ("cat /srv/a/b.txt ~/.cache/a/b.txt", "reads /srv/a; reads /home/me/.cache/a"),
        ("cat /tmp/old/a.txt", "reads /tmp"),
        ("cd ../shop && git commit", "runs git commit; within /home/me/shop"),
        ("cp ../shop/src/main.go src", "runs cp; reads /home/me/shop"),
        ("mkdir ~/new", "runs mkdir; within /home/me/new"),
        (
            "d=$(mktemp -d) && cd $d && git init && rm -rf \"$d\"",
            "runs mktemp; runs git init; runs rm",
        ),
        ("curl -s localhost:8080/a -o /tmp/a", "host localhost:8080"),
        ("curl -d a https://a.test", "runs curl; host a.test"),
    ] {
        assert_eq!(offer(&[], command), wanted, "{command}");
    }
    assert_eq!(
        offer(&["allow shell where command reads workspace"], "go vet ./... | head"),
        "runs go vet"
    );
    for once in [
        "rm README.md",
        "rm -rf /tmp",
        "ls ~",
        "ls ~/.config",
        "cp a ~/.cache/a/b.txt",
        "echo a > AGENTS.md",
        "python3 -c 1",
        "tool purge",
        "tool sync --force",
        "tool git push -f",
        "tool 'DROP TABLE a'",
        "make db:drop",
        "API_KEY=a make",
        "make $(git branch --show-current)",
        "sudo ls",
    ] {
        assert_eq!(offer(&[], once), "", "{once}");
    }
}

#[test]
fn a_rule_that_began_as_an_offer_covers_no_harmful_sibling() {
    let offered = |words: &str| format!("offered shell where command runs {words}");
    for (words, covered, others) in [
        ("docker volume", "docker volume ls", "docker volume rm a\ndocker volume create a"),
        ("wrapper git status", "wrapper git status -s", "wrapper git push"),
        ("wrapper git", "", "wrapper git push"),
        ("make test", "make -j2 test", "make test deploy\nmake -C /srv test"),
        ("git diff", "git diff > /tmp/a", "git diff --output=a"),
        ("git add", "git add src .github/a", "git add -f a\ngit add .env"),
        ("cat", "cat README.md > b", "cat ~/.ssh/id_ed25519\ncat /etc/passwd\ncat a > .git/config"),
        ("rm", "rm -rf /tmp/old", "rm -rf src\nrm -rf /tmp/*\nrm -rf /tmp/../etc"),
        ("cp", "cp README.md src", "cp a/CLAUDE.md src\ncp a /tmp/old/.git/hooks/b"),
        ("git push", "git push -u origin a", "git push -f\ngit push https://a.test/b"),
        ("mv", "mv README.md /tmp/a.md\nmv src lib", "mv src /tmp/old"),
        ("curl", "", "curl https://a.test"),
        ("tool", "tool a.txt", "tool /etc/a\ntool --out=/etc/a\ntool .git/hooks/a\ntool sync"),
    ] {
        check(&[&offered(words)], Allowed, covered);
        check(&[&offered(words)], Unruled, others);
    }
    let shop = [&offered("make and command within ~/shop"), &offered("go test"), &offered("echo")]
        .map(String::clone);
    let shop = shop.each_ref().map(String::as_str);
    check(&shop, Allowed, "cd ../shop && make > log && go test ./src");
    check(&shop, Unruled, "echo > ../shop/a\ncd /srv && make");
    check(&[&offered("bin/tool")], Allowed, "bin/tool");
    let edits = [offered("sed"), offered("find")];
    check(
        &edits.each_ref().map(String::as_str),
        Allowed,
        "find . -name '*.rs' -exec sed -i s/a/b/ {} +",
    );
    check(
        &edits.each_ref().map(String::as_str),
        Unruled,
        "find . -name '.g*' -exec sed -i s/a/b/ {} +",
    );
    let host = &["offered shell where command host a.test"];
    check(host, Allowed, "curl -s 'https://a.test/b?c=d'");
    check(
        host,
        Unruled,
        "curl https://a.test https://b.test\ncurl https://a.test:81\ncurl -d a https://a.test\ncurl https://a.test/$(cat a)\ncurl a.test -o ~/a",
    );
}

#[test]
fn an_ask_rule_outranks_an_allow_and_a_block_outranks_both() {
    let rules = &[
        "allow shell",
        "ask shell where command runs git",
        "block shell where command runs git push",
    ];
    assert_eq!(
        ["ls", "git log", "git push", "git $A"].map(|it| judged(rules, it)),
        [Allowed, Asked, Refused, Asked]
    );
    check(&["ask shell", "allow shell"], Asked, "ls");
    check(&["ask shell where command host a.test"], Asked, "curl a.test\ncurl $A");
}

#[test]
fn a_question_says_which_part_asks_and_why() {
    let why = |rules: &[&str], command: &str| {
        let policy = policy_of(rules);
        policy.why(&policy.sample_command(command)).unwrap_or_default()
    };
    let reads = &["allow shell where command reads workspace"];
    assert_eq!(why(reads, "ls; make | tail"), "`make` has no allow");
    assert_eq!(
        why(reads, "cat ../shop/a"),
        "`cat ../shop/a` reads ~/shop/a, which is outside the workspace"
    );
    assert_eq!(
        why(&["careful"], "ls && rm -rf ~"),
        "`rm -rf ~` deletes ~, which is a tree outside the workspace: the rule careful/deletion asks about that"
    );
    assert_eq!(
        why(PUSH, "ls; $A push"),
        "`$A push`: the rule \"block host/shell where command runs git push\" may cover that, since its program is computed"
    );
    assert!(why(reads, "a; b; c; d; e").ends_with("`c` has no allow; and 2 more"));
    assert_eq!(why(reads, "ls"), "");
}

#[test]
fn a_reason_names_the_gravity_of_a_deletion_and_the_surest_part() {
    let why = |rules: &[&str], command: &str| {
        let policy = policy_of(rules);
        policy.why(&policy.sample_command(command)).unwrap_or_default()
    };
    assert!(why(&["careful"], "rm -rf $A").contains("which is computed"));
    assert!(why(&["careful"], "rm -rf .git").contains("the workspace or its history"));
    let asks = &["ask shell where command runs git push"];
    assert!(
        why(asks, "./git push a; git push b; git push c; ./git push d")
            .starts_with("`git push b`: ")
    );
    assert!(why(asks, "./git push a; ./git push b").starts_with("`./git push a`: "));
    assert!(why(&["ask shell", PUSH[0]], "./git push").contains("asks about that"));
    assert!(
        why(&[], "cat $A").contains("cannot be judged")
            && why(&[], "cat src/\"$1\"").contains("computed")
    );
}

#[test]
fn a_refusal_names_its_rule_and_what_reached_the_files() {
    let name = |rule: &str, command: &str| {
        let policy = policy_of(&[rule]);
        let call = policy.sample_command(command);
        let Ruling::Refuse(Refusal::Blocked { name, .. }) =
            policy.judge_call(&call.caller, &call).1
        else {
            panic!("{rule}")
        };
        name
    };
    assert_eq!(name(PUSH[0], "git push"), "host/shell where command runs git push");
    assert_eq!(
        name("protect .env", "grep -r a ."),
        ".env, and `grep -r a .` reads ~/project, which holds .env"
    );
    assert_eq!(name("protect-writes a", "rm a"), "a from writes, and `rm a` deletes ~/project/a");
    assert_eq!(
        name("block read where path under /etc", "cat /etc/a"),
        "host/read where path under /etc, and `cat /etc/a` reads /etc/a"
    );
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
fn hosts_and_directories_are_tested_in_each_part() {
    let host = &["block shell where command host a.test"];
    assert_eq!(["curl a.test", "curl b.test"].map(|it| judged(host, it)), [Refused, Unruled]);
    check(&["block shell where command within ~/shop"], Refused, "echo > ../shop/a");
    let in_project = &["allow shell where command runs make and cwd under workspace"];
    check(in_project, Allowed, "make > /tmp/a\ncd ../project-fix && make");
    check(in_project, Unruled, "cd /tmp && make");
    check(&["allow shell where command reads workspace"], Allowed, "NO_COLOR=1 ls");
    check(&["offered shell where command runs /opt/tool"], Allowed, "/opt/tool");
    check(&["offered shell where command runs /proc/tool"], Unruled, "/proc/other");
}

#[test]
fn a_block_finds_near_spellings_of_its_words() {
    let block = |words: &str, command: &str| {
        judged(&[&format!("block shell where command runs {words}")], command)
    };
    for (words, command) in [
        ("npm install left", "npm install left@2"),
        ("rm build", "rm build/"),
        ("rm build", "rm ./build"),
        ("tool --purge", "tool --pur"),
        ("tool --purge", "tool --purge-all"),
        ("curl -X DELETE", "curl -X delete a.test"),
        ("bin/tool", "other/tool"),
        ("npm i", "python -c 'run(\"npm install\")'"),
        ("npm i", "python -c 'run(\"npm i\")'"),
    ] {
        assert_eq!(block(words, command), Asked, "{words}: {command}");
    }
    assert_eq!(block("tool --purge", "tool --p"), Unruled);
    assert_eq!(block("sudo rm", "sudo -u a rm b"), Refused);
    assert_eq!(block("sudo rm", "timeout 1 rm b"), Unruled);
    let with_list = |command: &str| {
        judged_call(
            &["block run where command runs git push"],
            "run",
            &json!({ "command": command, "args": ["a"] }),
        )
    };
    assert_eq!(
        ["env", "git", "ls", "git reset --hard a"].map(with_list),
        [Asked, Asked, Unruled, Unruled]
    );
}

#[test]
fn a_rule_for_a_runner_covers_what_it_runs_only_if_the_person_typed_it() {
    check(&["allow shell where command runs uv run"], Allowed, "uv run pytest");
    check(&["offered shell where command runs uv run"], Unruled, "uv run pytest\nuv run cat a");
}

#[test]
fn a_directory_is_followed_through_links_and_only_where_a_part_runs() {
    let rules = &["block shell where command runs cat and cwd under /etc"];
    check(rules, Refused, "cd link && cat a");
    check(rules, Unruled, "cat /etc/a\ncd /tmp && cat /etc/a");
    check(&["block shell where cwd under /etc"], Unruled, "$A b");
    check(&["protect .env"], Unruled, "tool sh -s");
    let on_source = |source: &str, to: &str| {
        judged_call(
            &["block move where source under /srv/a"],
            "move",
            &json!({ "source": source, "destination": to }),
        )
    };
    assert_eq!(
        [on_source("/srv/a/b", "/srv/c"), on_source("/srv/c", "/srv/a/b")],
        [Refused, Unruled]
    );
}

#[test]
fn a_command_that_is_not_read_has_no_offer() {
    assert_eq!(offer(&[], "make; cat <<E\nE\\\n\nE"), "");
    let policy = policy_of(&[]);
    assert!(
        policy
            .offer(&policy.sample_call("run", &json!({ "command": "make", "shell": "cmd" })))
            .is_none()
    );
    assert_eq!(
        policy.why(&policy.sample_command("cat README.md")).unwrap(),
        "`cat README.md` has no allow"
    );
}
