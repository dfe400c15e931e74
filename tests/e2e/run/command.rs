//! What the command gets and gives: its streams, its variables and its exit code.

use rustix::process::Signal;

use super::*;

#[test]
fn the_command_has_its_streams_and_its_exit_code_and_gatepost_adds_nothing() {
    let home = with_project(Home::new());
    let mut running = start_inside(&home, &[], "cat; echo complaint >&2; exit 7");
    running.feed("given");
    let Finished { code, stdout, stderr } = running.finish();
    assert_eq!((code, &*stdout, &*stderr), (Some(7), "given", "complaint\n"));
    assert_eq!(inside(&home, &[], "kill -TERM $$").code, Some(143));

    home.write("project/notes", "");
    for (program, code) in [("no-such-program", 127), ("./notes", 126)] {
        let mut command = home.command(&["run", program, "--its-flag"]);
        assert_has(
            Running::start(command.current_dir(home.path("project"))).finish().fails(code),
            program,
        );
    }
    assert_eq!(std::fs::read_dir(home.path("gatepost/state/runs")).unwrap().count(), 0);
}

#[test]
fn a_signal_reaches_the_command_and_one_that_it_sends_to_its_group_stays_inside() {
    let home = with_project(Home::new());
    let mut running = start_inside(&home, &[], "trap 'exit 3' TERM; echo ready; sleep 90 & wait");
    running.first_line();
    signal(running.pid(), Signal::TERM);
    assert_eq!(running.finish().code, Some(3));

    let mut script = home.program("setsid");
    script.args(["-w", "sh", "-c", "gatepost run -- sh -c 'kill -KILL 0'; echo survived $?"]);
    assert_eq!(
        Running::start(script.current_dir(home.path("project"))).finish().ok(),
        "survived 137"
    );
}

#[test]
fn only_harmless_and_named_variables_go_inside_and_no_value_reaches_the_daemons_files() {
    let home = with_project(Home::new()).with("LANG", "C.UTF-8");
    home.ok(&["daemon", "start"]);
    let home = home.with("KEY", "hunter-01").with("NAMED", "hunter-02");
    let flags = ["--env", "NAMED", "--env", "GIVEN=a=b", "--env", "ABSENT"];
    let mut running =
        start_inside(&home, &flags, "env; cat /proc/*/environ; echo; echo end; read line");
    wait_until("the variables", || running.stdout().ends_with("end\n"));
    let found =
        Running::start(home.program("grep").args(["-rlD", "skip", "hunter", "gatepost"])).finish();
    assert_eq!((found.code, &*found.stdout), (Some(1), ""));
    running.feed("\n");
    let Finished { stdout, stderr, .. } = running.finish();
    ["LANG=C.UTF-8", "NAMED=hunter-02", "GIVEN=a=b"].iter().for_each(|it| assert_has(&stdout, it));
    ["hunter-01", "DBUS_", "GATEPOST_KEY_FILE"].iter().for_each(|it| assert_lacks(&stdout, it));
    assert_has(stderr, "ABSENT");
}

#[test]
fn a_command_that_fails_for_want_of_a_file_is_told_the_flag() {
    let home = with_project(Home::new());
    let file = home.write("notes/a", "noted");
    let cat = |flags: &[&str]| {
        let mut command = home.command(&[&["run"], flags, &["--", "cat", &file]].concat());
        Running::start(command.current_dir(home.path("project"))).finish()
    };
    assert_has(cat(&[]).stderr, &format!("--read {file}"));
    assert_eq!(cat(&["--read", &file]).ok(), "noted");
}

#[test]
fn what_is_written_beside_the_project_is_named_with_the_place_where_it_is() {
    let home = with_project(Home::new());
    let said = inside(&home, &[], "mkdir ../feature ../.cache && echo work > ../feature/a").stderr;
    let [line] = &Vec::from_iter(said.lines())[..] else { panic!("{said}") };
    let kept = line.rsplit(' ').next().unwrap();
    assert_eq!(std::fs::read_to_string(format!("{kept}/a")).unwrap(), "work\n");
    assert_eq!(inside(&home, &[], "test -e ../feature/a").stderr, "");
}

#[test]
fn where_no_sandbox_can_be_made_the_command_does_not_start() {
    let home = with_project(Home::new());
    home.ok(&["daemon", "start"]);
    let mut limited = home.program("bwrap");
    limited.args(["--unshare-user", "--disable-userns", "--dev-bind", "/", "/"]);
    limited.args(["gatepost", "run", "--", "touch", "ran"]).current_dir(home.path("project"));
    assert_has(Running::start(&mut limited).finish().fails(1), "could not be enforced");
    assert!(!std::path::Path::new(&home.path("project/ran")).exists());
}

#[test]
fn a_slip_in_a_flag_is_refused_before_anything_starts() {
    let home = with_project(Home::new());
    let taken = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let port = taken.local_addr().unwrap().port().to_string();
    for flags in
        [["--net", "https://a.test/"], ["--read", "absent"], ["--env", "$A"], ["--port", &port]]
    {
        inside(&home, &flags, "touch ran").fails(2);
    }
    inside(&home, &["--profile", "nobody"], "touch ran").fails(1);
    assert_eq!(std::fs::read_dir(home.path("project")).unwrap().count(), 0);
}
