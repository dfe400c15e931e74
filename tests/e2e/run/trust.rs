//! Whom the programs of a run trust.

use super::*;

/// Each prints the status of the answer to `$URL`, after a handshake that its own library has verified.
fn verifiers() -> [String; 5] {
    let strict = "import http.client, os, ssl, urllib.request as it; own = ssl.create_default_context(); \
                  own.verify_flags |= ssl.VERIFY_X509_STRICT; it.urlopen(os.environ[\"URL\"], context=own)";
    [
        format!("/usr/bin/python3 -c '{strict}'"),
        "wget -t1 -O- $URL".to_owned(),
        "GH_TOKEN=a gh api $URL".to_owned(),
        "node -e 'fetch(process.env.URL).then((it) => console.log(it.status))'".to_owned(),
        format!("java {} $URL", fixture_file("Client.java")),
    ]
}

#[test]
fn strict_verifiers_take_the_certificate_of_a_name_of_an_address_and_of_the_loopback() {
    for host in ["api.test", "127.0.0.2:4443", "localhost:4443"] {
        let home = with_project(Home::new());
        let url = format!("https://{host}/v1");
        add_blocked_api(&home, "shop", &url, &[]);
        let flags = ["--read", &source_file("tests"), "--env", &format!("URL={url}/a")];
        for client in verifiers() {
            let ended = inside(&home, &flags, &format!("{client} 2>&1"));
            assert!(ended.stdout.contains("403"), "{host}: {client}: {ended:?}");
            assert_has(ended.stderr, "Refused: shop/GET:");
        }
    }
}

#[test]
fn a_program_with_no_variables_trusts_the_run_and_nothing_outside_does() {
    let home = with_project(Home::new());
    let system = "/etc/ssl/certs/ca-certificates.crt";
    let before = std::fs::read_to_string(system).unwrap();
    let own = format!("echo ${{SSL_CERT_FILE:-none}}; cat {system}");
    assert!(inside(&home, &[], &own).ok() == format!("none\n{}", before.trim()));

    add_blocked_api(&home, "shop", "https://api.test", &[]);
    let script = "env -i curl -sS -o /dev/null -w '%{http_code}' https://api.test/";
    assert_eq!(inside(&home, &[], script).ok(), "403");
    assert!(inside(&home, &[], "cat $SSL_CERT_FILE").ok().starts_with(&before));
    assert!(std::fs::read_to_string(system).unwrap() == before);

    let count = "keytool -list -cacerts -storepass changeit 2>/dev/null | grep -c trustedCertEntry";
    let outside = Running::start(home.program("sh").args(["-c", count])).finish().ok();
    let expected = outside.parse::<usize>().unwrap() + 1;
    assert_eq!(inside(&home, &[], count).ok(), expected.to_string());
}

#[test]
fn a_closed_tunnel_is_verified_by_the_authorities_that_the_person_names_and_by_no_others() {
    let mut home = with_project(Home::new());
    let https = Https::start(&mut home);
    add_blocked_api(&home, "shop", "https://api.test", &[]);
    let host = format!("localhost:{}", https.port);
    let script = format!(
        "curl -sS https://{host}/ && curl -sS https://api.test/ -o /dev/null -w ' %{{http_code}}'"
    );
    let named = format!("SSL_CERT_FILE={}", https.authority);
    for kind in BOTH_KINDS {
        let flags = [kind, &["--net", &host]].concat();
        assert_eq!(inside(&home, &flags, &script).code, Some(60));
        let flags = [&flags[..], &["--env", &named]].concat();
        assert_eq!(inside(&home, &flags, &script).ok(), "open to all 403");
    }
}

#[test]
fn no_key_is_on_the_disk_and_the_certificate_outlives_the_daemon() {
    for kind in BOTH_KINDS {
        let home = with_project(Home::new());
        add_blocked_api(&home, "shop", "https://api.test", &[]);
        let script = "echo started; read line; env | grep PRIVATE
            until curl -s -o /dev/null https://api.test/; do sleep 0.1; done; echo verified";
        let mut running = start_inside(&home, kind, script);
        running.first_line();
        let holders = |text: &str| {
            let mut grep = home.program("grep");
            Running::start(grep.args(["-rlF", text, &home.path("gatepost")])).finish().stdout
        };
        assert_eq!(holders("PRIVATE KEY"), "");
        assert_ne!(holders("BEGIN CERTIFICATE"), "");
        home.kill_daemon();
        assert_eq!(running.finish().ok(), "started\nverified");
        assert_eq!(holders("BEGIN CERTIFICATE"), "");
    }
}
