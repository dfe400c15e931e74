use clap::Args;
use gatepost_proto::{Approval, Consent, Result, text};
use serde::Serialize;

use super::{output, question, terminal};
use crate::Control;

#[derive(Args)]
pub struct Pending {
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Listed<'a> {
    approvals: Vec<Offered<'a>>,
    consents: &'a [Consent],
}

#[derive(Serialize)]
struct Offered<'a> {
    #[serde(flatten)]
    approval: &'a Approval,
    offer: Option<Vec<String>>,
    offer_words: Option<String>,
    near_rule: Option<String>,
}

impl Pending {
    pub fn run(self) -> Result<()> {
        let control = Control::from_env()?;
        let pending = control.pending()?;
        let offered = pending.approvals.iter().map(|it| (it, question::offer(&control, &it.id)));
        if self.json {
            let approvals = offered.map(|(approval, it)| Offered {
                approval,
                offer: it.conditions,
                offer_words: it.words,
                near_rule: it.near_rule,
            });
            return output::json(&Listed {
                approvals: approvals.collect(),
                consents: &pending.consents,
            });
        }
        let approvals = offered.map(|(approval, offer)| question::describe(approval, &offer));
        let items: Vec<String> = approvals.chain(pending.consents.iter().map(describe)).collect();
        if items.is_empty() {
            output::note("Nothing is waiting.");
            return Ok(());
        }
        output::say(items.join("\n\n"))?;
        // Away from a terminal a model may be reading this.
        if !pending.approvals.is_empty() && terminal::is_attended() {
            output::note(
                "\nAnswer with gatepost approve ID [--similar | --session] or gatepost deny ID.",
            );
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
