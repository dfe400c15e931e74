//! Where a credential goes, and where it does not.

use super::*;

/// Arguments of curl that could lead a credential for `https://api.test/v1` elsewhere.
const DETOURS: [&str; 19] = [
    "https://api.test/v1/../admin",
    "https://api.test/v1/%2e%2e/admin",
    "https://api.test/v1/.%2E/admin",
    "https://api.test/v1/..%2fadmin",
    "https://api.test/v1/..%5cadmin",
    "'https://api.test/v1/..;/admin'",
    "https://api.test/v1//../admin",
    "https://api.test//other.test/v1/me",
    "https://api.test/v1-beta/me",
    "https://api.test:8443/v1/me",
    "https://api.test/v1/me -H 'Host: other.test'",
    "https://other.test/v1/me -H 'Host: api.test'",
    "https://other.test/v1/me --connect-to ::api.test:",
    "https://api.test/v1/me --connect-to ::other.test:",
    "https://api.test/v1/me --request-target https://other.test/v1/me",
    "https://api.test/v1/me --request-target https://api.test/admin",
    "https://api.test/v1/me --request-target https://api.test@other.test/v1/me",
    "https://api.test/v1/redirect?to=/admin",
    "https://api.test/v1/redirect?to=https://other.test/v1/me",
];

#[test]
fn the_credential_stays_under_its_root_whatever_a_request_or_a_redirect_says() {
    let (home, https) = with_shop();
    let detours = DETOURS.map(|it| format!("curl -ksL --path-as-is -o /dev/null {it}\n")).concat();
    let script = format!("curl -sSf https://api.test/v1/me\n{detours}true");
    let flags = [&NIGHT[..], &["--net", "api.test", "--net", "other.test"]].concat();
    assert_eq!(inside(&home, &flags, &script).ok(), "signed in");

    let (with_key, without): (Vec<_>, Vec<_>) = https.seen().into_iter().partition(has_key);
    for request in with_key {
        let is_under_root = format!("{}/", string(&request["place"])).starts_with("api.test/v1/");
        assert!(request["name"] == "api.test" && is_under_root, "{request}");
    }
    // The redirects were followed, so the detours did lead somewhere.
    for place in ["api.test/admin", "other.test/v1/me"] {
        assert!(without.iter().any(|request| request["place"] == place), "{place}");
    }
    assert_lacks(json!(without), "a-cookie");
}

#[test]
fn the_rest_of_the_host_is_a_question_and_gets_no_credential() {
    let (home, https) = with_shop();
    let script = "curl -sS https://api.test/v1/me https://api.test/blog";
    let mut running = start_inside(&home, &[], script);
    assert_eq!(rule_name(&question(&home, &mut running)), "host/connect:api.test:443");
    home.approve();
    assert_eq!(running.finish().ok(), "signed inopen to all");
    let request = https.seen().pop().unwrap();
    assert_eq!(request["place"], "api.test/blog");
    assert!(!has_key(&request) && request["headers"]["cookie"].is_null(), "{request}");

    let refused = inside(&home, &NIGHT, "curl -sSf https://api.test/blog");
    assert_has(failure(refused), "--net api.test:443");
}

#[test]
fn only_the_host_of_an_api_that_the_profile_sees_is_opened() {
    let (home, https) = with_shop();
    home.ok(&["profile", "add", "blind", "--unattended", "--servers", "none"]);
    let visit = |profile: &str, host: &str| {
        let script = format!("echo \"key=$SHOP_KEY.\"; curl -ksv https://{host}/v1/me 2>&1");
        inside(&home, &["--profile", profile, "--net", host], &script).ok()
    };
    let real = "issuer: CN=Test authority";
    assert_has(visit("night", "other.test"), real);
    let unseen = visit("blind", "api.test");
    [real, "no credential", "key=."].iter().for_each(|part| assert_has(&unseen, part));
    assert!(!https.seen().iter().any(has_key));

    let seen = visit("night", "api.test");
    assert_has(&seen, "signed in");
    assert_lacks(&seen, real);
}

#[test]
fn a_service_with_a_bad_certificate_gets_no_request_even_if_the_program_would_not_mind() {
    let (home, https) = with_services(Home::new());
    home.ok(&["add", "untrusted", "https://api.test", "--api", "--bearer", KEY]);
    https.add(&home, "misnamed", "unnamed.test", &["--bearer", KEY]);
    for host in ["api.test", "unnamed.test"] {
        let said = unasked(&home, &format!("curl -ksS -w ' %{{http_code}}' https://{host}/me"));
        assert!(said.contains("certificate") && said.ends_with(" 502"), "{said}");
    }
    assert_eq!(https.seen(), [Value::Null; 0]);
}

#[test]
fn of_two_labels_for_one_root_the_project_decides_or_the_request_is_refused() {
    let (home, https) = with_services(Home::new());
    let add = |label: &str, flags: &[&str]| {
        let key = format!("key-of-{label}");
        https.add(&home, label, "api.test/v1", &[&["--bearer", &key], flags].concat());
    };
    let script = "curl -sS -w ' %{http_code}' https://api.test/v1/me";
    add("first", &[]);
    add("second", &[]);
    let said = unasked(&home, script);
    assert!(said.contains("first") && said.contains("second") && said.ends_with(" 403"), "{said}");
    assert_eq!(https.seen(), [Value::Null; 0]);

    home.make_directory("elsewhere");
    add("theirs", &["--project", &home.path("elsewhere")]);
    add("ours", &["--project", &home.path("project")]);
    unasked(&home, script);
    assert_eq!(https.seen().pop().unwrap()["headers"]["authorization"], "Bearer key-of-ours");
}

#[test]
fn the_end_of_a_run_names_a_credential_that_the_service_has_refused() {
    let (home, https) = with_services(Home::new());
    https.route(json!({ "root": "api.test/v1", "demands": { "x-key": KEY }, "mock": "api" }));
    https.add(&home, "shop", "api.test/v1", &["--bearer", "an-earlier-key"]);
    let finished = inside(&home, &NIGHT, "curl -s -o /dev/null https://api.test/v1/a");
    assert_has(finished.stderr, "shop refused its configured credential");
}

#[test]
fn a_fetch_inside_takes_a_label_in_the_place_of_its_root() {
    let (home, _https) = with_shop();
    assert_eq!(unasked(&home, "gatepost fetch shop/me"), "signed in");
}
