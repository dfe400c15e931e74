//! A sign-in that waits for a person.

use std::net::{TcpListener, TcpStream};

use url::Url;

use crate::harness::*;

fn start(home: &Home) -> Value {
    let reply = home.agent_api().post("/v1/consents", json!({ "label": "crm" }));
    assert_eq!(reply.status, 201, "{}", reply.body);
    reply.json()
}

fn complete(home: &Home, consent: &Value) -> Reply {
    home.agent_api().post(&format!("/v1/consents/{}/complete", string(&consent["id"])), json!({}))
}

fn redirect_uri(consent: &Value) -> String {
    query_of(&string(&consent["url"]))["redirect_uri"].clone()
}

/// The address that the provider sends the browser back to.
fn redirect(consent: &Value) -> String {
    Web::default().get(&string(&consent["url"])).header("location").unwrap().to_owned()
}

fn address_of(uri: &str) -> std::net::SocketAddr {
    Url::parse(uri).unwrap().socket_addrs(|| None).unwrap()[0]
}

#[test]
fn agents_that_keep_hitting_a_signed_out_slot_share_one_consent_and_open_no_browser() {
    let home = Home::new();
    let browser = format!("touch {}", home.path("opened"));
    let (mock, home) = Mock::added(home.with("BROWSER", &browser), &[]);
    let acquire = |interactive: bool| {
        let asked = json!({ "label": "crm", "challenges": ["Bearer"], "interactive": interactive });
        home.agent_api().post("/v1/acquire", asked).json()["error"].take()
    };
    assert_eq!(acquire(false)["code"], "sign_in_required");
    assert!(mock.all_seen().is_empty() && home.json("pending")["consents"] == json!([]));

    let errors: Vec<Value> = std::thread::scope(|scope| {
        let agents = [(); 4].map(|()| scope.spawn(|| [(); 3].map(|()| acquire(true))));
        agents.into_iter().flat_map(|agent| agent.join().unwrap()).collect()
    });
    let consent = home.json("pending")["consents"][0].take();
    assert!(
        errors
            .iter()
            .all(|error| error["code"] == "consent_required" && error["consent"] == consent)
    );
    assert_eq!(mock.seen("/register").len(), 1);
    assert_eq!(query_of(&string(&consent["url"]))["code_challenge_method"], "S256");
    assert!(!std::fs::exists(home.path("opened")).unwrap());

    let (_login, joined) = home.begin_login(&["crm"]);
    assert_eq!(joined, consent);
    wait_until("the person's own command to open it", || {
        std::fs::exists(home.path("opened")).unwrap()
    });
    Browser::default().sign_in(&string(&consent["url"]));
    assert_eq!(complete(&home, &consent).json()["state"], "signed_in");
}

#[test]
fn a_consent_outlives_its_caller_and_the_tools_then_appear() {
    let (mock, home) = (Mock::start(), Home::new());
    home.ok(&["add", "notes", &mock.url("/mcp")]);
    let mut agent = Agent::legacy(&home);
    assert_eq!(agent.tools(), ["notes_sign_in"]);
    assert_has(text_of(&agent.call("notes_sign_in", json!({}))), "gatepost login notes");

    let (login, consent) = home.begin_login(&["notes"]);
    drop(login);
    assert_has(Browser::default().sign_in(&string(&consent["url"])).body, "Signed in to notes");
    agent.next("notifications/tools/list_changed");
    assert_eq!(agent.tools(), ["add_note"]);
}

#[test]
fn a_host_that_can_open_a_url_is_given_the_sign_in_and_its_call_goes_on() {
    for era in Era::BOTH {
        let (mock, home) = (Mock::start(), Home::new());
        home.ok(&["add", "notes", &mock.url("/mcp")]);
        let mut agent =
            Agent::start(home.command(&["mcp"]), era, json!({ "elicitation": { "url": {} } }));
        let mut call = agent.begin("notes_sign_in", json!({}));
        let accept = json!({ "action": "accept" });
        let question = if era == Era::Legacy {
            let question = agent.next("elicitation/create");
            agent.answer(&question, accept);
            question
        } else {
            let round = agent.response(call)["result"].take();
            let next = json!({ "name": "notes_sign_in", "requestState": round["requestState"], "inputResponses": { "input": accept } });
            call = agent.send("tools/call", next);
            round["inputRequests"]["input"].clone()
        };
        assert_eq!(question["params"]["mode"], "url");
        Browser::default().sign_in(&string(&question["params"]["url"]));
        assert_has(text_of(&agent.response(call)), "Signed in to notes");
        assert_eq!(agent.tools(), ["add_note"]);
    }
}

