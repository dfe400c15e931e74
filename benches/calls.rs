//! The cost of one call, and the calls that 16 agents get through.

use std::{
    thread,
    time::{Duration, Instant},
};

use crate::{client::Client, echo, figures::*, paths::Path};

const ROUNDS: usize = 15;
const AGENTS: usize = 16;
/// Many times the audit log's batch, so that each turn pays for its own entries.
const TURN: Duration = Duration::from_millis(600);
/// For the last batch, which would otherwise be written in another path's turn.
const REST: Duration = Duration::from_millis(150);

pub fn measure() {
    let server = echo::command("echo", 1);
    let paths = [
        Path::gatepost(std::slice::from_ref(&server)),
        Path::rmcp_mux(&server),
        Path::copying(&server),
        Path::without_bridge(&server),
        Path::direct(&server),
        Path::mcp_proxy(&server),
    ];
    let report = |what: &str, unit: &str, samples: Vec<Vec<f64>>| {
        for (path, samples) in paths.iter().zip(&samples) {
            show(&format!("{what}, {}", path.name), samples, unit);
        }
        show_ratio(&format!("{what}, Gatepost to rmcp-mux"), &samples[0], &samples[1]);
        show_ratio(&format!("{what}, copying to rmcp-mux"), &samples[2], &samples[1]);
        show_ratio(&format!("{what}, no bridge to rmcp-mux"), &samples[3], &samples[1]);
    };
    let mut one = paths.each_ref().map(Path::agent);
    report("Round trip p50", "µs", interleave(ROUNDS, &mut one, |it| round_trip(it, "echo_0")));
    let mut many = paths.each_ref().map(|path| path.agents(AGENTS));
    report("16 agents", "calls/s", interleave(ROUNDS, &mut many, |it| calls_per_second(it)));
}

pub fn round_trip(agent: &mut Client, tool: &str) -> f64 {
    round_trip_with(|| agent.echo(tool))
}

pub fn round_trip_with(mut call: impl FnMut()) -> f64 {
    let (began, mut samples) = (Instant::now(), Vec::new());
    while began.elapsed() < TURN {
        samples.push(microseconds(&mut call));
    }
    thread::sleep(REST);
    median(samples)
}

fn calls_per_second(agents: &mut [Client]) -> f64 {
    let began = Instant::now();
    let work = |agent: &mut Client| {
        std::iter::repeat_with(|| agent.echo("echo_0"))
            .take_while(|()| began.elapsed() < TURN)
            .count()
    };
    let calls: usize = thread::scope(|scope| {
        let threads = Vec::from_iter(agents.iter_mut().map(|agent| scope.spawn(|| work(agent))));
        threads.into_iter().map(|thread| thread.join().unwrap() + 1).sum()
    });
    let rate = calls as f64 / began.elapsed().as_secs_f64();
    thread::sleep(REST);
    rate
}
