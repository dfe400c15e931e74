//! An agent's own say on a server's tools: what it runs unasked, what it refuses, and how to make it
//! leave the asking to Gatepost without lifting any refusal.

mod claude;
mod codex;
mod editors;
pub mod gemini;
mod listed;
pub mod opencode;

use std::path::{Path, PathBuf};

use gatepost_proto::Result;
use serde_json::Value;

use super::{
    edit::{Edit, Edits, Purpose},
    host::{Handover, Host},
    link::Link,
    names::in_tool,
    settings::Settings,
    wildcard,
};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Verdict {
    Allow,
    Ask,
    Deny,
}

/// One line of an agent's permissions.
struct Rule {
    /// Matches the agent's whole name for a tool.
    pattern: String,
    verdict: Verdict,
    file: PathBuf,
    /// Whether it holds for every call that a rule of Gatepost's would cover. One for a single
    /// project or for some arguments does not, and nor does one that a team may have written.
    is_general: bool,
}

/// What one agent's files say about the tools of one entry.
#[derive(Default)]
pub struct Stance {
    /// What the agent puts before the name of each tool.
    prefix: String,
    /// Whether it also rewrites unusual characters in that name.
    rewrites_names: bool,
    /// The first that matches decides.
    rules: Vec<Rule>,
    runs_the_rest: bool,
    /// The edits after which only Gatepost asks.
    pub handover: Edits,
    /// Why the agent goes on asking, or refusing, beside Gatepost.
    pub keeps_asking: Option<String>,
}

impl Stance {
    /// `tools` are those of the server, where they are known.
    pub fn of(link: &Link, tools: &[String], settings: &Settings) -> Result<Self> {
        let mut stance = match link.host {
            Host::ClaudeCode => claude::stance(link, settings)?,
            Host::Codex => codex::stance(link, settings)?,
            Host::Gemini => gemini::stance(link, settings)?,
            Host::Opencode | Host::Kilo => opencode::stance(link, settings)?,
            Host::Cursor => editors::cursor(link, settings)?,
            Host::Zed => editors::zed(link, tools, settings)?,
            _ => listed::stance(link, tools, settings)?,
        };
        if link.is_wider || link.is_shared() {
            let allows = stance.rules.iter_mut().filter(|rule| rule.verdict == Verdict::Allow);
            allows.for_each(|rule| rule.is_general = false);
        }
        // Only Claude Code has a place for one person's allows in a project. In a team's file, a
        // teammate would run these tools with nobody asked.
        if link.project().is_some() && link.host != Host::ClaudeCode {
            stance.handover.clear();
            if !stance.runs_the_rest {
                stance.keeps_asking = Some("the entry is in a project's file".to_owned());
            }
        }
        Ok(stance)
    }

    /// The tools that the agent is told by name to run unasked, as patterns for rules.
    pub fn allowed(&self, tools: &[String]) -> Vec<String> {
        let general = self.own_allows().filter(|(rule, _)| rule.is_general);
        let listed = general
            .flat_map(|(_, own)| self.narrowed(own, tools, |verdict| verdict == Verdict::Allow));
        let mut patterns = Vec::from_iter(listed);
        patterns.sort();
        patterns.dedup();
        patterns
    }

    /// The tools that the agent asks about or was told to run, so that Gatepost need not ask too.
    pub fn judged(&self, tools: &[String]) -> Vec<String> {
        match self.runs_the_rest {
            true => Vec::new(),
            false => self.narrowed("*", tools, |verdict| verdict != Verdict::Deny),
        }
    }

    /// The allows that no rule can stand for, each with its file.
    pub fn uncarried(&self) -> Vec<(&str, &Path)> {
        let is_carried = |pattern: &str| {
            self.own_allows().any(|(rule, own)| rule.is_general && wildcard::matches(own, pattern))
        };
        let lost = self.own_allows().filter(|(_, own)| !is_carried(own));
        let for_all_servers = self.rules.iter().filter(|rule| {
            rule.verdict == Verdict::Allow && rule.pattern.starts_with("mcp_*") && !is_carried("*")
        });
        let lost = lost.chain(for_all_servers.map(|rule| (rule, "*")));
        lost.map(|(rule, own)| (own, rule.file.as_path())).collect()
    }

    /// The tool that an edit of a handover names, for the agents that are told each one.
    pub fn tool_in(&self, edit: &Edit) -> Option<String> {
        let tool = match edit {
            Edit::Set { at, .. } => at.iter().find_map(|key| key.strip_prefix(&self.prefix)),
            Edit::Push { value, .. } => {
                value.as_str().map(|name| name.strip_prefix(&self.prefix).unwrap_or(name))
            }
            Edit::Entry { .. } | Edit::File { .. } => None,
        };
        tool.map(str::to_owned)
    }

    pub fn runs_unasked(&self, tool: &str) -> bool {
        self.verdict(tool) == Verdict::Allow
    }

    pub fn refuses_some_tools(&self) -> bool {
        self.rules
            .iter()
            .any(|rule| rule.verdict == Verdict::Deny && rule.pattern.starts_with(&self.prefix))
    }

    pub fn refuses_other_servers(&self) -> bool {
        let is_about_it = |rule: &Rule| wildcard::may_reach(&rule.pattern, &self.prefix);
        self.rules.iter().any(|rule| rule.verdict == Verdict::Deny && !is_about_it(rule))
    }

    fn new(prefix: String) -> Self {
        Self { prefix, ..Self::default() }
    }

    fn add(&mut self, pattern: impl Into<String>, verdict: Verdict, file: &Path, is_general: bool) {
        self.rules.push(Rule {
            pattern: pattern.into(),
            verdict,
            file: file.to_owned(),
            is_general,
        });
    }

