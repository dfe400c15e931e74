use std::io;

use clap::Args;
use gatepost_proto::Result;

use super::output;
use crate::{
    adopt::{Host, hooks},
    hook::{self, Reply},
};

#[derive(Args)]
pub struct Hook {
    /// claude-code, codex, gemini or opencode
    #[arg(ignore_case = true, hide_possible_values = true)]
    pub agent: Host,
    /// Only look whether the tool's server is the connected one, and not another of its name
    #[arg(long)]
    pub connected_servers: bool,
}

impl Hook {
    /// Where a block may hold, an event that cannot be read gives exit code 2, which every agent takes for a refusal.
    pub fn run(self) -> Result<()> {
        hooks::check_supported(self.agent)?;
        let reply = match self.connected_servers {
            true => hook::check_server(self.agent, io::stdin()),
            false => hook::answer(self.agent, io::stdin())?,
        };
        if let Reply::Unable(error) = &reply {
            output::report("warning", error);
        }
        reply
            .output(self.agent)
            .map_or(Ok(()), |json| output::write(format!("{json}\n").as_bytes()))
    }
}
