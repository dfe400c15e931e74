//! What the gate makes of shell commands, and of files whichever tool reaches them.
//!
//! Only `against_bash` runs a command. In every other test a command is text for the gate.

#[cfg(feature = "_components")]
mod against_bash;
mod allows;
mod ask_rules;
mod blocks;
mod careful;
#[cfg(feature = "_components")]
mod day;
mod explanations;
mod fetches;
#[cfg(feature = "_components")]
mod generator;
mod offers;
mod project;
mod protections;
mod reads;
#[cfg(feature = "_components")]
mod servers;
mod sizes;
mod summaries;
#[cfg(feature = "_components")]
mod worktrees;
