//! The rules that go on deciding some of a rule's calls once it is revoked.

use std::{path::Path, sync::Arc};

use gatepost_proto::{self as proto, Class, Effect, Error, Mode, Result};
use jiff::Timestamp;

use super::rules::{MAX_RULES_OF_A_TOOL, RuleReports};
use crate::domain::{
    Catalog, Config, List, Rule, Subject,
    conditions::{Fit, Test},
};

/// The rule that is to be revoked, and what is known of its label.
struct Revoked {
    shown: proto::Rule,
    /// A session answer has none.
    stored: Option<Arc<Rule>>,
    config: Arc<Config>,
    catalog: Option<Arc<Catalog>>,
}

impl RuleReports {
    /// For an allow, these are what else lets its calls run. For any other rule, they are also what
    /// else stops them. Those without conditions come first.
    pub async fn cover(&self, id: &str) -> Result<Vec<proto::Rule>> {
        let shown = self.rule_editor.find(id).await?;
        let book = self.rules.current();
        let config = self.config.get();
        let catalog = config.labels.get(&shown.label).and_then(|it| self.servers.known_catalog(it));
        let stored = book.all().iter().find(|rule| rule.id == id).cloned();
        let revoked = Revoked { shown, stored, config, catalog };

        let mut answers = self.rule_editor.gate.session_answers();
        answers.retain(|answer| revoked.shares_calls_with_answer(answer));
        // There may be thousands of rules, and calls must go on meanwhile.
        let search = tokio::task::spawn_blocking(move || revoked.others_among(book.all()));
        let others = search.await.map_err(Error::internal)?;
        let others = others.iter().take(MAX_RULES_OF_A_TOOL);
        let others = others.map(|rule| self.rule_editor.as_it_stands(rule));
        Ok(others.chain(answers.into_iter().take(MAX_RULES_OF_A_TOOL)).collect())
    }
}

impl Revoked {
    fn others_among(&self, rules: &[Arc<Rule>]) -> Vec<Arc<Rule>> {
        let own = &self.shown;
        let now = Timestamp::now();
        let candidates = Vec::from_iter(rules.iter().rev().filter(|other| {
            other.id != own.id
                && other.label == own.label
                && other.is_live(now)
                && self.shares_profile(other.profile.as_ref())
        }));
        if own.effect == Effect::Protect {
            return candidates.into_iter().filter(|it| self.shares_files(it)).cloned().collect();
        }
        let names = self.tool_names();
        let counts = |at: usize, other: &Rule, name: &str| {
            // Of a tool's classes only the newest counts.
            let hides_it = |newer: &&Arc<Rule>| {
                newer.effect == Effect::Classify
                    && (newer.profile.is_none() || newer.profile == other.profile)
                    && self.is_about(newer, name)
            };
            self.is_about(other, name)
                && (other.effect != Effect::Classify || !candidates[..at].iter().any(hides_it))
        };
        let mut others = Vec::new();
        for (at, &other) in candidates.iter().enumerate().filter(|(_, it)| self.bears_on_it(it)) {
            // A narrower glob covers some of the calls of a wider one.
            let narrower = Some(other.pattern.as_str()).filter(|it| self.matches_by_glob(it));
            if names.iter().copied().chain(narrower).any(|name| counts(at, other, name)) {
                others.push(other.clone());
            }
        }
        others.sort_by_key(|rule| rule.conditions.is_some());
        others
    }

    /// Whether a rule of this kind, with these conditions, has a say once this one has gone.
    fn bears_on_it(&self, other: &Rule) -> bool {
        let own = self.stored.as_ref().and_then(|it| it.conditions.as_ref());
        if let Some((own, theirs)) = own.zip(other.conditions.as_ref()) {
            let is_of_harm = own.all().iter().any(|it| matches!(it.test, Test::Involves(_)));
            // An offer leaves out all that does harm, and a guard with conditions is about other harm.
            let is_apart = is_of_harm && (theirs.began_as_offer() || other.effect.restricts());
            if own.exclude(theirs) || is_apart {
                return false;
            }
        }
        match other.effect {
            Effect::Allow => true,
            Effect::Classify => self.shown.effect == Effect::Classify || self.lets_run(other),
            _ => self.shown.effect.restricts(),
        }
    }

