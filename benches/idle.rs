//! Whether anything stirs while nobody asks.

use std::{thread, time::Duration};

use crate::{echo, figures::*, harness::*, memory::SETTLE, paths::Path};

const WATCHED: Duration = Duration::from_secs(120);

pub fn measure() {
    let path = Path::gatepost(&[echo::command("echo", 1)]);
    let (mock, home) = (Mock::start(), &path.home);
    home.ok(&["add", "notes", &mock.url("/mcp")]);
    home.login(&["notes"]);
    home.ok(&["allow", "notes/*"]);
    let (daemon, mut agent) = (Usage(home.daemon_pid()), path.agent());
    agent.echo("echo_0");
    agent.echo("add_note");
    thread::sleep(2 * SETTLE);

    let bridge = Usage(agent.pid());
    let counts = || [daemon.wake_ups(), bridge.wake_ups(), mock.all_seen().len() as u64];
    let before = counts();
    thread::sleep(WATCHED);
    let names =
        ["Wake-ups of the daemon", "Wake-ups of a bridge", "Requests to the provider and server"];
    for ((name, before), after) in names.iter().zip(before).zip(counts()) {
        show(name, &[after.abs_diff(before) as f64], "in 120 s");
    }
}
