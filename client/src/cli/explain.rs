use clap::Args;
use gatepost_proto::{self as proto, NewSession, Places, Prospect, Result, built_in::Shared};

use super::{
    arguments, candidates, host_rules, output, rules,
    session::{AsAgent, CommandSession},
    terminal,
};
use crate::{Control, adopt::Ledger, agents::Folders, api::workspace, hook};

#[derive(Args)]
pub struct Explain {
    /// Such as files/write_file, or 'crm/POST:/orders' for an API
    #[arg(value_name = "LABEL/TOOL")]
    #[arg(add = candidates::tools_of_rules())]
    tool: String,
    /// One JSON object (- reads it from stdin), or key=value pairs
    #[arg(value_name = "JSON | KEY=VALUE")]
    arguments: Vec<String>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    as_agent: AsAgent,
}

impl Explain {
    pub fn run(self) -> Result<()> {
        let (server, tool) = arguments::split_tool(&self.tool)?;
        let is_built_in = server == proto::Name::host();
        let agent = self.as_agent.agent()?;
        let schema = || {
            if is_built_in {
                return Ok(serde_json::Value::Null);
            }
            let options = NewSession::default().with_servers([server.clone()]);
            arguments::schema(
                &CommandSession::open(agent.clone(), "gatepost explain", options)?,
                &server,
                tool,
            )
        };
        let arguments = arguments::read(&self.arguments, schema)?;
        let profile = agent.hello()?.profile;
        let call = match is_built_in {
            true => {
                let reported = hook::explained(profile.as_ref(), tool, &arguments)?;
                proto::Explain::new(server.clone(), reported.tool)
                    .with_arguments(reported.arguments)
                    .with_context(reported.context)
            }
            false => proto::Explain::new(server.clone(), tool).with_arguments(arguments),
        };
        let call = call.with_profile(profile.clone()).with_workspace(workspace());
        let control = Control::from_env()?;
        let found = terminal::waiting(&format!("Looking up {server}"), || control.explain(&call))?;
        if let Some(mut rule) = found.rule.clone().filter(|rule| rule.label == proto::Name::host())
        {
            rule.profile =
                rule.profile.or(profile.filter(|it| *it != proto::Name::default_profile()));
            host_rules::warn_where_void(
                &[rule],
                &Ledger::read(&Places::from_env()?)?,
                &Folders::from_env()?,
            );
        }
        if self.json {
            return output::json(&found);
        }
        // Unless an ask rule covers it, Gatepost asks about an agent's own tool only where the agent would.
        let is_left_to_agent =
            is_built_in && Shared::named(&call.tool).is_some() && found.rule.is_none();
        let decision = match found.decision {
            Prospect::Runs => "It runs",
            Prospect::Refused => "It is refused",
            _ if is_left_to_agent => "It is left to its agent",
            _ => "It asks",
        };
        output::say(proto::text::visible(&format!("{decision}: {}.", found.reason)))?;
        found.rule.map_or(Ok(()), |rule| rules::print(&[rule]))
    }
}
