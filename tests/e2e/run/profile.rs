//! What `gatepost` can do inside a run, and the servers that run outside it.

use super::*;

const API: &str =
    "curl -s --unix-socket $GATEPOST_SOCKET -H content-type:application/json http://gatepost/v1";

#[test]
fn inside_gatepost_acts_as_the_profile_alone_in_its_workspace_and_cannot_answer_itself() {
    let home = with_project(Home::new());
    let kit = Fixture::add(&home, "kit", &["--share", "workspace"], &[]);
    home.ok(&["profile", "add", "night", "--forward"]);
    home.ok(&["allow", "kit/*", "--profile", "default"]);
    let run = |script: &str| inside(&home, &["--profile", "night"], script);

    let script = "cd /usr && env -i $(command -v gatepost) call kit/whoami --profile default";
    let call = start_inside(&home, &["--profile", "night"], script);
    let asked = home.approvals(1).remove(0);
    assert_eq!([&asked["profile"], &asked["workspace"]], ["night", &home.path("project")]);
    let (id, session) = (string(&asked["id"]), string(&asked["session"]));
    for command in [&format!("approve {id}"), "allow 'kit/*'", "run -- true", "status"] {
        run(&format!("GATEPOST_HOME={} gatepost {command}", home.path("gatepost"))).fails(4);
    }
    let of_other_run =
        run(&format!("{API}/sessions/{session}/approvals/{id}/approve -d {{}}")).ok();
    assert_eq!(parse(&of_other_run)["error"]["code"], "not_found");
    let own = format!(
        "{API}/sessions/$({API}/sessions -d {{}} | jq -r .id)/approvals/{id}/approve -d {{}}"
    );
    assert_eq!(parse(&run(&own).ok())["error"]["code"], "forbidden");
    let sockets =
        run("find /dev /etc /run /tmp $HOME -type s -o -name 'store.*' 2>/dev/null | sort -u").ok();
    assert_eq!(sockets, "/dev/gatepost/run/agent.sock\n/dev/gatepost/run/proxy.sock");

    assert_eq!((home.approval(), kit.calls()), (id, 0));
    home.approve();
    assert_eq!(parse(&call.finish().ok())["cwd"], home.path("project"));
}

#[test]
fn a_run_gets_no_token_and_no_sign_in_url_but_can_fetch() {
    let (mock, home) = Mock::signed_in(with_project(Home::new()));
    home.ok(&["token", "crm"]);
    inside(&home, &[], "gatepost token crm").fails(4);
    let url = string(&home.slot("crm")["root"]);
    let fetched = inside(&home, &[], &format!("gatepost fetch {url}")).ok();
    assert_eq!(fetched, home.ok(&["fetch", &url]));

    home.ok(&["logout", "crm"]);
    let (_login, consent) = home.begin_login(&["crm"]);
    let (id, address) = (string(&consent["id"]), mock.url("/authorize"));
    let script = format!(
        "gatepost fetch {url}; gatepost login crm; {API}/consents/{id}; {API}/consents -d '{{\"label\":\"crm\"}}'; \
         {API}/acquire -d '{{\"label\":\"crm\",\"interactive\":true}}'; {API}/events -N"
    );
    let running = start_inside(&home, &[], &script);
    wait_until("the snapshot", || running.stdout().contains("\"approvals\""));
    assert_lacks(running.stdout() + &running.stderr(), &address);
    assert_has(home.agent_api().get(&format!("/v1/consents/{id}")).json(), &address);
}

#[test]
fn a_run_names_each_server_that_has_no_sandbox_and_could_act_unasked() {
    let home = with_project(Home::new());
    let (server, project) = (official_server("server-filesystem"), home.path("project"));
    for label in ["open", "narrow", "asking", "others"] {
        home.ok(&["add", label, "--", "node", &server, &project]);
    }
    home.ok(&["add", "shut", "--sandbox", "--read", &project, "--", "node", &server, &project]);
    Fixture::allowed(&home, "reading", &[], &[]);
    home.ok(&["profile", "add", "other"]);
    home.ok(&["allow", "open/*"]);
    home.ok(&["allow", "shut/*"]);
    home.ok(&["allow", "narrow/write_file", "--where", "content is a"]);
    home.ok(&["allow", "others/*", "--profile", "other"]);
    home.ok(&["classify", "asking/read_text_file", "read"]);
    let said = inside(&home, &[], "true").stderr;
    let named = said.lines().map(|line| line.split(' ').nth(3).unwrap());
    assert_eq!(Vec::from_iter(named), ["open", "narrow"], "{said}");
}

#[test]
fn a_profile_keeps_to_its_workspaces_and_a_server_that_loads_code_from_there_is_named() {
    let home = with_project(Home::new());
    home.make_directory("elsewhere");
    home.ok(&["profile", "add", "kept", "--confined", "--workspace", "elsewhere"]);
    inside(&home, &["--profile", "kept"], "true").fails(4);

    home.configure(|config| {
        config + "[servers.loose]\ncommand = 'npx'\nargs = ['-y', 'loose']\nshare = 'workspace'\n"
    });
    let Finished { code, stderr, .. } = inside(&home, &[], "gatepost call loose/any");
    assert_eq!(code, Some(4), "{stderr}");
    assert_has(stderr, "gatepost pin loose");
}
