//! One daemon per user, its files and its config.

use std::{
    collections::HashSet,
    fs,
    os::unix::{fs::PermissionsExt, net::UnixListener},
};

use rustix::process::Signal;

use crate::harness::*;

#[test]
fn twenty_clients_at_once_start_one_daemon_over_a_stale_socket() {
    let home = Home::new();
    fs::create_dir_all(home.path("gatepost/run")).unwrap();
    drop(UnixListener::bind(home.path("gatepost/run/control.sock")).unwrap());
    let clients: Vec<Running> = (0..20).map(|_| home.start(&["status", "--json"])).collect();
    let pid = |client: Running| parse(&client.finish().ok())["daemon"]["pid"].take();
    assert_eq!(clients.into_iter().map(pid).collect::<HashSet<_>>().len(), 1);

    let second = Running::start(&mut home.program(env!("CARGO_BIN_EXE_gatepostd"))).finish();
    assert_has(second.fails(1), "already running");
    home.ok(&["status"]);
}

#[test]
fn a_shell_with_only_home_finds_the_same_daemon_and_config() {
    let home = Home::new().without("GATEPOST_HOME");
    let (runtime, config) = (home.path("run"), home.path("dotfiles"));
    let home = home.with("XDG_RUNTIME_DIR", &runtime).with("XDG_CONFIG_HOME", &config);
    home.ok(&["add", "crm", "http://127.0.0.1:9", "--api"]);
    let bare = || {
        let mut command = home.command(&["status", "--json"]);
        parse(&Running::start(command.env_clear().env("HOME", home.path(""))).finish().ok())
    };
    assert_eq!(bare()["daemon"]["pid"], home.daemon_pid());
    home.ok(&["daemon", "stop"]);
    assert_eq!(bare()["slots"][0]["label"], "crm");
}

#[test]
fn a_home_too_long_for_a_socket_names_the_path_and_the_limit() {
    let home = Home::new();
    let long = home.path(&"d".repeat(120));
    let error = home.with("GATEPOST_HOME", &long).fails(&["status"], 1);
    assert_has(&error, &long);
    assert_has(&error, "the limit is 107");
}

#[test]
fn sigterm_withdraws_approvals_ends_servers_and_removes_the_sockets() {
    let home = Home::new();
    let daemon = Running::start(&mut home.program(env!("CARGO_BIN_EXE_gatepostd")));
    wait_until("the daemon", || daemon.stderr().contains("ready"));
    let kit = Fixture::add(&home, "kit", &[], &[]);
    let call = home.start(&["call", "kit/echo"]);
    home.approval();

    signal(daemon.pid(), Signal::TERM);
    assert_eq!(daemon.finish().ok(), "");
    call.finish().fails(1);
    assert_eq!((kit.calls(), kit.living()), (0, 0));
    assert!(!fs::exists(home.path("gatepost/run/control.sock")).unwrap());
}

#[test]
fn stop_and_a_given_socket_start_nothing() {
    let home = Home::new();
    let socket = home.path("gatepost/run/default/agent.sock");
    assert_has(home.run(&["daemon", "stop"]).stderr, "not running");
    let confined =
        |args: &[&str]| Running::start(home.command(args).env("GATEPOST_SOCKET", &socket)).finish();
    [&["tools"], &["status"]].into_iter().for_each(|args| drop(confined(args).fails(5)));
    assert!(!fs::exists(home.path("gatepost")).unwrap());

    let daemon = home.daemon_pid();
    confined(&["tools"]).ok();
    home.ok(&["daemon", "stop"]);
    assert!(!is_alive(daemon));
}

#[test]
fn only_the_owner_can_open_its_files() {
    let (_mock, home) = Mock::signed_in(Home::new());
    let mode = |name: &str| fs::metadata(home.path(name)).unwrap().permissions().mode() & 0o777;
    assert_eq!(["gatepost/run", "gatepost/run/default", "gatepost/state"].map(mode), [0o700; 3]);
    let files = [
        "config.toml",
        "state/store.db",
        "state/store.db-wal",
        "state/daemon.log",
        "run/control.sock",
        "../store.key",
    ];
    assert_eq!(files.map(|name| mode(&format!("gatepost/{name}"))), [0o600; 6]);
}

