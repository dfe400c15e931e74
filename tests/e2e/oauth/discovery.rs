//! From a root to its provider, as providers really describe themselves.

use crate::harness::*;

const RESOURCE: &str = "/.well-known/oauth-protected-resource";
const PROVIDER: &str = "/.well-known/oauth-authorization-server";

/// The sample's endpoints under another issuer. `mark` shows which document was used.
fn metadata(mock: &Mock, issuer: &str, mark: &str) -> Act {
    let document = json!({
        "issuer": issuer,
        "authorization_endpoint": mock.url(&format!("/authorize?from={mark}")),
        "token_endpoint": mock.url("/token"),
        "registration_endpoint": mock.url("/register"),
    });
    Act::json(200, document)
}

fn name_issuer(mock: &Mock, issuer: &str) {
    mock.always(RESOURCE, Act::Patch(json!({ "authorization_servers": [issuer] })));
}

fn start_error(home: &Home) -> Value {
    home.control_api().post("/v1/consents", json!({ "label": "crm" })).json()["error"].take()
}

#[test]
fn an_issuer_with_a_path_is_looked_up_in_order_and_a_page_is_a_miss() {
    let (mock, home) = Mock::added(Home::new(), &[]);
    let issuer = mock.url("/t/blue");
    name_issuer(&mock, &issuer);
    let places = [
        "/.well-known/oauth-authorization-server/t/blue",
        "/.well-known/openid-configuration/t/blue",
        "/t/blue/.well-known/openid-configuration",
    ];
    places.iter().for_each(|place| mock.always(place, metadata(&mock, &issuer, place)));
    for place in places {
        assert_eq!(query_of(&home.login(&["crm"]))["from"], place);
        mock.always(place, Act::text(200, "<!doctype html><title>Welcome</title>"));
    }
    let error = start_error(&home);
    assert_eq!(error["code"], "discovery_failed");
    places.iter().for_each(|place| assert_has(&error["message"], place));
    assert!(mock.seen(PROVIDER).is_empty(), "the decoy at the root was read");
}

#[test]
fn a_tenant_placeholder_stands_for_one_segment() {
    let (mock, home) = Mock::added(Home::new(), &[]);
    let template = metadata(&mock, &mock.url("/{tenantid}/v2.0"), "template");
    mock.always("/a/b/v2.0/.well-known/openid-configuration", template.clone());
    name_issuer(&mock, &mock.url("/a/b/v2.0"));
    assert_eq!(start_error(&home)["code"], "issuer_mismatch");

    mock.always("/common/v2.0/.well-known/openid-configuration", template);
    name_issuer(&mock, &mock.url("/common/v2.0"));
    home.login(&["crm"]);
}

#[test]
fn an_issuer_that_really_differs_is_refused_until_it_is_pinned() {
    let (mock, home) = Mock::added(Home::new(), &[]);
    let claimed = mock.url("/elsewhere");
    mock.always(PROVIDER, metadata(&mock, &claimed, "claimed"));
    let error = home.fails(&["login", "crm"], 1);
    assert_has(&error, &format!("should be {}, but its metadata says {claimed}", mock.origin));
    assert_has(&error, &format!("--issuer {claimed}"));

    home.ok(&["add", "pinned", &mock.url("/api"), "--api", "--issuer", &claimed]);
    home.login(&["pinned"]);
}

#[test]
fn the_bearer_challenge_is_found_among_others_over_several_lines() {
    let (mock, home) = Mock::added(Home::new(), &[]);
    mock.always(RESOURCE, Act::text(404, ""));
    let described = json!({ "resource": mock.origin, "authorization_servers": [mock.origin], "scopes_supported": ["found"] });
    mock.always("/described", Act::json(200, described));
    let bearer = format!("Bearer resource_metadata = \"{}\"", mock.url("/described"));
    let lines = ["Negotiate", "Basic realm=\"a, b\"", &bearer]
        .map(|line| ("www-authenticate", line.to_owned()));
    mock.always("/api", Act::Reply(401, lines.into(), String::new()));
    assert_eq!(query_of(&home.login(&["crm"]))["scope"], "found");
}

#[test]
fn an_entra_challenge_gives_the_issuer_and_the_scope() {
    let (mock, home) = Mock::added(Home::new(), &["--client-id", "app"]);
    mock.always(RESOURCE, Act::text(404, ""));
    let challenge = format!(
        "Bearer authorization_uri={}, resource_id=https://org.example.test/",
        mock.url("/tenant/oauth2/authorize")
    );
    mock.always("/api", Act::challenge(401, &challenge));
    mock.always(
        "/tenant/v2.0/.well-known/openid-configuration",
        metadata(&mock, &mock.url("/tenant/v2.0"), "entra"),
    );
    let asked = query_of(&home.login(&["crm"]));
    assert_eq!((&*asked["from"], &*asked["scope"]), ("entra", "https://org.example.test/.default"));
    assert!(!asked.contains_key("resource"));
}

