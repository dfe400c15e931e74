//! This package is the programs `gatepost` and `gatepostd`. To call Gatepost from Rust, use
//! `gatepost-client`. To embed the daemon, use `gatepost-daemon`.
//!
//! The library is empty. It lets the package be its own dev-dependency, which is how `cargo test`
//! builds the tests' server while `cargo install` does not.
