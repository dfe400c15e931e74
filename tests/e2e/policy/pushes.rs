//! The rules, questions and offers for git's requests, as `gatepost fetch` sends them.

use super::requests::unasked;
use crate::harness::*;

const PUSH_PATH: &str = "/api/acme/site.git/git-receive-pack";

/// The words of a `fetch` that posts these packets, and a flush, to one of git's services.
fn request(mock: &Mock, home: &Home, service: &str, lines: &[String]) -> Vec<String> {
    let packets = String::from_iter(lines.iter().map(|it| format!("{:04x}{it}", it.len() + 4)));
    let name = String::from_iter(lines.concat().chars().filter(char::is_ascii_alphabetic));
    let file =
        home.write(&format!("{service}-{name}-{}", packets.matches('0').count()), packets + "0000");
    let url = mock.url(&format!("/api/acme/site.git/{service}"));
    let kind = format!("Content-Type: application/x-{service}-request");
    ["fetch", &url, "-H", &kind, "-d", &format!("@{file}")].map(str::to_owned).into()
}

/// A branch with `:` before it is deleted.
fn push(mock: &Mock, home: &Home, branches: &[&str]) -> Vec<String> {
    let command = |branch: &&str| {
        let (new, name) = branch.strip_prefix(':').map_or(("2", *branch), |name| ("0", name));
        format!("{} {} refs/heads/{name}", "1".repeat(40), new.repeat(40))
    };
    let mut lines = Vec::from_iter(branches.iter().map(command));
    lines[0].push_str("\0report-status");
    request(mock, home, "git-receive-pack", &lines)
}

fn words(request: &[String]) -> Vec<&str> {
    request.iter().map(String::as_str).collect()
}

pub(super) fn decision(home: &Home, call: &str) -> Value {
    let line = format!("explain --json crm/{call}");
    parse(&home.ok(&Vec::from_iter(line.split(' '))))["decision"].clone()
}

#[test]
fn the_offer_for_a_push_covers_updating_that_branch_and_nothing_else() {
    let (mock, home) = Mock::signed_in(Home::new());
    let sent = home.start(&words(&push(&mock, &home, &["fix"])));
    let id = home.approval();
    let question = home.ok(&["pending"]);
    assert_has(&question, "crm/PUSH:/api/acme/site");
    assert_has(&question, "update refs/heads/fix 1111111..2222222");
    assert_has(&question, "offer: Allow pushing refs/heads/fix to api/acme/site");
    home.ok(&["approve", &id, "--similar"]);
    sent.finish().ok();
    unasked(&home, &words(&push(&mock, &home, &["fix"]))).ok();
    assert_eq!(decision(&home, "PUSH:/acme/site ref=refs/heads/fix"), "runs");
    assert_eq!(decision(&home, "PUSH:/acme/site ref=refs/heads/fix option=merge"), "asks");
    assert_eq!(decision(&home, "PUSH:/acme/other ref=refs/heads/fix"), "asks");

    for branches in [&["fix", "main"][..], &[":fix"]] {
        let sent = home.start(&words(&push(&mock, &home, branches)));
        home.ok(&["deny", &home.approval()]);
        sent.finish().fails(4);
    }
    assert_eq!(mock.seen(PUSH_PATH).len(), 2);
    let last = home.audit(&["--kind", "call"]).pop().unwrap();
    assert_eq!(last["tool"], "PUSH-DELETE:/api/acme/site");
    assert_eq!(last["detail"], "DELETE refs/heads/fix");
    assert_lacks(home.run(&["doctor"]).stdout, "cannot match");
}

#[test]
fn always_covers_only_that_branch_and_a_deletion_has_no_offer() {
    let (mock, home) = Mock::signed_in(Home::new());
    let sent = home.start(&words(&push(&mock, &home, &["fix"])));
    for extent in ["always", "session"] {
        let route = format!("/v1/approvals/{}/preview", home.approval());
        let said = home.control_api().post(&route, json!({ extent: true })).json();
        assert_has(&said, "refs/heads/fix");
        assert_lacks(&said, "any arguments");
    }
    home.ok(&["approve", &home.approval(), "--always"]);
    sent.finish().ok();
    assert_eq!(decision(&home, "PUSH:/acme/site ref=refs/heads/fix"), "runs");
    assert_eq!(decision(&home, "PUSH:/acme/site ref=refs/heads/main"), "asks");
    home.ok(&["allow", "crm/PUSH:/acme/site"]);

    let sent = home.start(&words(&push(&mock, &home, &["fix", ":old"])));
    let asked = home.approvals(1).remove(0);
    assert_eq!(asked["arguments"]["refs"][0], "DELETE refs/heads/old");
    for flag in ["--similar", "--always"] {
        assert_has(home.fails(&["approve", &home.approval(), flag], 2), "no safe rule");
    }
    home.ok(&["block", "crm/DELETE:*"]);
    sent.finish().fails(4);
    assert_eq!(decision(&home, "PUSH-DELETE:/acme/site ref=refs/heads/old"), "refused");
    assert_eq!(decision(&home, "PUSH:/acme/site ref=refs/heads/old"), "runs");
}