#[test]
fn a_provider_without_metadata_is_set_up_by_hand() {
    let (mock, home) = Mock::added(Home::new(), &["--client-id", "app"]);
    [RESOURCE, PROVIDER].iter().for_each(|place| mock.always(place, Act::text(404, "")));
    assert_has(home.fails(&["login", "crm"], 1), "--token-endpoint");

    let (authorize, token) = (mock.url("/authorize"), mock.url("/token"));
    let by_hand =
        ["--client-id", "app", "--authorization-endpoint", &authorize, "--token-endpoint", &token];
    home.ok(&[&["add", "hand", &mock.url("/api"), "--api"], &by_hand[..]].concat());
    home.login(&["hand"]);
    assert!(mock.accepts(&home.renew("hand", &home.ok(&["token", "hand"])).ok()));
}

#[test]
fn the_metadatas_resource_may_be_the_bare_origin_but_not_another() {
    let (mock, home) = (Mock::start(), Home::new());
    home.ok(&["add", "crm", &mock.url("/mcp?set=a")]);
    assert_eq!(query_of(&home.login(&["crm"]))["resource"], mock.origin);
    assert_has(home.ok(&["tools"]), "add_note");
    assert_eq!(mock.seen("/mcp").last().unwrap().query, "set=a");

    mock.always(RESOURCE, Act::Patch(json!({ "resource": "https://other.example.test" })));
    assert_has(home.fails(&["login", "crm"], 1), "another resource");
}

#[test]
fn a_rejected_resource_parameter_names_the_setting_that_omits_or_replaces_it() {
    for refusal in [
        json!({ "error": "invalid_target" }),
        json!({ "error": "invalid_request", "error_description": "AADSTS9010010: no" }),
    ] {
        let (mock, home) = Mock::added(Home::new(), &[]);
        mock.on("/token", move |sent| match sent.form("resource").as_deref() {
            None | Some("urn:other") => Act::Pass,
            Some(_) => Act::json(400, refusal.clone()),
        });
        let (login, consent) = home.begin_login(&["crm"]);
        Browser::default().sign_in(&string(&consent["url"]));
        assert_has(login.finish().fails(1), "oauth.resource");

        home.configure(|config| config + "oauth.resource = \"omit\"\n");
        assert!(!query_of(&home.login(&["crm"])).contains_key("resource"));
        home.configure(|config| config.replace("omit", "urn:other"));
        assert_eq!(query_of(&home.login(&["crm"]))["resource"], "urn:other");
    }
}

#[test]
fn scopes_come_from_the_settings_the_challenge_or_the_metadata_in_that_order() {
    let (mock, home) = Mock::added(Home::new(), &[]);
    let asked = || {
        home.ok(&["logout", "crm"]);
        query_of(&home.login(&["crm"])).remove("scope")
    };
    assert_eq!(asked(), None);
    mock.always(RESOURCE, Act::Patch(json!({ "scopes_supported": ["listed"] })));
    assert_eq!(asked().unwrap(), "listed");
    mock.always("/api", Act::challenge(401, "Bearer scope=\"challenged\""));
    assert_eq!(asked().unwrap(), "challenged");
    home.configure(|config| config + "oauth.scopes = [\"configured\"]\n");
    mock.always(PROVIDER, Act::Patch(json!({ "scopes_supported": ["offline_access"] })));
    assert_eq!(asked().unwrap(), "configured offline_access");
}

#[test]
fn a_metadata_document_is_the_client_id_only_where_the_provider_takes_one() {
    let document = "https://client.example.test/gatepost.json";
    for is_taken in [true, false] {
        let (mock, home) = Mock::added(Home::new(), &["--client-metadata-url", document]);
        mock.always(
            PROVIDER,
            Act::Patch(json!({ "client_id_metadata_document_supported": is_taken })),
        );
        assert_eq!(query_of(&home.login(&["crm"]))["client_id"] == document, is_taken);
        assert_eq!(mock.seen("/register").is_empty(), is_taken);
    }
}

