use clap::{Args, Subcommand};
use gatepost_proto::{
    Effect, Error, Name, NewRule, Period, Result, Rule,
    built_in::{OTHER_TOOLS, Shared},
};

use super::{candidates, host_rules, output, terminal};
use crate::{Control, api::workspace};

#[derive(Args)]
pub struct Make {
    /// Such as 'files/read_*', or 'crm/POST:/orders*' for an API
    #[arg(value_name = "LABEL/GLOB")]
    #[arg(add = candidates::tools_of_rules())]
    calls: String,
    /// Only calls that meet this, such as 'path under ~/project'; may be repeated
    ///
    /// The tests are is, are (a whole list), like (a glob), under (a directory, or workspace), inside (the directory in
    /// another argument), host, runs (a command's first words), reads (a command that only reads under a directory, or
    /// workspace), and involves (a kind of harm, as in 'call involves sudo'). Conditions on different arguments
    /// must all hold, and of several on one argument any.
    #[arg(long = "where", value_name = "'ARGUMENT TEST VALUE'")]
    conditions: Vec<String>,
    #[command(flatten)]
    scope: Scope,
}

// These are the flags of a rule that refuses or asks.
#[derive(Args)]
pub struct Restrict {
    #[command(flatten)]
    rule: Make,
    /// What the model is told when the rule stops its call
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    reason: Option<String>,
}

// These flags say whom a rule binds, and for how long.
#[derive(Args)]
pub struct Scope {
    /// Only for this profile [default: all]
    #[arg(long)]
    #[arg(add = candidates::profiles())]
    profile: Option<Name>,
    /// How long the rule lasts, such as 2h [default: until revoked]
    #[arg(long = "for", value_name = "TIME")]
    lasts: Option<Period>,
}

impl Make {
    pub fn allow(self) -> Result<()> {
        make(&self.request(Effect::Allow)?)
    }

    fn request(self, effect: Effect) -> Result<NewRule> {
        Ok(self.scope.limit(new_rule(effect, &self.calls)?.with_conditions(self.conditions)))
    }
}

impl Restrict {
    pub fn run(self, effect: Effect) -> Result<()> {
        make(&self.rule.request(effect)?.with_reason(self.reason))
    }
}

impl Scope {
    pub fn limit(&self, rule: NewRule) -> NewRule {
        rule.with_profile(self.profile.clone()).with_lasts(self.lasts)
    }
}

pub fn new_rule(effect: Effect, calls: &str) -> Result<NewRule> {
    let (label, pattern) = calls.split_once('/').ok_or_else(|| {
        let hint = "write it like 'files/read_*', or 'files/*' for all of a server's tools";
        Error::invalid("a rule names a label and a pattern", hint)
    })?;
    Ok(NewRule::new(effect, label.parse()?, pattern).with_workspace(workspace()))
}

pub fn make(rule: &NewRule) -> Result<()> {
    let (control, label) = (Control::from_env()?, &rule.label);
    let made = terminal::waiting(&format!("Looking up {label}"), || control.make_rule(rule))?;
    print(std::slice::from_ref(&made))?;
    if *label == Name::host() {
        note_unknown_tool(rule);
        return host_rules::enforce(&[made]);
    }
    Ok(())
}

/// The daemon takes such a name, since a program may yet declare a tool that has it.
fn note_unknown_tool(rule: &NewRule) {
    let names = |tool: Shared| [tool.own_names(), tool.common_names()].concat();
    let mut known = Shared::ALL.into_iter().flat_map(names).chain(OTHER_TOOLS.split_whitespace());
    let is_plain = rule.pattern.chars().all(|c| c.is_alphanumeric());
    if is_plain && !known.any(|name| name.eq_ignore_ascii_case(&rule.pattern)) {
        output::note(format!(
            "Gatepost knows no built-in tool named {}. The rule holds for a program that declares one.",
            rule.pattern
        ));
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
    /// End a rule, a class or a session answer
    Revoke {
        #[arg(add = candidates::rules())]
        id: String,
    },
}

impl Rules {
    pub fn run(self) -> Result<()> {
        let control = Control::from_env()?;
        if let Some(Change::Revoke { id }) = self.change {
            return revoke(&control, id.trim());
        }
        let listed = control.rules()?;
        if self.json {
            return output::json(&listed);
        }
        if listed.rules.is_empty() {
            output::note("There are no rules, so every tool asks.");
            return Ok(());
        }
        print(&listed.rules)?;
        for stale in &listed.rules {
            if stale.is_void {
                output::warn(&format!(
                    "rule {} covers nothing, since its label was changed",
                    stale.id
                ));
            } else if !stale.changed_tools.is_empty() {
                output::warn(&format!(
                    "rule {} no longer covers what has changed: {}",
                    stale.id,
                    stale.changed_tools.join(", ")
                ));
            }
        }
        Ok(())
    }
}

fn revoke(control: &Control, id: &str) -> Result<()> {
    let others = control.cover(id)?.rules;
    control.revoke_rule(id)?;
    output::note("Revoked.");
    if !others.is_empty() {
        let rows = Vec::from_iter(others.iter().map(row));
        output::note(format!(
            "These still cover some of its calls:\n{}",
            output::table(&rows, "  ")
        ));
    }
    Ok(())
}

pub fn print(rules: &[Rule]) -> Result<()> {
    output::say(output::table(&rules.iter().map(row).collect::<Vec<_>>(), ""))
}

fn row(rule: &Rule) -> Vec<String> {
    let lasts = match (&rule.session, rule.expires_at) {
        (Some(_), _) => "for one session".to_owned(),
        (None, Some(end)) => format!("for {}", output::time_left(end)),
        (None, None) => "until revoked".to_owned(),
    };
    let is_its_own_tool = rule.tools == [&*rule.glob];
    let tools = (!is_its_own_tool && !rule.tools.is_empty()).then(|| rule.tools.join(", "));
    let reason = rule.reason.as_ref().map(|reason| format!("\"{reason}\""));
    let notes = Vec::from_iter([tools, rule.name.clone(), reason].into_iter().flatten());
    vec![
        rule.id.clone(),
        output::rule_in_words(rule),
        rule.profile.as_ref().map_or("all profiles".to_owned(), |name| format!("profile {name}")),
        lasts,
        notes.join("  "),
    ]
}