#[test]
fn an_answer_for_the_session_covers_only_the_same_refs() {
    let (mock, home) = Mock::signed_in(Home::new());
    let session = string(&home.agent_api().post("/v1/sessions", json!({})).json()["id"]);
    let home = home.with("GATEPOST_SESSION", &session);
    for branch in ["fix", "main", ":fix"] {
        let sent = home.start(&words(&push(&mock, &home, &[branch])));
        home.ok(&["approve", &home.approval(), "--session"]);
        sent.finish().ok();
        unasked(&home, &words(&push(&mock, &home, &[branch]))).ok();
    }
    assert_has(home.ok(&["rules"]), "PUSH:/api/acme/site, for refs/heads/main");
}

#[test]
fn mode_read_only_fetches_and_does_not_push() {
    let (mock, home) = Mock::signed_in(Home::new());
    home.ok(&["allow", "crm/*"]);
    home.configure(|config| config + "\n[profiles.default]\nmode = 'read-only'\n");
    let fetch = request(&mock, &home, "git-upload-pack", &["command=fetch\n".to_owned()]);
    unasked(&home, &words(&fetch)).ok();
    assert_eq!(decision(&home, "POST:/acme/site.git/git-upload-pack"), "runs");
    assert_has(unasked(&home, &words(&push(&mock, &home, &["fix"]))).fails(4), "read-only");
    assert_eq!(decision(&home, "PUSH:/acme/site ref=refs/heads/fix"), "refused");
    assert!(mock.seen(PUSH_PATH).is_empty());
}

#[test]
fn the_rule_that_a_missed_push_suggests_allows_that_branch_alone() {
    let (mock, home) = Mock::signed_in(Home::new());
    home.configure(|config| config + "\n[profiles.default]\nunattended = true\n");
    assert_has(home.run(&words(&push(&mock, &home, &["fix"]))).stderr, "unattended");
    let (name, condition) = ("crm/PUSH:/api/acme/site", "ref is refs/heads/fix");
    assert_has(home.ok(&["audit", "--missed"]), &format!("'{name}' --where '{condition}'"));
    home.ok(&["allow", name, "--where", condition]);
    home.ok(&words(&push(&mock, &home, &["fix"])));
    assert_has(home.run(&words(&push(&mock, &home, &["main"]))).stderr, "unattended");
}

#[test]
fn a_rule_for_a_push_is_read_as_meant_or_refused_with_the_cause() {
    let (mock, home) = Mock::signed_in(Home::new());
    for (effect, pattern, condition, hint) in [
        ("block", "PUSH:*", "ref is main", "ref is refs/heads/main"),
        ("block", "PUSH:*", "ref like release/*", "ref like refs/heads/release/*"),
        ("block", "PUSH:*", "branch is main", "test repository, ref"),
        ("block", "PUSH:*", "force is true", "whether a push is forced"),
        ("block", "PUSH:*", "deleted is true", "PUSH-DELETE"),
        ("block", "PUSH:*", "repository is acme/site.git", "without .git"),
        ("block", "PUSH:/acme/site.git*", "ref like *", "without .git"),
        ("block", "PUSH:refs/heads/main", "ref like *", "--where"),
        ("allow", "PUSH:*", "deleted like *", "PUSH-DELETE"),
        ("allow", "PUSH-DELETE:*", "deleted like *", "test ref"),
    ] {
        assert_has(home.fails(&[effect, &format!("crm/{pattern}"), "--where", condition], 2), hint);
    }
    assert_has(home.fails(&["explain", "crm/PUSH:/acme/site", "ref=main"], 2), "refs/heads/main");
    home.ok(&["block", "crm/push:acme/site.git", "--where", "ref like */main"]);
    let refused = unasked(&home, &words(&push(&mock, &home, &["fix", "main"]))).fails(4);
    assert_has(refused, "blocked crm/PUSH:/api/acme/site where ref like */main");
}
