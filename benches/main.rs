//! Measures Gatepost beside its peers. `benches/run` installs them and starts this.

#[expect(dead_code, unused_imports, reason = "the tests use the rest")]
#[path = "../tests/harness/mod.rs"]
mod harness;

mod activity;
mod apis;
mod calls;
mod client;
mod commands;
mod conditions;
mod confinement;
mod copy;
mod descriptions;
mod echo;
mod figures;
mod idle;
mod memory;
mod neighbours;
mod paths;
mod report;
mod rules;
mod runs;
mod scale;
mod search;
mod setup;
mod start;
mod token;

const PARTS: [(&str, fn()); 18] = [
    ("calls", calls::measure),
    ("conditions", conditions::measure),
    ("rules", rules::measure),
    ("token", token::measure),
    ("commands", commands::measure),
    ("start", start::measure),
    ("confinement", confinement::measure),
    ("runs", runs::measure),
    ("apis", apis::measure),
    ("descriptions", descriptions::measure),
    ("memory", memory::measure),
    ("idle", idle::measure),
    ("scale", scale::measure),
    ("setup", setup::measure),
    ("search", search::measure),
    ("activity", activity::measure),
    ("report", report::measure),
    ("neighbours", neighbours::measure),
];

fn main() {
    let arguments: Vec<String> = std::env::args().skip(1).filter(|it| it != "--bench").collect();
    if let [role, name, tools] = &arguments[..]
        && role == echo::ROLE
    {
        return echo::serve(name, tools.parse().unwrap());
    }
    if let [role, program @ ..] = &arguments[..]
        && role == copy::ROLE
    {
        return copy::serve(program);
    }
    let names = PARTS.map(|(name, _)| name);
    assert!(arguments.iter().all(|it| names.contains(&&**it)), "the parts are {names:?}");
    for (name, measure) in PARTS {
        if arguments.is_empty() || arguments.iter().any(|wanted| wanted == name) {
            println!("\n## {name}");
            measure();
        }
    }
}
