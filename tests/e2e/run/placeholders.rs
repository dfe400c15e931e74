//! The variables that hold a worthless value inside.

use super::*;

const PLACEHOLDER: &str = "gatepost-placeholder-not-a-real-key";

#[test]
fn a_placeholder_is_set_where_the_profile_sees_its_api_and_outranks_the_real_value() {
    let home = with_project(Home::new()).with("SHOP_KEY", "real");
    add_blocked_api(&home, "shop", "https://api.test", &["--placeholder", "SHOP_KEY"]);
    home.make_directory("other");
    let elsewhere = ["--placeholder", "FAR_KEY", "--project", &home.path("other")];
    add_blocked_api(&home, "far", "https://other.test", &elsewhere);
    home.ok(&["profile", "add", "blind", "--mode", "off"]);
    for kind in BOTH_KINDS {
        let run = |flags: &[&str]| inside(&home, &[kind, flags].concat(), "echo $SHOP_KEY$FAR_KEY");
        assert_eq!(run(&[]).ok(), PLACEHOLDER);
        let named = run(&["--env", "SHOP_KEY"]);
        assert_has(&named.stderr, "SHOP_KEY is an API's placeholder");
        assert_eq!(named.ok(), PLACEHOLDER);
        assert_eq!(run(&["--env", "SHOP_KEY", "--profile", "blind"]).ok(), "real");
    }
}

#[test]
fn only_an_api_takes_a_placeholder_and_only_a_name_that_nothing_else_needs() {
    let home = Home::new().with("SHOP_TOKEN", "hush_0123456789abcdef");
    let add = |flags: &[&str]| home.run(&[&["add", "shop", "https://api.test"], flags].concat());
    assert_has(failure_of(add(&["--placeholder", "A"])), "--api");
    for name in ["PATH", "https_proxy", "SSL_CERT_FILE"] {
        assert_has(failure_of(add(&["--api", "--placeholder", name])), name);
    }
    for key in ["A=hush", "hush_0123456789abcdef"] {
        assert_lacks(failure_of(add(&["--api", "--placeholder", key])), "hush");
    }
    let added = add(&["--api", "--placeholder", "SHOP_TOKEN"]);
    assert_has(&added.stderr, "gatepost secret set shop");
    added.ok();
}

#[track_caller]
fn failure_of(finished: Finished) -> String {
    assert_ne!(finished.code, Some(0), "{finished:?}");
    finished.stderr
}

#[test]
fn a_new_placeholder_keeps_the_labels_allows_and_goes_along_with_an_export() {
    let (home, (site, _)) = (Home::new(), site());
    home.ok(&["add", "shop", &site.url(""), "--api", "--bearer", "token", "--placeholder", "OLD"]);
    home.ok(&["allow", "shop/POST:*"]);
    home.ok(&["profile", "add", "night", "--unattended"]);
    home.configure(|text| text.replace("OLD", "SHOP_KEY"));
    assert_eq!(home.ok(&["fetch", &site.url("/"), "-X", "POST", "--profile", "night"]), "reached");

    let other = Home::new();
    let file = other.write("setup.toml", home.ok(&["export"]));
    other.run(&["import", &file, "--yes"]);
    assert_has(other.config(), r#"placeholders = ["SHOP_KEY"]"#);
}
