//! Kiro.

use gatepost_proto::Result;

use super::*;
use crate::documents::files_in;

pub const HOST: Host = Host(&Kiro);

static FACTS: Facts = Facts {
    name: "kiro",
    directory: |folders| folders.in_home(".kiro", "KIRO_HOME"),
    files: &["settings/mcp.json"],
    project_files: &[".kiro/settings/mcp.json"],
    syntax: Syntax::Braced,
    // Its editor fills in only the variables that the person has approved.
    fills_in_projects: false,
    timeout: Timeout::AnyMilliseconds,
    gives_roots: None,
    tool_lists: &[DISABLED_TOOLS, Meaning::Allowed.in_entry(&["autoApprove"])],
    handover: Handover::All,
    ..USUAL
};

struct Kiro;

impl Conventions for Kiro {
    fn facts(&self) -> &'static Facts {
        &FACTS
    }

    /// Kiro writes the entries of its powers anew, and each of its own agents has servers too.
    fn servers_out_of_reach(&self, settings: &Settings) -> Result<Vec<Outside>> {
        let own = HOST.main_file(settings.folders);
        let mut found = Outside::in_table(&own, &["powers", "mcpServers"], settings)?;
        let projects = projects_here().into_iter().map(|project| project.join(".kiro"));
        for directory in projects.chain([HOST.directory(settings.folders)]) {
            for file in files_in(&directory.join("agents"), ".json") {
                found.extend(Outside::in_table(&file, &["mcpServers"], settings)?);
            }
        }
        Ok(found)
    }

    /// Its rules are YAML, which is not read, and its own agents have lists too.
    fn has_other_server_lists(&self, settings: &Settings) -> bool {
        let directory = HOST.directory(settings.folders);
        directory.join("settings/permissions.yaml").exists()
            || !files_in(&directory.join("agents"), "").is_empty()
    }
}
