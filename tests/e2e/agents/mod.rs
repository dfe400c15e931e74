//! The agents themselves, with a scripted model.

/// Makes a test of `check` for each of these agents.
macro_rules! for_agents {
    ($check:ident) => {
        for_agents!($check: claude Claude, codex Codex, gemini Gemini, opencode Opencode, opencode_2 Opencode2);
    };
    ($check:ident: $($name:ident $agent:ident),+) => {
        mod $check {
            $(#[test]
            fn $name() {
                super::$check(super::Real::$agent)
            })+
        }
    };
}

mod api_tools;
mod built_in;
mod by_default;
mod comparison;
mod copilot_and_qwen;
mod ends;
mod habits;
mod main_job;
mod power;
mod rig;
#[cfg(target_os = "linux")]
mod run;
mod search;
mod spaced_home;
mod together;

use rig::{Real, Turn};

use crate::harness::*;

/// Gemini CLI speaks no later one to a server of its own.
const OLDER_REVISION: &str = "--revision=2025-06-18";

fn home_of(agents: &[Real]) -> Home {
    let home = Home::new();
    agents.iter().for_each(|agent| agent.install(&home));
    home
}

fn files_server(directory: &str) -> [String; 3] {
    ["node".to_owned(), official_server("server-filesystem"), directory.to_owned()]
}

/// The fixture server with the tools `one`, `two` and `three`, which claim nothing about themselves.
fn plain_server(home: &Home, name: &str) -> Fixture {
    let tool = |name| json!({ "name": name, "description": name, "inputSchema": { "type": "object", "properties": {} } });
    let pages = home.write(
        "pages.json",
        json!({ "": { "tools": (["one", "two", "three"].map(tool)) } }).to_string(),
    );
    Fixture::new(home, name, &[&format!("--pages={pages}"), OLDER_REVISION])
}

fn setup(home: &Home) -> String {
    let setup = Running::start(home.command(&["setup", "--yes"]).current_dir(home.path("project")))
        .finish();
    setup.stderr.clone() + &setup.ok()
}
