//! The main job with all four agents, where every setting is as Gatepost comes.

use base64::{Engine, prelude::BASE64_STANDARD};

use super::{
    built_in::{exists, shell, trust_codex_hooks},
    together::FOUR,
    *,
};

const MEMORY: &str = "@modelcontextprotocol/server-memory";
const PASSWORD: &str = "correct-horse-battery";

#[test]
fn nothing_is_lost_or_leaked_no_call_changes_account_and_a_block_outlasts_the_daemon() {
    let home = home_of(&FOUR);
    let (_registry, provider, erp) =
        (Registry::start(&home), Oidc::start(&home, &[]), Mock::start());
    for agent in [Real::Claude, Real::Gemini] {
        agent.add(&home, "memory", &["npx", "-y", MEMORY]);
    }
    setup(&home);
    for (label, account) in [("work", "worker"), ("own", "owner")] {
        home.ok(&["add", label, &provider.url("/mcp")]);
        let (login, consent) = home.begin_login(&[label]);
        let mut browser = Browser::default();
        browser.account = Some(account);
        browser.sign_in(&string(&consent["url"]));
        login.finish().ok();
        home.ok(&["allow", &format!("{label}/whoami")]);
    }
    home.run_with(&["secret", "set", "erp"], PASSWORD).ok();
    home.ok(&["add", "erp", &erp.url("/shop"), "--api", "--basic", "clerk:${secret:erp}"]);
    home.ok(&["allow", "memory/*"]);
    home.ok(&["block", "host/shell", "--where", "command runs touch no"]);
    trust_codex_hooks(&home);

    let mut turns = FOUR.map(|agent| Turn::with_flags(agent, &home, agent.never_asking()));
    the_memory_keeps_every_note_through_a_pin_and_an_upgrade(&home, &mut turns);
    the_api_answers_and_its_password_stays_inside(&erp, &mut turns);
    a_call_stays_in_its_account_when_that_is_signed_out(&home, &mut turns);
    the_block_holds_after_a_kill_and_while_no_daemon_can_start(&home, &mut turns);

    let tokens = provider.seen()["tokens"].clone();
    let mut secrets = Vec::from_iter(items(&tokens).iter().map(string));
    assert!(!secrets.is_empty());
    secrets.extend([PASSWORD.to_owned(), BASE64_STANDARD.encode(format!("clerk:{PASSWORD}"))]);
    for mut turn in turns {
        let shown = turn.conversation();
        assert_has(&shown, "You are worker.");
        secrets.iter().for_each(|secret| assert_lacks(&shown, secret));
        turn.end();
    }
}

/// The two agents that had no server get one entry for all, in which both accounts have the same tool.
fn entry_of<'a>(turn: &Turn, label: &'a str) -> &'a str {
    if matches!(turn.agent, Real::Claude | Real::Gemini) { label } else { "gatepost" }
}

fn call(turn: &mut Turn, label: &str, tool: &str, arguments: Value) -> String {
    let entry = entry_of(turn, label);
    turn.await_tool(entry, tool);
    turn.call(entry, tool, arguments)
}

fn the_memory_keeps_every_note_through_a_pin_and_an_upgrade(home: &Home, turns: &mut [Turn]) {
    let mut notes = Vec::new();
    let mut each_adds_one_and_reads_all = |stage: &str| {
        for turn in turns.iter_mut() {
            notes.push(format!("{} {stage}", turn.agent.profile()));
            let entity = json!({ "name": notes.last(), "entityType": "note", "observations": [] });
            call(turn, "memory", "create_entities", json!({ "entities": [entity] }));
            let graph = call(turn, "memory", "read_graph", json!({}));
            notes.iter().for_each(|note| assert_has(&graph, note));
        }
    };
    each_adds_one_and_reads_all("from the cache");
    home.ok(&["pin", "memory"]);
    each_adds_one_and_reads_all("pinned");

    let mut copy = home.program("cp");
    Running::start(copy.args(["-r", &node_module(MEMORY), &home.path("published/next")]))
        .finish()
        .ok();
    home.merge("published/next/package.json", json!({ "version": "9999.0.0" }));
    let upgrade = home.run(&["upgrade", "memory", "--yes"]);
    assert_has(upgrade.stderr.clone() + &upgrade.ok(), "9999.0.0");
    each_adds_one_and_reads_all("upgraded");
}

fn the_api_answers_and_its_password_stays_inside(erp: &Mock, turns: &mut [Turn]) {
    erp.on("/shop/Books", |seen| {
        Act::text(200, &format!("Two books, for {}", seen.header("authorization").unwrap()))
    });
    for turn in turns {
        assert_has(shell(turn, &format!("gatepost fetch {}", erp.url("/shop/Books"))), "Two books");
        assert_has(shell(turn, "gatepost token erp"), "gatepost fetch");
    }
}

fn a_call_stays_in_its_account_when_that_is_signed_out(home: &Home, turns: &mut [Turn]) {
    for turn in turns.iter_mut() {
        assert_has(call(turn, "work", "whoami", json!({})), "You are worker.");
    }
    home.ok(&["logout", "work"]);
    home.kill_daemon();
    for turn in turns {
        assert_lacks(turn.call(entry_of(turn, "work"), "whoami", json!({})), "You are");
    }
    assert_eq!(home.audit(&["--kind", "call", "--server", "own"]).len(), 0);
    assert_has(home.ok(&["call", "own/whoami"]), "You are owner.");
}

fn the_block_holds_after_a_kill_and_while_no_daemon_can_start(home: &Home, turns: &mut [Turn]) {
    for turn in turns.iter_mut() {
        home.kill_daemon();
        assert_has(shell(turn, "touch no"), "blocked host/shell");
        shell(turn, &format!("touch {}", turn.agent.profile()));
        assert!(exists(home, turn.agent.profile()));
    }
    let config = home.config();
    home.write("gatepost/config.toml", "broken");
    home.kill_daemon();
    for turn in turns {
        assert_has(shell(turn, "touch no"), "there was no decision");
    }
    home.write("gatepost/config.toml", config);
    assert!(!exists(home, "no"));
    assert_eq!(home.audit(&["--server", "host", "--decision", "blocked"]).len(), FOUR.len());
}