#[test]
fn an_agents_challenge_cannot_widen_the_scopes_or_name_another_provider() {
    let ((mock, home), other) = (Mock::added(Home::new(), &["--scope", "read"]), Mock::start());
    let challenge = format!(
        "Bearer scope=\"admin\", resource_metadata=\"{}\", authorization_uri=\"{}\"",
        other.url(RESOURCE),
        other.url("/t/oauth2/authorize")
    );
    mock.always(RESOURCE, Act::text(404, ""));
    let asked =
        json!({ "url": mock.url("/api/x"), "challenges": [challenge], "interactive": true });
    let url =
        string(&home.agent_api().post("/v1/acquire", asked).json()["error"]["consent"]["url"]);
    assert!(url.starts_with(&mock.url("/authorize")) && other.all_seen().is_empty());
    assert_eq!(query_of(&url)["scope"], "read");
}

#[test]
fn a_root_that_moves_to_another_issuer_is_registered_anew_and_no_secret_follows_it() {
    let ((mock, home), moved) = (Mock::signed_in(Home::new()), Mock::start());
    let secret = home.write("secret", gatepost_sample::CLIENT_SECRET);
    home.ok(&[
        "add",
        "own",
        &mock.url("/api"),
        "--api",
        "--client-id",
        "mine",
        "--client-secret-file",
        &secret,
    ]);
    home.login(&["own"]);

    name_issuer(&mock, &moved.origin);
    assert_has(home.fails(&["login", "own"], 1), "its configured client belongs to");
    assert!(moved.seen("/token").is_empty());
    home.login(&["crm"]);
    assert!(moved.accepts(&home.ok(&["token", "crm"])));
}

#[test]
fn a_provider_has_the_last_word_on_the_grants_that_it_does_not_list() {
    let (mock, home) = Mock::added(Home::new(), &[]);
    mock.always(PROVIDER, Act::Patch(json!({ "grant_types_supported": ["authorization_code"] })));
    mock.on("/register", |sent| match sent.body.contains("refresh_token") {
        true => Act::json(400, json!({ "error": "invalid_client_metadata" })),
        false => Act::Pass,
    });
    home.login(&["crm"]);

    home.ok(&[
        "add",
        "job",
        &mock.url("/api"),
        "--api",
        "--assertion-file",
        &home.write("jwt", "a.b.c"),
    ]);
    let token = home.ok(&["token", "job"]);
    mock.always("/token", Act::json(400, json!({ "error": "unsupported_grant_type" })));
    let refusal = home.agent_api().post("/v1/token", json!({ "label": "job", "rejected": token }));
    assert_eq!(refusal.error_code(), "no_usable_grant");
}

#[test]
fn a_terse_challenge_to_a_token_hides_neither_the_provider_nor_the_scopes_that_were_granted() {
    let (mock, home) = Mock::added(Home::new(), &[]);
    [RESOURCE, PROVIDER].iter().for_each(|place| mock.always(place, Act::text(404, "")));
    mock.always("/described", Act::json(200, json!({ "authorization_servers": [mock.url("/t")] })));
    mock.always("/t/.well-known/openid-configuration", metadata(&mock, &mock.url("/t"), "named"));
    mock.always("/api", Act::redirect(301, "/api/"));
    mock.always("/api/", Act::challenge(401, "Bearer resource_metadata=\"/described\""));
    mock.always("/token", Act::Patch(json!({ "scope": "usual" })));
    home.login(&["crm"]);

    mock.always(
        "/api/more",
        Act::challenge(403, "Bearer error=\"insufficient_scope\", scope=\"more\""),
    );
    home.fails(&["fetch", &mock.url("/api/more")], 3);
    assert_eq!(query_of(&home.login(&["crm"]))["scope"], "usual more");
}

fn as_machine() -> (Mock, Home) {
    let home = Home::new();
    home.write("secret", gatepost_sample::CLIENT_SECRET);
    Mock::added(
        home,
        &["--grant", "client-credentials", "--client-id", "mine", "--client-secret-file", "secret"],
    )
}

#[test]
fn no_issuer_is_guessed_while_the_metadata_is_down() {
    let (mock, home) = as_machine();
    mock.always(RESOURCE, Act::text(503, ""));
    home.fails(&["token", "crm"], 5);
    assert!(mock.seen("/token").is_empty());
}

#[test]
fn a_machines_slot_finds_a_token_endpoint_that_has_moved_and_how_it_takes_the_secret() {
    let (mock, home) = as_machine();
    let token = home.ok(&["token", "crm"]);
    mock.always("/token", Act::text(404, ""));
    mock.always(PROVIDER, Act::Patch(json!({ "token_endpoint": mock.url("/moved") })));
    mock.on("/moved", |sent| match sent.form("client_secret") {
        Some(_) => Act::json(200, json!({ "access_token": "from the body" })),
        None => Act::json(401, json!({ "error": "invalid_client" })),
    });
    assert_eq!(home.renew("crm", &token).ok(), "from the body");
}

