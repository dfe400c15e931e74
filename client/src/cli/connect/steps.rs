//! All that connecting one entry takes, worked out before anything is written.

use gatepost_proto::{Effect, Name, NewRule, Result};

use super::{Adoption, Choices, attach::place_of};
use crate::adopt::{Edits, Link, Prompt, Purpose, Settings, Stance};

pub struct Steps {
    pub edits: Edits,
    pub rules: Vec<NewRule>,
    /// What the person should know of it.
    pub warnings: Vec<String>,
}

impl Adoption {
    /// `all` are the links that are made together with it, and `tools` its server's, where they are known.
    pub(super) fn steps(
        &self,
        link: &Link,
        all: &[Link],
        tools: &[String],
        choices: &Choices,
        settings: &Settings,
    ) -> Result<Steps> {
        let (host, name) = (link.host, &link.name);
        let mut steps = Steps {
            edits: vec![link.edit().to(&link.file, Purpose::Structure)],
            rules: Vec::new(),
            warnings: Vec::new(),
        };
        // A settings file that is broken costs only what would have come from it or gone into it.
        let stance = match Stance::of(link, tools, settings) {
            Ok(stance) => stance,
            Err(error) => {
                steps
                    .warnings
                    .push(format!("{host} goes on asking about {name}: {error}; {}", error.hint));
                return Ok(steps);
            }
        };
        let prompt = self.prompt_of(host, choices);
        let patterns = match prompt {
            Some(Prompt::Host) => stance.judged(tools),
            Some(Prompt::Inbox) if choices.makes_rules && link.replaces.is_some() => {
                stance.allowed(tools)
            }
            _ => Vec::new(),
        };
        let profile = host.profile()?;
        for label in self.labels_of(link)? {
            let rule = |pattern| {
                NewRule::new(Effect::Allow, label.clone(), pattern)
                    .with_profile(profile.clone())
                    .with_workspace(place_of(link))
            };
            steps.rules.extend(patterns.iter().map(rule));
        }
        if prompt != Some(Prompt::Inbox) {
            return Ok(steps);
        }

        for (pattern, file) in stance.uncarried().into_iter().filter(|_| choices.makes_rules) {
            let (file, label) = (self.folders.shown(file), link.label.as_deref().unwrap_or(name));
            let rule = format!("{label}/{pattern}").replace('\'', r"'\''");
            steps.warnings.push(format!(
                "{name}/{pattern} will ask, since its allow in {file} does not name this server for every project and call; \
                 gatepost allow '{rule}' --profile {host} allows it for all"
            ));
        }
        // The agent's lists go by name, so they would also cover an entry that stays outside the gate.
        let (edits, reason) = match link.has_ungated_namesake(&self.survey, all)
            && !stance.handover.is_empty()
        {
            true => (
                Edits::new(),
                Some("an allow would also cover a server of that name outside the gate".to_owned()),
            ),
            false => (stance.handover, stance.keeps_asking),
        };
        steps.edits.extend(edits);
        steps.warnings.extend(reason.map(|reason| {
            format!("{host} keeps its own say on {name} beside Gatepost's, since {reason}")
        }));
        Ok(steps)
    }

    fn labels_of(&self, link: &Link) -> Result<Vec<Name>> {
        if let Some(label) = &link.label {
            return Ok(vec![label.clone()]);
        }
        let servers = self.control.status()?.servers.into_iter();
        Ok(servers.filter(|it| it.projects.is_empty()).map(|it| it.label).collect())
    }
}