    fn lets_run(&self, class: &Rule) -> bool {
        let is_auto = self.config.profiles.iter().any(|(name, profile)| {
            profile.mode == Mode::Auto
                && self.shares_profile(Some(name))
                && class.binds(Some(name), Timestamp::now())
        });
        class.class == Some(Class::Read) || class.class == Some(Class::Write) && is_auto
    }

    fn shares_profile(&self, other: Option<&proto::Name>) -> bool {
        self.shown.profile.as_ref().zip(other).is_none_or(|(own, other)| own == other)
    }

    fn shares_calls_with_answer(&self, answer: &proto::Rule) -> bool {
        let own = &self.shown;
        own.session.is_none()
            && own.effect != Effect::Protect
            && answer.label == own.label
            && self.shares_profile(answer.profile.as_ref())
            && answer.tools.iter().any(|it| own.tools.contains(it) || self.matches_by_glob(it))
    }

    /// Whether one of two protections covers the path or glob of the other.
    fn shares_files(&self, other: &Rule) -> bool {
        let own = self.stored.as_ref().and_then(|it| it.protection.as_ref());
        own.zip(other.protection.as_ref()).is_some_and(|(own, other)| {
            [(own, other), (other, own)].iter().any(|(wide, narrow)| {
                wide.covers(&Path::new("/").join(narrow.target())) == Fit::Holds
            })
        })
    }

    fn matches_by_glob(&self, name: &str) -> bool {
        self.stored.as_ref().is_some_and(|it| it.tools.is_none() && it.pattern.matches(name))
    }

    /// Its own glob stands for the calls that no list names.
    fn tool_names(&self) -> Vec<&str> {
        let listed = self.catalog.iter().flat_map(|it| it.list(List::Tools).iter());
        let listed = listed.map(|(name, _)| &**name).filter(|name| self.matches_by_glob(name));
        let pinned = self.shown.tools.iter().map(String::as_str);
        listed.chain(pinned).chain(self.stored.iter().map(|it| it.pattern.as_str())).collect()
    }

    fn is_about(&self, rule: &Rule, name: &str) -> bool {
        let label = &self.shown.label;
        let identity = match self.config.labels.get(label) {
            Some(now) if rule.identity != now.network_identity() => now.identity,
            _ => rule.identity,
        };
        let definition = match &self.catalog {
            Some(catalog) => catalog.list(List::Tools).get(name),
            None => rule.tools.as_ref().and_then(|tools| tools.get(name)),
        };
        rule.is_about(&Subject {
            definition,
            ..Subject::named(label, identity, name, Class::Unknown)
        })
    }
}

#[cfg(test)]
mod tests {
    use gatepost_proto::NewRule;

    use super::*;
    use crate::service::testing::*;

    async fn cover(rig: &Rig, id: &str) -> Vec<String> {
        rig.rule_reports.cover(id).await.unwrap().into_iter().map(|it| it.id).collect()
    }

    #[tokio::test]
    async fn an_allow_is_covered_by_other_allows_of_its_tools_and_a_block_uncovers_them() {
        let rig = Rig::new("");
        let narrow = rig.rule(Effect::Allow, "echo").await;
        let wide = rig.rule(Effect::Allow, "e*").await;
        rig.rule(Effect::Allow, "erase").await;
        let block = rig.rule(Effect::Block, "ec*").await;
        assert_eq!(cover(&rig, &narrow).await, [&*wide]);
        assert_eq!(cover(&rig, &block).await, [wide, narrow]);
    }

    #[tokio::test]
    async fn a_conditional_rule_counts_unless_it_wants_another_value() {
        let rig = Rig::new("");
        let allow = async |condition: &str| {
            let rule = NewRule::new(Effect::Allow, name("kit"), "echo");
            rig.rule_editor.make(rule.with_conditions([condition.to_owned()])).await.unwrap().id
        };
        let own = allow("repo is a").await;
        allow("repo is b").await;
        let glob = allow("repo like a*").await;
        assert_eq!(cover(&rig, &own).await, [glob]);
    }
}
