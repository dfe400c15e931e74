//! Junie.

use super::*;

pub const HOST: Host = Host(&Junie);

static FACTS: Facts = Facts {
    name: "junie",
    directory: |folders| folders.in_home(".junie", "JUNIE_HOME"),
    files: &["mcp/mcp.json"],
    project_files: &[".junie/mcp/mcp.json"],
    timeout: Timeout::CallMillisecondsFromOneSecond,
    short_timeout: Some(60),
    gives_roots: None,
    ..USUAL
};

struct Junie;

impl Conventions for Junie {
    fn facts(&self) -> &'static Facts {
        &FACTS
    }
}
