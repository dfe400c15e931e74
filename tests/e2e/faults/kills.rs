//! SIGKILL at random moments, while tokens rotate, the config is edited and calls run.

use std::{
    collections::HashSet,
    fs,
    sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed},
    thread,
    time::Duration,
};

use rustix::process::Signal;

use crate::harness::*;

#[test]
fn nothing_is_lost_repeated_or_left_running_when_the_daemon_is_killed() {
    kill_at_random(Duration::ZERO);
}

#[test]
fn a_call_of_any_kind_is_on_record_before_it_is_sent() {
    let (mock, home) = Mock::signed_in(Home::new());
    let kit = Fixture::allowed(&home, "kit", &[], &[]);
    let (api, mut agent) = (home.agent_api(), Agent::legacy(&home));
    let look = json!({ "host_tools": [{ "name": "look", "class": "read" }] });
    let session = string(&api.post("/v1/sessions", look).json()["id"]);
    api.post("/v1/token", json!({ "label": "crm" }));
    let (daemon, earlier) = (home.daemon_pid(), home.audit(&[]).len());
    // While the store is locked no batch reaches it, however late the kill comes.
    let store = rusqlite::Connection::open(home.path("gatepost/state/store.db")).unwrap();
    store.execute_batch("BEGIN IMMEDIATE").unwrap();

    (0..5).for_each(|_| _ = agent.call("echo", json!({})));
    assert_eq!(api.post("/v1/token", json!({ "label": "crm" })).status, 200);
    assert_eq!(
        api.send("GET", "/v1/fetch", &[("gatepost-url", &mock.url("/api"))], "").status,
        200
    );
    let check = api.post(&format!("/v1/sessions/{session}/checks"), json!({ "tool": "look" }));
    assert_eq!(check.status, 204);
    agent.begin("hang", json!({}));
    wait_until("the call to be sent", || kit.calls() == 6);
    signal(daemon, Signal::KILL);
    wait_until("the daemon to die", || !is_alive(daemon));
    drop(store);

    for _ in 0..2 {
        let shown = |entry: &Value| json!([entry["server"], entry["kind"], entry["outcome"]]);
        let found = Vec::from_iter(home.audit(&[])[earlier..].iter().map(shown));
        assert_eq!(found[..5], vec![json!(["kit", "call", "ok"]); 5]);
        let others = json!([
            ["crm", "token", null],
            ["crm", "call", "ok"],
            ["host", "call", "left_to_host"],
            ["kit", "call", null],
        ]);
        assert_eq!(found[5..], *items(&others));
        home.kill_daemon();
    }
}

#[test]
fn no_kill_loses_the_sign_in_where_the_previous_refresh_token_is_honoured_for_a_while() {
    assert_eq!(kill_at_random(Duration::from_secs(30)), 0);
}

/// Gives how often the sign-in was lost.
fn kill_at_random(grace: Duration) -> usize {
    let (mock, home) = Mock::signed_in(Home::new());
    mock.sample.books().grace = grace;
    let kit = Fixture::add(&home, "kit", &[], &["--stubborn"]);
    home.ok(&["allow", "kit/echo"]);
    home.configure(|config| config + "[profiles.default]\napproval_wait = \"200ms\"\n");
    home.configure(|config| config + "[audit]\narguments = true\nmax_mib = 4096\n");
    let (mut rng, owner, agent_api) = (seeded(), home.control_api(), home.agent_api());
    let (mut callers, mut token) = ([(); 2].map(|()| Agent::legacy(&home)), String::new());
    let (mut approved, mut answered) = (HashSet::new(), Vec::new());
    let (mut has_label, mut edits, mut sign_outs) = (Some(false), 0, 0);
    let (tags, kills) = (AtomicUsize::new(0), rounds(12, 500));

    for _ in 0..kills {
        let (daemon, earlier) = (home.daemon_pid(), kit.living_pids());
        // In a quarter of the rounds the kill may meet the server's start.
        if rng.u8(..4) > 0 {
            callers[0].call("echo", json!({ "tag": tags.fetch_add(1, Relaxed) }));
        }
        let is_over = AtomicBool::new(false);
        let repeat = |step: &mut dyn FnMut() -> bool| {
            (0..).take_while(|_| !is_over.load(Relaxed) && step()).count()
        };
        let call = |agent: &mut Agent, tool: &str| {
            let mut answered = Vec::new();
            while !is_over.load(Relaxed) {
                let tag = tags.fetch_add(1, Relaxed) as u64;
                let response = agent.call(tool, json!({ "tag": tag }));
                if response["result"].is_object() && response["result"]["isError"] != true {
                    answered.push(tag);
                }
            }
            answered
        };
        thread::scope(|scope| {
            let [free, gated] = &mut callers;
            let calling = [scope.spawn(|| call(free, "echo")), scope.spawn(|| call(gated, "work"))];
            scope.spawn(|| repeat(&mut || rotate(&agent_api, &mut token)));
            scope.spawn(|| repeat(&mut || answer(&owner, &mut approved)));
            scope.spawn(|| edits += repeat(&mut || toggle_label(&owner, &mut has_label)));
            thread::sleep(Duration::from_micros(rng.u64(..250_000)));
            signal(daemon, Signal::KILL);
            is_over.store(true, Relaxed);
            answered.extend(calling.into_iter().flat_map(|thread| thread.join().unwrap()));
        });
        wait_until("the daemon to die", || !is_alive(daemon));

        let status = home.json("status");
        let is_listed = items(&status["slots"]).iter().any(|slot| slot["label"] == "extra");
        assert_eq!(has_label.unwrap_or(is_listed), is_listed, "an edit was lost");
        has_label = Some(is_listed);
        wait_until("the old servers to end", || !earlier.iter().any(|&pid| is_alive(pid)));
        // No caller forces a refresh here, so only the daemon itself can have repeated one.
        let has_newest = || grace.is_zero() || has_stored_newest(&mock, &home);
        wait_until("the refresh to be repeated", has_newest);
        sign_outs += usize::from(!is_still_signed_in(&mock, &home, &mut token));
    }

    home.ok(&["add", "last", "http://127.0.0.1:9", "--api"]);
    home.ok(&["daemon", "stop"]);
    assert_eq!(kit.living(), 0);
    let names = fs::read_dir(home.path("gatepost")).unwrap().map(|file| file.unwrap().file_name());
    assert_eq!(names.count(), 3, "more than the config, the state and the sockets is left");
    let store = rusqlite::Connection::open(home.path("gatepost/state/store.db")).unwrap();
    let check = store.query_row("PRAGMA integrity_check", [], |row| row.get(0));
    assert_eq!(check, Ok("ok".to_owned()));

    let mut ran = HashSet::new();
    for call in kit.heard("tools/call").iter().map(|line| parse(line)["params"].take()) {
        let tag = call["arguments"]["tag"].as_u64().unwrap();
        assert!(ran.insert(tag), "{call} ran twice");
        assert!(call["name"] == "echo" || approved.contains(&tag), "{call} ran without leave");
    }
    let mut entries = store.prepare("SELECT record FROM audit").unwrap();
    let entries = entries.query_map([], |row| row.get::<_, String>(0)).unwrap();
    let entries = entries.map(|record| parse(&record.unwrap()));
    let let_through =
        entries.filter(|it| it["decision"] == "allowed" || it["decision"] == "approved");
    let logged = HashSet::from_iter(let_through.filter_map(|it| it["arguments"]["tag"].as_u64()));
    assert_eq!(ran.difference(&logged).count(), 0, "calls ran that are not in the audit log");
    assert!(answered.iter().all(|tag| ran.contains(tag)));
    let (calls, yeses, refreshes) = (ran.len(), approved.len(), mock.refreshes());
    assert!([calls, yeses, refreshes, edits].iter().all(|&count| count > 0));
    println!(
        "{kills} kills among {calls} calls, {yeses} approvals, {refreshes} refreshes and \
         {edits} edits; with a grace of {grace:?}, {sign_outs} lost the sign-in"
    );
    sign_outs
}

