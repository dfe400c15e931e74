use clap::Args;
use gatepost_proto::{Mode, Name, NewSession, Result};

use super::{output, session::AsAgent, terminal, word};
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
    #[command(flatten)]
    as_agent: AsAgent,
}

impl Mcp {
    pub fn run(self) -> Result<()> {
        if terminal::is_attended() {
            output::note("This speaks MCP on stdin and stdout, for an agent. Ctrl-D leaves.");
        }
        let Self { servers, prefix, mode, as_agent } = self;
        bridge::run(as_agent.agent()?, NewSession { servers, prefix, mode, ..Default::default() })
    }
}
