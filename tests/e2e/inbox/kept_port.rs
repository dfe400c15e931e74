//! What another program can leave in the browser while the page's port is free.

use super::browser::{opened, with_browser};
use super::*;

/// Has Chromium load a page on the port, whose service worker notes each address that it sees.
fn with_foreign_worker(home: &Home, origin: &str) -> Chromium {
    home.ok(&["daemon", "stop"]);
    let port = origin.rsplit(':').next().unwrap();
    let mut other = home.program("node");
    let other = Running::start(other.arg(fixture_file("foreign-page.js")).arg(port));
    wait_until("the other program", || other.stdout().contains("listening"));
    let mut page = Chromium::at(home, origin);
    page.sees("body", "installed");
    other.finish();
    page
}

fn origin_of(link: &str) -> String {
    link.split_once("/#").unwrap().0.to_owned()
}

/// The worker tells its tab, which stays open, so this outlasts any clearing of storage.
fn seen_by_worker(page: &mut Chromium) -> String {
    page.step(json!(["back to", 0]));
    page.text("body")
}

#[test]
#[cfg_attr(not(feature = "_components"), ignore = "needs Chromium")]
fn the_browser_drops_a_foreign_service_worker_before_it_takes_a_link_to_the_kept_port() {
    let home = with_browser();
    let origin = origin_of(&home.ok(&["ui", "--no-browser"]));
    let mut page = with_foreign_worker(&home, &origin);

    let link = home.ok(&["ui"]);
    assert_eq!(origin_of(&link), origin);
    page.step(json!(["tab", format!("file://{}", opened(&home))]));
    page.sees("#views", "Inbox");
    assert_eq!(page.read("location.origin"), origin);
    assert_eq!(page.read("navigator.serviceWorker.controller"), json!(null));
    assert_lacks(seen_by_worker(&mut page), link.split_once('#').unwrap().1);

    let next = home.ok(&["ui"]);
    assert_has(std::fs::read_to_string(opened(&home)).unwrap(), &next);
}

#[test]
#[cfg_attr(not(feature = "_components"), ignore = "needs Chromium")]
fn a_pasted_link_that_a_foreign_service_worker_saw_ends_with_the_port() {
    let home = Home::new();
    let origin = origin_of(&home.ok(&["ui", "--no-browser"]));
    let mut page = with_foreign_worker(&home, &origin);

    let link = home.ok(&["ui", "--no-browser"]);
    page.step(json!(["tab", link]));
    page.sees("main", "Not connected");
    assert_has(seen_by_worker(&mut page), &link);
    let moved = home.run(&["ui", "--no-browser"]);
    assert_has(&moved.stderr, "another program took port");
    assert_ne!(origin_of(&moved.stdout), origin);
}

#[test]
#[cfg_attr(not(feature = "_components"), ignore = "needs Chromium")]
fn a_bookmarks_filters_outlast_the_clearing() {
    let home = with_browser();
    let bookmark = origin_of(&home.ok(&["ui", "--no-browser"])) + "/#/activity?result=refused";
    home.ok(&["daemon", "stop"]);
    home.ok(&["tools"]);
    let mut page = Chromium::at(&home, &bookmark);
    page.sees("main", "Open this page from your terminal");
    home.ok(&["ui"]);
    page.step(json!(["tab", format!("file://{}", opened(&home))]));
    page.sees(".view h2", "Activity");
    assert_has(string(&page.read("location.href")), "result=refused");
}

#[test]
fn over_ssh_a_port_that_was_free_is_used_again_only_if_it_is_named() {
    let home = Home::new().without("BROWSER").with("SSH_CONNECTION", "192.0.2.1 1 192.0.2.2 22");
    let origin = |flags: &[&str]| origin_of(&home.ok(&[&["ui"], flags].concat()));
    let first = origin(&[]);
    assert_eq!(origin(&[]), first);
    home.ok(&["daemon", "stop"]);
    let second = origin(&[]);
    assert_ne!(second, first);
    home.ok(&["daemon", "stop"]);
    assert_eq!(origin(&["--port", second.rsplit(':').next().unwrap()]), second);
}

#[test]
fn only_a_link_has_the_browser_cleared() {
    let home = Home::new();
    let link = home.ok(&["ui", "--no-browser"]);
    let (origin, secret) = link.split_once("/#").unwrap();
    let clear =
        |secret| Web::default().post(&format!("{origin}/v1/clearing"), json!({ "secret": secret }));
    assert_eq!(clear("guessed").header("clear-site-data"), None);
    assert_has(clear(secret).header("clear-site-data").unwrap(), "storage");
}
