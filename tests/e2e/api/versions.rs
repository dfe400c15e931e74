//! A client before a daemon of another release, for which a mock has to stand.

use std::fs::File;
use std::sync::{Arc, Mutex};

use axum::routing::{get, post};
use axum::{Json, Router, http::StatusCode};
use gatepost_client::proto::Places;
use tokio::net::UnixListener;

use crate::harness::*;

fn with_daemon(router: Router) -> Home {
    let home = Home::new();
    std::fs::create_dir_all(home.path("gatepost/run")).unwrap();
    block_on(async {
        let listener = UnixListener::bind(home.path("gatepost/run/control.sock")).unwrap();
        tokio::spawn(axum::serve(listener, router).into_future());
    });
    home
}

#[test]
fn members_words_and_events_of_a_newer_daemon_are_taken_in_stride() {
    let approval = json!({
        "id": "k3f9", "profile": "default", "session": "s", "server": "files", "tool": "erase",
        "class": "reversible", "arguments": {}, "deadline": "2999-01-01T00:00:00Z", "urgency": 3,
        "stateless": false, "is_connection": false, "is_shell": false, "changes": [],
    });
    let consent = json!({
        "id": "c", "label": "crm", "grant": "backchannel", "url": "https://example.com/in",
        "deadline": "2999-01-01T00:00:00Z",
    });
    let events =
        format!("event: weather\ndata: {{}}\n\nevent: approval_opened\ndata: {approval}\n\n");
    let pending = json!({ "approvals": [approval], "consents": [consent], "questions": [] });
    let entry = json!({ "kind": "call", "tool": "erase", "decision": "deferred", "by": "quorum" });
    let rule = json!({
        "id": "r", "effect": "throttle", "label": "files", "pattern": "era*", "glob": "era*",
        "conditions": [], "tools": [], "changed_tools": [], "is_void": false,
    });
    let error =
        json!({ "code": "on_fire", "message": "it burns", "hint": "water", "retryable": true });
    let home = with_daemon(
        Router::new()
            .route("/v1/pending", get(Json(pending)))
            .route("/v1/audit", get(Json(json!({ "entries": [entry] }))))
            .route("/v1/rules", get(Json(json!({ "rules": [rule] }))))
            .route("/v1/events", get(events))
            .fallback((StatusCode::CONFLICT, Json(json!({ "error": error })))),
    );
    let pending = home.ok(&["pending"]);
    for part in ["files/erase", "unclassified", "https://example.com/in"] {
        assert_has(&pending, part);
    }
    assert_has(home.ok(&["audit"]), "erase");
    assert_has(home.ok(&["rules"]), "era*");
    assert_has(home.start(&["watch"]).first_line(), "approval k3f9");
    assert_has(home.fails(&["reload"], 5), "it burns");
}

#[test]
fn what_another_release_cannot_do_names_both_versions_and_the_fix() {
    let refusal = Home::new().control_api().get("/v1/future");
    let own = env!("CARGO_PKG_VERSION");
    assert_eq!(refusal.header("gatepost-version"), Some(own));

    let older = (StatusCode::NOT_FOUND, [("gatepost-version", "0.0.1")], refusal.body);
    let hello = json!({ "version": "0.0.1", "capabilities": [] });
    let router = Router::new()
        .route("/v1/hello", get(Json(hello)))
        .route("/v1/pending", get("[]"))
        .route("/v1/events", get("event: snapshot\ndata: {}\n\n"));
    let home = with_daemon(router.fallback(older));
    // The first lacks its route, and the others get an answer that lacks members.
    for command in ["reload", "pending", "watch"] {
        let said = home.fails(&[command], 1);
        for part in ["version 0.0.1", own, "gatepost daemon stop"] {
            assert_has(&said, part);
        }
    }
}

#[test]
fn status_needs_no_route_but_its_own() {
    let real = Home::new();
    real.configure(|_| "[servers.db]\ncommand = 'db'\ndisabled = true\n".to_owned());
    let status = real.json("status");
    let home = with_daemon(Router::new().route("/v1/status", get(Json(status))));
    let shown = home.ok(&["status"]);
    assert_has(&shown, "disabled");
    assert_has(&shown, "no sandbox");
}

/// The mock holds the lock as a daemon does, and has that release's route with its answer.
#[test]
fn daemon_stop_stops_release_0_3_0() {
    let lock = Arc::new(Mutex::new(None::<File>));
    let held = lock.clone();
    let stop = async move || {
        held.lock().unwrap().take();
        Json(json!({ "lost": [] }))
    };
    let home = with_daemon(Router::new().route("/v1/stop", post(stop)));
    let file = File::create(Places::under(home.path("gatepost")).lock_file()).unwrap();
    file.lock().unwrap();
    *lock.lock().unwrap() = Some(file);

    home.ok(&["daemon", "stop"]);
    assert!(lock.lock().unwrap().is_none());
}
