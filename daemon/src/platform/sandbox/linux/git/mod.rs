//! Git's files and settings. Git itself is asked only what it can answer without running a program.

pub mod branches;
pub mod config;
pub mod harmless;
pub mod index;
pub mod inside;
pub mod program;
pub mod repository;
