//! Every test here drives the real `gatepost` and `gatepostd`. `cargo test` runs those that need only
//! Rust, and `tests/run` runs them all.

#[cfg_attr(not(feature = "_components"), allow(dead_code, unused_imports))]
#[path = "../harness/mod.rs"]
mod harness;

mod api;
#[path = "../layers.rs"]
mod layers;
mod oauth;

#[cfg(feature = "_components")]
mod adopt;
#[cfg(feature = "_components")]
mod agents;
#[cfg(feature = "_components")]
mod confinement;
#[cfg(feature = "_components")]
mod conformance;
#[cfg(feature = "_components")]
mod daemon;
#[cfg(feature = "_components")]
mod faults;
#[cfg(feature = "_components")]
mod hooks;
#[cfg(feature = "_components")]
mod inbox;
#[cfg(feature = "_components")]
mod keyring;
#[cfg(feature = "_components")]
mod main_job;
#[cfg(feature = "_components")]
mod manual;
#[cfg(feature = "_components")]
mod policy;
#[cfg(feature = "_components")]
mod real_providers;
#[cfg(feature = "_components")]
mod real_servers;
#[cfg(feature = "_components")]
mod relay;
#[cfg(feature = "_components")]
mod releases;
#[cfg(feature = "_components")]
mod secret_commands;
#[cfg(feature = "_components")]
mod service;
#[cfg(feature = "_components")]
mod sharing_setups;
#[cfg(feature = "_components")]
mod upkeep;

/// Cargo shows nothing that a passing test prints, so the notice is written past its capture.
#[cfg(not(feature = "_components"))]
#[test]
fn the_tests_that_need_more_than_rust_are_left_to_tests_run() {
    use std::io::Write;

    let notice = "\nnote: most end-to-end tests need real servers, agents or a browser, and were not built.\n      \
                  tests/run installs those, and runs them all.\n\n";
    std::io::stderr().write_all(notice.as_bytes()).unwrap();
    harness::assert_has(include_str!("../run"), "test --workspace --features _components");
}
