//! Connecting an agent whose file names ten times the usual number of projects.

use crate::{figures::*, harness::*};

const ROUNDS: usize = 9;

pub fn measure() {
    let mut homes = [5_000, 500].map(home_with_projects);
    let samples = interleave(ROUNDS, &mut homes, |home| {
        let mut setup = home.command(&["setup", "--yes"]);
        let time = microseconds(|| assert!(setup.output().unwrap().status.success()));
        home.ok(&["setup", "--undo"]);
        time / 1000.0
    });
    show("setup, 500 projects", &samples[1], "ms");
    show("setup, 5,000 projects", &samples[0], "ms");
    show_ratio("  the ratio", &samples[0], &samples[1]);
}

fn home_with_projects(count: usize) -> Home {
    let home = Home::new();
    let project = |number: usize| {
        let name = format!("projects/{number}");
        home.make_directory(&name);
        (home.path(&name), json!({ "allowedTools": [], "mcpServers": {} }))
    };
    let projects = Value::from_iter((0..count).map(project));
    let command = crate::echo::command("kit", 1);
    let servers = json!({ "kit": { "command": command[0], "args": command[1..] } });
    home.merge(".claude.json", json!({ "mcpServers": servers, "projects": projects }));
    home.ok(&["daemon", "start"]);
    home
}
