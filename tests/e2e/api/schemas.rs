//! Schemathesis, making requests of every shape from the OpenAPI documents.

use tokio::net::{TcpListener, UnixStream};

use crate::harness::*;

const CHECKS: &str = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance";

/// The daemon will be told to run random programs and reach random URLs, so it is shut in.
fn shut_in(home: &Home) -> Running {
    let (own, private) = (home.path(""), ["--dev", "/dev", "--unshare-net", "--die-with-parent"]);
    home.daemon_under(
        &[&["bwrap", "--ro-bind", "/", "/", "--bind", &own, &own], &private[..]].concat(),
    )
}

/// Schemathesis speaks only TCP.
fn on_a_port(socket: String) -> String {
    block_on(async {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        tokio::spawn(async move {
            while let Ok((mut near, _)) = listener.accept().await {
                let _ = near.set_nodelay(true);
                let Ok(mut far) = UnixStream::connect(&socket).await else { continue };
                tokio::spawn(
                    async move { tokio::io::copy_bidirectional(&mut near, &mut far).await },
                );
            }
        });
        url
    })
}

/// `left_out` never end, or end the daemon. The replay of the recording checks their answers.
fn search(document: &str, left_out: &[&str], socket: impl Fn(&Home) -> String) {
    let home = Home::new();
    let _daemon = shut_in(&home);
    Fixture::add(&home, "kit", &[], &[]);
    home.ok(&["add", "crm", "http://127.0.0.1:9", "--api", "--bearer", "fixed"]);
    home.ok(&["profile", "set", "default", "--unattended", "--forward"]);

    let mut schemathesis = home.program(&component("python/bin/schemathesis"));
    schemathesis.args(["--config-file", &fixture_file("schemathesis.toml"), "run"]);
    schemathesis.arg(source_file(&format!("docs/openapi/{document}.json")));
    schemathesis.args(["--url", &on_a_port(socket(&home)), "--checks", CHECKS]);
    schemathesis.args(["--max-examples", &rounds(8, 200).to_string()]);
    schemathesis.args(["--seed", &seeded().u32(..).to_string()]);
    schemathesis.args(left_out.iter().flat_map(|id| ["--exclude-operation-id", id]));
    let ran = schemathesis.output().unwrap();
    let report = String::from_utf8_lossy(&ran.stdout);
    assert!(ran.status.success(), "{report}{}", String::from_utf8_lossy(&ran.stderr));
    println!("{report}");
}

#[test]
fn no_request_on_an_agent_socket_gets_a_5xx_or_an_answer_off_its_schema() {
    search("agent", &["events", "mcp"], |home| home.socket_of("default"));
}

#[test]
fn no_request_on_the_control_socket_gets_a_5xx_or_an_answer_off_its_schema() {
    let left_out = ["events", "follow_audit", "stop"];
    search("control", &left_out, |home| home.path("gatepost/run/control.sock"));
}
