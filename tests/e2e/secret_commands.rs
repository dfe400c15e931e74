//! Secrets that a password manager prints when they are needed.

use std::fs;

use crate::harness::*;

const KEY: &str = "first-value-of-the-key";

fn with_api(home: &Home, command: &[&str]) {
    home.ok(&[&["secret", "set", "crm"], command].concat());
    home.run(&[
        "add",
        "crm",
        "http://127.0.0.1:9/api",
        "--api",
        "--export",
        "--bearer",
        "${secret:crm}",
    ]);
}

#[test]
#[cfg_attr(not(feature = "_components"), ignore = "needs pass and GnuPG")]
fn the_real_pass_gives_a_secret_each_time_and_gatepost_keeps_none() {
    let home = Home::new();
    // The daemon starts without the variables that say where the manager's files are.
    home.ok(&["daemon", "start"]);
    let (keys, store) = (home.path("keys"), home.path("vault"));
    let home = home.with("GNUPGHOME", &keys).with("PASSWORD_STORE_DIR", &store);
    let shell =
        |script: &str| Running::start(home.program("sh").args(["-ec", script])).finish().ok();
    shell(
        "mkdir -m 700 keys; gpg -q --batch --passphrase '' --quick-generate-key test future-default; pass init test",
    );
    let _agent = StopsAgent(&home);
    shell(&format!("printf '{KEY}\\nuser: me\\n' | pass insert --multiline work/crm"));

    with_api(&home, &["--", "pass", "show", "work/crm"]);
    assert_eq!(home.ok(&["token", "crm"]), KEY);
    Fixture::allowed(&home, "kit", &["--env", "KEY=${secret:crm}"], &[]);
    let variables = parse(&home.ok(&["call", "kit/whoami"]))["env"].take();
    assert_eq!((&variables["KEY"], &variables["GNUPGHOME"]), (&json!(KEY), &Value::Null));

    shell("echo second | pass insert --force --multiline work/crm");
    assert_eq!(home.ok(&["token", "crm"]), "second");
    shell("pass rm --force work/crm");
    assert_has(home.fails(&["token", "crm"], 1), "the command of the secret crm, pass, failed");
    assert_lacks(home.ok(&["export"]), "work/crm");
    home.ok(&["daemon", "stop"]);
    assert_eq!(shell(&format!("grep -rl {KEY} gatepost || true")), "");
}

struct StopsAgent<'a>(&'a Home);

impl Drop for StopsAgent<'_> {
    fn drop(&mut self) {
        let _ = self.0.program("gpgconf").args(["--kill", "all"]).status();
    }
}

#[test]
fn no_shell_reads_the_command_and_nothing_that_it_wrote_is_quoted() {
    let home = Home::new();
    with_api(&home, &["--", "echo", "$(id);`id`"]);
    assert_eq!(home.ok(&["token", "crm"]), "$(id);`id`");
    for (script, cause) in [
        ("echo hidden; echo hidden >&2; exit 3", "exit status: 3"),
        ("true", "printed nothing"),
        ("printf '\\377hidden'", "not UTF-8"),
        ("awk 'BEGIN { while (1) print \"hidden\" }'", "more than 1 MiB"),
    ] {
        with_api(&home, &["--", "sh", "-c", script]);
        let said = home.fails(&["token", "crm"], 1);
        assert_has(&said, cause);
        assert_lacks(said + &home.log(), "hidden");
    }
    assert_has(home.fails(&["secret", "set", "crm", "--", "no-such-manager"], 1), "was not found");
    home.run_with(&["secret", "set", "crm"], "plain").ok();
    assert_eq!(home.ok(&["token", "crm"]), "plain");
}

#[test]
fn a_command_that_hangs_is_ended_with_its_children_and_one_that_leaves_an_agent_is_not_waited_for()
{
    let (home, pid) = (Home::new(), |home: &Home| home.read("pid").trim().parse().unwrap());
    with_api(&home, &["--timeout", "2s", "--", "sh", "-c", "sleep 600 & echo $! >pid; wait"]);
    assert_has(home.fails(&["token", "crm"], 1), "did not finish within 2s");
    wait_until("its child to end", || !is_alive(pid(&home)));

    with_api(&home, &["--", "sh", "-c", "sleep 600 & echo $! >pid; echo key"]);
    assert_eq!(home.ok(&["token", "crm"]), "key");
    assert!(is_alive(pid(&home)));
    signal(pid(&home), rustix::process::Signal::KILL);
}

#[test]
fn the_administrators_list_binds_the_command_when_it_is_set_and_whenever_it_runs() {
    let home = Home::new();
    let policy = home.write("policy.toml", "allowed_programs = ['touch', ['echo', 'work/*']]");
    let home = home.with("GATEPOST_POLICY", &policy);
    assert_has(
        home.fails(&["secret", "set", "crm", "--", "echo", "own/key"], 4),
        "does not allow its program",
    );
    with_api(&home, &["--", "echo", "work/key"]);
    assert_eq!(home.ok(&["token", "crm"]), "work/key");

    with_api(&home, &["--", "touch", "ran"]);
    home.write("policy.toml", "allowed_programs = []");
    assert_has(home.fails(&["token", "crm"], 4), "does not allow its program");
    assert!(!fs::exists(home.path("ran")).unwrap());
}
