//! Many calls, from sessions that come and go in every way.

use std::fs;

use crate::harness::*;

const AGENTS: usize = 8;
const WAVES_AT_ONCE: usize = 20;
const CALLS_EACH: usize = 125;
/// The allocator keeps some of what a burst needed. A leak of 8 bytes a call passes this in the long form.
const MEMORY_SLACK_MIB: f64 = 4.0;

#[test]
fn memory_descriptors_tasks_and_the_audit_log_stay_flat() {
    let home = Home::new();
    home.ok(&["add", "kit", "--", FIXTURE_SERVER]);
    home.ok(&["allow", "kit/{echo,hang}"]);
    home.configure(|config| config + "[audit]\nmax_mib = 1\n");
    let (mut rng, daemon, owner) = (seeded(), Usage(home.daemon_pid()), home.control_api());
    let mut wave = || {
        let era = |rng: &mut fastrand::Rng| Era::BOTH[rng.usize(..2)];
        let mut agents = Vec::from_iter((0..AGENTS).map(|_| Agent::of(&home, era(&mut rng))));
        for agent in &mut agents {
            agent.tools();
            agent.watch("test://note");
            let left_open = ["hang", "hang", "work"].map(|tool| agent.begin(tool, json!({})));
            let calls = Vec::from_iter((0..CALLS_EACH).map(|_| agent.begin("echo", json!({}))));
            calls.into_iter().for_each(|call| assert_eq!(text_of(&agent.response(call)), "{}"));
            agent.cancel(left_open[0]);
            if rng.bool() {
                agent.hang_up();
            }
        }
        agents
    };
    let status = || owner.get("/v1/status").json()["daemon"].take();
    let counts = || {
        wait_until("the sessions to end", || status()["sessions"] == 0);
        (daemon.descriptors(), status()["tasks"].as_u64().unwrap())
    };

    // The log's second spool file is opened by the first entry after a batch has been stored.
    home.audit(&[]);
    home.ok(&["call", "kit/echo"]);
    let (descriptors, tasks) = counts();
    let waves = rounds(6, 1000);
    // A session that has hung up lasts five more seconds, so a faster machine would hold more at
    // once. The first waves stay open together, and the rest never come to more than those.
    let mut held = Vec::new();
    let mut memory = Vec::new();
    for number in 0..waves {
        if number >= WAVES_AT_ONCE {
            held.clear();
            let most = ((WAVES_AT_ONCE - 1) * AGENTS) as u64;
            wait_until("room for a wave", || status()["sessions"].as_u64().unwrap() <= most);
        }
        held.push(wave());
        memory.push(daemon.mib("RssAnon"));
    }
    drop(held);
    wait_until("descriptors and tasks to be given back", || {
        let now = counts();
        now.0 <= descriptors && now.1 <= tasks
    });
    let (warm, last) = (memory[2.max(waves / 20)], memory[waves - 1]);
    assert!(last <= warm + MEMORY_SLACK_MIB, "{memory:.1?}");

    let calls = home.audit(&["-n", "20000"]).len();
    home.ok(&["daemon", "stop"]);
    let store = fs::metadata(home.path("gatepost/state/store.db")).unwrap().len();
    assert!(calls > 1000 && store < 3 << 19, "{calls} entries in {store} bytes");
    println!(
        "{} calls in {} sessions; {warm:.1} MiB when warm and {last:.1} at the end; \
         {descriptors} descriptors and {tasks} tasks; a store of {store} bytes",
        waves * AGENTS * CALLS_EACH,
        waves * AGENTS,
    );
}
