//! The command at a terminal, under a shell with job control.

use super::*;

/// An interactive bash that controls its terminal.
pub fn shell(home: &Home) -> Terminal {
    let mut bash = home.program("setsid");
    bash.args(["--ctty", "bash", "--norc", "-i"])
        .env("PS1", "outer$ ")
        .current_dir(home.path("project"));
    let terminal = Terminal::start(bash);
    terminal.shows("outer$ ");
    terminal
}

#[test]
fn the_command_has_the_terminal_with_its_size_and_its_keys() {
    let home = with_project(Home::new());
    let script = "trap 'stty size' WINCH; trap 'echo interrupted; exit 4' INT; stty size; while :; do sleep 0.05; done";
    home.write("project/job", script);
    let mut terminal = shell(&home);
    terminal.enter("gatepost run -- sh job; echo code $?");
    terminal.shows("30 110");
    terminal.resize(20, 90);
    terminal.shows("20 90");
    terminal.press("\x03");
    assert_has(terminal.shows("code 4"), "interrupted");
}

#[test]
fn ctrl_z_stops_the_job_and_fg_gives_the_terminal_back() {
    let home = with_project(Home::new());
    home.write("project/job", "echo ready; read line; echo got $line");
    let mut terminal = shell(&home);
    terminal.enter("gatepost run -- sh job");
    terminal.shows("ready");
    terminal.press("\x1a");
    terminal.shows("Stopped");
    terminal.enter("fg; echo code $?");
    wait_until("the job to go on", || terminal.shows("").matches("sh job").count() == 3);
    terminal.enter("more");
    assert_has(terminal.shows("code 0"), "got more");
}

#[test]
fn a_shell_inside_has_job_control_and_a_pipeline_gets_the_terminal_when_it_reads() {
    let home = with_project(Home::new());
    let mut terminal = shell(&home);
    terminal.enter("gatepost run --env PS1='in''ner$ ' -- bash --norc -i; echo code $?");
    terminal.shows("inner$ ");
    terminal.enter("sh -c 'echo sleep$0; exec sleep 90' ing");
    terminal.shows("sleeping");
    terminal.press("\x03");
    wait_until("the prompt", || terminal.shows("").matches("inner$ ").count() == 2);
    terminal.enter("exit 5");
    assert_lacks(terminal.shows("code 5"), "job control");

    terminal.enter("gatepost run -- sh -c 'echo wait$0 >&2; head -n 1' ing | tr a-z A-Z");
    terminal.shows("waiting");
    terminal.enter("typed");
    terminal.shows("TYPED");
}

#[test]
fn ctrl_c_ends_a_loop_of_runs_and_the_terminal_gets_its_modes_back() {
    let home = with_project(Home::new());
    home.write(
        "project/loop",
        "for n in 1 2; do gatepost run -- sh -c \"stty -echo; echo round $n; exec sleep 90\"; done",
    );
    let mut terminal = shell(&home);
    terminal.enter("bash loop");
    terminal.shows("round 1");
    terminal.press("\x03");
    wait_until("the prompt", || terminal.shows("").matches("outer$ ").count() == 2);
    terminal.enter("stty -a | grep -o ' echo '; echo done$?");
    assert_lacks(terminal.shows("done0"), "round 2");
}

#[test]
fn the_terminal_says_which_host_the_command_waits_for() {
    let (home, (_site, host)) = (with_project(Home::new()), site());
    let mut terminal = shell(&home);
    terminal.enter(&format!("gatepost run -- curl -s {host}"));
    terminal.shows(&format!("{host} waits"));
    home.approve();
    terminal.shows("reached");
}

#[test]
fn the_command_cannot_type_into_the_terminal() {
    let home = with_project(Home::new());
    let script = "import fcntl, termios\ntry: fcntl.ioctl(0, termios.TIOCSTI, b'#'); print('typed')\nexcept OSError: print('refused')";
    home.write("project/type.py", script);
    let mut terminal = shell(&home);
    terminal.enter("gatepost run -- /usr/bin/python3 type.py; echo code $?");
    assert_has(terminal.shows("code 0"), "refused");
}