#[test]
fn a_server_that_challenges_only_calls_is_signed_in_to_before_or_after_one() {
    for is_challenged_first in [true, false] {
        let (mock, home) = (Mock::start(), Home::new());
        mock.on("/mcp", |sent| {
            let asked = serde_json::from_str::<Value>(&sent.body).unwrap_or_default();
            let result = match asked["method"].as_str() {
                Some("tools/call") => return Act::Pass,
                Some("initialize") => {
                    json!({ "protocolVersion": "2025-11-25", "capabilities": { "tools": {} } })
                }
                _ => json!({ "tools": [{ "name": "add_note", "inputSchema": {} }] }),
            };
            Act::json(200, json!({ "jsonrpc": "2.0", "id": asked["id"], "result": result }))
        });
        assert_eq!(home.ok(&["add", "notes", &mock.url("/mcp")]), "add_note");
        home.ok(&["allow", "notes/*"]);
        if is_challenged_first {
            assert_has(home.fails(&["call", "notes/add_note"], 3), "gatepost login notes");
        }
        home.login(&["notes"]);
        assert_eq!(home.ok(&["call", "notes/add_note", "text=a"]), "Saved note 1: a");
    }
}

#[test]
fn each_way_for_a_consent_to_end_has_its_code_and_leaves_a_clean_slate() {
    let (mock, home) = Mock::added(Home::new(), &[]);
    let ends = |consent: &Value, code: &str| {
        assert_eq!(complete(&home, consent).error_code(), code);
        assert_eq!(
            (&home.json("pending")["consents"], &home.slot("crm")["state"]),
            (&json!([]), &json!("signed_out"))
        );
        let state = &query_of(&string(&consent["url"]))["state"];
        let (exchanges, late) = (
            mock.seen("/token").len(),
            format!("{}?state={state}&code=late", redirect_uri(consent)),
        );
        assert_has(Web::default().get(&late).body, "Not signed in to crm");
        assert_eq!(mock.seen("/token").len(), exchanges, "{code}");
    };

    let refused = start(&home);
    let state = &query_of(&string(&refused["url"]))["state"];
    let refusal = format!(
        "{}?state={state}&error=access_denied&error_description=<b>no</b>",
        redirect_uri(&refused)
    );
    assert_has(Web::default().get(&refusal).body, "&lt;b>no");
    ends(&refused, "consent_refused");

    let cancelled = start(&home);
    home.ok(&["login", "crm", "--cancel"]);
    ends(&cancelled, "consent_cancelled");

    let unexchanged = start(&home);
    mock.always("/token", Act::json(400, json!({ "error": "invalid_grant" })));
    Web::default().get(&redirect(&unexchanged));
    ends(&unexchanged, "token_endpoint_refused");

    home.configure(|config| format!("sign_in_timeout = \"200ms\"\n{config}"));
    ends(&start(&home), "consent_timed_out");

    home.configure(|config| config.replace("200ms", "5m"));
    mock.always("/token", Act::json(400, json!({ "error": "expired_token" })));
    let device =
        home.agent_api().post("/v1/consents", json!({ "label": "crm", "grant": "device" })).json();
    assert_eq!(complete(&home, &device).error_code(), "device_code_expired");
    assert_eq!(complete(&home, &json!({ "id": "none" })).error_code(), "not_found");

    mock.always("/token", Act::Pass);
    home.login(&["crm"]);
}

#[test]
fn a_stray_request_does_not_end_a_consent() {
    let (mock, home) = Mock::added(Home::new(), &[]);
    let consent = start(&home);
    let (uri, web) = (redirect_uri(&consent), Web::default());
    for stray in [
        uri.replace("/callback", "/favicon.ico"),
        format!("{uri}?code=x&state=guess"),
        format!("{uri}?error=access_denied"),
        uri.clone(),
    ] {
        assert_eq!(web.get(&stray).status, 400);
    }
    let _idle = TcpStream::connect(address_of(&uri)).unwrap();
    assert!(mock.seen("/token").is_empty());
    assert_eq!(web.get(&redirect(&consent)).status, 200);
}

