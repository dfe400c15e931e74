use std::{env, path::PathBuf};

use clap::Args;
use gatepost_proto::{Mode, Name, NewSession, Result};

use super::{output, session::AsAgent, terminal, values::word};
use crate::bridge;

#[derive(Args)]
pub struct Mcp {
    /// Offer only this server; may be repeated
    #[arg(long = "server", value_name = "LABEL")]
    servers: Vec<Name>,
    /// Name the tools LABEL_TOOL
    #[arg(long)]
    prefix: bool,
    /// Be stricter than the profile: off, read-only, ask or auto
    #[arg(long, value_parser = word::<Mode>)]
    mode: Option<Mode>,
    /// The project that the agent works in [default: the current directory]
    #[arg(long, value_name = "DIR")]
    workspace: Option<PathBuf>,
    #[command(flatten)]
    as_agent: AsAgent,
}

impl Mcp {
    pub fn run(self) -> Result<()> {
        if terminal::is_attended() {
            output::note("This speaks MCP on stdin and stdout, for an agent. Ctrl-D leaves.");
        }
        let Self { servers, prefix, mode, workspace, as_agent } = self;
        let agent = as_agent.agent()?;
        // A host with no folder open passes its variable on as it is.
        if let Some((directory, Err(cause))) =
            workspace.as_ref().map(|it| (it, env::set_current_dir(it)))
        {
            output::warn(&format!(
                "staying in the current directory: {}: {cause}",
                directory.display()
            ));
        }
        bridge::run(
            agent,
            NewSession::default().with_servers(servers).with_prefix(prefix).with_mode(mode),
        )
    }
}
