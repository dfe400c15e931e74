//! What would change, shown before it does. No key from an agent's file is shown.

use gatepost_proto::{Result, text};

use super::{
    Adoption, Choices, or_warn,
    rewrite::{by_file, grouped},
};
use crate::{
    adopt::{Edit, Edits, Host, Link, Repair, Settings, Stance, guards, hooks},
    cli::output,
};

impl Adoption {
    pub(super) fn show_files(&self, links: &[Link]) -> Result<()> {
        let rows = by_file(links).into_iter().map(|(file, links)| {
            let names: Vec<String> = links
                .iter()
                .map(|link| format!("{}{}", if link.is_extra() { "+" } else { "" }, link.name))
                .collect();
            vec![links[0].host.to_string(), self.folders.shown(file), names.join(", ")]
        });
        let legend = if links.iter().any(Link::is_extra) { " (+ marks a new one)" } else { "" };
        match &rows.collect::<Vec<_>>()[..] {
            [] => Ok(()),
            rows => output::say(format!(
                "\nThese entries will go through Gatepost{legend}:\n{}",
                output::table(rows, "  ")
            )),
        }
    }

    pub(super) fn show_repairs(&self, repairs: &[Repair]) -> Result<()> {
        let rows =
            Vec::from_iter(repairs.iter().map(|it| vec![it.host.to_string(), it.fault.clone()]));
        match rows.is_empty() {
            true => Ok(()),
            false => {
                output::say(format!("\nThese will be mended:\n{}", output::table(&rows, "  ")))
            }
        }
    }

    /// What will not be as it was, if the person takes the usual answers.
    pub(super) fn show_warnings(&mut self, links: &[Link]) -> Result<()> {
        let (settings, choices) =
            (Settings::new(&self.folders, Some(&self.ledger)), self.choose(links, false));
        let mut warnings = Vec::new();
        for link in links {
            warnings.extend(self.steps(link, links, &[], &choices, &settings)?.warnings);
            let Some(label) = link.label.as_ref().filter(|_| link.replaces.is_some()) else {
                continue;
            };
            let is_given = |other: &Link| {
                other.replaces.is_none() && other.label.as_ref().is_none_or(|it| it == label)
            };
            if links.iter().any(is_given)
                && Stance::of(link, &[], &settings).is_ok_and(|it| it.refuses_some_tools())
            {
                warnings.push(format!(
                    "{} goes on refusing some tools of {label}, but the agents that are given it will be offered them; \
                     gatepost block refuses a tool to all",
                    link.host
                ));
            }
        }
        warnings.iter().for_each(|warning| output::warn(warning));
        self.warned = warnings;
        Ok(())
    }

    pub(super) fn note_team_files(&self) {
        let shared = self
            .plan
            .servers
            .iter()
            .flat_map(|server| &server.entries)
            .filter(|entry| entry.is_shared());
        for (file, _) in grouped(shared.map(|entry| (&entry.file.path, ())))
            .iter()
            .filter(|_| !self.flags.project_files)
        {
            output::warn(&format!(
                "{} is left alone, since a team may share it; --project-files rewrites it",
                self.folders.shown(file)
            ));
        }
    }

    /// A diff of values, since a diff of lines would show the keys on and around them.
    pub(super) fn show_changes(
        &self,
        links: &[Link],
        to_hook: &[(Host, hooks::Reach)],
        choices: &Choices,
    ) -> Result<()> {
        let settings = Settings::new(&self.folders, Some(&self.ledger));
        let (mut edits, mut rules) = (Edits::new(), Vec::new());
        for link in links {
            let steps = self.steps(link, links, &[], choices, &settings)?;
            edits.extend(steps.edits);
            rules.extend(steps.rules.into_iter().map(|rule| (rule, link.host)));
        }
        for host in
            grouped(links.iter().map(|link| (link.host, ()))).into_keys().filter(|_| choices.guards)
        {
            edits.extend(or_warn(guards::edits(host, &settings)));
        }
        for &(host, reach) in to_hook {
            edits.extend(hooks::edits(host, reach, &self.folders)?);
        }
        for (file, edits) in grouped(edits) {
            let replaced = |at: &[String]| {
                links.iter().find(|link| link.file == file && link.at == at)?.replaces.as_ref()
            };
            let lines = edits.iter().flat_map(|step| match &step.edit {
                Edit::Entry { at, with } => {
                    let old = replaced(at).map(|(_, shown)| format!("-{}: {shown}", at.join(".")));
                    old.into_iter()
                        .chain([format!("+{}: {}", at.join("."), output::one_line(with))])
                        .collect()
                }
                Edit::Set { at, value, .. } => vec![format!("+{}: {value}", at.join("."))],
                Edit::Push { at, value, .. } => vec![format!("+{}[]: {value}", at.join("."))],
                Edit::File { text } => text.lines().map(|line| format!("+{line}")).collect(),
            });
            let name = text::visible(&self.folders.shown(&file));
            let lines: Vec<String> = lines.map(|line| text::visible(&line)).collect();
            output::say(format!("\n--- {name}\n+++ {name}\n{}", lines.join("\n")))?;
        }
        for (rule, host) in rules {
            let line = format!("rule: allow {}/{} for profile {host}", rule.label, rule.pattern);
            output::say(text::visible(&line))?;
        }
        Ok(())
    }
}
