//! All that connecting one entry takes.

use std::{collections::HashMap, path::PathBuf, rc::Rc};

use gatepost_proto::{Effect, Name, NewRule, Result};

use super::{Choices, Remark, Topic};
use crate::{
    adopt::{ledger::Prompt, link::Link},
    agents::{Settings, Stance},
    documents::{Edits, Place, Purpose, Step},
    failure::with_hint,
};

pub struct Connection {
    pub link: Link,
    /// The edit that makes the entry lead to Gatepost.
    pub entry: (PathBuf, Step),
    /// What the agent said about the tools when the plan was made. Nothing if that could not be read.
    stance: Option<Stance>,
    /// The entries that the agent's allow would also cover. Nothing if it is given no allow.
    pub(super) handover_covers: Option<Rc<[Place]>>,
    rules: Rules,
    /// The labels that the rules are for.
    labels: Vec<Name>,
}

/// Which tools Gatepost allows the agent's profile.
#[derive(Clone, Copy, PartialEq)]
enum Rules {
    None,
    /// Those on the agent's allow-list.
    OfAllowList,
    /// Those that the agent asks about itself.
    OfAgentsQuestions,
}

/// For each entry's name, the other entries that an allow of it would cover. Nothing if the plan
/// leaves one of those outside the gate.
pub type Namesakes = HashMap<String, Option<Rc<[Place]>>>;

/// What the connections of one agent have in common.
pub struct AgentContext<'a> {
    pub prompt: Option<Prompt>,
    pub choices: &'a Choices,
    pub namesakes: Namesakes,
    /// The labels behind an entry for all servers.
    pub offered: &'a [Name],
    /// These get no rule. An allow for an API also covers the requests of the agent's shell and
    /// programs, which the agent's own questions about the tools do not.
    pub apis: &'a [Name],
    pub settings: &'a Settings<'a>,
}

impl Connection {
    pub(super) fn of(link: Link, context: &AgentContext, remarks: &mut Vec<Remark>) -> Self {
        let asks_twice = |detail| Remark {
            topic: Topic::AsksTwice,
            host: link.host,
            subject: link.name.clone(),
            detail,
        };
        // A settings file that is broken costs only what would have come from it or gone into it.
        let stance = link.stance(context.settings).inspect_err(|error| {
            remarks.push(asks_twice(format!(
                "{} goes on asking about {}: {}",
                link.host,
                link.name,
                with_hint(error)
            )));
        });
        let rules = match context.prompt {
            Some(Prompt::Host) => Rules::OfAgentsQuestions,
            Some(Prompt::Inbox) if context.choices.makes_rules && link.replaces.is_some() => {
                Rules::OfAllowList
            }
            _ => Rules::None,
        };
        let mut handover_covers = None;
        if let (Ok(stance), Some(Prompt::Inbox)) = (&stance, context.prompt) {
            if context.choices.makes_rules {
                remarks.extend(uncarried_allows(&link, stance, context.settings));
            }
            handover_covers = context.namesakes.get(&link.name).cloned().flatten();
            let reason = match stance.hands_over() && handover_covers.is_none() {
                true => Some("an allow would also cover a server of that name outside the gate"),
                false => stance.keeps_asking.as_deref(),
            };
            remarks.extend(reason.map(|reason| {
                asks_twice(format!(
                    "{} keeps its own say on {} beside Gatepost's, since {reason}",
                    link.host, link.name
                ))
            }));
        }
        let mut labels =
            link.label.clone().map_or_else(|| context.offered.to_vec(), |label| vec![label]);
        labels.retain(|label| !context.apis.contains(label));
        Self {
            entry: link.edit().to(&link.file, Purpose::Structure),
            labels,
            stance: stance.ok(),
            handover_covers,
            rules,
            link,
        }
    }

    /// The edits after which only Gatepost asks about these tools of its server.
    pub fn handover(&self, tools: &[String]) -> Edits {
        let stance = self.stance.as_ref().filter(|_| self.handover_covers.is_some());
        stance.map(|stance| stance.handover_for(&self.link.place(), tools)).unwrap_or_default()
    }

    /// With no `tools` these are as wide as they can be. Known tools only narrow them.
    pub fn rules(&self, tools: &[String]) -> Result<Vec<NewRule>> {
        let patterns = match (&self.stance, self.rules) {
            (Some(stance), Rules::OfAllowList) => stance.allowed(tools),
            (Some(stance), Rules::OfAgentsQuestions) => stance.judged(tools),
            _ => Vec::new(),
        };
        let profile = self.link.host.profile()?;
        let rule = |label: &Name, pattern: &String| {
            NewRule::new(Effect::Allow, label.clone(), pattern)
                .with_profile(profile.clone())
                .with_workspace(self.link.workspace())
        };
        Ok(self.labels.iter().flat_map(|label| patterns.iter().map(|it| rule(label, it))).collect())
    }

    /// The patterns of the agent's allow-list that become rules.
    pub fn allow_list(&self) -> Vec<String> {
        let stance = self.stance.as_ref().filter(|_| self.rules == Rules::OfAllowList);
        stance.map(|stance| stance.allowed(&[])).unwrap_or_default()
    }

    pub(super) fn drop_allow_list(&mut self) {
        if self.rules == Rules::OfAllowList {
            self.rules = Rules::None;
        }
    }

    /// Whether the agent refuses some of the server's tools.
    pub fn refuses_some_tools(&self) -> bool {
        self.stance.as_ref().is_some_and(Stance::refuses_some_tools)
    }

    /// Whether the entry and the agent's say on it are still as the plan found them.
    pub(super) fn is_current(&self, live: &Settings, own: &Settings) -> Result<bool> {
        Ok(self.link.is_current(live)? && self.link.stance(own).ok() == self.stance)
    }

    pub(super) fn forget_labels(&mut self, failed: &[Name]) {
        self.labels.retain(|label| !failed.contains(label));
    }
}

fn uncarried_allows(link: &Link, stance: &Stance, settings: &Settings) -> Vec<Remark> {
    let Link { host, name, .. } = link;
    let warning = |(pattern, file)| {
        let file = settings.folders.shown(file);
        let rule =
            format!("{}/{pattern}", link.label.as_deref().unwrap_or(name)).replace('\'', r"'\''");
        let detail = format!(
            "{name}/{pattern} will ask, since its allow in {file} does not name this server for every project and call; \
             gatepost allow '{rule}' --profile {host} allows it for all"
        );
        Remark {
            topic: Topic::AllowNotKept,
            host: *host,
            subject: format!("{name}/{pattern}"),
            detail,
        }
    };
    stance.uncarried().into_iter().map(warning).collect()
}
