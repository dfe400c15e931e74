use clap::Args;
use gatepost_proto::{self as proto, Result};

use super::{candidates, output, question};
use crate::Control;

#[derive(Args)]
pub struct Approve {
    /// The approval, as gatepost pending shows it
    #[arg(add = candidates::approvals())]
    id: String,
    /// Also let this tool run for the rest of that agent's session
    #[arg(long)]
    session: bool,
    /// Also make the rule that the approval offers, for that agent's profile
    #[arg(long, conflicts_with_all = ["session", "always"])]
    similar: bool,
    /// With --similar, a condition in the place of those offered; may be repeated
    #[arg(long = "where", value_name = "'ARGUMENT TEST VALUE'", requires = "similar")]
    conditions: Vec<String>,
    /// With --similar, make the rule for every profile
    #[arg(long, requires = "similar", conflicts_with_all = ["session", "always"])]
    all_agents: bool,
    /// With --similar, let a rule about this workspace hold for each agent's own
    #[arg(long, requires = "similar", conflicts_with_all = ["session", "always"])]
    all_projects: bool,
    /// Also let this tool run from now on with any arguments, or a push to the same refs, for that agent's profile; not for a shell
    #[arg(long, conflicts_with = "session")]
    always: bool,
}

impl Approve {
    pub fn run(self) -> Result<()> {
        let answer = proto::Approve::default().with_session(self.session).with_always(self.always);
        let edited = Some(self.conditions).filter(|it| !it.is_empty());
        let answer = answer.with_similar(self.similar).with_conditions(edited);
        let answer = answer.with_all_agents(self.all_agents).with_all_projects(self.all_projects);
        let approved = question::approve(&Control::from_env()?, self.id.trim(), &answer)?;
        output::note(format!("Approved {}.", approved.how));
        if let Some(words) = approved.rule {
            output::note(format!("The rule: {words}"));
        }
        Ok(())
    }
}

#[derive(Args)]
pub struct Deny {
    /// The approval, as gatepost pending shows it
    #[arg(add = candidates::approvals())]
    id: String,
    /// What the model is told
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    reason: Option<String>,
}

impl Deny {
    pub fn run(self) -> Result<()> {
        Control::from_env()?
            .deny(self.id.trim(), &proto::Deny::default().with_reason(self.reason))?;
        output::note("Denied.");
        Ok(())
    }
}
