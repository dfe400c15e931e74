use std::io;

use clap::{
    Args, ValueEnum,
    builder::{PossibleValuesParser, TypedValueParser},
};
use gatepost_proto::Result;

use super::output;
use crate::{
    agents::Host,
    hook::{self, Outcome},
};

#[derive(Args)]
pub struct Hook {
    /// The agent that runs the hook
    #[arg(ignore_case = true, value_parser = agent_with_hooks())]
    pub agent: Host,
    /// Only look whether the tool's server is the connected one, and not another of its name
    #[arg(long)]
    pub connected_servers: bool,
    /// Go on with what a hook was watching once that hook has ended
    #[arg(long, hide = true)]
    pub after_end: Option<String>,
}

impl Hook {
    /// Where a block, ask or protection may hold, an event that cannot be read gives exit code 2, which every agent takes for a refusal.
    pub fn run(self) -> Result<()> {
        if let Some(watch) = &self.after_end {
            return hook::watch_after_end(self.agent, watch, io::stdin());
        }
        let outcome = match self.connected_servers {
            true => hook::check_server(self.agent, io::stdin())?,
            false => hook::answer(self.agent, io::stdin())?,
        };
        match outcome {
            Outcome::Silent => {}
            Outcome::Unable(error) => output::report("warning", &error),
            Outcome::Says(response) => {
                if let Some(json) = self.agent.required_hooks()?.output(&response) {
                    output::write(format!("{json}\n").as_bytes())?;
                }
            }
        }
        Ok(())
    }
}

fn agent_with_hooks() -> impl TypedValueParser<Value = Host> {
    let names = Host::with_hooks().filter_map(|host| host.to_possible_value());
    PossibleValuesParser::new(names).try_map(|name| Host::from_str(&name, true))
}
