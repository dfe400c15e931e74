//! Paths on a mount that hangs. It is a real FUSE mount whose server never answers.

use std::thread;

use crate::harness::*;

/// A daemon with mounts of its own, and an agent that has called.
fn daemon_with_agent(home: &Home) -> (Running, Agent) {
    home.make_directory("mount/project");
    let daemon = home.daemon_under(&["unshare", "--map-root-user", "--mount"]);
    Fixture::allowed(home, "kit", &[], &[]);
    let mut agent = Agent::legacy(home);
    assert_eq!(text_of(&agent.call("echo", json!({}))), "{}");
    (daemon, agent)
}

/// For the daemon, `mount` hangs until this is dropped, and then fails at once.
fn hang(home: &Home, daemon: &Running) -> Running {
    let script = "exec 9<>/dev/fuse && mount -i -t fuse -o fd=9,rootmode=40000,user_id=0,group_id=0 hung \"$0\" \
                  && echo mounted && exec sleep 600";
    let mut enter = home.program("nsenter");
    enter.args([
        "--user",
        "--mount",
        "--preserve-credentials",
        "--target",
        &daemon.pid().to_string(),
    ]);
    let mut holder = Running::start(enter.args(["sh", "-c", script, &home.path("mount")]));
    assert_eq!(holder.first_line(), "mounted");
    holder
}

fn hung_threads(daemon: &Running) -> usize {
    let usage = Usage(daemon.pid());
    let waits_in =
        |thread: &String| std::fs::read_to_string(format!("/proc/{}/task/{thread}/wchan", usage.0));
    usage
        .entries("task")
        .iter()
        .filter(|thread| waits_in(thread).is_ok_and(|it| it.contains("fuse")))
        .count()
}

#[test]
fn a_hung_workspace_holds_up_only_its_own_sessions_and_costs_one_thread() {
    let home = Home::new();
    let (daemon, mut agent) = daemon_with_agent(&home);
    let (api, _hung) = (home.agent_api(), hang(&home, &daemon));
    let open =
        |directory: &str| api.post("/v1/sessions", json!({ "workspace": home.path(directory) }));
    thread::scope(|scope| {
        let stuck = [(); 8].map(|()| scope.spawn(|| open("mount/project")));
        wait_until("the lookup to hang", || hung_threads(&daemon) > 0);
        assert_eq!(text_of(&agent.call("echo", json!({}))), "{}");
        assert_eq!(open("gatepost").status, 201);
        stuck.into_iter().for_each(|it| assert_has(it.join().unwrap().body, "does not answer"));
    });
    assert_eq!(hung_threads(&daemon), 1);
}

#[test]
fn a_hung_directory_program_certificate_or_secret_fails_its_own_label_alone() {
    let home = Home::new();
    let (daemon, mut agent) = daemon_with_agent(&home);
    let _hung = hang(&home, &daemon);
    let hung = home.path("mount");
    let labels = format!(
        "[servers.cwd]\ncommand = 'true'\ncwd = '{hung}/project'\n\
         [servers.program]\ncommand = '{hung}/server'\n\
         [servers.authority]\nurl = 'https://127.0.0.1:9/'\nca_file = '{hung}/ca.pem'\n\
         [servers.secret]\nurl = 'http://127.0.0.1:9/'\nbearer = '${{file:{hung}/key}}'\n"
    );
    home.configure(|config| config + &labels);
    let _lister = home.start(&["tools"]);
    wait_until("the starts to hang", || hung_threads(&daemon) == 4);
    assert_eq!(text_of(&agent.call("echo", json!({}))), "{}");
    for label in ["cwd", "program", "authority", "secret"] {
        let reason =
            wait_for("the deadline", || home.server(label)["reason"].as_str().map(str::to_owned));
        assert_has(reason, "its file system does not answer");
    }
    assert_has(home.run(&["doctor"]).stdout, "its file system does not answer");
}

#[test]
fn a_hung_policy_file_stays_in_force_as_it_was_last_read() {
    let home = Home::new();
    let policy = home.write("mount/policy.toml", "allowed_urls = []");
    let home = home.with("GATEPOST_POLICY", &policy);
    let (daemon, mut agent) = daemon_with_agent(&home);
    home.configure(|config| {
        config + "[apis.crm]\nurl = 'https://crm.example.test'\nbearer = 'key'\n"
    });
    let _hung = hang(&home, &daemon);

    let token = home.start(&["token", "crm"]);
    wait_until("the read to hang", || hung_threads(&daemon) == 1);
    assert_eq!(text_of(&agent.call("echo", json!({}))), "{}");
    assert_has(token.finish().fails(4), "does not allow its URL");
    assert_eq!(text_of(&Agent::legacy(&home).call("echo", json!({}))), "{}");
}