#[test]
fn commands_edit_the_config_and_keep_what_was_written_by_hand() {
    for (mark, line_end) in [("", "\n"), ("\u{feff}", "\r\n")] {
        let home = Home::new();
        let original =
            format!("{mark}# Mine.\n[apis.crm] # At work.\nurl = 'http://127.0.0.1:9'\n")
                .replace('\n', line_end);
        let real = home.write("dotfiles/gatepost.toml", &original);
        fs::create_dir(home.path("gatepost")).unwrap();
        std::os::unix::fs::symlink(&real, home.path("gatepost/config.toml")).unwrap();

        home.ok(&["add", "more", "http://127.0.0.1:9/more", "--api", "--scope", "read"]);
        assert_has(fs::read_to_string(&real).unwrap(), "[apis.more.oauth]");
        home.ok(&["remove", "more"]);
        assert_eq!(
            home.config().trim_start_matches('\u{feff}'),
            original.trim_start_matches('\u{feff}')
        );
    }
}

#[test]
fn a_bad_config_is_reported_with_its_line_and_the_last_good_one_stays() {
    let home = Home::new();
    home.ok(&["add", "crm", "http://127.0.0.1:9", "--api"]);
    for (mistake, cause) in [
        ("[servers.x]\ncomand = \"hush\"", "line 2: unknown field `comand`"),
        ("[servers.x]\nbearer = \"hush", "line 2"),
        ("[servers.x]\ncommand = \"a\"\nargs = \"hush\"", "line 3"),
        (
            "\n[servers.x]\nurl = \"http://example.test/?hush\"",
            "line 2: x: http://example.test is plain http",
        ),
    ] {
        home.write("gatepost/config.toml", mistake);
        let error = home.fails(&["reload"], 1);
        assert_has(&error, cause);
        assert_lacks(error, "hush");
        home.fails(&["add", "more", "--", "true"], 1);
        assert_has(&home.json("status")["daemon"]["config_error"], "line");
        assert_eq!((&*home.config(), &home.slot("crm")["state"]), (mistake, &json!("signed_out")));
    }
    home.write("gatepost/config.toml", "[apis.new]\nurl = \"http://127.0.0.1:9\"\n");
    signal(home.daemon_pid(), Signal::HUP);
    wait_until("the reload", || home.json("status")["slots"][0]["label"] == "new");
}

#[test]
fn the_event_stream_is_a_snapshot_and_then_changes() {
    let home = Home::new();
    Fixture::add(&home, "kit", &[], &[]);
    let call = home.start(&["call", "kit/echo"]);
    let (first, watch) = (home.approval(), home.start(&["watch", "--json"]));
    wait_until("the snapshot", || watch.stdout().ends_with('\n'));
    let socket = home.socket_of("default");
    let mut outsider = gatepost_client::Agent::at(socket).events(None).unwrap();
    assert_lacks(format!("{:?}", outsider.next().unwrap()), &first);

    home.approve();
    call.finish().ok();
    home.ok(&["daemon", "stop"]);
    wait_until("the end", || watch.stderr().contains("has stopped"));
    let events: Vec<Value> = watch.stdout().lines().map(parse).collect();
    assert_eq!(events[0]["snapshot"]["approvals"][0]["id"], first);
    assert_eq!(
        events[1],
        json!({ "approval_closed": { "id": first, "outcome": "approved", "cause": null } })
    );
    assert_lacks(format!("{:?}", outsider.collect::<Vec<_>>()), &first);
}

#[test]
fn each_socket_says_what_it_offers() {
    let home = Home::new();
    let [agent, owner] =
        [home.agent_api(), home.control_api()].map(|api| api.get("/v1/hello").json());
    assert_eq!(
        (&agent["profile"], &agent["version"]),
        (&json!("default"), &json!(env!("CARGO_PKG_VERSION")))
    );
    assert_lacks(&agent["capabilities"], "approvals");
    assert_has(&owner["capabilities"], "approvals");
}

#[test]
fn a_store_from_a_newer_release_is_refused_untouched() {
    let (_mock, home) = Mock::signed_in(Home::new());
    home.ok(&["daemon", "stop"]);
    let path = home.path("gatepost/state/store.db");
    rusqlite::Connection::open(&path).unwrap().pragma_update(None, "user_version", 1000).unwrap();
    let before = fs::read(&path).unwrap();
    assert_has(home.fails(&["token", "crm"], 1), "from a newer Gatepost");
    assert_eq!(fs::read(&path).unwrap(), before);
}
