use std::{fs, path::Path};

use crate::harness::*;

fn all_under(directory: &Path) -> Vec<u8> {
    let read = |entry: fs::DirEntry| match entry.file_type().unwrap() {
        kind if kind.is_dir() => all_under(&entry.path()),
        kind if kind.is_file() => fs::read(entry.path()).unwrap(),
        _socket => Vec::new(),
    };
    fs::read_dir(directory).unwrap().flatten().flat_map(read).collect()
}

#[test]
#[cfg_attr(not(feature = "_components"), ignore = "needs OpenSSL")]
fn no_secret_of_any_grant_reaches_a_log_an_error_an_event_or_a_file() {
    let (mock, home) = (Mock::start(), Home::new().with("GATEPOST_LOG", "trace"));
    let watch = home.start(&["watch", "--json"]);
    wait_until("the snapshot", || watch.stdout().contains("snapshot"));
    let given = [
        gatepost_sample::CLIENT_SECRET,
        "marked-workload-jwt",
        "marked-id-token",
        "marked-static-key",
    ];
    for (file, secret) in ["secret", "jwt", "id"].into_iter().zip(given) {
        home.write(file, secret);
    }
    home.run_with(&["secret", "set", "key"], given[3]).ok();
    Running::start(home.program("openssl").args([
        "genpkey",
        "-algorithm",
        "ED25519",
        "-out",
        "key.pem",
    ]))
    .finish()
    .ok();
    let key = fs::read_to_string(home.path("key.pem")).unwrap().lines().nth(1).unwrap().to_owned();

    let (api, mut shown) = (mock.url("/api"), String::new());
    let mut run = |args: &[&str]| shown += &format!("{:?}", home.run(args));
    let client = ["--client-id", "mine", "--client-secret-file", "secret"];
    let grants: [(&str, &[&str]); 7] = [
        ("code", &client),
        ("device", &["--grant", "device"]),
        ("bound", &["--dpop", "--no-export"]),
        ("machine", &[&client[..], &["--grant", "client-credentials"]].concat()),
        ("workload", &["--assertion-file", "jwt"]),
        (
            "signer",
            &["--assertion-file", "jwt", "--client-id", "mine", "--private-key-file", "key.pem"],
        ),
        (
            "enterprise",
            &[&client[..], &["--id-token-file", "id", "--idp-issuer", &mock.origin]].concat(),
        ),
    ];
    for (index, (label, flags)) in grants.into_iter().enumerate() {
        run(&[&["add", label, &api, "--api"], flags].concat());
        if index < 3 {
            home.login(&[label]);
        }
        let fetch = ["fetch", &api, "--label", label];
        home.ok(&fetch);
        mock.sample.books().access.clear();
        home.ok(&fetch);

        // Providers echo what they were sent.
        mock.on("/token", |sent| Act::json(400, json!({ "error": "unusual", "error_description": sent.body.replace(['&', '='], " ") })));
        mock.sample.books().access.clear();
        run(&fetch);
        mock.always("/token", Act::Pass);
        run(&["status", "--json"]);
    }
    run(&["add", "notes", &mock.url("/mcp")]);
    home.login(&["notes"]);
    home.ok(&["allow", "notes/*"]);
    home.ok(&["call", "notes/add_note"]);
    run(&["add", "static", &mock.url("/mcp"), "--bearer", "${secret:key}"]);
    let on_disk_while_signed_in = all_under(Path::new(&home.path("gatepost")));
    grants.iter().for_each(|(label, _)| run(&["logout", label]));
    home.ok(&["daemon", "stop"]);

    let on_disk = [on_disk_while_signed_in, all_under(Path::new(&home.path("gatepost")))].concat();
    wait_until("the last event", || watch.stderr().contains("has stopped"));
    let everything = format!("{shown} {} {}", watch.stdout(), String::from_utf8_lossy(&on_disk));
    ["TRACE", "consent_closed", "unusual", "refused its configured credential"]
        .iter()
        .for_each(|sign| assert_has(&everything, sign));
    let sent = mock.seen("/token").into_iter().filter_map(|sent| sent.form("client_assertion"));
    let secrets: Vec<String> = sent
        .chain(given.map(String::from))
        .chain([key])
        .chain(mock.sample.books().secrets.clone())
        .collect();
    assert!(secrets.len() > 35, "{}", secrets.len());
    for secret in secrets {
        assert!(!everything.contains(&secret), "{secret} was written down");
    }
}

#[test]
fn a_short_secret_is_hidden_in_each_form_that_a_provider_may_echo() {
    let home = Home::new();
    home.write("secret", "p@ss/w");
    let machine =
        ["--grant", "client-credentials", "--client-id", "x", "--client-secret-file", "secret"];
    let (mock, home) = Mock::added(home, &machine);
    mock.on("/token", |sent| {
        let echo = format!("p@ss/w p%40ss%2Fw {}", sent.header("authorization").unwrap());
        Act::json(400, json!({ "error": "unusual", "error_description": echo }))
    });
    assert_has(home.fails(&["token", "crm"], 1), "([hidden] [hidden] Basic [hidden])");
}

#[test]
fn a_token_is_described_by_its_type_lifetime_scope_and_whether_it_can_be_refreshed() {
    let (_mock, home) = Mock::added(Home::new(), &["--scope", "read"]);
    home.login(&["crm"]);
    let token = home.agent_api().post("/v1/token", json!({ "label": "crm" })).json();
    let expected = json!({
        "token_type": "Bearer",
        "grant": "code",
        "expires_at": string(&token["expires_at"]),
        "scopes": ["read"],
        "refreshable": true,
    });
    assert_eq!(home.slot("crm")["token"], expected);
}