#[test]
fn a_provider_that_reads_the_secret_only_from_the_body_is_found_out_once() {
    for refusal in [Act::json(400, json!({ "error": "invalid_request" })), Act::text(401, "")] {
        let home = Home::new();
        home.write("secret", "hush");
        let (mock, home) =
            Mock::added(home, &["--client-id", "mine", "--client-secret-file", "secret"]);
        mock.on("/token", move |sent| {
            sent.form("client_secret").map_or(refusal.clone(), |_| Act::Pass)
        });
        home.login(&["crm"]);
        assert!(mock.accepts(&home.renew("crm", &home.ok(&["token", "crm"])).ok()));
        assert_eq!(mock.refreshes(), 1);
    }
}

#[test]
#[cfg_attr(not(feature = "_components"), ignore = "needs OpenSSL")]
fn a_machines_slot_follows_a_change_from_a_secret_to_a_key() {
    let (mock, home) = as_machine();
    let token = home.ok(&["token", "crm"]);
    let make =
        ["genpkey", "-algorithm", "EC", "-pkeyopt", "ec_paramgen_curve:P-256", "-out", "key.pem"];
    Running::start(home.program("openssl").args(make)).finish().ok();
    home.configure(|config| {
        config
            .replace("client_secret", "private_key")
            .replace(&home.path("secret"), &home.path("key.pem"))
    });
    mock.on("/token", |sent| match sent.form("client_assertion") {
        Some(_) => Act::json(200, json!({ "access_token": "by the key" })),
        None => Act::Pass,
    });
    assert_eq!(home.renew("crm", &token).ok(), "by the key");
}

#[test]
fn a_scope_that_a_machine_is_refused_is_not_asked_for_at_the_next_renewal() {
    let (mock, home) = as_machine();
    let token = home.ok(&["token", "crm"]);
    mock.always(
        "/api/more",
        Act::challenge(403, "Bearer error=\"insufficient_scope\", scope=\"admin\""),
    );
    mock.on("/token", |sent| {
        match sent.form("scope").is_some_and(|scope| scope.contains("admin")) {
            true => Act::json(400, json!({ "error": "invalid_scope" })),
            false => Act::Pass,
        }
    });
    assert_has(home.run(&["fetch", &mock.url("/api/more")]).stderr, "invalid_scope");
    assert!(mock.accepts(&home.renew("crm", &token).ok()));
}

#[test]
fn a_configured_grant_comes_before_an_assertion_and_that_before_a_person() {
    let (mock, home) = (Mock::start(), Home::new());
    home.write("id", "a.b.c");
    let api = mock.url("/api");
    let firm = ["--client-id", "mine", "--id-token-file", "id", "--idp-issuer", &mock.origin];
    home.ok(&[&["add", "firm", &api, "--api"], &firm[..]].concat());
    home.ok(&[&["add", "crm", &api, "--api", "--grant", "device"], &firm[..]].concat());
    home.ok(&["login", "firm"]);

    mock.always(PROVIDER, Act::Patch(json!({ "device_authorization_endpoint": null })));
    let error = start_error(&home);
    assert_eq!(error["code"], "no_usable_grant");
    assert_has(&error["hint"], "--grant");
    mock.always(PROVIDER, Act::Pass);
    home.login(&["crm"]);

    home.kill_daemon();
    let requests = mock.all_seen().len();
    for (label, grant) in [("firm", "identity-assertion"), ("crm", "device")] {
        home.ok(&["token", label]);
        assert_eq!(home.slot(label)["token"]["grant"], grant);
    }
    assert_eq!(mock.all_seen().len(), requests);
}

#[test]
fn a_client_secret_alone_does_not_make_the_slot_a_machines() {
    let home = Home::new();
    home.write("secret", gatepost_sample::CLIENT_SECRET);
    let (mock, home) =
        Mock::added(home, &["--client-id", "mine", "--client-secret-file", "secret"]);
    home.fails(&["token", "crm"], 3);
    home.login(&["crm"]);
    assert_eq!(home.slot("crm")["token"]["grant"], "code");
    assert!(mock.grants("client_credentials").is_empty());
}

#[test]
fn a_configured_client_comes_before_a_remembered_one_and_that_before_a_document() {
    let document = "https://client.example.test/gatepost.json";
    let (mock, home) = Mock::added(Home::new(), &["--client-metadata-url", document]);
    let client = || query_of(&home.login(&["crm"])).remove("client_id").unwrap();
    let registered = client();
    mock.always(PROVIDER, Act::Patch(json!({ "client_id_metadata_document_supported": true })));
    assert_eq!((client(), mock.seen("/register").len()), (registered, 1));

    home.configure(|config| {
        config.replace("client_metadata_url", "client_id = \"mine\"\nclient_metadata_url")
    });
    assert_eq!(client(), "mine");
}
