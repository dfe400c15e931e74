//! The variables that choose an account.

use crate::harness::*;

fn agent_with(home: &Home, flags: &[&str], variables: &[(&str, &str)]) -> Agent {
    let mut command = home.command(&[&["mcp"], flags].concat());
    command.envs(variables.iter().copied());
    Agent::start(command, Era::Legacy, json!({}))
}

/// The daemon is started, and the server is added, in another account than any agent's.
fn added_in_production(flags: &[&str]) -> Home {
    let home = Home::new().with("KUBECONFIG", "/production").with("AWS_PROFILE", "production");
    Fixture::allowed(&home, "kit", flags, &[]);
    // Earlier releases recorded this at `add`.
    let recorded = "[servers.kit]\ninherited_env = { KUBECONFIG = \"/production\" }";
    home.configure(|config| config.replace("[servers.kit]", recorded));
    home.without("KUBECONFIG").without("AWS_PROFILE")
}

fn account_of(seen: &Value) -> Value {
    json!([seen["env"]["AWS_PROFILE"], seen["env"]["KUBECONFIG"]])
}

#[test]
fn a_server_acts_in_the_account_that_its_agent_was_started_in_with_a_process_for_each() {
    let home = added_in_production(&["--env", "AWS_REGION=own"]);
    let staging = [("AWS_PROFILE", "staging"), ("KUBECONFIG", "/staging")];
    let first = agent_with(&home, &[], &staging).whoami();
    assert_eq!(account_of(&first), json!(["staging", "/staging"]));

    let more = [("AWS_REGION", "agents"), ("AWS_SECRET_ACCESS_KEY", "hush")];
    let second = agent_with(&home, &[], &[staging, more].concat()).whoami();
    assert_eq!((&second["pid"], &second["env"]["AWS_REGION"]), (&first["pid"], &json!("own")));

    let plain = agent_with(&home, &[], &[]).whoami();
    assert_eq!(account_of(&plain), json!([null, null]));
    assert_ne!(plain["pid"], first["pid"]);

    let relative = home.write("cluster", "");
    let home = home.with("AWS_PROFILE", "shell").with("KUBECONFIG", "cluster");
    assert_eq!(account_of(&parse(&home.ok(&["call", "kit/whoami"]))), json!(["shell", relative]));
}

#[test]
fn the_process_that_only_listed_the_tools_gives_way_to_that_of_an_agents_account() {
    let home = Home::new();
    let kit = Fixture::allowed(&home, "kit", &[], &[]);
    let pid = agent_with(&home, &[], &[("AWS_PROFILE", "staging")]).whoami()["pid"].as_u64();
    wait_until("the first process to end", || kit.living_pids() == [pid.unwrap()]);
}

#[test]
fn an_agent_that_names_no_container_engine_gets_the_local_one_of_the_shell_that_added_the_server() {
    let home = Home::new();
    home.ok(&["daemon", "start"]);
    let home = home.with("DOCKER_HOST", "unix:///engine");
    Fixture::allowed(&home, "kit", &[], &[]);
    let home = home.without("DOCKER_HOST");
    let engine =
        |variables| agent_with(&home, &[], variables).whoami()["env"]["DOCKER_HOST"].take();
    assert_eq!(engine(&[]), "unix:///engine");
    assert_eq!(engine(&[("DOCKER_CONTEXT", "far")]), Value::Null);
}

#[test]
fn a_confined_agent_chooses_no_account_and_no_agent_passes_another_variable() {
    let home = added_in_production(&[]);
    home.ok(&["profile", "add", "worker", "--confined", "--servers", "kit"]);
    let wanted = [("AWS_PROFILE", "admin"), ("KUBECONFIG", "/its-own")];
    let seen = agent_with(&home, &["--profile", "worker"], &wanted).whoami();
    assert_eq!(account_of(&seen), json!([null, "/production"]));

    let refusal =
        home.agent_api().post("/v1/sessions", json!({ "account": { "NODE_OPTIONS": "" } }));
    assert_eq!(refusal.error_code(), "invalid_request");
    assert_has(refusal.body, "NODE_OPTIONS");
}

#[test]
fn an_account_that_a_key_chooses_never_becomes_the_default_one() {
    let keyed = [("AWS_ACCESS_KEY_ID", "agents")];
    let seen = agent_with(&added_in_production(&[]), &[], &keyed).whoami();
    assert_has(&seen["env"]["AWS_PROFILE"], "in-this-servers-env");
    assert_eq!(seen["env"]["AWS_ACCESS_KEY_ID"], Value::Null);

    let home = added_in_production(&["--env", "AWS_ACCESS_KEY_ID=own"]);
    assert_eq!(agent_with(&home, &[], &keyed).whoami()["env"]["AWS_PROFILE"], Value::Null);
}
