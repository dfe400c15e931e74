//! The offers for shell commands, and what they cover once they are taken.

use serde_json::json;

use super::commands::{Outcome::*, *};

#[test]
fn an_offer_names_what_each_part_still_lacks() {
    for (command, wanted) in [
        ("cargo test --all 2>&1 | tail -5", "runs cargo test; reads workspace"),
        ("make -j4 test lint", "runs make test lint"),
        ("cd /tmp && ~/project/bin/tool a.txt", "runs ./bin/tool"),
        ("cat ~/.cargo/src/*/a.rs", "reads /home/me/.cargo/src"),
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
