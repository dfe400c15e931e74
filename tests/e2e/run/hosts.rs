//! A run's hosts: its questions, its rules, its ports and what it says at the end.

use super::*;

fn curl(host: &str) -> String {
    format!("curl -sSf http://{host}/")
}

#[test]
fn a_new_host_is_a_question_under_the_profile_and_always_lasts_for_that_profile_alone() {
    let (home, (_site, host)) = (with_project(Home::new()), site());
    home.ok(&["profile", "add", "night"]);
    let (name, night) = (host.replace("127.0.0.1", "localhost"), ["--profile", "night"]);
    let waiting = start_inside(&home, &night, &curl(&name));
    let asked = home.approvals(1).remove(0);
    assert_eq!(
        [&asked["profile"], &asked["server"], &asked["tool"], &asked["workspace"]],
        ["night", "host", &format!("connect:{name}"), &home.path("project")]
    );
    assert_has(home.ok(&["pending"]), "a run of night asks");
    home.ok(&["approve", &string(&asked["id"]), "--always"]);
    let Finished { stdout, stderr, .. } = waiting.finish();
    let report = format!("gatepost: This run made 1 call: 1 ran\n  Hosts     {name}\n");
    assert_eq!((&*stdout, stderr), ("reached", report));

    home.ok(&["daemon", "stop"]);
    assert_eq!(inside(&home, &night, &curl(&host)).ok(), "reached");
    let other = start_inside(&home, &[], &curl(&host));
    home.ok(&["deny", &home.approval()]);
    assert_has(other.finish().stderr, &format!("--net {host}"));
    let audited = home.audit(&["--tool", "connect:*"]);
    let audited =
        audited.iter().map(|it| format!("{} {}", string(&it["profile"]), string(&it["decision"])));
    assert_eq!(Vec::from_iter(audited), ["night approved", "night allowed", "default denied"]);
}

#[test]
fn an_unattended_run_is_refused_at_once_and_names_each_flag_at_its_end() {
    let (home, (_site, host)) = (with_project(Home::new()), site());
    home.ok(&["profile", "add", "night", "--unattended"]);
    home.ok(&["allow", "host/*", "--profile", "night"]);
    home.ok(&["block", "host/connect:blocked.test"]);
    let script = [&*host, "new.test", "blocked.test"].map(curl).join("; ");
    let Finished { stdout, stderr, .. } =
        inside(&home, &["--profile", "night", "--net", "blocked.test"], &script);
    assert_eq!(stdout, "");
    [format!("--net {host}"), "--net new.test:80".to_owned()]
        .iter()
        .for_each(|it| assert_has(&stderr, it));
    assert!(
        stderr.contains("A block refused the connection to blocked.test:80")
            && !stderr.contains("--net blocked")
    );
    assert_has(
        home.ok(&["audit", "--missed"]),
        "gatepost allow 'host/connect:new.test:80' --profile night",
    );
    assert_eq!(
        inside(&home, &["--profile", "night", "--net", &host], &curl(&host)).ok(),
        "reached"
    );
}

#[test]
fn a_new_host_comes_to_the_phone_and_is_answered_there() {
    let (home, (_site, host)) = (with_project(Home::new()), site());
    let ntfy = Ntfy::start(&home, "");
    let topic = string(
        &parse(&home.ok(&["phone", "on", &ntfy.url, "--after", "1s", "--json"]))["topic_url"],
    );
    home.ok(&["profile", "add", "night"]);
    let waiting = start_inside(&home, &["--profile", "night"], &curl(&host));
    let pushed = wait_for("the push", || {
        Ntfy::events(&topic, &[]).into_iter().find(|it| it["title"].to_string().contains(&host))
    });
    assert_has(&pushed["message"], "night asks");
    Ntfy::press(&pushed, "Approve");
    assert_eq!(waiting.finish().ok(), "reached");
}

#[test]
fn the_person_opens_a_server_inside_by_its_port_and_waiting_for_it_asks_nothing() {
    let home = with_project(Home::new());
    home.write("project/page", "served");
    let (named, other) = (free_port().to_string(), free_port().to_string());
    let script = format!(
        "curl -sf localhost:{named}; curl -sf localhost:{other}; \
         for port in {named} {other}; do /usr/bin/python3 -m http.server -b 127.0.0.1 $port >/dev/null 2>&1 & done; \
         until curl -sf localhost:{named}/page localhost:{other}/page -o a -o b && test -s a; do sleep 0.05; done; echo ready; read line"
    );
    let mut running = start_inside(&home, &["--port", &named], &script);
    running.first_line();
    let get = |port: &str| {
        Running::start(home.program("curl").args(["-sf", &format!("localhost:{port}/page")]))
            .finish()
    };
    assert_eq!((get(&named).ok(), get(&other).code), ("served".to_owned(), Some(7)));
    running.feed("\n");
    assert_eq!(
        (running.finish().stderr, home.audit(&["--tool", "connect:*"]).len()),
        (String::new(), 0)
    );
}

#[test]
fn the_port_of_an_api_on_the_loopback_leads_out_with_and_without_a_tun_device() {
    let (home, (site, host)) = (with_project(Home::new()), site());
    home.ok(&["add", "shop", &site.url(""), "--api", "--bearer", "real"]);
    let url = format!("http://{host}/");
    for (mounts, has_device) in [(&[][..], true), (&["--tmpfs", "/dev/net"], false)] {
        let mut command = home.program("bwrap");
        command.args(["--dev-bind", "/", "/"]).args(mounts).current_dir(home.path("project"));
        command.args(["gatepost", "run", "--", "curl", "-sSf", "--noproxy", "*", &url]);
        let ended = Running::start(&mut command).finish();
        assert_eq!(ended.stderr.contains("Only programs that honour"), !has_device);
        assert_eq!(ended.ok(), "reached");
    }
    let seen = site.seen("/");
    assert_eq!(
        Vec::from_iter(seen.iter().map(|it| it.header("authorization"))),
        [Some("Bearer real"); 2]
    );
}
