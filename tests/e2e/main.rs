//! Every test here drives the real `gatepost` and `gatepostd`. `cargo test` runs those that need only
//! Rust, and `tests/run` runs them all.

#[cfg_attr(not(feature = "_components"), allow(dead_code, unused_imports))]
#[path = "../harness/mod.rs"]
mod harness;

mod adopt;
mod api;
mod api_tools;
mod commands;
mod daemon;
mod faults;
mod hooks;
mod inbox;
mod keyring;
#[path = "../layers.rs"]
mod layers;
mod main_job;
mod manual;
mod oauth;
mod other_systems;
mod policy;
mod relay;
mod report;
mod secret_commands;
mod service;
mod sharing_setups;
mod typed_values;
mod uninstall;
mod upkeep;

#[cfg(feature = "_components")]
mod agents;
#[cfg(feature = "_components")]
mod confinement;
#[cfg(feature = "_components")]
mod conformance;
#[cfg(feature = "_components")]
mod real_providers;
#[cfg(feature = "_components")]
mod real_servers;
#[cfg(feature = "_components")]
mod releases;
#[cfg(feature = "_components")]
mod run;

/// Cargo shows nothing that a passing test prints, so the notice is written past its capture.
#[cfg(not(feature = "_components"))]
#[test]
fn the_tests_that_need_more_than_rust_are_left_to_tests_run() {
    use std::io::Write;

    let notice = "\nnote: the tests that need real servers, agents, a sandbox or a browser are ignored or not built.\n      \
                  tests/run installs those, and runs them all.\n\n";
    std::io::stderr().write_all(notice.as_bytes()).unwrap();
    harness::assert_has(include_str!("../run"), "--features _components");
}
