//! What a call does, in one line.

use crate::{AuditEntry, CallSummary, Name};

const MAX_LISTED: usize = 3;

impl AuditEntry {
    /// What it is about, such as `git push origin main` or `edit src/main.rs`. The text comes from
    /// an agent, so it must be shown as text.
    pub fn action_in_words(&self) -> String {
        let name = [self.server.as_deref(), self.tool.as_deref()].into_iter().flatten();
        let name = Vec::from_iter(name).join("/");
        let Some(summary) = &self.summary else { return name };
        let rest = if summary.is_partial { " \u{2026}" } else { "" };
        let parts = self.parts_in_words(summary) + rest;
        let is_agents_own = self.server == Some(Name::host());
        if is_agents_own && !summary.commands.is_empty() {
            return parts;
        }
        let tool = if is_agents_own { self.tool.as_deref().unwrap_or_default() } else { &name };
        format!("{tool} {parts}").trim_end().to_owned()
    }

    /// A path as it reads from the entry's workspace.
    fn short_path<'a>(&self, path: &'a str) -> &'a str {
        let workspace = self.workspace.as_deref();
        let inside = workspace.and_then(|it| std::path::Path::new(path).strip_prefix(it).ok());
        match inside.and_then(|it| it.to_str()) {
            Some("") => ".",
            inside => inside.unwrap_or(path),
        }
    }

    fn parts_in_words(&self, summary: &CallSummary) -> String {
        if let Some((first, rest)) = summary.commands.split_first() {
            return rest.iter().fold(first.text.clone(), |line, next| match &next.operator {
                Some(operator) => format!("{line} {operator} {}", next.text),
                None => format!("{line}; {}", next.text),
            });
        }
        let paths = [&summary.written, &summary.deleted, &summary.read, &summary.named];
        let paths = paths.into_iter().flatten().map(|path| self.short_path(path));
        let all = Vec::from_iter(paths.chain(summary.targets.iter().map(|it| &**it)));
        match all.split_at_checked(MAX_LISTED) {
            Some((listed, rest @ [_, ..])) => {
                format!("{} and {} more", listed.join(", "), rest.len())
            }
            _ => all.join(", "),
        }
    }
}
