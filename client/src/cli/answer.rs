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
    /// Also let this tool run from now on with any arguments, for that agent's profile; not for a shell
    #[arg(long, conflicts_with = "session")]
    always: bool,
}

impl Approve {
    pub fn run(self) -> Result<()> {
        let answer = proto::Approve::default().with_session(self.session).with_always(self.always);
        let edited = Some(self.conditions).filter(|it| !it.is_empty());
        let answer = answer.with_similar(self.similar).with_conditions(edited);
        let (control, id) = (Control::from_env()?, self.id.trim());
        let offered = (answer.similar && answer.conditions.is_none())
            .then(|| question::offer(&control, id).words);
        output::note(format!("Approved {}.", question::approve(&control, id, &answer)?));
        offered.flatten().inspect(|words| output::note(format!("The rule: {words}")));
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