    /// For a list in the entry itself, which has the server's own names.
    fn add_own(
        &mut self,
        link: &Link,
        tools: impl IntoIterator<Item = impl AsRef<str>>,
        verdict: Verdict,
    ) {
        for tool in tools {
            self.add(format!("{}{}", self.prefix, tool.as_ref()), verdict, &link.file, true);
        }
    }

    /// For an entry's list of the only tools that the agent is to see.
    fn keep_only(&mut self, link: &Link, listed: &Value) {
        let Some(listed) = listed.as_array().filter(|list| !list.contains(&Value::from("*")))
        else {
            return;
        };
        // Gemini lets a name be followed by its arguments.
        let own = listed.iter().filter_map(|tool| tool.as_str()?.split('(').next());
        let kept = Vec::from_iter(own.map(|tool| (tool.to_owned(), self.verdict(tool))));
        let refusals =
            self.rules.extract_if(.., |rule| rule.verdict != Verdict::Deny || !rule.is_general);
        let narrow = Vec::from_iter(refusals.filter(|rule| !rule.is_general));
        kept.iter().for_each(|(tool, verdict)| self.add_own(link, [tool], *verdict));
        self.add_own(link, ["*"], Verdict::Deny);
        self.rules.extend(narrow);
    }

    fn hand_over(&mut self, link: &Link, file: &Path, edit: Edit) {
        self.handover.push(edit.to(file, Purpose::Handover(link.place())));
    }

    /// Notes the first rule by which the agent would ask even after the handover.
    fn note_asks(&mut self, settings: &Settings, outranks_handover: impl Fn(&Rule) -> bool) {
        let asks = |rule: &&Rule| {
            rule.verdict == Verdict::Ask && wildcard::may_reach(&rule.pattern, &self.prefix)
        };
        let first = self.rules.iter().filter(asks).find(|rule| outranks_handover(rule));
        let reason = first.map(|rule| {
            format!("{} has it ask about {}", settings.folders.shown(&rule.file), rule.pattern)
        });
        self.keeps_asking = self.keeps_asking.take().or(reason);
    }

    fn own_allows(&self) -> impl Iterator<Item = (&Rule, &str)> {
        let allows = self.rules.iter().filter(|rule| rule.verdict == Verdict::Allow);
        allows.filter_map(|rule| Some((rule, rule.pattern.strip_prefix(&self.prefix)?)))
    }

    fn spelled(&self, tool: &str) -> String {
        if self.rewrites_names { in_tool(tool) } else { tool.to_owned() }
    }

    fn verdict(&self, tool: &str) -> Verdict {
        let name = format!("{}{}", self.prefix, self.spelled(tool));
        let mut general = self.rules.iter().filter(|rule| rule.is_general);
        general
            .find(|rule| wildcard::matches(&rule.pattern, &name))
            .map_or(Verdict::Ask, |rule| rule.verdict)
    }

    /// The pattern itself if all its tools are `wanted`, and otherwise the name of each that is.
    fn narrowed(&self, own: &str, tools: &[String], wanted: fn(Verdict) -> bool) -> Vec<String> {
        let matched =
            Vec::from_iter(tools.iter().filter(|tool| wildcard::matches(own, &self.spelled(tool))));
        let is_exact = |tool: &&String| wanted(self.verdict(tool)) && wildcard::matches(own, tool);
        if matched.iter().all(is_exact) {
            return vec![escaped(own, "\\[]{}")];
        }
        let kept = matched.into_iter().filter(|tool| wanted(self.verdict(tool)));
        kept.map(|tool| escaped(tool, "\\*?[]{}")).collect()
    }
}

/// Whether it runs a server's tools unasked, or its files can tell it to.
pub fn can_stop_asking(host: Host) -> bool {
    host.facts().handover != Handover::None || host.facts().runs_the_rest
}

fn entry_of(link: &Link) -> &Value {
    link.entry().map_or(&Value::Null, |entry| &entry.value)
}

fn escaped(text: &str, special: &str) -> String {
    text.chars().flat_map(|c| special.contains(c).then_some('\\').into_iter().chain([c])).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn stance(rules: &[(&str, Verdict, bool)]) -> Stance {
        let mut stance = Stance { rewrites_names: true, ..Stance::new("a_".to_owned()) };
        rules.iter().for_each(|&(pattern, verdict, general)| {
            stance.add(pattern, verdict, Path::new("f"), general)
        });
        stance
    }

    #[test]
    fn an_allow_covers_only_the_tools_that_it_really_decides() {
        let tools = ["read", "rm", "get.item"].map(String::from);
        let wide = stance(&[
            ("a_rm", Verdict::Ask, true),
            ("a_r*", Verdict::Allow, true),
            ("a_get_*", Verdict::Allow, true),
        ]);
        assert_eq!(wide.allowed(&tools), ["get.item", "read"]);
        assert_eq!(stance(&[("a_r*", Verdict::Allow, true)]).allowed(&tools), ["r*"]);
        let overruled = stance(&[("*", Verdict::Deny, true), ("a_*", Verdict::Allow, true)]);
        assert_eq!((overruled.allowed(&tools), overruled.judged(&tools)), (vec![], vec![]));
    }

    #[test]
    fn an_allow_for_one_project_is_reported_unless_a_general_one_covers_it() {
        let both = stance(&[
            ("a_rm", Verdict::Allow, false),
            ("a_read", Verdict::Allow, false),
            ("a_re*", Verdict::Allow, true),
        ]);
        assert_eq!(both.uncarried(), [("rm", Path::new("f"))]);
    }
}
