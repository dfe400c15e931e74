//! Blocks and ask rules against shell commands.

use serde_json::json;

use super::commands::{Outcome::*, *};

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
