//! The daemon under a service manager.

use std::{
    fs,
    os::unix::{fs::PermissionsExt, net::UnixDatagram},
    path::Path,
};

use crate::harness::*;

const SERVICE: &str = ".config/systemd/user/gatepost.service";
const SOCKET: &str = ".config/systemd/user/gatepost.socket";
const PROXY: &str = r#"http://me:50%"<&>\{program}@127.0.0.1:1"#;

/// A user's own systemd does not run in a container, so this stands in for the way to it.
fn with_manager(home: Home, systemctl: &str) -> Home {
    let record = format!("#!/bin/sh\necho \"$*\" >> \"$HOME/asked\"\n{systemctl}");
    for (name, script) in [("systemctl", &*record), ("loginctl", "#!/bin/sh\necho no")] {
        home.write_program(&format!("manager/{name}"), script);
    }
    let path = format!("{}:{}", home.path("manager"), home.env["PATH"]);
    home.with("PATH", &path)
}

fn verify(home: &Home, units: &[String]) -> String {
    let mut analyze = home.program("systemd-analyze");
    analyze.env("XDG_RUNTIME_DIR", home.path("")).args([
        "--user",
        "verify",
        "--recursive-errors=no",
    ]);
    let verified = Running::start(analyze.args(units)).finish();
    format!("{:?} {}{}", verified.code, verified.stdout, verified.stderr)
}

#[test]
#[cfg_attr(not(feature = "_components"), ignore = "needs systemd")]
fn the_units_pass_systemds_check_and_stay_when_no_manager_answers() {
    let home = Home::new().with("https_proxy", PROXY).with("SSL_CERT_FILE", "my certificates.pem");
    let home = with_manager(home, "echo no bus >&2; exit 1");
    let installed = home.run(&["daemon", "install"]);
    assert_has(&installed.stderr, "not running: systemctl says: no bus");
    assert_has(&installed.stderr, "loginctl enable-linger");
    installed.ok();
    let units = [SERVICE, SOCKET].map(|unit| home.path(unit));
    assert_eq!(verify(&home, &units), "Some(0) ");
    let service = fs::read_to_string(&units[0]).unwrap();
    assert_has(&service, r#"Environment="https_proxy=http://me:50%%\"<&>\\{program}@127.0.0.1:1""#);
    assert_has(&service, &format!("SSL_CERT_FILE={}", home.path("my certificates.pem")));
    assert_eq!(fs::metadata(&units[0]).unwrap().permissions().mode() & 0o077, 0);

    home.write(SERVICE, service.replace("gatepostd", "missing"));
    assert_has(verify(&home, &units), "Some(1) ");
    home.ok(&["status"]);
    home.ok(&["daemon", "uninstall"]);
    assert!(!units.iter().any(|unit| Path::new(unit).exists()));
}

#[test]
#[cfg_attr(not(feature = "_components"), ignore = "needs systemd")]
fn a_call_starts_the_daemon_by_its_socket_and_it_reports_readiness() {
    let home = with_manager(Home::new(), "exit 1");
    Fixture::allowed(&home, "kit", &[], &[]);
    home.ok(&["daemon", "install"]);
    home.ok(&["daemon", "stop"]);
    let unit = fs::read_to_string(home.path(SOCKET)).unwrap();
    let sockets: Vec<&str> =
        unit.lines().filter_map(|line| line.strip_prefix("ListenStream=")).collect();
    let manager = UnixDatagram::bind(home.path("notify")).unwrap();
    manager.set_nonblocking(true).unwrap();

    let mut activate = home.program("systemd-socket-activate");
    activate.args(sockets.iter().map(|socket| format!("--listen={socket}")));
    activate.args(home.env.keys().map(|name| format!("--setenv={name}")));
    activate.arg(format!("--setenv=NOTIFY_SOCKET={}", home.path("notify")));
    let activated = Running::start(activate.arg("gatepostd"));
    wait_until("both sockets", || activated.stderr().matches("Listening on").count() == 2);

    let seen = parse(&home.ok(&["call", "kit/whoami"]));
    assert_eq!(home.daemon_pid(), activated.pid());
    assert_lacks(&seen["env"], "LISTEN_");
    assert_lacks(
        fs::read_link(format!("/proc/{}/fd/3", seen["pid"])).unwrap_or_default().display(),
        "socket:",
    );
    let mut message = [0; 64];
    let length = wait_for("readiness", || manager.recv(&mut message).ok());
    assert_has(String::from_utf8_lossy(&message[..length]), "READY=1");
    home.ok(&["daemon", "stop"]);
    activated.finish().ok();
    // They are the manager's, which starts the next daemon by them.
    assert!(sockets.iter().all(|socket| Path::new(socket).exists()));
}

#[test]
fn once_installed_the_manager_starts_the_daemon_and_undo_removes_the_service() {
    let home = with_manager(Home::new(), r#"[ "$2" != start ] || gatepostd --background"#);
    let starts = || {
        fs::read_to_string(home.path("asked"))
            .unwrap()
            .matches("--user start gatepost.service")
            .count()
    };
    assert_has(home.run(&["setup", "--yes", "--service"]).stderr, "The service is running");
    home.ok(&["daemon", "stop"]);
    assert_eq!(starts(), 1);
    home.ok(&["status"]);
    assert_eq!(starts(), 2);

    home.ok(&["setup", "--undo"]);
    assert!(!Path::new(&home.path(SERVICE)).exists());
    home.ok(&["daemon", "stop"]);
    home.ok(&["status"]);
    assert_eq!(starts(), 2);
}

#[test]
#[cfg_attr(not(feature = "_components"), ignore = "needs Python")]
fn the_launchd_agent_and_the_logon_task_parse_with_their_values_whole() {
    let home = Home::new().with("https_proxy", PROXY);
    let read = |manager: &str, script: &str| {
        let mut python = Running::start(home.program("python3").args(["-c", script]));
        python.feed(&home.ok(&["daemon", "install", "--dry-run", "--manager", manager]));
        python.finish().ok()
    };
    let agent = parse(&read(
        "launchd",
        "import json, plistlib, sys; print(json.dumps(plistlib.loads(sys.stdin.buffer.read())))",
    ));
    assert_eq!(agent["EnvironmentVariables"]["https_proxy"], PROXY);
    assert_eq!(agent["ProgramArguments"][0], env!("CARGO_BIN_EXE_gatepostd"));
    let arguments = "import sys, xml.etree.ElementTree as tree; print(tree.fromstring(sys.stdin.read()).findtext('.//{*}Arguments'))";
    assert_has(
        read("logon-task", arguments),
        &format!("--env \"https_proxy={}\"", PROXY.replace('"', "\\\"")),
    );
    assert!(!Path::new(&home.path("Library")).exists());
}

#[test]
fn another_home_cannot_uninstall_the_users_service() {
    let home = Home::new();
    home.ok(&["daemon", "install"]);
    let mut elsewhere = home.command(&["daemon", "uninstall"]);
    let refused = Running::start(elsewhere.env("GATEPOST_HOME", home.path("other"))).finish();
    assert_has(refused.fails(1), "another GATEPOST_HOME");
    assert_has(home.run(&["daemon", "uninstall"]).stderr, "is removed");
}
