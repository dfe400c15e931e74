use clap::Args;
use gatepost_proto::{self as proto, Result};

use super::{ask, output};
use crate::Control;

#[derive(Args)]
pub struct Approve {
    /// The approval, as gatepost pending shows it
    id: String,
    /// Also let this tool run for the rest of that agent's session
    #[arg(long)]
    session: bool,
    /// Also let this tool run from now on, for that agent's profile
    #[arg(long, conflicts_with = "session")]
    always: bool,
}

impl Approve {
    pub fn run(self) -> Result<()> {
        let answer = proto::Approve::default().with_session(self.session).with_always(self.always);
        Control::from_env()?.approve(self.id.trim(), &answer)?;
        output::note(format!("Approved {}.", ask::reach(&answer)));
        Ok(())
    }
}

#[derive(Args)]
pub struct Deny {
    /// The approval, as gatepost pending shows it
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
