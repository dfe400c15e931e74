use gatepost_proto::{ReportList, SessionReport};
use serde_json::{Value, json};

use super::*;

/// A call that ran at this minute, in `/p`. `more` adds fields or replaces them.
fn entry(minute: i64, session: &str, client: &str, name: &str, more: Value) -> AuditEntry {
    let (server, tool) = name.split_once('/').unwrap();
    let mut entry = json!({
        "time": Timestamp::from_second(minute * 60).unwrap(), "kind": "call", "profile": "default",
        "session": session, "client": client, "workspace": "/p", "server": server, "tool": tool,
        "class": "unknown", "decision": "allowed", "outcome": "ok", "summary": {},
    });
    entry.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    serde_json::from_str(&entry.to_string()).unwrap()
}

fn hook(minute: i64, conversation: &str) -> AuditEntry {
    entry(minute, conversation, "codex", "host/shell", json!({}))
}

fn bridge(minute: i64, session: &str) -> AuditEntry {
    entry(minute, session, "codex-mcp-client", "kit/echo", json!({}))
}

fn own(name: &str, more: Value) -> AuditEntry {
    entry(0, "talk", "codex", name, more)
}

fn folded(filter: ReportFilter, entries: impl IntoIterator<Item = AuditEntry>) -> Report {
    let mut builder = ReportBuilder::new(filter, Vec::new());
    entries.into_iter().zip(1..).for_each(|(entry, id)| builder.add(&AuditEntry { id, ..entry }));
    builder.finish(Timestamp::UNIX_EPOCH)
}

/// Each session's id and its number of calls.
fn sessions(entries: impl IntoIterator<Item = AuditEntry>) -> String {
    let sessions = folded(ReportFilter::default(), entries).sessions;
    Vec::from_iter(sessions.iter().map(|it| format!("{} {}", it.id, it.calls.total()))).join(", ")
}

fn only(entries: impl IntoIterator<Item = AuditEntry>) -> SessionReport {
    let [session] = folded(ReportFilter::default(), entries).sessions.try_into().unwrap();
    session
}

fn texts(list: &ReportList) -> Vec<&str> {
    list.rows.iter().map(|row| &*row.text).collect()
}

#[test]
fn a_night_of_hooks_bridges_commands_and_silences_is_one_session() {
    let fetch = |minute, session| {
        entry(minute, session, "gatepost fetch", "crm/GET:/a", json!({ "workspace": "/p/src" }))
    };
    let night = [
        bridge(0, "first"),
        hook(1, "talk"),
        fetch(1, "f1"),
        fetch(2, "f2"),
        bridge(200, "first"),
        bridge(400, "reconnected"),
        hook(401, "talk"),
        bridge(600, "reconnected"),
    ];
    assert_eq!(sessions(night), "talk 8");
}

#[test]
fn conversations_stay_apart_and_a_bridge_follows_only_one_that_replaces_its_own() {
    let replaced = [hook(0, "a"), bridge(1, "x"), hook(2, "b"), bridge(3, "x"), bridge(4, "x")];
    assert_eq!(sessions(replaced), "a 2, b 3");
    let side_by_side =
        [hook(0, "a"), bridge(1, "x"), hook(2, "b"), hook(3, "a"), hook(4, "b"), bridge(5, "x")];
    assert_eq!(sessions(side_by_side), "a 4, b 2");
}

#[test]
fn another_agent_project_profile_or_day_is_another_session() {
    let other = |session, more| entry(2, session, "codex-mcp-client", "kit/echo", more);
    let calls = [
        bridge(0, "x"),
        bridge(1, "second-server"),
        other("agent", json!({ "client": "cursor" })),
        other("project", json!({ "workspace": "/q" })),
        other("profile", json!({ "profile": "night" })),
        bridge(1440, "day"),
    ];
    assert_eq!(sessions(calls), "x 2, agent 1, project 1, profile 1, day 1");
}

#[test]
fn all_in_a_run_is_one_session_and_so_are_a_servers_own_connections() {
    let inside = |run: &str, entry| AuditEntry { run: run.parse().ok(), ..entry };
    let of_server =
        |session| entry(3, session, "", "kit/connect:a.test:443", json!({ "profile": null }));
    let calls = [
        inside("one", hook(0, "a")),
        inside("one", hook(0, "b")),
        entry(0, "run:one", "codex", "host/connect:a.test:443", json!({})),
        inside("two", bridge(1, "x")),
        bridge(2, "outside"),
        of_server("kit:1"),
        of_server("kit:2"),
    ];
    assert_eq!(sessions(calls.clone()), "run:one 3, run:two 1, outside 1, kit:1 2");
    let server = folded(ReportFilter::default(), calls).sessions.pop().unwrap();
    assert_eq!((&*server.agent, texts(&server.hosts)), ("the server kit", vec!["a.test"]));
}

