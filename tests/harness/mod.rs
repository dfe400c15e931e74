//! What the tests share: a scratch home, an agent, a browser, and the components to run against.

mod agent;
mod bus;
mod chromium;
mod components;
mod fixture;
mod forge;
mod glewlwyd;
mod home;
mod https;
mod keyring;
mod mock;
mod ntfy;
mod process;
mod registry;
mod search;
mod session_server;
mod system_path;
mod terminal;
mod usage;
mod web;

use std::{
    thread,
    time::{Duration, Instant},
};

pub use agent::{Agent, Era, text_of};
pub use bus::session_bus;
pub use chromium::Chromium;
pub use components::{Oidc, component, fixture_file, node_module, official_server, source_file};
pub use fixture::{FIXTURE_SERVER, Fixture};
pub use forge::Forge;
pub use glewlwyd::Glewlwyd;
pub use home::Home;
pub use https::Https;
pub use keyring::Keyring;
pub use mock::{Act, Gate, Mock, Seen};
pub use ntfy::Ntfy;
pub use process::{Finished, Running, is_alive, signal};
pub use registry::Registry;
pub use search::{rounds, seeded};
pub use serde_json::{Value, json};
pub use session_server::{Forgotten, SessionServer};
pub use system_path::SYSTEM_PATH;
pub use terminal::Terminal;
pub use usage::Usage;
pub use web::{Browser, Reply, Web, block_on, free_port, query_of};

/// Reached only by a test that is failing. `GATEPOST_TEST_PATIENCE` has `wait_for` give up after other seconds.
pub const DEADLINE: Duration = Duration::from_secs(180);

#[track_caller]
pub fn wait_for<T>(what: &str, mut look: impl FnMut() -> Option<T>) -> T {
    let patience =
        std::env::var("GATEPOST_TEST_PATIENCE").map(|it| Duration::from_secs(it.parse().unwrap()));
    let deadline = Instant::now() + patience.unwrap_or(DEADLINE);
    loop {
        if let Some(found) = look() {
            return found;
        }
        assert!(Instant::now() < deadline, "gave up waiting for {what}");
        thread::sleep(Duration::from_millis(10));
    }
}

#[track_caller]
pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    wait_for(what, || holds().then_some(()));
}

#[track_caller]
pub fn assert_has(text: impl ToString, part: &str) {
    let text = text.to_string();
    assert!(text.contains(part), "{part:?} is missing from:\n{text:.4000}");
}

#[track_caller]
pub fn assert_lacks(text: impl ToString, part: &str) {
    let text = text.to_string();
    assert!(!text.contains(part), "{part:?} is in:\n{text:.4000}");
}

#[track_caller]
pub fn parse(text: &str) -> Value {
    serde_json::from_str(text).unwrap_or_else(|_| panic!("not JSON: {text:.2000}"))
}

/// A JSON string as text.
#[track_caller]
pub fn string(value: &Value) -> String {
    value.as_str().unwrap_or_else(|| panic!("not a string: {value}")).to_owned()
}

#[track_caller]
pub fn items(value: &Value) -> &[Value] {
    value.as_array().unwrap_or_else(|| panic!("not a list: {value}"))
}
