use super::*;

pub const FOUR: [Real; 4] = [Real::Claude, Real::Codex, Real::Gemini, Real::Opencode];

#[test]
fn four_agents_share_one_sign_in_and_one_process_and_each_hears_its_own_answers() {
    let home = home_of(&FOUR);
    let (provider, kit, late) = (
        Oidc::start(&home, &[]),
        Fixture::new(&home, "kit", &[]),
        Fixture::new(&home, "late", &[]),
    );
    for agent in FOUR {
        agent.add(&home, "kit", &kit.command);
        agent.add(&home, "tracker", &[provider.url("/mcp")]);
    }
    setup(&home);
    home.login(&["tracker"]);
    setup(&home);
    late.try_add(&home, "late", &[]).ok();
    home.ok(&["allow", "tracker/whoami"]);
    home.ok(&["allow", "late/whoami"]);
    // The agents then race to start it.
    home.ok(&["daemon", "stop"]);
    let started = (kit.pids().len(), late.pids().len());

    let mut turns = FOUR.map(|agent| Turn::start(agent, &home));
    let mut all_call = |server: &str, tool: &str, answer: &dyn Fn(&Value)| {
        turns.iter_mut().for_each(|turn| turn.await_tool(server, tool));
        turns
            .iter_mut()
            .for_each(|turn| turn.begin(server, tool, json!({ "zip": turn.agent.profile() })));
        if server == "kit" {
            home.approvals(4).iter().for_each(answer);
        }
        turns.each_mut().map(|turn| (turn.agent.profile(), turn.result()))
    };
    for (_, result) in all_call("tracker", "whoami", &|_| {}) {
        assert_has(result, "You are alice.");
    }
    for (_, result) in all_call("late", "whoami", &|_| {}) {
        assert_has(result, &format!(":{},", late.pids().last().unwrap()));
    }
    let no = |approval: &Value| {
        let reason = format!("not for {}", string(&approval["profile"]));
        home.ok(&["deny", &string(&approval["id"]), "--reason", &reason]);
    };
    for (profile, result) in all_call("kit", "echo", &no) {
        assert_has(result, &format!("not for {profile}"));
    }
    assert_eq!(kit.calls(), 0);
    for (profile, result) in
        all_call("kit", "echo", &|it| drop(home.ok(&["approve", &string(&it["id"])])))
    {
        assert_has(result, &format!(r#"zip\":\"{profile}"#));
    }

    assert_eq!(kit.calls(), 4);
    assert_eq!((kit.pids().len(), late.pids().len()), (started.0 + 1, started.1 + 1));
    assert_eq!(provider.seen()["grants"], json!(["authorization_code"]));
    turns.into_iter().for_each(Turn::end);
}
