//! Each refusal of a sign-in names the setting that lets the person in.

use crate::harness::*;

const METADATA: &str = "/.well-known/oauth-authorization-server";

/// Signs in with a browser whose way back has these further parameters.
fn login_with(home: &Home, more: &str) -> Finished {
    let (login, consent) = home.begin_login(&["crm"]);
    let web = Web::default();
    let back = web.get(&string(&consent["url"])).header("location").unwrap().to_owned();
    web.get(&(back + more));
    login.finish()
}

fn set(home: &Home, key: &str, value: &str) {
    home.merge("gatepost/config.toml", json!({ "apis": { "crm": { "oauth": { key: value } } } }));
    home.ok(&["reload"]);
}

#[test]
fn a_provider_that_promises_iss_and_sends_none_or_another_name_lets_in_by_the_named_setting() {
    let (mock, home) = Mock::added(Home::new(), &[]);
    mock.always(
        METADATA,
        Act::Patch(json!({ "authorization_response_iss_parameter_supported": true })),
    );
    let other_name = mock.url("/tenant");
    for (sent, value) in [(String::new(), "none"), (format!("&iss={other_name}"), &other_name)] {
        let refusal = login_with(&home, &sent).fails(1);
        assert_has(refusal, &format!("oauth.redirect_issuer of crm: --redirect-issuer {value}"));
        set(&home, "redirect_issuer", value);
        login_with(&home, &sent).ok();
        assert!(mock.accepts(&home.ok(&["token", "crm"])));
    }
}

#[test]
fn no_setting_sends_another_providers_code_to_the_token_endpoint() {
    let stranger = "https://other.example.test";
    for value in ["None", stranger] {
        let (mock, home) = Mock::added(Home::new(), &["--redirect-issuer", value]);
        let refusal = login_with(&home, &format!("&iss={stranger}")).fails(1);
        assert_has(&refusal, "oauth.issuer");
        assert_lacks(refusal, "redirect_issuer");
        assert!(mock.seen("/token").is_empty());
    }
}

#[test]
fn a_refusal_in_the_redirect_names_its_setting() {
    let (_mock, home) = Mock::added(Home::new(), &[]);
    for (error, setting) in [
        ("invalid_target", "oauth.resource"),
        ("invalid_scope", "oauth.scopes"),
        ("redirect_uri_mismatch", "oauth.redirect_uri"),
        ("unauthorized_client", "oauth.client_id"),
        ("unsupported_response_type", "oauth.grant"),
        ("login_required", "prompt in oauth.authorize_params"),
        ("access_denied", "oauth.scopes"),
        ("a_new_one", "oauth.authorize_params"),
    ] {
        assert_has(login_with(&home, &format!("&error={error}")).fails(4), setting);
    }
}

#[test]
fn a_refusal_by_an_endpoint_or_its_metadata_names_its_setting() {
    let refusal = |error: &str| Act::json(400, json!({ "error": error }));
    for (path, act, setting) in [
        ("/token", refusal("invalid_dpop_proof"), "oauth.dpop"),
        ("/token", refusal("unsupported_grant_type"), "oauth.grant"),
        ("/token", Act::text(200, "<html>"), "oauth.token_endpoint"),
        ("/register", refusal("invalid_redirect_uri"), "oauth.redirect_uri"),
        ("/register", Act::text(403, ""), "oauth.client_id"),
        (METADATA, Act::Patch(json!({ "token_endpoint": null })), "oauth.token_endpoint"),
        (METADATA, Act::Patch(json!({ "issuer": "https://other.example.test" })), "oauth.issuer"),
        (
            METADATA,
            Act::Patch(
                json!({ "grant_types_supported": [], "device_authorization_endpoint": null }),
            ),
            "oauth.authorization_endpoint",
        ),
    ] {
        let (mock, home) = Mock::added(Home::new(), &[]);
        mock.always(path, act);
        let ended =
            if path == "/token" { login_with(&home, "") } else { home.run(&["login", "crm"]) };
        assert_has(ended.stderr, setting);
    }
}
