//! The variables that choose an account are those of the agent's start, and not those of `setup`.

use super::*;

const CODEX: &str = ".codex/config.toml";

fn at_setup() -> Home {
    Home::new().with("AWS_PROFILE", "at-setup").with("KUBECONFIG", "/at-setup")
}

#[test]
fn they_stay_in_the_agents_entry_and_none_is_recorded() {
    let home = at_setup().with("NOTES_KEY", "a-key");
    let env = json!({ "AWS_PROFILE": "${AWS_PROFILE}", "AWS_REGION": "${REGION:-eu-west-1}", "GH_HOST": "fixed.example" });
    let named = with(entry(&home, "named"), json!({ "env": env }));
    write_servers(&home, ".claude.json", json!({ "named": named }));
    let passed = with(entry(&home, "passed"), json!({ "env_vars": ["NOTES_KEY", "AWS_PROFILE"] }));
    home.merge(CODEX, json!({ "mcp_servers": { "passed": passed } }));
    let before = [home.read(".claude.json"), home.read(CODEX)];
    home.ok(&["setup", "--yes"]);
    Fixture::add(&home, "added", &[], &[]);

    assert_lacks(home.config(), "at-setup");
    assert_eq!(settings(&home, "named")["env"], json!({ "GH_HOST": "fixed.example" }));
    assert_eq!(home.ok(&["secret", "list"]), "passed-NOTES_KEY");
    let kept = home.value(".claude.json")["mcpServers"]["named"]["env"].take();
    assert_eq!(
        [&kept["AWS_PROFILE"], &kept["AWS_REGION"]],
        [&env["AWS_PROFILE"], &env["AWS_REGION"]]
    );
    let codex = home.value(CODEX)["mcp_servers"].take();
    assert_eq!(codex["passed"]["env_vars"], json!(["AWS_PROFILE"]));
    assert_has(&codex["added"]["env_vars"], "KUBECONFIG");
    assert_eq!(agent_findings(&home), "");
    home.ok(&["setup", "--undo"]);
    assert_eq!([home.read(".claude.json"), home.read(CODEX)], before);
}

#[test]
fn a_container_is_handed_them_by_name_and_an_argument_that_needs_one_stays_with_its_agent() {
    let home = at_setup();
    let args = ["run", "-e", "AWS_PROFILE", "-e", "KUBECONFIG=${KUBECONFIG}", "image"];
    let flagged = json!({ "command": "server", "args": ["--profile", "${AWS_PROFILE}"] });
    let servers = json!({ "boxed": { "command": "docker", "args": args }, "flagged": flagged });
    write_servers(&home, ".claude.json", servers);
    let import = home.run(&["import", "--yes"]);
    assert_eq!(home.ok(&["secret", "list"]), "");
    assert_eq!(labels(&home), ["boxed"]);
    assert_eq!(settings(&home, "boxed")["args"][4], "KUBECONFIG");
    assert_has(import.stderr, "AWS_PROFILE chooses an account");
}

#[test]
fn entries_that_take_their_accounts_from_different_variables_are_different_labels() {
    let home = Home::new().with("LIVE", "same").with("TRIAL", "same");
    let of = |variable| with(entry(&home, "aws"), json!({ "env": { "AWS_PROFILE": variable } }));
    write_servers(&home, ".claude.json", json!({ "live": of("${LIVE}"), "trial": of("${TRIAL}") }));
    home.ok(&["import", "--yes"]);
    assert_eq!(labels(&home), ["live", "trial"]);
}

#[test]
fn setup_frees_a_variable_that_an_earlier_release_stored() {
    // Another variable is stored as that one was, and then takes its name in every file.
    let home = Home::new().with("AWS_PROFILX", "at-setup");
    let named = with(entry(&home, "a"), json!({ "env": { "AWS_PROFILX": "${AWS_PROFILX}" } }));
    write_servers(&home, ".claude.json", json!({ "a": named }));
    home.ok(&["setup", "--yes"]);
    let ledger = home.value("gatepost/state/adoption.json");
    let backup = string(&ledger["changes"][0]["backup"]);
    fs::write(&backup, fs::read_to_string(&backup).unwrap().replace("PROFILX", "PROFILE")).unwrap();
    home.configure(|config| config.replace("AWS_PROFILX =", "AWS_PROFILE ="));

    assert_has(agent_findings(&home), "AWS_PROFILE as it was");
    home.ok(&["setup", "--yes"]);
    assert_lacks(settings(&home, "a"), "AWS_PROFILE");
    let entry = home.value(".claude.json")["mcpServers"]["a"].take();
    assert_eq!(entry["env"]["AWS_PROFILE"], "${AWS_PROFILE}");
    assert_eq!(agent_findings(&home), "");
}

#[test]
fn an_agent_that_is_started_without_variables_still_finds_the_local_container_engine() {
    let home = Home::new().with("DOCKER_HOST", "unix:///engine");
    Fixture::allowed(&home, "kit", &[], &[]);
    let home = home.without("DOCKER_HOST");
    assert_eq!(Agent::legacy(&home).whoami()["env"]["DOCKER_HOST"], "unix:///engine");
}

/// The fixture server behind a script that fails without a cluster.
fn needing_a_cluster(home: &Home, name: &str) -> Vec<String> {
    let script = home.write("needs-cluster", "test -n \"$KUBECONFIG\" && exec \"$@\"\n");
    [vec!["sh".to_owned(), script], Fixture::new(home, name, &[]).command].concat()
}

#[test]
fn a_server_that_cannot_start_without_one_is_tried_with_that_of_this_shell() {
    let home = at_setup();
    let command = needing_a_cluster(&home, "imported");
    let imported = json!({ "command": command[0], "args": command[1..] });
    write_servers(&home, ".claude.json", json!({ "imported": imported }));
    assert_lacks(home.run(&["setup", "--yes"]).stderr, "stays there");
    let command = needing_a_cluster(&home, "added");
    home.ok(&[vec!["add", "added", "--"], command.iter().map(String::as_str).collect()].concat());

    let home = home.with("KUBECONFIG", "/later");
    for label in ["imported", "added"] {
        assert_has(&home.value(".claude.json")["mcpServers"][label], "--server");
        assert_eq!(whoami(&home, label, "/")["env"]["KUBECONFIG"], "/later");
    }
}
