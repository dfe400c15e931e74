//! A plan in full, for `--dry-run`. No key from an agent's file is shown.

use std::{collections::HashMap, path::Path};

use gatepost_proto::{Name, Result, text};
use indexmap::{IndexMap, IndexSet};

use crate::{
    adopt::{Link, Plan},
    agents::Folders,
    cli::output,
    documents::{Edit, by_file},
};

/// A server's tools are known only once it runs, which needs a yes.
const EACH_TOOL: &str = "EACH-TOOL-NOT-REFUSED";

pub fn show(plan: &Plan, pins: &[Name], folders: &Folders) -> Result<()> {
    let repairs = plan.repairs.iter().map(|it| vec![it.host.to_string(), it.fault.clone()]);
    show_table("These will be mended", repairs.collect())?;
    let hooks = plan.hooks().filter_map(|hooks| {
        Some(vec![hooks.host.to_string(), folders.shown(&hooks.edits.first()?.0)])
    });
    show_table("Hooks will bring these agents' own tools to Gatepost", hooks.collect())?;
    let careful = plan.agents.iter().filter(|it| !it.careful_rules.is_empty()).map(|agent| {
        let names = Vec::from_iter(agent.careful_rules.iter().map(|rule| &*rule.name));
        vec![agent.host().to_string(), names.join(", ")]
    });
    show_table("These agents will get ask rules, which you can revoke", careful.collect())?;
    show_shell_rules(plan)?;
    show_table(
        "These servers will be pinned",
        pins.iter().map(|it| vec![it.to_string()]).collect(),
    )?;
    let apis = plan.api_tools.iter().map(|label| vec![label.to_string()]);
    show_table("These APIs will give agents three tools each", apis.collect())?;
    show_entries(plan, folders)?;
    let protections = plan.agents.iter().flat_map(|agent| {
        agent.protections.iter().map(|rule| vec![agent.host().to_string(), rule.name.clone()])
    });
    show_table(
        "These agents' own denies of files will hold for servers too",
        protections.collect(),
    )?;
    let mut rules = IndexSet::new();
    for connection in plan.connections() {
        let host = connection.link.host;
        let own = connection.rules(&[])?.into_iter();
        rules.extend(
            own.map(|rule| {
                format!("rule: allow {}/{} for profile {host}", rule.label, rule.pattern)
            }),
        );
    }
    if rules.iter().any(|rule| rule.contains(['*', '?'])) {
        rules
            .insert("A pattern leaves out the tools that its agent would not have run.".to_owned());
    }
    rules.iter().try_for_each(|line| output::say(text::visible(line)))
}

fn show_shell_rules(plan: &Plan) -> Result<()> {
    let blocks = plan.shell_rules.blocks.iter();
    let blocks = blocks.map(|(command, host)| vec![command.clone(), format!("as in {host}")]);
    show_table("These commands will be blocked for every agent", blocks.collect())?;
    let asks = plan.agents.iter().filter(|it| !it.shell_asks.is_empty()).map(|agent| {
        let commands = Vec::from_iter(agent.shell_asks.iter().map(|rule| &*rule.subject));
        vec![agent.host().to_string(), commands.join(", ")]
    });
    show_table("These agents will ask about the commands that another asks about", asks.collect())?;
    let untranslated = plan.shell_rules.untranslated.iter();
    let untranslated = untranslated.map(|(host, written, reason)| {
        vec![host.to_string(), format!("{written}, since {reason}")]
    });
    show_table("These will hold only for their own agent", untranslated.collect())
}

/// A diff of values, since a diff of lines would show the keys on and around them.
pub fn show_edits(plan: &Plan, folders: &Folders) -> Result<()> {
    let links = plan.connections().map(|connection| &connection.link);
    let replaced = HashMap::<_, _>::from_iter(
        links.filter_map(|link| Some(((&link.file, &link.at), &link.replaces.as_ref()?.1))),
    );
    for (file, steps) in by_file(plan.edits(EACH_TOOL)) {
        let lines = steps.iter().flat_map(|step| match &step.edit {
            Edit::Entry { at, with } => {
                let old =
                    replaced.get(&(&file, at)).map(|shown| format!("-{}: {shown}", at.join(".")));
                old.into_iter()
                    .chain([format!("+{}: {}", at.join("."), output::one_line(with))])
                    .collect()
            }
            Edit::Set { at, value, .. } => vec![format!("+{}: {value}", at.join("."))],
            Edit::Push { at, value, .. } => vec![format!("+{}[]: {value}", at.join("."))],
            Edit::File { text } => text.lines().map(|line| format!("+{line}")).collect(),
        });
        let name = text::visible(&folders.shown(&file));
        let lines: Vec<String> = lines.map(|line| text::visible(&line)).collect();
        output::say(format!("\n--- {name}\n+++ {name}\n{}", lines.join("\n")))?;
    }
    Ok(())
}

fn show_entries(plan: &Plan, folders: &Folders) -> Result<()> {
    let mut files = IndexMap::<&Path, Vec<&Link>>::new();
    for link in plan.connections().map(|connection| &connection.link) {
        files.entry(&link.file).or_default().push(link);
    }
    let has_extra = files.values().flatten().any(|link| link.is_extra());
    let rows = files.into_iter().map(|(file, links)| {
        let marked =
            |link: &&Link| format!("{}{}", if link.is_extra() { "+" } else { "" }, link.name);
        let names = Vec::from_iter(links.iter().map(marked));
        vec![links[0].host.to_string(), folders.shown(file), names.join(", ")]
    });
    let legend = if has_extra { " (+ marks a new one)" } else { "" };
    show_table(&format!("These entries will go through Gatepost{legend}"), rows.collect())
}

fn show_table(heading: &str, rows: Vec<Vec<String>>) -> Result<()> {
    match rows.is_empty() {
        true => Ok(()),
        false => output::say(format!("\n{heading}:\n{}", output::table(&rows, "  "))),
    }
}
