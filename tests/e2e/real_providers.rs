//! Each grant against oidc-provider and glewlwyd.

use crate::harness::*;

fn with_oidc(options: &[&str], flags: &[&str]) -> (Home, Oidc) {
    let home = Home::new();
    home.write("secret", "machine secret+/:%\r\n");
    let provider = Oidc::start(&home, options);
    home.ok(&[&["add", "crm", &provider.url("/odata"), "--api"], flags].concat());
    (home, provider)
}

#[test]
fn oidc_provider_signs_in_by_code_and_by_device_and_a_logout_revokes() {
    for (flags, grant) in [(&["crm"][..], "code"), (&["crm", "--no-browser"], "device")] {
        let (home, provider) = with_oidc(&[], &[]);
        home.login(flags);
        let token = home.renew("crm", &home.ok(&["token", "crm"])).ok();
        assert!(provider.accepts(&token));
        assert_eq!(home.slot("crm")["token"]["grant"], grant);

        assert_lacks(home.run(&["logout", "crm"]).stderr, "warning");
        assert!(!provider.accepts(&token));
        assert_has(home.fails(&["token", "crm"], 3), "gatepost login crm");

        home.login(flags);
        assert!(provider.accepts(&home.ok(&["token", "crm"])));
    }
}

#[test]
fn oidc_provider_takes_client_credentials_by_secret() {
    let machine = [
        "--grant",
        "client-credentials",
        "--client-id",
        "machine",
        "--client-secret-file",
        "secret",
    ];
    let (home, provider) = with_oidc(&[], &machine);
    let first = home.ok(&["token", "crm"]);
    let second = home.renew("crm", &first).ok();
    assert!(first != second && provider.accepts(&second));
    assert_eq!(provider.seen()["grants"], json!(["client_credentials", "client_credentials"]));
    assert_eq!(
        home.agent_api().post("/v1/consents", json!({ "label": "crm" })).error_code(),
        "consent_not_needed"
    );

    home.ok(&["logout", "crm"]);
    assert!(!provider.accepts(&second));
    home.ok(&["login", "crm"]);
    assert_eq!(home.slot("crm")["state"], "signed_in");
}

#[test]
fn oidc_provider_takes_client_credentials_by_each_kind_of_key() {
    for kind in [&["EC", "-pkeyopt", "ec_paramgen_curve:P-256"][..], &["RSA"], &["ED25519"]] {
        let home = Home::new();
        Running::start(
            home.program("openssl").args(["genpkey", "-out", "key.pem", "-algorithm"]).args(kind),
        )
        .finish()
        .ok();
        let provider = Oidc::start(&home, &["--client-key=key.pem"]);
        let signer = [
            "--grant",
            "client-credentials",
            "--client-id",
            "signer",
            "--private-key-file",
            "key.pem",
        ];
        home.ok(&[&["add", "crm", &provider.url("/odata"), "--api"], &signer[..]].concat());
        assert!(provider.accepts(&home.ok(&["token", "crm"])), "{kind:?}");
    }
}

#[test]
fn oidc_provider_binds_tokens_to_a_key_with_nonces_on_both_sides() {
    let (home, provider) = with_oidc(&["--dpop", "--first-lifetime=4"], &["--no-export"]);
    home.login(&["crm"]);
    assert_has(home.ok(&["fetch", &provider.url("/odata/Orders?$top=1")]), "gate");
    assert_eq!(home.slot("crm")["token"]["token_type"], "DPoP");
    assert_has(&provider.seen()["refusals"], "use_dpop_nonce");

    // The key outlives the daemon, and the refresh is proved with it too.
    home.kill_daemon();
    wait_until("a refresh", || {
        home.ok(&["fetch", &provider.url("/odata/Orders")]);
        provider.seen()["grants"] == json!(["authorization_code", "refresh_token"])
    });
    let seen = provider.seen();
    assert!(!provider.accepts(&string(items(&seen["tokens"]).last().unwrap())));
    home.fails(&["token", "crm"], 4);
}

