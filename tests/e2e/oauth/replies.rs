//! A provider's replies are read as generously as their meaning allows.

use std::{
    sync::{Arc, Mutex},
    time::Instant,
};

use crate::harness::*;

#[test]
#[cfg_attr(not(feature = "_components"), ignore = "needs libfaketime")]
fn a_lifetime_is_read_from_text_or_a_fraction() {
    let (mock, home) = Mock::signed_in(Home::new().with_clock());
    for (round, lifetime) in [json!("1799"), json!(1799.5), json!(" 1799 ")].into_iter().enumerate()
    {
        let now = 10_000 * (round as u64 + 1);
        mock.always("/token", Act::Patch(json!({ "expires_in": lifetime })));
        home.set_clock(now);
        let token = home.ok(&["token", "crm"]);
        home.set_clock(now + 1700);
        assert_eq!(home.ok(&["token", "crm"]), token);
        home.set_clock(now + 1799);
        assert_ne!(home.ok(&["token", "crm"]), token);
    }
}

#[test]
fn any_token_type_is_sent_as_bearer_and_unused_fields_are_not_checked() {
    let (mock, home) = Mock::signed_in(Home::new());
    for patch in [
        json!({ "token_type": "bearer" }),
        json!({ "token_type": "user" }),
        json!({ "token_type": null }),
        json!({ "token_type": 7, "scope": ["a", "b"], "id_token": {}, "expires_in": 1e99 }),
    ] {
        mock.always("/token", Act::Patch(patch));
        mock.sample.books().access.clear();
        assert_has(home.ok(&["fetch", &mock.url("/api")]), "notes");
        assert!(
            mock.seen("/api")
                .last()
                .unwrap()
                .header("authorization")
                .unwrap()
                .starts_with("Bearer access-")
        );
    }
    mock.always("/token", Act::text(200, "access_token=from%2Bform&scope=&token_type=bearer"));
    assert_eq!(home.renew("crm", &home.ok(&["token", "crm"])).ok(), "from+form");
}

#[test]
fn device_polling_goes_on_through_errors_sent_as_success_and_slows_down_when_told() {
    let (mock, home) = Mock::added(Home::new(), &[]);
    let polls = Arc::new(Mutex::new(Vec::new()));
    let noted = polls.clone();
    mock.on("/token", move |_| {
        let mut polls = noted.lock().unwrap();
        polls.push(Instant::now());
        match polls.len() {
            1 => Act::json(200, json!({ "error": "authorization_pending" })),
            2 => Act::text(502, "<html>"),
            3 => Act::json(200, json!({ "error": "slow_down" })),
            _ => Act::Pass,
        }
    });
    home.login(&["crm", "--grant", "device"]);
    let polls = polls.lock().unwrap();
    assert_eq!(polls.len(), 4);
    assert!((polls[3] - polls[2]).as_secs() >= 6, "one second, and five more");
}

#[test]
fn a_reply_that_cannot_be_read_is_never_quoted_and_leaves_the_slot_as_it_was() {
    let (mock, home) = Mock::signed_in(Home::new());
    let (token, mark) = (home.ok(&["token", "crm"]), "hush");
    let large = json!({ "access_token": mark, "padding": "x".repeat(1 << 20) });
    for (reply, cause) in [
        (Act::text(200, r#"{"access_token":"hush""#), "is not a JSON object"),
        (Act::text(200, "<html>hush</html>"), "is not a JSON object"),
        (Act::text(200, &format!("{{\"hush\":{}", "[".repeat(100_000))), "is not a JSON object"),
        (Act::json(200, json!({ "token": mark })), "has no access token"),
        (Act::json(200, json!({ "access_token": ["hush"] })), "has no access token"),
        (Act::json(200, json!({ "access_token": "hush\r\nX: y" })), "cannot go in a header"),
        (Act::json(200, large), "larger than 1 MiB"),
        (Act::text(400, "<html>hush: blocked by a proxy</html>"), "HTTP 400"),
        (Act::redirect(307, &mock.url("/hush")), "HTTP 307"),
    ] {
        mock.always("/token", reply);
        let error = home.renew("crm", &token).stderr;
        assert_has(&error, cause);
        assert_lacks(error + &home.log(), mark);
        assert_eq!(home.ok(&["token", "crm"]), token);
    }
    mock.always("/token", Act::Pass);
    assert!(mock.accepts(&home.renew("crm", &token).ok()) && mock.seen("/hush").is_empty());
}

#[test]
fn a_malformed_or_oversized_document_fails_the_sign_in_and_keeps_the_token() {
    let (mock, home) = Mock::signed_in(Home::new());
    let token = home.ok(&["token", "crm"]);
    let padding = json!({ "padding": "x".repeat(1 << 20) });
    for (path, reply, cause) in [
        (
            "/.well-known/oauth-authorization-server",
            Act::Patch(padding.clone()),
            "found no OAuth metadata",
        ),
        (
            "/.well-known/oauth-authorization-server",
            Act::Patch(json!({ "token_endpoint": 7 })),
            "no token endpoint",
        ),
        (
            "/.well-known/oauth-authorization-server",
            Act::Patch(json!({ "authorization_endpoint": "javascript:x" })),
            "will not use",
        ),
        ("/register", Act::Patch(padding), "larger than 1 MiB"),
        ("/register", Act::json(201, json!({})), "has no client_id"),
        ("/device", Act::json(200, json!({ "user_code": "x" })), "not a device authorization"),
    ] {
        mock.always(path, reply);
        assert_has(home.run(&["login", "crm", "--grant", "device"]).stderr, cause);
        mock.always(path, Act::Pass);
        assert_eq!(home.ok(&["token", "crm"]), token);
    }
}
