//! Real programs in a run use the sign-in of an API, against services that demand the real credential.

mod clients;
mod gh;
mod git;
mod roots;
mod streams;
mod tokens;
mod unconfined;

use super::*;

const KEY: &str = "the-real-key-of-the-shop";
/// The flags of a run in which a question is a refusal, so that what succeeds has not asked.
const NIGHT: [&str; 2] = ["--profile", "night"];

/// A user with a project and the unattended profile `night`.
fn with_services(home: Home) -> (Home, Https) {
    let mut home = with_project(home);
    let https = Https::start(&mut home);
    home.ok(&["profile", "add", "night", "--unattended"]);
    (home, https)
}

/// Adds the label `shop` for `fixtures/https/api.js` at `https://api.test/v1`.
fn add_shop(home: &Home, https: &Https) {
    let demands = json!({ "authorization": format!("Bearer {KEY}") });
    https.route(json!({ "root": "api.test/v1", "demands": demands, "mock": "api" }));
    https.add(home, "shop", "api.test/v1", &["--bearer", KEY, "--placeholder", "SHOP_KEY"]);
}

fn with_shop() -> (Home, Https) {
    let (home, https) = with_services(Home::new());
    add_shop(&home, &https);
    (home, https)
}

/// A user with the labels `forge`, for git, and `forge-api`, for gh.
fn with_forge() -> (Home, Https, Forge) {
    let (home, https) = with_services(Home::new());
    let forge = Forge::start(&home, &https);
    let password = format!("x-access-token:{}", Forge::TOKEN);
    https.add(&home, "forge", "forge.test", &["--basic", &password]);
    let flags = ["--bearer", Forge::TOKEN, "--placeholder", "GH_ENTERPRISE_TOKEN"];
    https.add(&home, "forge-api", "forge.test/api", &flags);
    (home, https, forge)
}

/// What a script prints that nobody is asked about.
#[track_caller]
fn unasked(home: &Home, script: &str) -> String {
    inside(home, &NIGHT, &format!("set -e; {script}")).ok()
}

/// All that a script prints that fails.
#[track_caller]
fn failure(finished: Finished) -> String {
    assert_ne!(finished.code, Some(0), "{finished:?}");
    finished.stdout + &finished.stderr
}

/// The question that a run has come to wait on.
#[track_caller]
fn question(home: &Home, run: &mut Running) -> Value {
    wait_for("a question", || {
        assert!(!run.has_exited(), "it ended with no question: {}{}", run.stdout(), run.stderr());
        items(&home.json("pending")["approvals"]).first().cloned()
    })
}

/// The name of the rule that a question or an audit entry is about.
fn rule_name(call: &Value) -> String {
    format!("{}/{}", string(&call["server"]), string(&call["tool"]))
}

fn has_key(request: &Value) -> bool {
    request.to_string().contains(KEY)
}
