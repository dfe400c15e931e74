//! An agent's own say on a server's tools: what it runs unasked, what it refuses, and how to make it
//! leave the asking to Gatepost without lifting any refusal.

use std::path::{Path, PathBuf};

use gatepost_proto::Result;
use serde_json::Value;

use super::{facts::Handover, listed::Listed, settings::Settings, wildcard};
use crate::{
    agents::Host,
    documents::{At, Edit, Edits, Place, Purpose, at},
};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Permission {
    Allow,
    Ask,
    Deny,
}

/// One line of an agent's permissions.
#[derive(Clone, PartialEq)]
pub struct Rule {
    /// Matches the agent's whole name for a tool.
    pub pattern: String,
    pub permission: Permission,
    file: PathBuf,
    /// Whether it holds for every call that a rule of Gatepost's would cover. One for a single
    /// project or for some arguments does not, and nor does one that a team may have written.
    pub is_general: bool,
}

/// What one agent's files say about the tools of one entry.
#[derive(Clone, Default, PartialEq)]
pub struct Stance {
    /// What the agent puts before the name of each tool.
    pub(in crate::agents) prefix: String,
    /// Whether it also rewrites unusual characters in that name.
    pub(in crate::agents) rewrites_names: bool,
    /// The first that matches decides.
    pub(in crate::agents) rules: Vec<Rule>,
    pub(in crate::agents) runs_the_rest: bool,
    /// The edits after which only Gatepost asks.
    pub handover: Edits,
    /// More of those, for an agent that has no pattern for all of a server's tools.
    pub each_tool: Option<(PathBuf, EachTool)>,
    /// Why the agent goes on asking, or refusing, beside Gatepost.
    pub keeps_asking: Option<String>,
}

/// How an agent is told to allow one tool, whose name follows `prefix`.
#[derive(Clone, PartialEq)]
pub enum EachTool {
    /// By an item of a list.
    InList { list: At, prefix: String },
    /// By the value `allow` under this key, in the tool's own table.
    InTable { tables: At, prefix: String, key: &'static str },
}

impl EachTool {
    pub fn edit(&self, tool: &str) -> Edit {
        match self {
            Self::InList { list, prefix } => Edit::push(list.clone(), format!("{prefix}{tool}")),
            Self::InTable { tables, prefix, key } => Edit::set(
                [tables.clone(), at(&[&format!("{prefix}{tool}"), key])].concat(),
                "allow",
            ),
        }
    }
}

impl Stance {
    /// `is_wider` says that Gatepost offers the server beyond the entry's project.
    pub fn of(listed: &Listed, is_wider: bool, settings: &Settings) -> Result<Self> {
        let mut stance = listed.host.stance(listed, settings)?;
        if is_wider || listed.is_shared {
            let allows = stance.rules.iter_mut().filter(|it| it.permission == Permission::Allow);
            allows.for_each(|rule| rule.is_general = false);
        }
        // With an allow in a team's file, a teammate would run these tools with nobody asked.
        if listed.project.is_some() && !listed.host.facts().has_personal_project_settings {
            stance.drop_handover();
            if !stance.runs_the_rest {
                stance.keeps_asking = Some("the entry is in a project's file".to_owned());
            }
        }
        Ok(stance)
    }

    pub fn hands_over(&self) -> bool {
        !self.handover.is_empty() || self.each_tool.is_some()
    }

    pub fn drop_handover(&mut self) {
        self.handover.clear();
        self.each_tool = None;
    }

    /// The whole handover for the entry at this place, whose server has these tools.
    pub fn handover_for(&self, entry: &Place, tools: &[String]) -> Edits {
        let mut edits = self.handover.clone();
        let Some((file, each)) = &self.each_tool else { return edits };
        let is_wanted = |tool: &&String| match each {
            EachTool::InList { .. } => self.permission(tool) != Permission::Deny,
            // A value of its own would outlast the wider allow that covers the tool now.
            EachTool::InTable { .. } => self.permission(tool) == Permission::Ask,
        };
        let purpose = Purpose::Handover(entry.clone());
        let wanted = tools.iter().filter(is_wanted);
        edits.extend(wanted.map(|tool| each.edit(tool).to(file, purpose.clone())));
        edits
    }

