//! From an agent's start to its first list of tools.

use crate::{client::count_tools, figures::*, harness::items, paths::*};

const ROUNDS: usize = 15;
const SERVERS: usize = 20;

pub fn measure() {
    let server = node_server("server-memory", &[]);
    let (gatepost, direct) =
        (Path::gatepost(&vec![server.clone(); SERVERS]), Path::direct(&server));
    let tools = count_tools(direct.agent().list());
    let first_list = |path: &Path, flags: &[&str], expected: usize| {
        let (mut command, mut agent, mut listed) = (path.command(), None, String::new());
        command.args(flags);
        let took = microseconds(|| {
            listed = agent.insert(crate::client::Client::start(command)).list().to_owned();
        });
        assert_eq!(count_tools(&listed), expected);
        took / 1000.0
    };
    let shared = || first_list(&gatepost, &["--prefix"], SERVERS * tools);
    gatepost.home.ok(&["daemon", "stop"]);
    shared();
    let mut subjects: [&dyn Fn() -> f64; 3] =
        [&shared, &|| first_list(&direct, &[], tools), &|| {
            gatepost.home.ok(&["daemon", "stop"]);
            shared()
        }];
    let samples = interleave(ROUNDS, &mut subjects, |subject| subject());
    let status = gatepost.home.json("status");
    assert!(items(&status["servers"]).iter().all(|server| server["running"] == 0), "{status}");

    show("First list, Gatepost with 20 servers, none running", &samples[0], "ms");
    show("The same, and the daemon must start too", &samples[2], "ms");
    show("First list, one Node server directly", &samples[1], "ms");
    show_ratio("One Node server to Gatepost", &samples[1], &samples[0]);
    show_ratio("One Node server to Gatepost with the daemon's start", &samples[1], &samples[2]);
}
