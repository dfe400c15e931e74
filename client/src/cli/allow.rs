use clap::{Args, Subcommand};
use gatepost_proto::{Error, Name, NewRule, Period, Result, Rule};

use super::{output, session::workspace, terminal};
use crate::Control;

#[derive(Args)]
pub struct Allow {
    /// Such as 'files/read_*', or 'crm/POST:/orders*' for an API
    #[arg(value_name = "LABEL/GLOB")]
    calls: String,
    /// Only for this profile [default: all]
    #[arg(long)]
    profile: Option<Name>,
    /// How long the rule lasts, such as 2h [default: until revoked]
    #[arg(long = "for", value_name = "TIME")]
    lasts: Option<Period>,
}

impl Allow {
    pub fn run(self) -> Result<()> {
        let (label, pattern) = self.calls.split_once('/').ok_or_else(|| {
            Error::invalid("a rule names a label and a pattern", "write it like 'files/read_*'")
        })?;
        let rule = NewRule {
            label: label.parse()?,
            pattern: pattern.to_owned(),
            profile: self.profile,
            lasts: self.lasts,
            workspace: workspace(),
        };
        let control = Control::from_env()?;
        let rule = terminal::waiting(&format!("Looking up {label}"), || control.allow(&rule))?;
        output::say(output::table(&[row(&rule)], ""))
    }
}

#[derive(Args)]
#[command(args_conflicts_with_subcommands = true)]
pub struct Rules {
    #[command(subcommand)]
    change: Option<Change>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(Subcommand)]
enum Change {
    /// End a rule, so that its calls ask again
    Revoke { id: String },
}

impl Rules {
    pub fn run(self) -> Result<()> {
        let control = Control::from_env()?;
        if let Some(Change::Revoke { id }) = self.change {
            return control.revoke_rule(id.trim()).map(|()| output::note("Revoked."));
        }
        let listed = control.rules()?;
        if self.json {
            return output::json(&listed);
        }
        if listed.rules.is_empty() {
            output::note("There are no rules, so every tool asks.");
            return Ok(());
        }
        output::say(output::table(&listed.rules.iter().map(row).collect::<Vec<_>>(), ""))
    }
}

fn row(rule: &Rule) -> Vec<String> {
    vec![
        rule.id.clone(),
        format!("allow {}/{}", rule.label, rule.pattern),
        rule.profile.as_ref().map_or("all profiles".to_owned(), |name| format!("profile {name}")),
        rule.expires_at
            .map_or("until revoked".to_owned(), |end| format!("for {}", output::time_left(end))),
        rule.tools.join(", "),
    ]
}
