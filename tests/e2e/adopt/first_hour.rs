//! What `setup` and `add` show and offer, so that the first hour is not a flood of questions.

use super::*;

const OFFER: &str = "Give the class read";

fn classes(home: &Home) -> Vec<String> {
    let rules = home.json("rules")["rules"].take();
    items(&rules)
        .iter()
        .map(|rule| format!("{} {}", string(&rule["pattern"]), string(&rule["class"])))
        .collect()
}

#[test]
#[cfg_attr(not(feature = "_components"), ignore = "needs an official server")]
fn setup_believes_no_hint_and_names_the_command_that_classes_the_tools_that_claim_to_read() {
    let (memory, home) = (official_server("server-memory"), Home::new());
    write_servers(&home, CURSOR, json!({ "memory": { "command": "node", "args": [memory] } }));
    let mut setup = home.terminal(&["setup", "--no-careful"]);
    setup.answers(&[("Go ahead?", "y"), ("add later?", "y")]);
    assert_has(setup.exits(0), "gatepost classify SERVER");
    assert_eq!(classes(&home), [""; 0]);
    home.ok(&["classify", "memory", "--yes"]);
    home.ok(&["call", "memory/read_graph"]);
}

#[test]
#[cfg_attr(not(feature = "_components"), ignore = "needs an official server")]
fn add_believes_no_hint_without_that_yes() {
    let (memory, home) = (official_server("server-memory"), Home::new());
    home.ok(&["add", "piped", "--", "node", &memory]);
    for (label, answer, count) in [("declined", "", 0), ("accepted", "y", 3)] {
        let mut add = home.terminal(&["add", label, "--", "node", &memory]);
        assert_has(add.shows(OFFER), "read_graph");
        add.enter(answer);
        add.exits(0);
        assert_eq!(classes(&home).len(), count);
    }
}

#[test]
fn what_a_server_says_while_it_waits_is_shown_while_it_can_be_acted_on_and_after_it_fails() {
    let home = Home::new();
    let script =
        format!("printf 'enter the code WXYZ-2345: ' >&2; exec '{FIXTURE_SERVER}' --wait-for=go");
    let waiting = home.start(&[
        "add",
        "slow",
        "--connect-timeout",
        "3m",
        "--",
        "sh",
        &home.write("slow.sh", &script),
    ]);
    wait_until("its words", || waiting.stderr().contains("slow says: enter the code WXYZ-2345"));
    home.write("go", "");
    assert_has(waiting.finish().ok(), "whoami");

    let broken = home.write("broken.sh", "printf 'no \\033[2Kaccount\\n' >&2");
    assert_has(
        home.fails(&["add", "broken", "--", "sh", &broken], 1),
        r"broken says: no \u001b[2Kaccount",
    );
}

#[test]
fn a_server_learns_where_its_desktop_and_engines_are_but_gets_no_key() {
    let places = [
        ("DISPLAY", ":7"),
        ("XAUTHORITY", "/x"),
        ("DOCKER_HOST", "unix:///engine"),
        ("JAVA_HOME", "/jdk"),
    ];
    let keys = [
        ("GITHUB_TOKEN", "hidden"),
        ("SSH_AUTH_SOCK", "/hidden"),
        ("CONTAINER_HOST", "ssh://me:hidden@box"),
    ];
    let home = Home::new();
    // A daemon that a service manager or an agent started has none of them.
    home.ok(&["daemon", "start"]);
    let home = places.iter().chain(&keys).fold(home, |home, (name, value)| home.with(name, value));
    Fixture::add(&home, "added", &[], &[]);
    home.ok(&[
        "import",
        &write_servers(&home, "any.json", json!({ "imported": entry(&home, "imported") })),
    ]);
    for label in ["added", "imported"] {
        let env = whoami(&home, label, "/")["env"].take();
        places.iter().for_each(|(name, value)| assert_eq!(env[name], *value));
        assert_lacks(format!("{env} {}", home.config()), "hidden");
    }

    let home = home.with("DISPLAY", ":8").with("JAVA_HOME", "/other");
    home.ok(&["daemon", "stop"]);
    let env = parse(&home.ok(&["call", "added/whoami"]))["env"].take();
    assert_eq!([&env["DISPLAY"], &env["JAVA_HOME"]], [":8", "/jdk"]);
    home.write("gatepost/config.toml", home.config().replace("JAVA_HOME", "LD_PRELOAD"));
    assert_has(home.fails(&["reload"], 1), "inherited_env cannot hold LD_PRELOAD");
}