/// Asking for a fresh token refreshes nothing by itself. A sign-out counts as settled too.
fn has_stored_newest(mock: &Mock, home: &Home) -> bool {
    let given = home.run(&["token", "crm"]);
    let newest = mock.sample.books().secrets.iter().rfind(|it| it.starts_with("access")).cloned();
    given.code != Some(0) || Some(given.ok()) == newest
}

/// Each of these three says whether the daemon was still there.
fn rotate(api: &Web, token: &mut String) -> bool {
    let request = json!({ "label": "crm", "rejected": token }).to_string();
    let Ok(reply) = api.try_send("POST", "/v1/token", &[], &request) else { return false };
    // A new daemon that a bridge has started already may be the one that is signed out.
    if reply.status != 200 {
        assert_eq!(reply.error_code(), "sign_in_required");
        return false;
    }
    *token = string(&reply.json()["access_token"]);
    true
}

/// Says yes to the even tags, and no to the odd.
fn answer(owner: &Web, approved: &mut HashSet<u64>) -> bool {
    let Ok(pending) = owner.try_send("GET", "/v1/pending", &[], "") else { return false };
    items(&pending.json()["approvals"]).iter().all(|approval| {
        let tag = approval["arguments"]["tag"].as_u64().unwrap();
        let verb = if tag % 2 == 0 { "approve" } else { "deny" };
        approved.extend((verb == "approve").then_some(tag));
        let path = format!("/v1/approvals/{}/{verb}", string(&approval["id"]));
        owner.try_send("POST", &path, &[], "").is_ok()
    })
}

/// `has_label` is `None` while an edit has not been acknowledged.
fn toggle_label(owner: &Web, has_label: &mut Option<bool>) -> bool {
    let label =
        json!({ "label": "extra", "api": true, "settings": { "url": "http://127.0.0.1:9" } });
    let had = has_label.take().unwrap();
    let sent = match had {
        true => owner.try_send("DELETE", "/v1/labels/extra", &[], ""),
        false => owner.try_send("POST", "/v1/labels", &[], &label.to_string()),
    };
    let Ok(reply) = sent else { return false };
    assert!(reply.status < 300, "{reply:?}");
    *has_label = Some(!had);
    true
}

/// A sign-out is allowed only if the provider has issued tokens that no caller ever got.
fn is_still_signed_in(mock: &Mock, home: &Home, given: &mut String) -> bool {
    let issued_at = |token: &str| mock.sample.books().secrets.iter().rposition(|it| it == token);
    let stored = home.run(&["token", "crm"]);
    let renewed = if stored.code == Some(0) {
        let stored = stored.ok();
        assert!(issued_at(&stored) >= issued_at(given), "a token that was given out is lost");
        *given = stored;
        home.renew("crm", given)
    } else {
        stored
    };
    if renewed.code == Some(0) {
        *given = renewed.ok();
        assert!(mock.accepts(given));
        return true;
    }
    assert_has(renewed.fails(3), "gatepost login crm");
    let newest = mock.sample.books().secrets.iter().rposition(|it| it.starts_with("access"));
    assert!(newest > issued_at(given), "signed out though the newest token was given out");
    home.login(&["crm"]);
    *given = home.ok(&["token", "crm"]);
    false
}