    /// The tools that the agent is told by name to run unasked, as patterns for rules.
    pub fn allowed(&self, tools: &[String]) -> Vec<String> {
        let general = self.own_allows().filter(|(rule, _)| rule.is_general);
        let listed = general.flat_map(|(_, own)| {
            self.narrowed(own, tools, |permission| permission == Permission::Allow)
        });
        let mut patterns = Vec::from_iter(listed);
        patterns.sort();
        patterns.dedup();
        patterns
    }

    /// The tools that the agent asks about or was told to run, so that Gatepost need not ask too.
    pub fn judged(&self, tools: &[String]) -> Vec<String> {
        match self.runs_the_rest {
            true => Vec::new(),
            false => self.narrowed("*", tools, |permission| permission != Permission::Deny),
        }
    }

    /// The allows that no rule can stand for, each with its file.
    pub fn uncarried(&self) -> Vec<(&str, &Path)> {
        let general = Vec::from_iter(self.own_allows().filter(|(rule, _)| rule.is_general));
        let is_carried =
            |pattern: &str| general.iter().any(|(_, own)| wildcard::matches(own, pattern));
        let lost = self.own_allows().filter(|(_, own)| !is_carried(own));
        let for_all_servers = self.rules.iter().filter(|rule| {
            rule.permission == Permission::Allow
                && rule.pattern.starts_with("mcp_*")
                && !is_carried("*")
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

    pub fn refuses_some_tools(&self) -> bool {
        self.rules.iter().any(|rule| {
            rule.permission == Permission::Deny && rule.pattern.starts_with(&self.prefix)
        })
    }

    pub fn refuses_other_servers(&self) -> bool {
        let is_about_it = |rule: &Rule| wildcard::may_reach(&rule.pattern, &self.prefix);
        self.rules.iter().any(|rule| rule.permission == Permission::Deny && !is_about_it(rule))
    }

    pub(in crate::agents) fn new(prefix: String) -> Self {
        Self { prefix, ..Self::default() }
    }

    pub(in crate::agents) fn add(
        &mut self,
        pattern: impl Into<String>,
        permission: Permission,
        file: &Path,
        is_general: bool,
    ) {
        self.rules.push(Rule {
            pattern: pattern.into(),
            permission,
            file: file.to_owned(),
            is_general,
        });
    }

    /// For a list in the entry itself, which has the server's own names.
    pub(in crate::agents) fn add_own(
        &mut self,
        listed: &Listed,
        tools: impl IntoIterator<Item = impl AsRef<str>>,
        permission: Permission,
    ) {
        for tool in tools {
            self.add(format!("{}{}", self.prefix, tool.as_ref()), permission, listed.file, true);
        }
    }

    /// For an entry's list of the only tools that the agent is to see.
    pub(in crate::agents) fn keep_only(&mut self, listed: &Listed, only: &Value) {
        let Some(only) = only.as_array().filter(|list| !list.contains(&Value::from("*"))) else {
            return;
        };
        // A name may be followed by its arguments.
        let own = only.iter().filter_map(|tool| tool.as_str()?.split('(').next());
        let kept = Vec::from_iter(own.map(|tool| (tool.to_owned(), self.permission(tool))));
        let taken_out = self
            .rules
            .extract_if(.., |rule| rule.permission != Permission::Deny || !rule.is_general);
        let narrow = Vec::from_iter(taken_out.filter(|rule| !rule.is_general));
        kept.iter().for_each(|(tool, permission)| self.add_own(listed, [tool], *permission));
        self.add_own(listed, ["*"], Permission::Deny);
        self.rules.extend(narrow);
    }

    pub(in crate::agents) fn hand_over(&mut self, listed: &Listed, file: &Path, edit: Edit) {
        self.handover.push(edit.to(file, Purpose::Handover(listed.place())));
    }

    /// Notes the first rule by which the agent would ask even after the handover.
    pub(in crate::agents) fn note_asks(
        &mut self,
        settings: &Settings,
        outranks_handover: impl Fn(&Rule) -> bool,
    ) {
        let asks = |rule: &&Rule| {
            rule.permission == Permission::Ask && wildcard::may_reach(&rule.pattern, &self.prefix)
        };
        let first = self.rules.iter().filter(asks).find(|rule| outranks_handover(rule));
        let reason = first.map(|rule| {
            format!("{} has it ask about {}", settings.folders.shown(&rule.file), rule.pattern)
        });
        self.keeps_asking = self.keeps_asking.take().or(reason);
    }

    fn own_allows(&self) -> impl Iterator<Item = (&Rule, &str)> {
        let allows = self.rules.iter().filter(|rule| rule.permission == Permission::Allow);
        allows.filter_map(|rule| Some((rule, rule.pattern.strip_prefix(&self.prefix)?)))
    }

    fn spelled(&self, tool: &str) -> String {
        if self.rewrites_names { in_tool(tool) } else { tool.to_owned() }
    }

    fn permission(&self, tool: &str) -> Permission {
        let name = format!("{}{}", self.prefix, self.spelled(tool));
        let mut general = self.rules.iter().filter(|rule| rule.is_general);
        general
            .find(|rule| wildcard::matches(&rule.pattern, &name))
            .map_or(Permission::Ask, |rule| rule.permission)
    }

    /// The pattern itself if all its tools are `wanted`, and otherwise the name of each that is.
    fn narrowed(&self, own: &str, tools: &[String], wanted: fn(Permission) -> bool) -> Vec<String> {
        let matched =
            Vec::from_iter(tools.iter().filter(|tool| wildcard::matches(own, &self.spelled(tool))));
        let is_exact =
            |tool: &&String| wanted(self.permission(tool)) && wildcard::matches(own, tool);
        if matched.iter().all(is_exact) {
            return vec![escaped(own, "\\[]{}")];
        }
        let kept = matched.into_iter().filter(|tool| wanted(self.permission(tool)));
        kept.map(|tool| escaped(tool, "\\*?[]{}")).collect()
    }
}

impl Host {
    /// Whether it runs a server's tools unasked, or its files can tell it to.
    pub fn can_stop_asking(self) -> bool {
        self.facts().handover != Handover::None || self.facts().runs_the_rest
    }
}

/// A server's name as agents put it into a tool's.
pub fn in_tool(name: &str) -> String {
    name.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_")
}

fn escaped(text: &str, special: &str) -> String {
    text.chars().flat_map(|c| special.contains(c).then_some('\\').into_iter().chain([c])).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn stance(rules: &[(&str, Permission, bool)]) -> Stance {
        let mut stance = Stance { rewrites_names: true, ..Stance::new("a_".to_owned()) };
        rules.iter().for_each(|&(pattern, permission, general)| {
            stance.add(pattern, permission, Path::new("f"), general)
        });
        stance
    }

    #[test]
    fn an_allow_covers_only_the_tools_that_it_really_decides() {
        let tools = ["read", "rm", "get.item"].map(String::from);
        let wide = stance(&[
            ("a_rm", Permission::Ask, true),
            ("a_r*", Permission::Allow, true),
            ("a_get_*", Permission::Allow, true),
        ]);
        assert_eq!(wide.allowed(&tools), ["get.item", "read"]);
        assert_eq!(stance(&[("a_r*", Permission::Allow, true)]).allowed(&tools), ["r*"]);
        let overruled = stance(&[("*", Permission::Deny, true), ("a_*", Permission::Allow, true)]);
        assert_eq!((overruled.allowed(&tools), overruled.judged(&tools)), (vec![], vec![]));
    }

    #[test]
    fn an_allow_for_one_project_is_reported_unless_a_general_one_covers_it() {
        let both = stance(&[
            ("a_rm", Permission::Allow, false),
            ("a_read", Permission::Allow, false),
            ("a_re*", Permission::Allow, true),
        ]);
        assert_eq!(both.uncarried(), [("rm", Path::new("f"))]);
    }
}
