//! Real git against git's own HTTP backend.

use super::*;

const COMMIT: &str = "git commit -q --allow-empty -m";

#[track_caller]
fn outside(home: &Home, script: &str) {
    Running::start(home.program("sh").args(["-ec", script])).finish().ok();
}

/// Refuses the question that the script comes to, and gives it as the person saw it.
#[track_caller]
fn refused_question(home: &Home, script: &str) -> String {
    let mut running = start_inside(home, &[], script);
    let asked = question(home, &mut running);
    let shown = home.ok(&["pending"]);
    home.ok(&["deny", &string(&asked["id"]), "--reason", "not before the review"]);
    assert_has(failure(running.finish()), "not before the review");
    shown
}

#[test]
fn a_clone_and_a_fetch_are_reads_in_each_protocol_and_when_git_compresses_its_request() {
    let (home, https, _forge) = with_forge();
    let clone = "git -c protocol.version=$version clone -q https://forge.test/acme/site $version";
    let script = format!("for version in 0 2; do {clone}; git -C $version log --format=%s; done");
    assert_eq!(unasked(&home, &script), "First\nFirst");

    outside(
        &home,
        "cd served/acme/site.git
         for n in $(seq 40); do git branch topic-$n $(git commit-tree -m $n -p main main^{tree}); done",
    );
    assert_eq!(unasked(&home, "git fetch -q; git branch -r | grep -c topic"), "40");
    assert!(https.seen().iter().any(|request| request["headers"]["content-encoding"] == "gzip"));
    assert!(home.audit(&["--kind", "call"]).iter().all(|entry| entry["class"] == "read"));
}

#[test]
fn a_push_asks_with_its_repository_and_refs_and_git_shows_why_it_was_refused() {
    let (home, _https, forge) = with_forge();
    let push = format!("{COMMIT} Work && git tag -f v1 && git push origin HEAD:refs/heads/fix v1");
    let shown = refused_question(&home, &push);
    for part in ["forge/PUSH:/acme/site", "refs/heads/fix", "refs/tags/v1"] {
        assert_has(&shown, part);
    }
    assert_eq!(forge.branches(&home), ["main: First"]);

    let mut running = start_inside(&home, &[], &push);
    question(&home, &mut running);
    home.approve();
    running.finish().ok();
    assert_eq!(forge.branches(&home), ["fix: Work", "main: First"]);
}

#[test]
fn the_offer_covers_the_next_push_of_that_branch_and_neither_another_nor_its_deletion() {
    let (home, _https, forge) = with_forge();
    let mut running = start_inside(
        &home,
        &[],
        &format!("git switch -qc fix && {COMMIT} One && git push origin fix"),
    );
    home.ok(&["approve", &string(&question(&home, &mut running)["id"]), "--similar"]);
    running.finish().ok();
    inside(&home, &[], &format!("{COMMIT} Two && git push origin fix")).ok();

    assert_has(refused_question(&home, "git push origin fix:main"), "refs/heads/main");
    refused_question(&home, &format!("{COMMIT} Three && git push origin fix fix:other"));
    let deletion = refused_question(&home, "git push origin :fix");
    assert_has(&deletion, "forge/PUSH-DELETE:/acme/site");
    assert_has(&deletion, "refs/heads/fix");
    assert_eq!(forge.branches(&home), ["fix: Two", "main: First"]);
}

#[test]
fn a_block_with_a_condition_keeps_one_branch_from_every_push() {
    let (home, _https, forge) = with_forge();
    home.ok(&["allow", "forge/PUSH:/acme/site"]);
    home.ok(&["block", "forge/PUSH:*", "--where", "ref is refs/heads/main"]);
    unasked(&home, &format!("{COMMIT} Work; git push -q origin main:fix"));
    for refs in ["main", "main:other main", ":main"] {
        let said = failure(inside(&home, &NIGHT, &format!("git push origin {refs}")));
        assert_has(&said, "ref is refs/heads/main");
    }
    assert_eq!(forge.branches(&home), ["fix: Work", "main: First"]);
}

#[test]
fn a_large_push_is_one_question_and_is_refused_or_arrives_whole() {
    let (home, https, forge) = with_forge();
    outside(
        &home,
        "cd project; git config core.compression 0; head -c 30000000 /dev/urandom >noise
         git add noise; git commit -qm Large",
    );
    assert_has(refused_question(&home, "git push origin main"), "refs/heads/main");

    let mut running = start_inside(&home, &[], "git push origin main");
    question(&home, &mut running);
    home.approve();
    running.finish().ok();
    assert_eq!(https.seen().pop().unwrap()["headers"]["transfer-encoding"], "chunked");
    assert_eq!(forge.branches(&home), ["main: Large"]);
}

#[test]
fn an_ssh_remote_goes_over_https_and_stays_as_it_was_written() {
    let (home, _https, forge) = with_forge();
    home.ok(&["allow", "forge/PUSH:/acme/site"]);
    for remote in ["git@forge.test:acme/site.git", "ssh://git@forge.test/acme/site.git"] {
        outside(&home, &format!("git -C project remote set-url origin {remote}"));
        unasked(&home, &format!("git fetch -q; {COMMIT} {remote}; git push -q origin main"));
        assert_eq!(forge.branches(&home), [format!("main: {remote}")]);
        assert_has(home.read("project/.git/config"), remote);
    }
}

#[test]
fn a_repository_that_has_moved_is_cloned_and_its_push_asks_by_the_new_name() {
    let (home, https, forge) = with_forge();
    https.route(json!({ "root": "forge.test/acme/old.git", "moved": "forge.test/acme/site.git" }));
    unasked(&home, "git clone -q https://forge.test/acme/old.git");
    let mut running = start_inside(&home, &[], &format!("cd old && {COMMIT} Moved && git push"));
    assert_eq!(rule_name(&question(&home, &mut running)), "forge/PUSH:/acme/site");
    home.approve();
    running.finish().ok();
    assert_eq!(forge.branches(&home), ["main: Moved"]);
}
