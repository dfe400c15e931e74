//! Warp.

use super::*;
use crate::documents::{Document, at};

pub const HOST: Host = Host(&Warp);

static FACTS: Facts = Facts {
    name: "warp",
    directory: |folders| folders.home.join(".warp"),
    files: &[".mcp.json"],
    project_files: &[".warp/.mcp.json"],
    own_keys: &["start_on_launch"],
    cwd_key: Some("working_directory"),
    syntax: Syntax::Braced,
    starts_in_project: false,
    runs_the_rest: true,
    ..USUAL
};

struct Warp;

impl Conventions for Warp {
    fn facts(&self) -> &'static Facts {
        &FACTS
    }

    /// It reads only the first of these tables that a file has.
    fn tables(&self, file: &File, document: &Document) -> Vec<Table> {
        let tables: [&[&str]; 4] =
            [&["mcp", "servers"], &["servers"], &["mcpServers"], &["mcp_servers"]];
        let found = tables.map(at).into_iter().find(|table| !document.get(table).is_null());
        vec![file.table(found.unwrap_or_else(|| at(&["mcpServers"])))]
    }
}
