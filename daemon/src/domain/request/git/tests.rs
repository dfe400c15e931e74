use std::io::Write;

use flate2::{Compression, write::GzEncoder};
use serde_json::json;

use super::{super::testing::*, packets::FLUSH, *};

const PUSH_PATH: &str = "/o/r.git/git-receive-pack";
const FETCH_PATH: &str = "/o/r.git/git-upload-pack";
const MAIN: &str = "1 2 refs/heads/main";
const GUARDED: [&str; 2] = ["allow POST:*", "block PUSH:* where ref is refs/heads/main"];

/// Each line is a packet, and `|` is a flush. A word of one digit becomes an object's id.
fn body(lines: &[&str], id_length: usize) -> Vec<u8> {
    let word = |word: &str| if word.len() == 1 { word.repeat(id_length) } else { word.to_owned() };
    let packet = |line: &&str| match *line {
        "|" => FLUSH.to_vec(),
        "PACK" => b"PACK\0\0\0\x02\xff secret".to_vec(),
        line => packets::write(Vec::from_iter(line.split(' ').map(word)).join(" ").as_bytes()),
    };
    lines.iter().flat_map(packet).collect()
}

fn push_to(path: &str, lines: &[&str]) -> Outbound {
    post(path, "application/x-git-receive-pack-request", body(lines, 40))
}

fn push_of(commands: &[&str]) -> Outbound {
    push_to(PUSH_PATH, &[commands, &["|", "PACK"]].concat())
}

fn fetch(path: &str, body: Vec<u8>) -> Outbound {
    post(path, "application/x-git-upload-pack-request", body)
}

fn gzipped(request: &Outbound) -> Outbound {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
    encoder.write_all(&request.body).unwrap();
    let request = Outbound { body: encoder.finish().unwrap().into(), ..request.clone() };
    with_header(request, "content-encoding: gzip")
}

fn lfs(body: &'static str) -> Outbound {
    post("/o/r.git/info/lfs/objects/batch", "application/vnd.git-lfs+json; charset=utf-8", body)
}

