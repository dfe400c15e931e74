//! A run beside a daemon that stops, and a run that is killed.

use rustix::process::Signal;

use super::*;

#[test]
fn a_run_starts_a_killed_daemon_again_and_keeps_its_grants_and_its_profile() {
    let (home, (_site, host)) = (with_project(Home::new()), site());
    Fixture::add(&home, "kit", &[], &[]);
    home.ok(&["profile", "add", "night", "--unattended"]);
    home.ok(&["allow", "kit/echo", "--profile", "night"]);
    let script = format!(
        "echo started; read line; until gatepost call kit/echo 2>/dev/null; do sleep 0.05; done; \
         curl -sSf http://{host}/; echo {{}} > .mcp.json"
    );
    let mut running = start_inside(&home, &["--profile", "night", "--net", &host], &script);
    running.first_line();
    home.kill_daemon();
    let finished = running.finish();
    assert_has(&finished.stderr, ".mcp.json");
    assert_eq!(finished.ok(), "started\n{}\nreached");
    assert_eq!(std::fs::read_dir(home.path("project")).unwrap().count(), 0);
}

#[test]
fn all_inside_ends_with_the_command_and_with_a_run_that_is_killed() {
    let home = with_project(Home::new());
    // The output stays open for as long as any process inside lives.
    let stubborn = "setsid sh -c 'trap \"\" TERM HUP; echo started; touch ready; exec sleep 900' &";
    inside(&home, &[], &format!("{stubborn} until test -e ready; do sleep 0.01; done")).ok();
    let mut running = start_inside(&home, &[], &format!("{stubborn} sleep 900"));
    running.first_line();
    signal(running.pid(), Signal::KILL);
    running.finish();
    wait_until("the run to be finished", || {
        std::fs::read_dir(home.path("gatepost/state/runs")).unwrap().count() == 0
    });
}

#[test]
fn what_a_killed_run_planted_is_set_aside_and_named_even_if_the_daemon_was_killed_too() {
    let home = with_project(Home::new());
    let mut running = start_inside(
        &home,
        &[],
        "echo started; read line; echo {} > .mcp.json; echo planted; sleep 900",
    );
    running.first_line();
    // A run that is stopped cannot start the daemon again.
    signal(running.pid(), Signal::STOP);
    home.kill_daemon();
    running.feed("\n");
    wait_until("the file", || running.stdout().contains("planted"));
    signal(running.pid(), Signal::KILL);
    running.finish();

    let planted = home.path("project/.mcp.json");
    assert_eq!(home.read("project/.mcp.json"), "{}\n");
    wait_until("the entry", || {
        home.audit(&[]).iter().any(|it| it["detail"].to_string().contains(&planted))
    });
    assert!(!std::path::Path::new(&planted).exists());
    wait_until("the next run to tell", || inside(&home, &[], "true").stderr.contains(&planted));
    assert_eq!(inside(&home, &[], "true").stderr, "");
}
