use clap::{Args, Subcommand};
use gatepost_proto::{
    Effect, Error, ErrorCode, Name, NewRule, Period, Result, Rule,
    built_in::{OTHER_TOOLS, Shared},
    text,
};
use indexmap::{IndexMap, IndexSet};

use super::{candidates, host_rules, output, rule_lines, terminal};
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

#[derive(Args)]
pub struct Allow {
    #[command(flatten)]
    rule: Make,
    /// As an offer does, cover only calls with no other arguments than these, and only a command's harmless forms
    #[arg(long, value_name = "'ARGUMENT ...'", requires = "conditions")]
    only: Option<String>,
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

impl Allow {
    pub fn run(self) -> Result<()> {
        make(&self.rule.request(Effect::Allow)?.with_only(self.only))
    }
}

impl Make {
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
    let control = Control::from_env()?;
    let label = &rule.label;
    let made = terminal::waiting(&format!("Looking up {label}"), || control.make_rule(rule))?;
    print(std::slice::from_ref(&made))?;
    host_rules::note_as_own(std::slice::from_ref(&made))?;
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
    /// Only the rules that were never used, or that cover nothing any more
    #[arg(long)]
    unused: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(Subcommand)]
enum Change {
    /// End rules, classes or session answers; if one id is unknown, none is ended
    Revoke {
        #[arg(required = true, value_name = "ID", add = candidates::rules())]
        ids: Vec<String>,
    },
}

impl Rules {
    pub fn run(self) -> Result<()> {
        let control = Control::from_env()?;
        if let Some(Change::Revoke { ids }) = self.change {
            return revoke(&control, &ids.iter().map(|id| id.trim()).collect());
        }
        let mut listed = control.rules()?;
        if self.unused {
            let doubts = doubts_about_use(&listed.rules);
            listed.rules.retain(|rule| rule.is_unused);
            match listed.rules.is_empty() {
                _ if self.json => output::json(&listed)?,
                true => output::note("No rule is known to be unused."),
                false => print_unused(listed.rules)?,
            }
            doubts
                .iter()
                .flat_map(|it| output::wrapped(it, rule_lines::WIDTH))
                .for_each(output::note);
            return Ok(());
        }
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
                    text::excerpt(&stale.changed_tools.join(", "), 40)
                ));
            }
        }
        Ok(())
    }
}

/// Revoking a guard loosens, so those stand apart.
fn print_unused(rules: Vec<Rule>) -> Result<()> {
    let (guards, others): (Vec<_>, Vec<_>) =
        rules.into_iter().partition(|it| it.effect.restricts());
    if !others.is_empty() {
        print(&others)?;
    }
    if !guards.is_empty() {
        output::note("These have stopped no call yet, and still guard you:");
        print(&guards)?;
    }
    Ok(())
}

/// Says which rules `--unused` leaves out although the log has no use of them.
fn doubts_about_use(rules: &[Rule]) -> Vec<String> {
    let others = || rules.iter().filter(|rule| !rule.is_unused && rule.session.is_none());
    let allows = || others().filter(|rule| rule.effect == Effect::Allow);
    let has_no_use = |rule: &&Rule| rule.usage.as_ref().is_some_and(|it| it.calls == 0);
    let mut doubts = Vec::new();
    if allows().any(|rule| rule.usage.is_none()) {
        doubts.push(
            "Uses cannot be counted while the audit log fails; gatepost status says why."
                .to_owned(),
        );
    }
    let old = Vec::from_iter(allows().filter(has_no_use).map(|rule| &*rule.id));
    if !old.is_empty() {
        doubts.push(format!(
            "These allows have no use in the audit log, but are older than its oldest entry: {}",
            old.join(" ")
        ));
    }
    doubts
}

/// Asking what else covers each rule also shows that it exists, before any is revoked.
fn revoke(control: &Control, ids: &IndexSet<&str>) -> Result<()> {
    let mut others = IndexMap::new();
    let mut failures = Vec::new();
    for id in ids {
        match control.cover(id) {
            Ok(cover) => others.extend(cover.rules.into_iter().map(|it| (it.id.clone(), it))),
            Err(error) if error.code == ErrorCode::NotFound => failures.push(error),
            Err(error) => return Err(error),
        }
    }
    if !failures.is_empty() && ids.len() > 1 {
        output::note("Nothing was revoked.");
    }
    output::fail_with_last(failures)?;
    for (done, id) in ids.iter().enumerate() {
        match control.revoke_rule(id) {
            // A rule that has ended meanwhile is gone all the same.
            Err(error) if error.code != ErrorCode::NotFound => {
                output::note(format!("Revoked {done} of {}, up to {id}, which stays.", ids.len()));
                return Err(error);
            }
            _ => {}
        }
    }
    output::note(match ids.len() {
        1 => "Revoked.".to_owned(),
        count => format!("Revoked {count} rules."),
    });
    let others = Vec::from_iter(others.into_values().filter(|it| !ids.contains(&*it.id)));
    if !others.is_empty() {
        let whose = if ids.len() == 1 { "its" } else { "their" };
        output::note(format!(
            "These still cover some of {whose} calls:\n{}",
            rule_lines::of(&others)
        ));
    }
    Ok(())
}

pub fn print(rules: &[Rule]) -> Result<()> {
    output::say(rule_lines::of(rules))
}