#[test]
fn the_redirects_issuer_is_compared_with_the_raw_string() {
    let (mock, home) = Mock::added(Home::new(), &[]);
    let patch =
        json!({ "issuer": mock.url("/"), "authorization_response_iss_parameter_supported": true });
    mock.always("/.well-known/oauth-authorization-server", Act::Patch(patch));
    for wrong in [
        String::new(),
        format!("&iss={}", mock.origin),
        "&iss=https://other.example.test".to_owned(),
    ] {
        let consent = start(&home);
        Web::default().get(&(redirect(&consent) + &wrong));
        assert_eq!(complete(&home, &consent).error_code(), "issuer_mismatch");
    }
    assert!(mock.sample.books().access.is_empty());
    assert_eq!(
        Web::default().get(&format!("{}&iss={}/", redirect(&start(&home)), mock.origin)).status,
        200
    );
}

#[test]
fn the_redirects_host_port_and_path_can_be_set() {
    let port = free_port();
    let uri = format!("http://localhost:{port}/cb");
    let (mock, home) = Mock::added(Home::new(), &["--redirect-uri", &uri]);
    let busy = TcpListener::bind(("127.0.0.1", port)).unwrap();
    let refusal = home.control_api().post("/v1/consents", json!({ "label": "crm" }));
    assert_eq!(refusal.error_code(), "redirect_port_unavailable");
    assert_has(refusal.body, "--redirect-uri");

    drop(busy);
    assert_eq!(query_of(&home.login(&["crm"]))["redirect_uri"], uri);
    assert_eq!(parse(&mock.seen("/register")[0].body)["redirect_uris"], json!([uri]));
}

#[test]
fn a_busy_remembered_port_or_a_forgotten_client_is_registered_again() {
    let (mock, home) = Mock::added(Home::new(), &[]);
    let first = query_of(&home.login(&["crm"]));
    home.ok(&["logout", "crm"]);
    assert_eq!(query_of(&home.login(&["crm"]))["client_id"], first["client_id"]);

    home.ok(&["daemon", "stop"]);
    let _busy = TcpListener::bind(address_of(&first["redirect_uri"])).unwrap();
    home.login(&["crm"]);
    assert_eq!(mock.seen("/register").len(), 2);

    mock.sample.books().clients.clear();
    home.login(&["crm"]);
    mock.sample.books().clients.clear();
    home.renew("crm", &home.ok(&["token", "crm"])).fails(3);
    home.login(&["crm"]);
    assert_eq!(mock.seen("/register").len(), 4);
}

#[test]
fn a_configured_client_is_never_replaced() {
    let (mock, home) = Mock::added(Home::new(), &["--client-id", "mine"]);
    home.login(&["crm"]);
    let token = home.ok(&["token", "crm"]);
    mock.always("/token", Act::json(401, json!({ "error": "invalid_client" })));
    assert_has(home.renew("crm", &token).fails(1), "--client-id");
    assert_eq!(home.slot("crm")["state"], "signed_in");
    assert_eq!(query_of(&string(&start(&home)["url"]))["client_id"], "mine");
    assert!(mock.seen("/register").is_empty());
}

#[test]
fn a_refused_registration_names_the_flag_and_poses_as_nobody() {
    let (mock, home) = Mock::added(Home::new(), &[]);
    mock.always("/register", Act::text(403, "Forbidden"));
    let error = home.fails(&["login", "crm"], 1);
    assert_has(&error, "403");
    assert_has(&error, "--client-id");
    let names: Vec<Value> =
        mock.seen("/register").iter().map(|sent| parse(&sent.body)["client_name"].take()).collect();
    assert_eq!(names, ["Gatepost"]);
    assert_eq!(
        home.agent_api().post("/v1/consents", json!({ "label": "crm" })).error_code(),
        "no_client_id"
    );
}

#[test]
fn without_a_browser_the_device_grant_is_registered_and_shown_with_a_qr_code() {
    let (mock, home) = Mock::added(Home::new().without("BROWSER"), &[]);
    let mut login = home.terminal(&["login", "crm"]);
    assert_has(login.shows("█"), "WXYZ-0000");
    let registered = parse(&mock.seen("/register")[0].body)["grant_types"].take();
    assert_eq!(
        registered,
        json!(["urn:ietf:params:oauth:grant-type:device_code", "refresh_token"])
    );
    Browser::default().sign_in(&string(&home.json("pending")["consents"][0]["url"]));
    assert_has(login.exits(0), "Signed in to crm");
}

