//! What would change, shown before it does. No key from an agent's file is shown.

use gatepost_proto::{Result, text};

use super::{
    Adoption, Choices, or_warn,
    rewrite::{by_file, grouped},
};
use crate::{
    adopt::{Edit, Edits, Link},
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
    pub(super) fn show_changes(&self, links: &[Link], choices: &Choices) -> Result<()> {
        let mut edits: Edits =
            links.iter().flat_map(|link| self.edits(link, links, &[], choices)).collect();
        for host in
            grouped(links.iter().map(|link| (link.host, ()))).into_keys().filter(|_| choices.guards)
        {
            edits.extend(or_warn(self.guards(host)));
        }
        for (file, edits) in grouped(edits) {
            let replaced = |at: &[String]| {
                links.iter().find(|link| link.file == file && link.at == at)?.replaces.as_ref()
            };
            let lines = edits.iter().flat_map(|edit| match edit {
                Edit::Entry { at, with } => {
                    let old = replaced(at).map(|(_, shown)| format!("-{}: {shown}", at.join(".")));
                    old.into_iter()
                        .chain([format!("+{}: {}", at.join("."), output::one_line(with))])
                        .collect()
                }
                Edit::Set { at, value } => vec![format!("+{}: {value}", at.join("."))],
                Edit::Push { at, value } => vec![format!("+{}[]: {value}", at.join("."))],
                Edit::File { text } => text.lines().map(|line| format!("+{line}")).collect(),
            });
            let name = text::visible(&self.folders.shown(&file));
            let lines: Vec<String> = lines.map(|line| text::visible(&line)).collect();
            output::say(format!("\n--- {name}\n+++ {name}\n{}", lines.join("\n")))?;
        }
        for link in links {
            for rule in self.rules(link, choices)? {
                output::say(text::visible(&format!(
                    "rule: allow {}/{} for profile {}",
                    rule.label, rule.pattern, link.host
                )))?;
            }
        }
        Ok(())
    }
}
