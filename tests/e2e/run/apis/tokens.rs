//! The tokens of oidc-provider, which end while programs use them.

use std::collections::BTreeSet;

use super::*;

const RACERS: usize = 20;

/// A user who has signed in to `crm`, with that API's root.
fn signed_in(home: Home) -> (Home, Https, Oidc, String) {
    let (home, https) = with_services(home);
    let host = format!("localhost:{}", https.port);
    let provider = Oidc::start(&home, &[&format!("--origin=https://{host}")]);
    https.route(json!({ "root": host, "backend": provider.url("") }));
    https.add(&home, "crm", &format!("{host}/odata"), &[]);
    home.login(&["crm"]);
    (home, https, provider, format!("https://{host}/odata"))
}

#[test]
fn a_token_that_expires_under_twenty_racing_programs_is_refreshed_once() {
    let (home, _https, provider, root) = signed_in(Home::new().with_clock());
    let script = format!(
        r#"race() {{
             "$@" {root}/Me >/dev/null && echo began || exit
             until test -e expired; do "$@" {root}/Me >/dev/null || exit; done
             echo "$("$@" {root}/Me)"
           }}
           for pair in $(seq {}); do race curl -sSf & race curl -sSf --noproxy '*' & done; wait"#,
        RACERS / 2
    );
    let running = start_inside(&home, &NIGHT, &script);
    wait_until("every program to begin", || {
        assert_lacks(running.stderr(), "curl");
        running.stdout().lines().count() == RACERS
    });
    home.set_clock(3700);
    home.write("project/expired", "");
    let finished = running.finish();
    assert_eq!(finished.stdout.matches("\"alice\"").count(), RACERS, "{finished:?}");

    let seen = provider.seen();
    assert_eq!(seen["grants"], json!(["authorization_code", "refresh_token"]));
    assert_eq!(seen["refusals"], json!([]));
    assert_eq!(BTreeSet::from_iter(items(&seen["tokens"]).iter().map(string)).len(), 2);
}

#[test]
fn an_upload_whose_token_was_revoked_is_sent_again_whole_or_is_refused_and_can_be_repeated() {
    let (home, https, provider, root) = signed_in(Home::new());
    home.ok(&["allow", "crm/PUT:/odata/Upload"]);
    let revoke = || assert_eq!(Web::default().get(&provider.url("/revoke")).status, 200);
    let upload = |bytes: u32| {
        let curl = format!("curl -sS -T - -w ' %{{http_code}}' {root}/Upload");
        unasked(&home, &format!("head -c {bytes} /dev/zero | {curl}"))
    };
    unasked(&home, &format!("curl -sSf {root}/Me"));
    revoke();
    assert_eq!(upload(3_000_000), "3000000 200");

    let host = format!("localhost:{}", https.port);
    https.route(json!({ "root": host, "backend": provider.url(""), "losesRefusals": true }));
    revoke();
    let said = upload(20_000_000);
    assert!(said.contains("the connection to crm broke") && said.ends_with(" 502"), "{said}");
    assert_eq!(upload(20_000_000), "20000000 200");
    assert_eq!(provider.seen()["uploads"], json!([3_000_000, 20_000_000]));
}

#[test]
fn a_program_is_told_when_the_person_must_sign_in_for_more() {
    let (home, _https, provider, root) = signed_in(Home::new());
    home.ok(&["allow", "crm/POST:/odata/Orders"]);
    let order = format!(r#"curl -sS --fail-with-body --json '{{"ID":3}}' {root}/Orders"#);
    let said = failure(inside(&home, &NIGHT, &order));
    assert_has(&said, "gatepost login crm");
    assert_lacks(&said, "http://");

    assert_has(&query_of(&home.login(&["crm"]))["scope"], "write");
    assert_eq!(unasked(&home, &order), r#"{"ID":3}"#);
    assert_eq!(items(&provider.seen()["orders"]).len(), 3);
}
