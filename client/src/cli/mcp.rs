use std::{env, path::PathBuf};

use clap::Args;
use gatepost_proto::{Mode, Name, NewSession, Period, Result};

use super::{
    candidates, output,
    session::AsAgent,
    terminal,
    values::{in_home, word},
};
use crate::{agents::Host, bridge};

#[derive(Args)]
pub struct Mcp {
    /// Offer only this server; may be repeated
    #[arg(long = "server", value_name = "LABEL")]
    #[arg(add = candidates::labels())]
    servers: Vec<Name>,
    /// Name the tools LABEL_TOOL
    #[arg(long)]
    prefix: bool,
    /// List find_tools and use_tool in the place of the tools
    #[arg(long)]
    search: bool,
    /// Keep these tools listed beside those two; may be repeated
    #[arg(long, value_name = "LABEL/GLOB")]
    keep: Vec<String>,
    /// Be stricter than the profile: off, read-only, ask or auto
    #[arg(long, value_parser = word::<Mode>)]
    mode: Option<Mode>,
    /// The project that the agent works in [default: the current directory]
    #[arg(long, value_name = "DIR")]
    workspace: Option<PathBuf>,
    /// When the agent gives up on a call; a call waits for you for at most half of that
    #[arg(long, value_name = "TIME")]
    timeout: Option<Period>,
    /// The agent gives servers no roots, and its directory is not to stand in for them
    #[arg(long)]
    no_roots: bool,
    #[command(flatten)]
    as_agent: AsAgent,
}

impl Mcp {
    pub fn run(self) -> Result<()> {
        if terminal::is_attended() {
            output::note("This speaks MCP on stdin and stdout, for an agent. Ctrl-D leaves.");
        }
        let Self { servers, prefix, search, keep, mode, workspace, timeout, no_roots, as_agent } =
            self;
        let agent = as_agent.agent()?;
        let workspace = workspace.as_deref().map(in_home).transpose()?;
        // A host with no folder open passes its variable on as it is.
        if let Some((directory, Err(cause))) =
            workspace.as_ref().map(|it| (it, env::set_current_dir(it)))
        {
            output::warn(&format!(
                "staying in the current directory: {}: {cause}",
                directory.display()
            ));
        }
        let options = NewSession::default()
            .with_servers(servers)
            .with_prefix(prefix)
            .with_search(search)
            .with_keep(keep);
        let options = options.with_host_timeout(timeout.or_else(inherited_timeout));
        bridge::run(agent, options.with_mode(mode).with_no_roots(no_roots))
    }
}

/// An agent may take its timeout from a variable, which the servers that it starts inherit.
fn inherited_timeout() -> Option<Period> {
    let mut variables = Host::all().iter().filter_map(|host| host.facts().timeout_variable);
    format!("{}ms", variables.find_map(|name| env::var(name).ok())?).parse().ok()
}
