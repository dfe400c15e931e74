//! `gatepost run --no-sandbox`: its port, its profile, and what its command keeps.

use std::net::TcpStream;

use rustix::process::Signal;

use super::{terminal::shell, *};

const UNCONFINED: [&str; 1] = ["--no-sandbox"];

#[test]
fn the_command_keeps_all_that_the_person_has_and_is_told_so() {
    let home = with_project(Home::new()).with("OWN", "kept").with("NO_PROXY", "*");
    home.write("private", "read");
    // No bubblewrap is on this path.
    let script = "read -r text < ~/private; echo $OWN $text ${NO_PROXY%:*} $NODE_USE_ENV_PROXY; echo {} > .mcp.json; exit 7";
    let mut command =
        home.command(&["run", "--no-sandbox", "--port", "1", "--", "/bin/sh", "-c", script]);
    let ended =
        Running::start(command.env("PATH", "/none").current_dir(home.path("project"))).finish();
    assert_eq!((ended.code, ended.stdout.trim()), (Some(7), "kept read 127.0.0.1 1"));
    assert_has(&ended.stderr, "confines nothing");
    assert_has(&ended.stderr, "nothing to grant");
    assert_eq!(home.read("project/.mcp.json"), "{}\n");
    assert_eq!(home.run(&["run", "--no-sandbox", "--", "no-such-program"]).code, Some(127));
}

#[test]
fn gatepost_inside_acts_as_the_profile_and_gets_neither_a_token_nor_the_owners_commands() {
    let home = with_project(Home::new());
    Fixture::add(&home, "kit", &[], &[]);
    home.ok(&["add", "shop", "https://api.test", "--api", "--bearer", "token", "--export"]);
    home.ok(&["profile", "add", "night", "--unattended"]);
    home.ok(&["allow", "kit/echo", "--profile", "night"]);
    let flags = ["--no-sandbox", "--profile", "night"];
    assert_eq!(inside(&home, &flags, "gatepost call kit/echo --profile default").ok(), "{}");
    for command in ["gatepost token shop", "gatepost allow 'kit/*'"] {
        let ended = inside(&home, &flags, command);
        assert_ne!(ended.code, Some(0));
        assert_has(ended.stderr, "inside gatepost run");
    }
}

#[test]
fn a_host_is_reached_unasked_unless_a_rule_covers_it() {
    let (home, (_site, host)) = (with_project(Home::new()), site());
    let script = format!("curl -sSf http://{host}/ && curl -sSf --proxytunnel http://{host}/");
    assert_eq!(inside(&home, &UNCONFINED, &script).ok(), "reachedreached");
    home.ok(&["block", &format!("host/connect:{host}")]);
    let refused = inside(&home, &UNCONFINED, &script);
    assert_eq!(refused.code, Some(22));
    assert_has(refused.stderr, "A block refused the connection");
}

#[test]
fn an_api_gets_its_credential_and_never_the_ports_password() {
    let (home, (site, host)) = (with_project(Home::new()), site());
    home.ok(&["add", "shop", &site.url(""), "--api", "--bearer", "real"]);
    assert_eq!(inside(&home, &UNCONFINED, &format!("curl -sSf http://{host}/")).ok(), "reached");
    let seen = site.seen("/").pop().unwrap();
    assert_eq!(seen.header("authorization"), Some("Bearer real"));
    assert_eq!(seen.header("proxy-authorization"), None);
}

#[test]
fn the_port_serves_only_its_own_run_outlives_the_daemon_and_closes_at_the_end() {
    let (home, (_site, host)) = (with_project(Home::new()), site());
    let start = || {
        let mut running = start_inside(&home, &UNCONFINED, "echo $HTTPS_PROXY; read line; true");
        (url::Url::parse(&running.first_line()).unwrap(), running)
    };
    let ((own, running), (other, _other)) = (start(), start());
    let address = format!("127.0.0.1:{}", own.port().unwrap());
    let status = |password: Option<&str>| {
        let login = password.map(|it| format!("gatepost:{it}@")).unwrap_or_default();
        let mut curl = home.program("curl");
        curl.args(["-s", "-o", "/dev/null", "-w", "%{http_code}", "--noproxy", ""]);
        curl.args(["-x", &format!("http://{login}{address}"), &format!("http://{host}/")]);
        Running::start(&mut curl).finish().stdout
    };
    assert_eq!([None, other.password(), own.password()].map(status), ["407", "407", "200"]);
    let mut grep = home.program("grep");
    grep.args(["-rlF", own.password().unwrap(), &home.path("gatepost")]);
    assert_eq!(Running::start(&mut grep).finish().code, Some(1));

    let mut silent = Vec::from_iter((0..300).map(|_| TcpStream::connect(&address).unwrap()));
    assert_eq!(status(own.password()), "200");
    assert_eq!(std::io::Read::read(&mut silent[0], &mut [0]).unwrap(), 0);

    home.kill_daemon();
    wait_until("the port to open again", || status(own.password()) == "200");
    running.finish().ok();
    wait_until("the port to close", || TcpStream::connect(&address).is_err());
}

#[test]
fn a_signal_is_passed_on_and_gives_the_exit_code() {
    let home = with_project(Home::new());
    for (sent, code) in [(Signal::TERM, 143), (Signal::INT, 130)] {
        let mut running = start_inside(&home, &UNCONFINED, "echo started; exec sleep 900");
        running.first_line();
        signal(running.pid(), sent);
        assert_eq!(running.finish().code, Some(code));
    }
}

#[test]
fn the_command_ignores_a_signal_that_was_ignored_when_the_run_began() {
    let home = with_project(Home::new());
    let script = "trap '' HUP; gatepost run --no-sandbox -- sh -c 'kill -HUP $$; echo alive'";
    let mut shell = home.program("sh");
    shell.args(["-c", script]).current_dir(home.path("project"));
    assert_eq!(Running::start(&mut shell).finish().ok(), "alive");
}

#[test]
fn ctrl_z_stops_the_job_and_ctrl_c_reaches_the_command_and_leaves_it_its_proxy() {
    let (home, (_site, host)) = (with_project(Home::new()), site());
    let job = format!(
        "trap 'curl -s http://{host}/; exit 4' INT; echo ready; read line; echo got $line; read line"
    );
    home.write("project/job", job);
    let mut terminal = shell(&home);
    terminal.enter("gatepost run --no-sandbox -- sh job");
    terminal.shows("ready");
    terminal.press("\x1a");
    terminal.shows("Stopped");
    terminal.enter("fg; echo code $?");
    wait_until("the job to go on", || terminal.shows("").matches("sh job").count() == 3);
    terminal.enter("more");
    terminal.shows("got more");
    terminal.press("\x03");
    assert_has(terminal.shows("code 4"), "reached");
}