#[test]
fn only_what_ran_counts_as_done() {
    let edit = |path: &str, decision: &str, outcome: Option<&str>| {
        let summary = json!({ "written": [path] });
        own("host/edit", json!({ "summary": summary, "decision": decision, "outcome": outcome }))
    };
    let session = only([
        edit("/p/a", "allowed", Some("ok")),
        edit("/p/b", "allowed", Some("tool_error")),
        edit("/p/c", "allowed", Some("left_to_host")),
        edit("/p/d", "allowed", Some("outcome_unknown")),
        edit("/etc/e", "allowed", None),
        edit("/p/f", "approved", Some("unused")),
        edit("/p/g", "denied", None),
    ]);
    let rows = session.written.rows.iter();
    let rows = rows.map(|it| (&*it.text, [it.calls.ran, it.calls.failed, it.calls.unknown]));
    let unknown = [0, 0, 1];
    assert_eq!(
        Vec::from_iter(rows),
        [("/etc/e", unknown), ("a", [1, 0, 0]), ("b", [0, 1, 0]), ("c", unknown), ("d", unknown)]
    );
    assert_eq!(texts(&session.refused), ["edit f", "edit g"]);
}

#[test]
fn older_entries_give_their_tools_hosts_and_pushes_and_never_the_whole_shell() {
    let old = |name, more: Value| AuditEntry { summary: None, ..own(name, more) };
    let missed = |name: &str| json!({ "decision": "missed", "would_allow": name });
    let session = only([
        old("host/shell", json!({ "outcome": "left_to_host" })),
        old("host/shell", missed("host/shell")),
        old("host/connect:a.test:8080", json!({})),
        old("kit/erase", json!({ "session": "x" })),
        old("kit/look", json!({ "session": "x", "class": "read" })),
        old("git/PUSH:/site", json!({ "session": "x", "detail": "refs/heads/main" })),
        old(
            "crm/POST:/a",
            json!({ "session": "x", "decision": "missed", "would_allow": "crm/POST:/a" }),
        ),
    ]);
    assert_eq!(texts(&session.other_tools), ["shell"]);
    assert_eq!(texts(&session.hosts), ["a.test:8080"]);
    assert_eq!(texts(&session.service_writes), ["git/PUSH:/site refs/heads/main", "kit/erase"]);
    let has_allow =
        session.refused.rows.iter().map(|it| it.remedy.clone().unwrap().allow.is_some());
    assert_eq!((Vec::from_iter(has_allow), session.reads.ran), (vec![false, true], 1));
}

#[test]
fn a_flood_of_one_command_is_counted_and_hides_no_other() {
    let risky = |program: &str, at: usize| {
        let command =
            json!({ "text": format!("{program} {at}"), "program": program, "risk": "harms" });
        own("host/shell", json!({ "summary": { "commands": [command] } }))
    };
    let flood = (0..4000).map(|at| risky("rm", at % 2000)).chain([risky("sudo", 0)]);
    let report = folded(ReportFilter::default().with_rows(3_usize), flood);
    let list = &report.sessions[0].risky;
    assert_eq!((texts(list), list.more), (vec!["rm 0", "sudo 0", "rm 1"], 1998));
}

#[test]
fn a_period_with_too_much_in_it_keeps_the_latest_sessions_and_counts_the_rest() {
    let many = |count: i64, files: usize| {
        (0..count).map(move |at| {
            let written = Vec::from_iter((0..files).map(|it| format!("/p/{it:0>300}")));
            let more = json!({ "summary": { "written": written } });
            entry(at, &format!("talk-{at}"), "codex", "host/edit", more)
        })
    };
    for (count, files) in [(700, 1), (60, 400)] {
        let report = folded(ReportFilter::default(), many(count, files));
        let kept = report.sessions.len();
        assert!(kept <= MAX_SESSIONS && kept < count as usize, "{kept}");
        assert_eq!(kept as u64 + report.calls_left_out, count as u64);
        assert_eq!(report.sessions[kept - 1].id, format!("talk-{}", count - 1));
        assert!(serde_json::to_string(&report).unwrap().len() < MAX_BYTES);
    }
    let first = ReportFilter::default().with_session("talk-0".to_owned());
    assert_eq!(folded(first, many(700, 1)).sessions.len(), 1);
}
