use super::*;

/// Gives the address of the sign-in that the page has begun.
fn begun(home: &Home, page: &mut Chromium) -> String {
    page.sees("button", "Open the sign-in");
    string(&home.json("pending")["consents"][0]["url"])
}

fn back_at_the_daemon(url: &str, answer: &str) -> Reply {
    let query = query_of(url);
    Web::default().get(&format!("{}?state={}&{answer}", query["redirect_uri"], query["state"]))
}

#[test]
fn a_refusal_and_a_timeout_are_kept_in_words_and_the_next_try_signs_in() {
    let home = Home::new();
    let oidc = Oidc::start(&home, &[]);
    home.ok(&["add", "crm", &oidc.url("/odata"), "--api"]);
    let mut page = at_view(&home, "Sign-ins");
    page.click("Sign in to crm");
    begun(&home, &mut page);
    page.step(json!(["follows", "Open the sign-in", "[ Cancel ]", "Not signed in to crm"]));
    page.sees(".entries", "its last sign-in failed: the sign-in to crm was refused");

    home.configure(|config| format!("sign_in_timeout = '2s'\n{config}"));
    by_keys(&mut page, "Try again");
    let late = begun(&home, &mut page);
    page.sees(".entries", "nobody finished signing in to crm");
    assert_has(back_at_the_daemon(&late, "code=late").body, "nobody finished signing in");
    home.ok(&["daemon", "stop"]);
    assert_has(&home.slot("crm")["warning"], "nobody finished signing in");

    home.configure(|config| config.replace("'2s'", "'5m'"));
    let mut page = at_view(&home, "Sign-ins");
    page.click("Try again");
    let url = begun(&home, &mut page);
    Browser::default().sign_in(&url);
    page.sees(".badge", "signed in");
    assert_lacks(page.text(".entries"), "failed");
    assert_has(back_at_the_daemon(&url, "code=again").body, "Signed in to crm");
    let token = home.ok(&["token", "crm"]);
    assert!(oidc.accepts(&token));
    by_keys(&mut page, "Sign out");
    page.press("Enter");
    page.sees("#toast", "Signed out of crm");
    home.fails(&["token", "crm"], 3);
    assert!(!oidc.accepts(&token));
    assert_lacks(page.text("body"), &token);
}

#[test]
fn a_sign_out_that_could_not_revoke_says_which_token_may_still_be_valid() {
    let (mut mock, home) = Mock::signed_in(Home::new());
    let mut page = at_view(&home, "Sign-ins");
    mock.stop();
    page.click("Sign out of crm");
    page.click("Sign out");
    page.sees("dialog", "The token of crm may still be valid");
    assert_has(
        json!(home.audit(&[])),
        "the token of crm is forgotten here, but may still be valid",
    );
}

#[test]
fn a_server_that_asks_for_no_sign_in_says_so() {
    let home = Home::new();
    Fixture::add(&home, "open", &[], &["--listen", "http"]);
    let mut page = at_view(&home, "Sign-ins");
    page.sees(".badge", "needs no sign-in");
    assert_eq!(page.read("document.querySelectorAll('main button').length"), 0);
    assert_has(home.ok(&["status"]), "needs no sign-in");
}

#[test]
fn a_label_that_signs_in_by_itself_says_so_and_offers_to_be_disabled() {
    let home = Home::new();
    home.write("secret", gatepost_sample::CLIENT_SECRET);
    let machine =
        ["--grant", "client-credentials", "--client-id", "mine", "--client-secret-file", "secret"];
    let (_mock, home) = Mock::added(home, &machine);
    assert_has(home.run(&["logout", "crm"]).stderr, "gatepost disable crm");
    home.ok(&["token", "crm"]);
    let mut page = at_view(&home, "Sign-ins");
    page.click("Sign out of crm");
    page.sees("dialog", "agents keep their access");
    page.picture("sign-out");
    page.click("Disable it instead");
    page.sees("dialog", "Disable crm?");
    page.click("Disable it");
    page.sees(".badge", "disabled");
    assert_eq!(home.slot("crm")["state"], "signed_in");
}

#[test]
fn a_sign_in_can_be_cancelled_while_the_provider_hangs_and_then_says_that_it_is_down() {
    let (mock, home) = Mock::added(Home::new(), &[]);
    let metadata = "/.well-known/oauth-authorization-server";
    mock.always(metadata, Act::Hold(Gate::default()));
    let mut page = at_view(&home, "Sign-ins");
    page.click("Sign in to crm");
    page.sees(".badge", "signing in");
    wait_until("the request", || !mock.seen(metadata).is_empty());
    page.step(json!(["reload"]));
    page.sees(".entries", "waiting for the provider");
    page.click("Cancel the sign-in to crm");
    page.sees(".entries", "was cancelled");

    let login = home.start(&["login", "crm"]);
    page.sees(".badge", "signing in");
    home.ok(&["login", "crm", "--cancel"]);
    assert_has(login.finish().stderr, "was cancelled");

    mock.always(metadata, Act::text(500, "oops"));
    page.click("Try again");
    page.sees(".entries", "the provider is down");
    assert_lacks(page.text(".entries"), "--issuer");
}

#[test]
fn an_api_that_answers_without_a_sign_in_needs_none_until_it_asks_for_one() {
    let (mock, home) = Mock::added(Home::new(), &[]);
    mock.always("/api/open", Act::json(200, json!({})));
    home.ok(&["fetch", "crm/open"]);
    at_view(&home, "Sign-ins").sees(".badge", "needs no sign-in");
    home.ok(&["daemon", "stop"]);
    home.ok(&["tools"]);
    assert_eq!(home.slot("crm")["state"], "not_needed");
    home.fails(&["fetch", "crm/closed"], 3);
    home.ok(&["daemon", "stop"]);
    home.ok(&["fetch", "crm/open"]);
    assert_eq!(home.slot("crm")["state"], "signed_out");
}