#[test]
fn with_neither_browser_nor_device_grant_the_redirect_is_pasted() {
    let (mock, home) = Mock::added(Home::new(), &[]);
    mock.always(
        "/.well-known/oauth-authorization-server",
        Act::Patch(json!({ "device_authorization_endpoint": null })),
    );
    let refusal =
        home.agent_api().post("/v1/consents", json!({ "label": "crm", "grant": "device" }));
    assert_eq!(refusal.error_code(), "no_usable_grant");

    let (mut login, consent) = home.begin_login(&["crm", "--no-browser"]);
    login.feed(&format!("{}\n", string(&consent["url"])));
    wait_until("the refusal", || login.stderr().contains("not the address"));
    login.feed(&format!("  {}\r\n", redirect(&consent)));
    login.finish().ok();
    assert!(mock.accepts(&home.ok(&["token", "crm"])));
}

#[test]
fn a_browser_that_does_not_start_leaves_the_wait_going() {
    let (_mock, home) = Mock::added(Home::new().with("BROWSER", "/no/such/browser"), &[]);
    let (login, consent) = home.begin_login(&["crm"]);
    assert_has(login.stderr(), &string(&consent["url"]));
    Browser::default().sign_in(&string(&consent["url"]));
    login.finish().ok();
}

#[test]
fn adding_a_protected_server_at_a_terminal_goes_on_to_the_sign_in() {
    let (mock, home) = (Mock::start(), Home::new());
    let mut add = home.terminal(&["add", "notes", &mock.url("/mcp")]);
    add.shows("To sign in to notes");
    Browser::default().sign_in(&string(&home.json("pending")["consents"][0]["url"]));
    assert_has(add.exits(0), "add_note");
}

#[test]
fn a_forgotten_client_that_the_token_endpoint_does_not_reveal_is_replaced_too() {
    let (mock, home) = Mock::signed_in(Home::new());
    let (_stuck_on_an_error_page, _) = home.begin_login(&["crm"]);
    home.ok(&["login", "crm", "--cancel"]);
    home.login(&["crm"]);
    assert_eq!(mock.seen("/register").len(), 2);

    home.login(&["crm", "--grant", "device"]);
    let forgotten = mock.sample.books().clients.last().cloned();
    mock.on("/device", move |sent| match sent.form("client_id") == forgotten {
        true => Act::json(401, json!({ "error": "invalid_client" })),
        false => Act::Pass,
    });
    home.login(&["crm", "--grant", "device"]);
    assert_eq!(mock.seen("/register").len(), 4);
}

#[test]
fn each_consent_has_an_id_of_its_own_and_five_minutes() {
    let (_mock, home) = Mock::added(Home::new(), &[]);
    let seconds = |time: &str| -> u64 {
        Running::start(home.program("date").args(["+%s", "-d", time]))
            .finish()
            .ok()
            .parse()
            .unwrap()
    };
    let mut ids = Vec::new();
    for (browser, user_code) in [(true, Value::Null), (false, json!("WXYZ-0000"))] {
        let (before, asked) = (seconds("now"), json!({ "label": "crm", "browser": browser }));
        let consent = home.agent_api().post("/v1/consents", asked).json();
        let began = seconds(&string(&consent["deadline"])) - 300;
        assert!((before..=seconds("now")).contains(&began), "{consent}");
        assert_eq!(consent["user_code"], user_code);

        let id = string(&consent["id"]);
        assert_eq!(Vec::from_iter(id.split('-').map(str::len)), [8, 4, 4, 4, 12]);
        ids.push(id);
        home.ok(&["login", "crm", "--cancel"]);
    }
    assert_ne!(ids[0], ids[1]);
}

#[test]
fn only_the_owner_can_paste_a_redirect() {
    let (mock, home) = Mock::added(Home::new(), &[]);
    let consent = start(&home);
    let path = format!("/v1/consents/{}/redirect", string(&consent["id"]));
    let pasted = json!({ "url": redirect(&consent) });
    assert_eq!(home.agent_api().post(&path, pasted.clone()).status, 404);
    assert_eq!((&home.json("pending")["consents"][0], mock.seen("/token").len()), (&consent, 0));

    assert_eq!(home.control_api().post(&path, pasted).status, 204);
    assert_eq!(complete(&home, &consent).json()["state"], "signed_in");
}

