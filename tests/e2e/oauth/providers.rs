//! Providers as their makers document them.

use gatepost_sample::CLIENT_SECRET;

use crate::harness::*;

const METADATA: &str = "/.well-known/oauth-authorization-server";

fn metadata(mock: &Mock, more: Value) -> Act {
    let mut document = Web::default().get(&mock.url(METADATA)).json();
    document.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    Act::json(200, document)
}

#[test]
fn entra_is_known_by_either_form_of_its_challenge_and_is_not_told_to_prompt() {
    for named in ["/tenant/oauth2/authorize", "/tenant", "/tenant/"] {
        let (mock, home) = Mock::added(Home::new(), &["--client-id", "mine"]);
        let tenant =
            json!({ "issuer": mock.url("/tenant/v2.0"), "scopes_supported": ["offline_access"] });
        mock.always("/tenant/v2.0/.well-known/openid-configuration", metadata(&mock, tenant));
        mock.always("/.well-known/oauth-protected-resource", Act::text(404, ""));
        let challenge = format!(
            "Bearer authorization_uri={}, resource_id=https://crm.example.test/",
            mock.url(named)
        );
        mock.always("/api", Act::challenge(401, &challenge));
        let asked = query_of(&home.login(&["crm"]));
        assert_eq!(
            (&*asked["scope"], asked.get("prompt")),
            ("https://crm.example.test/.default offline_access", None)
        );
    }
}

#[test]
fn a_further_parameter_reaches_every_grant_and_a_setting_that_cannot_is_refused() {
    let (mock, home) = (Mock::start(), Home::new());
    home.write("secret", CLIENT_SECRET);
    let (url, params) = (
        mock.url("/api"),
        ["--authorize-param", "audience=crm", "--authorize-param", "grant_type=x"],
    );
    let add = |label, flags: &[&str]| {
        home.run(&[&["add", label, &url, "--api"], &params[..], flags].concat())
    };
    let machine =
        ["--grant", "client-credentials", "--client-id", "mine", "--client-secret-file", "secret"];
    add("machine", &machine).ok();
    add("workload", &["--assertion-file", "secret"]).ok();
    add("device", &["--grant", "device"]).ok();
    ["machine", "workload"].iter().for_each(|label| drop(home.ok(&["token", label])));
    let _login = home.begin_login(&["device"]);
    let sent = [&mock.seen("/token")[..2], &mock.seen("/device")].concat();
    assert_eq!(
        Vec::from_iter(sent.iter().map(|sent| sent.form("audience"))),
        vec![Some("crm".to_owned()); 3]
    );

    let unused = [&machine[..], &["--redirect-uri", "http://localhost:41900/callback"]].concat();
    assert_has(add("unused", &unused).fails(2), "no use for redirect_uri");
}

#[test]
fn a_provider_that_lists_both_ways_for_a_secret_and_reads_one_is_found_out_once() {
    let home = Home::new();
    home.write("secret", CLIENT_SECRET);
    let (mock, home) =
        Mock::added(home, &["--client-id", "mine", "--client-secret-file", "secret"]);
    let both = json!({ "token_endpoint_auth_methods_supported": ["client_secret_basic", "client_secret_post"] });
    mock.always(METADATA, Act::Patch(both));
    mock.on("/token", |sent| match sent.form("client_secret") {
        Some(_) => Act::Pass,
        None => Act::json(401, json!({ "error": "invalid_client" })),
    });
    home.login(&["crm"]);
    let token = home.ok(&["token", "crm"]);
    home.ok(&["daemon", "stop"]);
    home.renew("crm", &token).ok();
    assert_eq!(mock.refreshes(), 1);
}

#[test]
fn a_client_that_the_device_endpoint_refuses_signs_in_by_pasting_the_address() {
    let (mock, home) = Mock::added(Home::new(), &["--client-id", "desktop"]);
    mock.always("/device", Act::json(401, json!({ "error": "invalid_client" })));
    let (login, consent) = home.begin_login(&["crm", "--no-browser"]);
    assert_eq!(consent["grant"], "code");
    let address =
        Web::default().get(&string(&consent["url"])).header("location").unwrap().to_owned();
    let route = format!("/v1/consents/{}/redirect", string(&consent["id"]));
    assert_eq!(home.control_api().post(&route, json!({ "url": address })).status, 204);
    login.finish().ok();
    assert_has(home.fails(&["login", "crm", "--grant", "device"], 1), "invalid_client");
}

#[test]
fn the_hinted_issuer_leads_to_a_sign_in_where_only_the_tenants_metadata_offers_registration() {
    let (mock, home) = Mock::added(Home::new(), &[]);
    mock.always(&format!("{METADATA}/tenant"), metadata(&mock, json!({})));
    mock.always(METADATA, Act::Patch(json!({ "registration_endpoint": null })));
    mock.always(
        "/.well-known/oauth-protected-resource",
        Act::Patch(json!({ "authorization_servers": [mock.url("/tenant")] })),
    );
    assert_has(home.fails(&["login", "crm"], 1), &format!("--issuer {}", mock.origin));
    home.ok(&["add", "pinned", &mock.url("/api"), "--api", "--issuer", &mock.origin]);
    home.login(&["pinned"]);
    assert!(mock.accepts(&home.ok(&["token", "pinned"])));
}
