use proptest::{collection::vec, prelude::*, sample::select, test_runner::RngSeed};
use serde_json::{Value, json};

use super::*;
use crate::domain::fuzz::conditions::{HOME, call, conditions, facts};

/// Whether an allow covers the call, and whether a block refuses it (2), makes it ask (1) or spares it (0).
fn judged(written: &[&str], arguments: &Value) -> (bool, u8) {
    let given = written.iter().map(|it| Condition::parse(it, HOME.as_ref()).unwrap());
    let (given, call) =
        (Conditions::new(given.collect(), None), call("tool", &arguments.to_string()).unwrap());
    let blocks = given.block(facts(&call));
    (given.allow(facts(&call)), u8::from(blocks != Fit::Fails) + u8::from(blocks == Fit::Holds))
}

/// The values that meet a condition on `x`, those that cannot be judged, and those that fail it.
#[track_caller]
fn sorts(test: &str, groups: Value) {
    for (values, expected) in
        groups.as_array().unwrap().iter().zip([(true, 2), (false, 1), (false, 0)])
    {
        for value in values.as_array().unwrap() {
            assert_eq!(
                judged(&[&format!("x {test}")], &json!({ "x": value })),
                expected,
                "{test}: {value}"
            );
        }
    }
}

#[test]
fn is_compares_a_value_of_its_own_type() {
    sorts(
        "is a/b",
        json!([["a/b", ["a/b"]], ["A/B", " a/b", 1, null, {}, true], ["a/bc", "", []]]),
    );
    sorts("is 5", json!([[5, "5"], [5.0, "05", true], [6, "6"]]));
    sorts("is false", json!([[false], ["false", 0, null], [true]]));
    sorts("is 'x y'", json!([["x y"], [], ["'x y'"]]));
    sorts("is a@b.test", json!([["a@b.test"], ["c@d.test, a@b.test", "A@b.test"], ["c@b.test"]]));
}

#[test]
fn like_with_an_at_takes_one_address() {
    let several = [
        "e@evil.test,a@b.test",
        "e@evil.test a@b.test",
        "e,a@b.test",
        "A <a@b.test>",
        "a@b.test\n",
    ];
    sorts(
        "like *@b.test",
        json!([["a@b.test", "A@B.TEST"], several, ["a@b.test.evil.test", "a@xb.test"]]),
    );
    sorts(
        "like feature/*",
        json!([["feature/a/b"], ["feature/../main", "Feature/a", 3], ["main"]]),
    );
    sorts("like @acme/*", json!([["@acme/ui"], ["@acme/ui @evil/x"], ["@evil/ui"]]));
}

#[cfg(unix)]
#[test]
fn under_compares_whole_segments_of_where_a_path_leads() {
    let inside = ["/home/me/project", "/home/me//project/./new/a", "/home/me/x/../project/a"];
    let outside = ["/home/me/project2/a", "/home/me/project/../a", "/home/me"];
    for test in ["under ~/project/", "under workspace"] {
        sorts(test, json!([inside, ["project/a", "~/project/a", "", 7], outside]));
    }
    let linked = json!({ "x": "/home/me/project/link/passwd" });
    assert_eq!(
        [judged(&["x under ~/project"], &linked), judged(&["x under /etc"], &linked)],
        [(false, 2), (true, 2)]
    );
    let in_repository =
        |file: &str| judged(&["x inside r"], &json!({ "r": "/home/me/project", "x": file })).0;
    assert_eq!(
        ["a/b", "../a", "/a", "link/a", "--all"].map(in_repository),
        [true, false, false, false, false]
    );
}

#[test]
fn host_is_the_whole_name_and_a_port_counts_if_it_is_given() {
    sorts(
        "host A.test",
        json!([
            ["https://a.test", "http://A.test.:81/x"],
            ["https://a.test@b.test", "file://a.test/"],
            ["https://x.a.test", "https://a.test.b.test"]
        ]),
    );
    sorts(
        "host *.a.test:81",
        json!([
            ["http://x.y.a.test:81"],
            [],
            ["http://x.a.test", "http://a.test:81", "http://xa.test:81"]
        ]),
    );
}

#[test]
fn the_parts_of_a_command_count_like_the_members_of_a_list() {
    sorts(
        "runs git push",
        json!([
            ["git push", "git  'push' -f && git push", "git push >f"],
            ["git $X", "sh", "./git push"],
            ["git pull", "git pushy", "echo git push"]
        ]),
    );
    let both = json!({ "x": "git status | wc -l" });
    assert_eq!(judged(&["x runs git status"], &both), (false, 2));
    assert_eq!(judged(&["x runs git status", "x runs wc"], &both), (true, 2));
    assert_eq!(judged(&["x runs git push"], &json!({ "x": ["git", "push"] })), (false, 1));
}

#[test]
fn a_condition_that_is_not_one_is_refused_with_its_cause() {
    for (written, cause) in [
        ("path", "no value"),
        ("path is", "no value"),
        ("a equals b", "no such test"),
        (". is b", "no argument"),
        ("p under src", "directory"),
        ("p under /a/../b", "directory"),
        ("u host https://a.test", "host"),
        ("c runs a | b", "command"),
        ("c runs $x", "command"),
        ("a like [", "pattern"),
    ] {
        let refusal = Condition::parse(written, HOME.as_ref()).unwrap_err();
        assert!(refusal.message.contains(cause), "{written}: {refusal}");
    }
}

fn condition() -> impl Strategy<Value = String> {
    let tests = [
        "is a",
        "is b",
        "is 1",
        "is true",
        "like a*",
        "like *@b.test",
        "under ~/project",
        "under /etc",
        "host a.test",
        "runs git push",
        "runs ls",
    ];
    (select(&["x", "y"]), select(tests.to_vec())).prop_map(|(name, test)| format!("{name} {test}"))
}

fn value() -> impl Strategy<Value = Value> {
    let values = json!([
        "a",
        "A",
        "b",
        1,
        true,
        null,
        {},
        "a@b.test",
        "/home/me/project/a",
        "/home/me/project/link",
        "https://a.test",
        "git push; ls",
        "ls",
        "sudo ls",
        "git -p push"
    ]);
    select(values.as_array().unwrap().clone())
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 3000, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn members_and_arguments_combine_as_the_manual_says(all in vec(condition(), 1..5), xs in vec(value(), 1..4), y in value()) {
        let on = |name: &str| Vec::from_iter(all.iter().map(String::as_str).filter(|it| it.starts_with(name)));
        let members = Vec::from_iter(xs.iter().map(|x| judged(&on("x"), &json!({ "x": x }))));
        let (of_x, of_y) = ((members.iter().all(|it| it.0), members.iter().map(|it| it.1).max().unwrap()), judged(&on("y"), &json!({ "y": y })));
        let arguments = json!({ "x": xs, "y": y });
        prop_assert_eq!(judged(&on(""), &arguments), (of_x.0 && of_y.0, of_x.1.min(of_y.1)));
        prop_assert_eq!(judged(&on(""), &json!({ "z": y })), (false, 0));
        conditions(format!("{}|||{arguments}", all.join("|||")).as_bytes());
    }
}
