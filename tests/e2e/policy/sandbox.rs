//! A confined profile in a container that has only the directory of its socket.

use std::fs;

use crate::harness::*;

fn inside(home: &Home, directory: &str, script: &str) -> Running {
    let (project, socket) = (home.path(directory), home.socket_of("boxed"));
    let mut container = home.program("bwrap");
    container.args(["--unshare-all", "--clearenv", "--proc", "/proc", "--tmpfs", "/tmp"]);
    container
        .args(["/usr", "/bin", "/lib", "/lib64"].iter().flat_map(|it| ["--ro-bind-try", it, it]));
    container.args(["--ro-bind", env!("CARGO_BIN_EXE_gatepost"), "/run/bin/gatepost"]);
    container.args(["--ro-bind", socket.trim_end_matches("agent.sock"), "/run/gatepost"]);
    container.args(["--bind", &project, &project, "--chdir", &project, "--dev", "/dev"]);
    container.args(["--setenv", "GATEPOST_SOCKET", "/run/gatepost/agent.sock"]);
    container.args([
        "--setenv",
        "HOME",
        &home.env["HOME"],
        "--setenv",
        "PATH",
        "/run/bin:/usr/bin",
    ]);
    Running::start(container.args(["sh", "-c", script]))
}

#[test]
fn a_confined_agent_can_call_tools_and_nothing_more() {
    let (_mock, home) = Mock::signed_in(Home::new());
    let kit = Fixture::add(&home, "kit", &["--share", "workspace"], &[]);
    ["project", "private"].iter().for_each(|name| fs::create_dir(home.path(name)).unwrap());
    home.ok(&["profile", "add", "boxed", "--confined", "--workspace", "project"]);
    home.ok(&["allow", "kit/*", "--profile", "default"]);
    let run = |script: &str| inside(&home, "project", script).finish();

    let call = inside(&home, "project", "gatepost call kit/whoami --profile default");
    let approval = home.approvals(1).remove(0);
    assert_eq!(approval["profile"], "boxed");
    let (id, real_home) = (string(&approval["id"]), home.path("gatepost"));
    for place in [&*real_home, "/run", "/run/gatepost", "/run/gatepost/.."] {
        for command in [
            format!("approve {id}"),
            "allow 'kit/*'".to_owned(),
            "profile set boxed --forward".to_owned(),
        ] {
            assert_ne!(run(&format!("GATEPOST_HOME={place} gatepost {command}")).code, Some(0));
        }
    }
    let other = format!("GATEPOST_SOCKET={} gatepost tools", home.socket_of("default"));
    assert_has(run(&other).fails(5), "No such file");
    run("gatepost token crm").fails(4);
    let found = run("find /etc /run /tmp $HOME -type s -o -name 'store.*' -o -name config.toml");
    assert_eq!(found.stdout, "/run/gatepost/agent.sock\n");
    assert_ne!(run("rm /run/gatepost/agent.sock").code, Some(0));
    assert_lacks(run("cat /proc/*/cmdline").stdout, "gatepostd");

    // It can make a directory of that name, but not claim it.
    let claim = format!("mkdir {0} && cd {0} && gatepost call kit/whoami", home.path("private"));
    assert_has(run(&claim).fails(4), "none that profile boxed was granted");
    assert_eq!((home.approval(), kit.calls()), (id, 0));

    home.approve();
    assert_eq!(parse(&call.finish().ok())["cwd"], home.path("project"));
}

#[test]
fn a_sandbox_outlives_a_restart_of_the_daemon() {
    let home = Home::new();
    Fixture::allowed(&home, "kit", &[], &[]);
    fs::create_dir(home.path("project")).unwrap();
    home.ok(&["profile", "add", "boxed", "--confined"]);
    let mut agent = inside(&home, "project", "echo started; read line; gatepost call kit/echo");
    agent.first_line();
    home.ok(&["daemon", "stop"]);
    home.ok(&["daemon", "start"]);
    assert_eq!(agent.finish().ok(), "started\n{}");
}

/// No container engine runs in the tests, so bubblewrap makes the recipe's mounts.
#[test]
fn the_dev_containers_mounts_let_an_agent_call_from_its_workspace() {
    let home = Home::new().without("GATEPOST_HOME");
    let project = home.path("project");
    fs::create_dir(&project).unwrap();
    Fixture::allowed(&home, "kit", &["--share", "workspace"], &[]);
    home.ok(&["profile", "add", "devcontainer", "--confined", "--workspace", "project"]);
    let recipe = include_str!("../../../packaging/devcontainer/devcontainer.json")
        .replace("${localWorkspaceFolder}", &project)
        .replace("${localEnv:HOME}", &home.env["HOME"])
        .replace("/usr/bin/gatepost", env!("CARGO_BIN_EXE_gatepost"));
    let recipe: Value = jsonc_parser::parse_to_serde_value(&recipe, &Default::default()).unwrap();

    let mut container = home.program("bwrap");
    container.args(["--clearenv", "--dev", "/dev", "--proc", "/proc"]);
    container
        .args(["/usr/lib", "/lib", "/lib64"].iter().flat_map(|path| ["--ro-bind-try", path, path]));
    for mount in items(&recipe["mounts"]).iter().chain([&recipe["workspaceMount"]]).map(string) {
        let field = |name: &str| mount.split(',').find_map(|field| field.strip_prefix(name));
        let bind = if field("readonly").is_some() { "--ro-bind" } else { "--bind" };
        container.args([bind, field("source=").unwrap(), field("target=").unwrap()]);
    }
    for (name, value) in recipe["containerEnv"].as_object().unwrap() {
        container.args(["--setenv", name, &string(value)]);
    }
    container.args([
        "--chdir",
        &string(&recipe["workspaceFolder"]),
        "/usr/local/bin/gatepost",
        "call",
        "kit/whoami",
    ]);
    assert_eq!(parse(&Running::start(&mut container).finish().ok())["cwd"], project);
}
