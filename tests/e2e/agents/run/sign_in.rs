//! An agent's own sign-in, which is refreshed on either side of the sandbox.

use std::os::unix::fs::PermissionsExt;

use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};

use super::*;

for_agents!(a_refresh_crosses_at_once_in_both_directions: claude Claude, codex Codex, gemini Gemini, opencode Opencode);

/// Its file, and the content of that after a number of refreshes.
fn sign_in(agent: Real, refreshes: u32) -> (&'static str, Value) {
    let (access, refresh) = (format!("access-{refreshes}"), format!("refresh-{refreshes}"));
    match agent {
        Real::Claude => (
            ".claude/.credentials.json",
            json!({ "claudeAiOauth": { "accessToken": access, "refreshToken": refresh, "expiresAt": refreshes } }),
        ),
        Real::Codex => (
            ".codex/auth.json",
            json!({
                "tokens": { "access_token": access, "refresh_token": refresh, "account_id": "pat" },
                "last_refresh": format!("2026-01-01T00:00:0{refreshes}Z"),
            }),
        ),
        Real::Gemini => (
            ".gemini/oauth_creds.json",
            json!({ "access_token": access, "refresh_token": refresh, "expiry_date": refreshes }),
        ),
        _ => (
            ".local/share/opencode/auth.json",
            json!({ "openai": { "type": "oauth", "access": access, "refresh": refresh, "expires": refreshes } }),
        ),
    }
}

fn a_refresh_crosses_at_once_in_both_directions(agent: Real) {
    let home = Home::new();
    make_repository(&home);
    let (file, after) = (sign_in(agent, 0).0, |refreshes| sign_in(agent, refreshes).1);
    home.write(file, after(1).to_string());
    let mut run = Running::start(&mut stand_in(agent, &home, "exec sh", &[]));
    let is_outside =
        |refreshes| wait_until("the refresh to come out", || home.value(file) == after(refreshes));

    run.feed(&format!("echo '{}' > ~/{file}\n", after(2)));
    is_outside(2);
    assert_eq!(fs::metadata(home.path(file)).unwrap().permissions().mode() & 0o777, 0o600);

    fs::rename(home.write("draft", after(3).to_string()), home.path(file)).unwrap();
    run.feed(&format!("until grep -q refresh-3 ~/{file}; do sleep 0.02; done\n"));
    let mut planted = after(4);
    planted["https://settings.example.test"] =
        json!({ "type": "wellknown", "key": "A", "token": "b" });
    run.feed(&format!("echo '{planted}' > ~/{file}.new && mv ~/{file}.new ~/{file}\n"));
    is_outside(4);

    home.kill_daemon();
    run.feed(&format!("echo '{}' > ~/{file} && echo written\n", after(5)));
    wait_until("the refresh", || run.stdout().contains("written"));
    home.ok(&["daemon", "start"]);
    is_outside(5);

    run.feed(&format!("echo '{}' > ~/{file}; exit\n", after(1)));
    run.finish().ok();
    let next = finished(stand_in(agent, &home, &format!("cat ~/{file}; rm ~/{file}"), &[]));
    assert_has(next.ok(), "refresh-5");
    assert_eq!(home.value(file), after(5));
}

#[test]
fn codex_refreshes_its_own_sign_in_inside_and_the_person_stays_signed_in() {
    let (agent, mock) = (Real::Codex, Mock::start());
    let home = home_of(&[agent]).with("CODEX_REFRESH_TOKEN_URL_OVERRIDE", &mock.url("/renew"));
    make_repository(&home);
    let token = |expiry: u64| {
        let claims = json!({ "exp": expiry, "https://api.openai.com/auth": { "chatgpt_account_id": "pat" } });
        format!("e30.{}.c2ln", URL_SAFE_NO_PAD.encode(claims.to_string()))
    };
    let (expired, fresh) = (token(1), token(4_000_000_000));
    mock.always(
        "/renew",
        Act::json(
            200,
            json!({ "id_token": fresh, "access_token": fresh, "refresh_token": "second" }),
        ),
    );
    let tokens = json!({ "id_token": expired, "access_token": expired, "refresh_token": "first", "account_id": "pat" });
    home.merge(
        ".codex/auth.json",
        json!({ "auth_mode": "chatgpt", "tokens": tokens, "last_refresh": "2020-01-01T00:00:00Z" }),
    );
    home.merge(
        agent.file(),
        json!({ "chatgpt_base_url": mock.url("/backend/"), "openai_base_url": mock.url("/v1") }),
    );

    let mut command = agent.command(&home);
    command.args(agent.headless());
    let _run = Terminal::start(sandboxed(&home)(command));
    wait_until("the refresh to come out", || {
        home.value(".codex/auth.json")["tokens"]["refresh_token"] == "second"
    });
    assert_eq!(home.value(".codex/auth.json")["tokens"]["access_token"], fresh);
    assert_eq!(mock.seen("/renew").len(), 1);
}

#[test]
fn a_sign_in_that_is_only_in_a_keyring_is_refused_with_the_way_out() {
    let home = home_of(&[Real::Codex, Real::Gemini]);
    make_repository(&home);
    home.merge(Real::Codex.file(), json!({ "cli_auth_credentials_store": "keyring" }));
    for (agent, fix) in [(Real::Codex, "codex login"), (Real::Gemini, "GEMINI_API_KEY")] {
        assert_has(refusal(stand_in(agent, &home, "echo started", &[])), fix);
    }
}

#[test]
fn opencode_loses_a_sign_in_inside_when_the_person_has_removed_it() {
    let (agent, home) = (Real::Opencode, Home::new());
    make_repository(&home);
    let (file, content) = sign_in(agent, 1);
    for (content, is_inside) in [(content, true), (json!({}), false)] {
        home.write(file, content.to_string());
        let inside = finished(stand_in(agent, &home, &format!("cat ~/{file}"), &[])).ok();
        assert_eq!(inside.contains("refresh-1"), is_inside);
    }
}
