//! Floods, and a daemon that has no file descriptors left.

use std::{
    io::{Read, Write},
    net::TcpStream,
    os::unix::net::UnixStream,
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    thread,
};

use crate::harness::*;

const FEW: [&str; 1] = ["-n 128"];

/// Opens connections and keeps them, until one is refused. Also gives the refusal.
fn flood<S: Read + Write>(connect: impl Fn() -> S) -> (Vec<S>, String) {
    let mut held = Vec::new();
    for _ in 0..128 {
        let (mut stream, mut answer) = (connect(), [0; 4096]);
        let _ = stream.write_all(b"GET /v1/hello HTTP/1.1\r\nHost: gatepost\r\n\r\n");
        let length = stream.read(&mut answer).unwrap();
        let answer = String::from_utf8_lossy(&answer[..length]);
        if answer.contains("\"retryable\":true") {
            return (held, answer.into_owned());
        }
        held.push(stream);
    }
    panic!("no connection was refused");
}

fn connect(socket: &str) -> UnixStream {
    let stream = UnixStream::connect(socket).unwrap();
    stream.set_read_timeout(Some(DEADLINE)).unwrap();
    stream
}

#[test]
fn with_no_descriptors_left_what_runs_goes_on_and_the_rest_is_refused_until_there_are_some() {
    let home = Home::new();
    let policy = home.write("policy.toml", "max_mode = \"ask\"");
    let (mock, home) = Mock::signed_in(home.with("GATEPOST_POLICY", &policy));
    let running = Fixture::allowed(&home, "running", &[], &[]);
    Fixture::allowed(&home, "stopped", &[], &[]);
    let token = home.ok(&["token", "crm"]);
    home.ok(&["daemon", "stop"]);
    let _daemon = home.daemon_with_limits(&FEW);
    let mut agent = Agent::with_flags(&home, &["--prefix"]);
    let server = parse(&text_of(&agent.call("running_whoami", json!({}))))["pid"].take();

    let control = string(&home.json("status")["daemon"]["control_socket"]);
    let (mut held, refusal) = flood(|| connect(&control));
    assert_has(refusal, "503");
    assert_has(home.fails(&["token", "crm"], 5), "no file descriptors left");
    assert_has(text_of(&agent.call("stopped_echo", json!({}))), "ulimit -n");
    // This one has the policy file read again.
    held[0].write_all(b"GET /v1/status HTTP/1.1\r\nHost: gatepost\r\n\r\n").unwrap();
    assert_ne!(held[0].read(&mut [0; 64]).unwrap(), 0);
    assert_eq!(parse(&text_of(&agent.call("running_whoami", json!({}))))["pid"], server);

    drop(held);
    wait_until("the server to start", || text_of(&agent.call("stopped_echo", json!({}))) == "{}");
    assert!(mock.accepts(&home.renew("crm", &token).ok()));
    assert_eq!(running.living(), 1);
}

#[test]
fn a_flood_of_connections_leaves_room_for_the_owner_and_other_profiles() {
    let home = Home::new();
    let _daemon = home.daemon_with_limits(&FEW);
    home.ok(&["profile", "add", "other"]);
    let (socket, endpoint) = (home.socket_of("default"), home.ok(&["endpoint"]));
    let address = url::Url::parse(&endpoint).unwrap().socket_addrs(|| None).unwrap()[0];

    let (held, refusal) = flood(|| connect(&socket));
    assert_has(refusal, "429");
    assert_has(home.fails(&["tools"], 5), "connections");
    let _also_held = flood(|| TcpStream::connect(address).unwrap());
    Fixture::add(&home, "kit", &[], &[]);
    let call = home.start(&["call", "kit/echo", "--profile", "other"]);
    home.approve();
    call.finish().ok();

    drop(held);
    wait_until("room", || home.run(&["tools"]).code == Some(0));
}

#[test]
fn a_flood_on_the_redirect_port_takes_few_descriptors_and_the_sign_in_outlasts_it() {
    let home = Home::new();
    let _daemon = home.daemon_with_limits(&FEW);
    let (_mock, home) = Mock::added(home, &[]);
    let (login, consent) = home.begin_login(&["crm"]);
    let redirect = url::Url::parse(&query_of(&string(&consent["url"]))["redirect_uri"]).unwrap();
    let address = redirect.socket_addrs(|| None).unwrap()[0];
    let held = Vec::from_iter((0..120).map(|_| TcpStream::connect(address).unwrap()));
    Fixture::allowed(&home, "kit", &[], &[]);
    home.ok(&["call", "kit/echo"]);

    drop(held);
    Browser::default().sign_in(&string(&consent["url"]));
    login.finish().ok();
}

#[test]
fn a_flood_of_requests_holds_up_neither_the_owner_nor_another_profile() {
    let home = Home::new();
    Fixture::add(&home, "kit", &[], &[]);
    home.ok(&["profile", "add", "other"]);
    let (mut flooder, is_done) = (Agent::legacy(&home), AtomicBool::new(false));
    thread::scope(|scope| {
        scope.spawn(|| {
            for tag in (0..1_000_000).take_while(|_| !is_done.load(Relaxed)) {
                flooder.begin("echo", json!({ "tag": tag }));
            }
            assert!(is_done.load(Relaxed), "the others had to wait for the flood to end");
        });
        home.approvals(256);
        let call = home.start(&["call", "kit/echo", "--profile", "other"]);
        let waiting = home.approvals(257);
        let others = waiting.iter().find(|approval| approval["profile"] == "other").unwrap();
        home.ok(&["approve", &string(&others["id"])]);
        call.finish().ok();
        is_done.store(true, Relaxed);
    });
}

#[test]
fn the_usual_soft_limit_does_not_cap_the_sessions() {
    let home = Home::new();
    let _daemon = home.daemon_with_limits(&["-S -n 64"]);
    let socket = home.socket_of("default");
    let _held = Vec::from_iter((0..200).map(|_| connect(&socket)));
    home.ok(&["tools"]);
}
