use clap::Args;
use gatepost_proto::{Consent, Result, text};

use super::{ask, output, terminal};
use crate::Control;

#[derive(Args)]
pub struct Pending {
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Pending {
    pub fn run(self) -> Result<()> {
        let pending = Control::from_env()?.pending()?;
        if self.json {
            return output::json(&pending);
        }
        let approvals = pending.approvals.iter().map(ask::describe);
        let items: Vec<String> = approvals.chain(pending.consents.iter().map(describe)).collect();
        if items.is_empty() {
            output::note("Nothing is waiting.");
            return Ok(());
        }
        output::say(items.join("\n\n"))?;
        // Away from a terminal a model may be reading this.
        if !pending.approvals.is_empty() && terminal::is_attended() {
            output::note("\nAnswer with gatepost approve ID [--session] or gatepost deny ID.");
        }
        Ok(())
    }
}

pub fn describe(consent: &Consent) -> String {
    let code = consent.user_code.as_ref().map(|code| format!(" with the code {code}"));
    text::visible(&format!(
        "sign in to {} within {}{}: {}",
        consent.label,
        output::time_left(consent.deadline),
        code.unwrap_or_default(),
        consent.url
    ))
}