#[test]
fn an_odata_service_is_read_freely_and_written_with_leave_and_a_wider_scope() {
    let (home, provider) = with_oidc(&[], &["--no-export"]);
    let orders = provider.url("/odata/Orders");
    assert_has(home.fails(&["fetch", &orders], 3), "gatepost login crm");
    assert_eq!(query_of(&home.login(&["crm"]))["scope"], "read offline_access");
    let found = parse(&home.ok(&["fetch", &format!("{orders}?$filter=Item eq 'post'")]));
    assert_eq!(found["value"], json!([{ "ID": 2, "Item": "post" }]));

    let order = r#"{"ID":3,"Item":"latch"}"#;
    let write = || home.start(&["fetch", &orders, "-X", "POST", "-d", order]);
    let denied = write();
    let approval = home.approvals(1).remove(0);
    assert_eq!(
        (&approval["tool"], &approval["arguments"]["body"]),
        (&json!("POST:/odata/Orders"), &json!(order))
    );
    home.ok(&["deny", &string(&approval["id"])]);
    denied.finish().fails(4);

    let too_narrow = write();
    home.approve();
    assert_has(too_narrow.finish().fails(3), "more access");
    assert_eq!(items(&parse(&home.ok(&["fetch", &orders]))["value"]).len(), 2);
    assert_eq!(query_of(&home.login(&["crm"]))["scope"], "read offline_access write");

    home.ok(&["allow", "crm/POST:/odata/Orders"]);
    assert_eq!(write().finish().ok(), order);
    assert_eq!(items(&provider.seen()["orders"]).len(), 3);
}

fn with_glewlwyd(flags: &[&str]) -> (Home, Glewlwyd) {
    let home = Home::new();
    home.write("secret", "machine-secret");
    let provider = Glewlwyd::start(&home);
    let root = format!("{}/userinfo", provider.issuer);
    home.ok(&[
        &["add", "crm", &root, "--api", "--issuer", &provider.issuer, "--scope", "notes"],
        flags,
    ]
    .concat());
    (home, provider)
}

fn sign_in(home: &Home, provider: &mut Glewlwyd, flags: &[&str]) -> String {
    let (login, consent) = home.begin_login(flags);
    provider.sign_in(&string(&consent["url"]));
    login.finish().ok();
    home.ok(&["token", "crm"])
}

#[test]
fn glewlwyd_signs_in_by_code_and_by_device_and_a_logout_revokes() {
    for flags in [&["crm"][..], &["crm", "--grant", "device"]] {
        let (home, mut provider) = with_glewlwyd(&[]);
        let first = sign_in(&home, &mut provider, flags);
        let second = home.renew("crm", &first).ok();
        assert!(first != second && provider.accepts(&second));

        assert_lacks(home.run(&["logout", "crm"]).stderr, "warning");
        assert!(!provider.accepts(&second));
        let third = sign_in(&home, &mut provider, flags);
        assert!(provider.accepts(&third));
    }
}

#[test]
fn glewlwyd_takes_client_credentials() {
    let machine = [
        "--grant",
        "client-credentials",
        "--client-id",
        "machine",
        "--client-secret-file",
        "secret",
    ];
    let (home, provider) = with_glewlwyd(&machine);
    let token = home.ok(&["token", "crm"]);
    let is_active = || {
        let headers = [
            ("authorization", "Basic bWFjaGluZTptYWNoaW5lLXNlY3JldA=="),
            ("content-type", "application/x-www-form-urlencoded"),
        ];
        let url = format!("{}/introspect", provider.issuer);
        Web::default().send("POST", &url, &headers, &format!("token={token}")).json()["active"]
            .take()
    };
    assert_eq!(is_active(), true);
    home.ok(&["logout", "crm"]);
    assert_eq!(is_active(), false);
}

#[test]
fn glewlwyds_empty_refusal_of_a_dead_refresh_token_signs_out() {
    let (home, mut provider) = with_glewlwyd(&[]);
    let token = sign_in(&home, &mut provider, &["crm"]);
    provider.disable_refresh_tokens();
    assert_has(home.renew("crm", &token).fails(3), "gatepost login crm");
}