#[test]
fn a_fetch_in_each_version_and_the_probe_before_a_push_are_reads() {
    let long = [&["command=fetch\n"][..], &["have 1"; 2000]].concat();
    let compressed = gzipped(&fetch(FETCH_PATH, body(&long, 40)));
    let start = compressed.body.slice(..compressed.body.len() / 4);
    for request in [
        fetch(FETCH_PATH, body(&["want 1 ofs-delta\n", "|", "done\n"], 40)),
        fetch(FETCH_PATH, body(&["want 1", "|"], 64)),
        fetch(FETCH_PATH, body(&["command=ls-refs\n", "|"], 40)),
        fetch(FETCH_PATH, FLUSH.to_vec()),
        Outbound { body: start, has_more: true, ..compressed.clone() },
        compressed,
        push_to(PUSH_PATH, &["|"]),
        lfs(r#"{"operation":"download","objects":[]}"#),
    ] {
        assert!(call(&request).tool.starts_with("QUERY:/v1/o/r.git/"));
        assert_eq!(verdict(&request, &["block PUSH:*", "block DELETE:*"]), "runs");
        assert_eq!(verdict(&request, &["block POST:*"]), "refused");
        assert_eq!(verdict(&request, &["block GET:/o/r*"]), "refused");
    }
}

#[test]
fn what_only_looks_like_a_fetch_is_no_read() {
    let wants = || body(&["want 1", "|"], 40);
    for request in [
        post(FETCH_PATH, "application/json", wants()),
        with_header(fetch(FETCH_PATH, wants()), "content-type: application/json"),
        with_header(fetch(FETCH_PATH, wants()), "x-http-method-override: DELETE"),
        with_header(fetch(FETCH_PATH, wants()), "content-encoding: br"),
        fetch(&format!("{FETCH_PATH}?action=purge"), wants()),
        fetch("/purge;/git-upload-pack", wants()),
        fetch("/purge%3F/git-upload-pack", wants()),
        fetch("/purge.php/git-upload-pack", wants()),
        fetch(FETCH_PATH, b"{}".to_vec()),
        fetch(FETCH_PATH, body(&["command=push\n"], 40)),
        gzipped(&fetch(FETCH_PATH, b"{}".to_vec())),
        Outbound { has_more: true, ..push_to(PUSH_PATH, &["|"]) },
        lfs(r#"{"operation":"upload"}"#),
        lfs(r#"{"operation":"download","Operation":"upload"}"#),
    ] {
        assert_eq!(call(&request).class, Class::Unknown, "{} {:?}", request.url, request.body);
    }
}

#[test]
fn a_push_is_named_by_its_repository_under_any_root() {
    for path in ["/o/r.git", "/o/r", "/o/r/.git"] {
        let call = call(&push_to(&format!("{path}/git-receive-pack"), &[MAIN, "|"]));
        assert_eq!((&*call.tool, &*call.aliases[0]), ("PUSH:/v1/o/r", "PUSH:/o/r"));
    }
    let own = call_under("https://forge.example.test/v1/o/r.git", &push_of(&[MAIN]));
    assert_eq!((&*own.tool, &*own.aliases[0]), ("PUSH:/v1/o/r", "PUSH:/"));
    for repository in ["o/r", "v1/o/r"] {
        let rule = |effect| format!("{effect} PUSH:* where repository is {repository}");
        assert_eq!(verdict(&push_of(&[MAIN]), &[&rule("allow")]), "runs");
        assert_eq!(verdict(&push_of(&[MAIN]), &["allow *", &rule("block")]), "refused");
    }
    let shouted = push_to("/O/R.git/git-receive-pack", &[MAIN, "|"]);
    assert_eq!(verdict(&shouted, &["allow *", "block PUSH:/o/r"]), "refused");
}

#[test]
fn a_question_has_each_ref_with_the_deleted_first_and_never_the_pack() {
    let first = "0 2 refs/tags/v1\0 report-status push-options";
    let lines = ["shallow 3", first, MAIN, "1 0 refs/heads/old\n", "|", "ci.skip", "|", "PACK"];
    for id_length in [40, 64] {
        let request =
            Outbound { body: body(&lines, id_length).into(), has_more: true, ..push_of(&[]) };
        let refs = [
            "DELETE refs/heads/old",
            "update refs/heads/main 1111111..2222222",
            "create refs/tags/v1 2222222",
        ];
        let expected = json!({ "refs": refs, "repository": "v1/o/r", "options": ["ci.skip"] });
        assert_eq!(question(&request), expected);
        assert_eq!(verdict(&request, &["block PUSH:* where option is ci.skip"]), "refused");
    }
    let signed = question(&push_of(&["push-cert\0 report-status", MAIN])).to_string();
    assert!(signed.contains("refs/heads/main") && !signed.contains("secret"), "{signed}");
}

#[test]
fn an_allow_must_match_every_ref_and_a_block_any() {
    let (own, both) = (push_of(&["1 2 refs/heads/fix"]), push_of(&["1 2 refs/heads/fix", MAIN]));
    let allow = ["allow PUSH:/o/r where ref is refs/heads/fix"];
    assert_eq!([verdict(&own, &allow), verdict(&both, &allow)], ["runs", "asks"]);
    assert_eq!([verdict(&own, &GUARDED), verdict(&both, &GUARDED)], ["runs", "refused"]);
}

#[test]
fn no_allow_of_a_push_covers_a_deletion_and_every_block_near_it_does() {
    let deletion = push_of(&["1 0 refs/heads/main"]);
    assert_eq!(verdict(&deletion, &["allow PUSH:*"]), "asks");
    assert_eq!(verdict(&deletion, &["allow PUSH-DELETE:/o/r"]), "runs");
    for block in [
        "PUSH:/o/r",
        "DELETE:*",
        "DELETE:/o/r",
        "POST:*receive-pack",
        "PUSH:* where deleted like *",
    ] {
        assert_eq!(
            verdict(&deletion, &["allow *", &format!("block {block}")]),
            "refused",
            "{block}"
        );
    }
    let blocks =
        ["allow *", "block DELETE:*", "block PUSH-DELETE:*", "block PUSH:* where deleted like *"];
    assert_eq!(verdict(&push_of(&[MAIN]), &blocks), "runs");
}

#[test]
fn a_push_that_cannot_be_read_gets_round_no_block() {
    let whole = push_of(&["1 2 refs/heads/fix", MAIN]);
    let odd_paths = [
        "/o/r.git/git-receive-pack/",
        "/o/r.git//git-receive-pack",
        "/o/r.git/GIT-RECEIVE-PACK",
        "/o/r.git/git-receive-pack;x",
        "/o/r.git/git-receive-pack?x",
        "/o/r.git/git-%2572eceive-pack",
        "/o/r.git/.git/git-receive-pack",
        "/gateway?q=/o/r",
    ];
    let odd_bodies = [
        gzipped(&whole),
        with_header(whole.clone(), "x-original-url: /v1/other/git-receive-pack"),
        Outbound { method: Method::PUT, ..whole.clone() },
        Outbound { body: whole.body.slice(..120), has_more: true, ..whole.clone() },
        post(PUSH_PATH, "text/plain", whole.body.clone()),
        push_of(&["push-cert\0 report-status", MAIN]),
        push_of(&["1 2 main"]),
        push_of(&["1 2 refs/heads/../heads/main"]),
        push_of(&["1 2 refs/heads/fix", "1 2 refs/heads/main\0x"]),
        push_of(&["1 2 refs/heads/fix", "|", MAIN]),
        push_of(&["|", MAIN]),
    ];
    for request in odd_paths.map(|path| push_to(path, &[MAIN, "|"])).iter().chain(&odd_bodies) {
        let about = format!("{} {:?}", request.url, request.body);
        assert_eq!(verdict(request, &["allow *"]), "asks each time", "{about}");
        assert_eq!(verdict(request, &GUARDED), "asks each time", "{about}");
        for block in ["block PUSH:/o/r", "block PUSH-DELETE:/o/r", "block DELETE:*"] {
            assert_eq!(verdict(request, &[block]), "refused", "{block}: {about}");
        }
        assert_eq!(verdict(request, &["block MUTATION:*"]), "asks each time", "{about}");
        assert_eq!(request.refusal_report("no"), None, "{about}");
    }
    assert_eq!(verdict(&gzipped(&whole), &["block PUSH:/other"]), "asks each time");
}

#[test]
fn a_file_that_is_named_after_the_service_is_no_push() {
    let file = post("/contents/git-receive-pack.md", "application/json", "{}");
    assert_eq!(verdict(&file, &["allow POST:*", "block PUSH:*"]), "runs");
    assert_eq!(
        verdict(&get("/o/r.git/info/refs?service=git-receive-pack"), &["block PUSH:*"]),
        "runs"
    );
}

#[test]
fn an_answer_for_the_session_is_pinned_to_the_refs_and_a_yes_to_the_commits() {
    let [update, create, other] =
        [MAIN, "0 3 refs/heads/main", "1 2 refs/heads/fix"].map(|it| call(&push_of(&[it])));
    assert_eq!(update.pin(), create.pin());
    assert_ne!(update.pin(), other.pin());
    let alike = call(&push_of(&[&format!("1 {}3 refs/heads/main", "2".repeat(39))]));
    assert_eq!(update.params.arguments_digest, alike.params.arguments_digest);
    assert_ne!(update.sameness(), alike.sameness());
}

#[test]
fn a_refusal_is_reported_as_the_client_asked() {
    let report = |capabilities: &str, reason: &str| {
        let request = push_of(&[&format!("{MAIN}\0 {capabilities}")]);
        request.refusal_report(reason).map(|it| String::from_utf8(it).unwrap())
    };
    let plain = "000eunpack ok\n001fng refs/heads/main not now\n0000";
    assert_eq!(report("report-status", "not\nnow").unwrap(), plain);
    assert_eq!(
        report("report-status-v2 side-band-64k", "not now").unwrap(),
        format!("0036\x01{plain}0000")
    );
    assert_eq!(report("side-band-64k", "no"), None);
    assert!(report("report-status", &"é".repeat(100_000)).unwrap().len() < 1100);
}

#[test]
fn a_long_report_is_divided_among_packets() {
    let first = format!("{MAIN}\0 report-status side-band-64k");
    let request = push_of(&[&[&*first][..], &["1 2 refs/heads/fix"; 200]].concat());
    let report = request.refusal_report(&"no ".repeat(200)).unwrap();
    let (mut rest, mut count) = (&report[..], 0);
    while let packets::Packet::Line(piece) = packets::take(&mut rest).unwrap() {
        assert_eq!(piece[0], 1);
        count += 1;
    }
    assert_eq!((count, rest), (2, &[][..]));
}