#[test]
fn a_device_code_that_is_refused_or_runs_out_leaves_a_clean_slate() {
    let (mock, home) = Mock::added(Home::new(), &[]);
    for (answer, lifetime, code) in [
        ("access_denied", 600, "consent_refused"),
        ("expired_token", 600, "device_code_expired"),
        ("authorization_pending", 1, "device_code_expired"),
    ] {
        mock.always("/device", Act::Patch(json!({ "expires_in": lifetime })));
        mock.always("/token", Act::json(400, json!({ "error": answer })));
        let asked = json!({ "label": "crm", "grant": "device" });
        let consent = home.agent_api().post("/v1/consents", asked).json();
        assert_eq!(complete(&home, &consent).error_code(), code);
        assert_eq!(home.json("pending")["consents"], json!([]));
    }
}

#[test]
fn client_credentials_show_nobody_anything_and_outlast_the_sign_in_timeout() {
    let home = Home::new();
    let browser = format!("touch {}", home.path("opened"));
    let (mock, home) = Mock::added(home.with("BROWSER", &browser), &[]);
    home.write("secret", gatepost_sample::CLIENT_SECRET);
    let machine =
        ["--grant", "client-credentials", "--client-id", "mine", "--client-secret-file", "secret"];
    home.ok(&[&["add", "job", &mock.url("/api"), "--api"], &machine[..]].concat());
    home.configure(|config| format!("sign_in_timeout = \"200ms\"\n{config}"));
    let gate = Gate::default();
    mock.always("/token", Act::Hold(gate.clone()));

    let login = home.start(&["login", "job"]);
    wait_until("the grant", || mock.grants("client_credentials").len() == 1);
    assert_eq!(home.json("pending")["consents"], json!([]));
    assert_eq!(complete(&home, &start(&home)).error_code(), "consent_timed_out");
    gate.open();
    login.finish().ok();
    assert!(!std::fs::exists(home.path("opened")).unwrap());
}

#[test]
fn acquire_replaces_a_rejected_token_and_asks_for_more_scope_only_if_it_may() {
    let (mock, home) = Mock::added(Home::new(), &[]);
    mock.always("/token", Act::Patch(json!({ "scope": "read" })));
    home.login(&["crm"]);
    let acquire = |status: u16, challenge: &str, interactive: bool| {
        let asked = json!({ "label": "crm", "status": status, "challenges": [challenge], "rejected": home.ok(&["token", "crm"]), "interactive": interactive });
        home.agent_api().post("/v1/acquire", asked).json()
    };
    let token = string(&acquire(401, "Bearer error=\"invalid_token\"", false)["access_token"]);

    let more = "Bearer error=\"insufficient_scope\", scope=\"write\"";
    assert_eq!(acquire(403, more, false)["error"]["code"], "sign_in_required");
    assert_eq!(home.json("pending")["consents"], json!([]));
    let url = string(&acquire(403, more, true)["error"]["consent"]["url"]);
    assert_eq!(query_of(&url)["scope"], "read write");
    assert_eq!((home.ok(&["token", "crm"]), mock.refreshes()), (token, 1));
}

#[test]
fn a_wanted_scope_is_in_the_owners_next_sign_in_and_spoils_none_after_it() {
    let (mock, home) = Mock::added(Home::new(), &[]);
    mock.always("/token", Act::Patch(json!({ "scope": "read" })));
    home.login(&["crm"]);
    let lacking = |scope: &str| format!("Bearer error=\"insufficient_scope\", scope=\"{scope}\"");
    let asked = json!({ "label": "crm", "status": 403, "challenges": [lacking("write")], "interactive": false });
    assert_eq!(home.agent_api().post("/v1/acquire", asked).error_code(), "sign_in_required");
    assert_eq!(query_of(&home.login(&["crm"]))["scope"], "read write");

    mock.always("/api/more", Act::challenge(403, &lacking("unheard-of")));
    home.fails(&["fetch", &mock.url("/api/more")], 3);
    let consent = start(&home);
    let asked = query_of(&string(&consent["url"]));
    assert_has(&asked["scope"], "unheard-of");
    Web::default()
        .get(&format!("{}?error=invalid_scope&state={}", asked["redirect_uri"], asked["state"]));
    assert_ne!(complete(&home, &consent).status, 200);
    assert_lacks(&query_of(&home.login(&["crm"]))["scope"], "unheard-of");
}
