//! What the rules have done, and which of them are about what.

use std::{collections::BTreeMap, sync::Arc};

use gatepost_proto::{
    self as proto, Class, Effect, Error, Finding, Name, Result, ReviewedTool, RuleUse, RuleUses,
};
use jiff::Timestamp;
use serde::Serialize;

use super::activity::Activities;
use super::rules::{RuleEditor, shown};
use crate::domain::{
    Condition, Item, List, Rule, Subject,
    matchable::{self, Scope},
};
use crate::service::{
    servers::Servers,
    state::{Configuration, Rules},
};

const MAX_RULES_OF_A_TOOL: usize = 20;

pub struct RuleReports {
    pub config: Arc<Configuration>,
    pub rules: Arc<Rules>,
    pub servers: Arc<Servers>,
    pub activities: Arc<Activities>,
    pub rule_editor: Arc<RuleEditor>,
}

#[derive(Serialize)]
pub struct RuledTool {
    #[serde(flatten)]
    tool: ReviewedTool,
    /// The newest of its allows and blocks.
    rules: Vec<proto::Rule>,
}

impl RuleReports {
    pub async fn uses(&self) -> Result<RuleUses> {
        let (listed, tally) = (self.rule_editor.list().await?, self.activities.count_all().await?);
        self.servers.recalled().await;
        let (book, sums) = (self.rules.current(), tally.by_rule());
        let stored = BTreeMap::from_iter(book.all().iter().map(|rule| (&rule.id, rule)));
        let of = |rule: proto::Rule| {
            let (mut report, sum) = (RuleUse::default(), sums.get(&*rule.id));
            report.calls = sum.map_or(0, |sum| sum.entries.unsigned_abs());
            report.last_used = sum.and_then(|sum| Timestamp::from_microsecond(sum.last_id).ok());
            let own = stored.get(&rule.id);
            (report.is_void, report.changed_tools) =
                own.map(|it| self.changes_since(it)).unwrap_or_default();
            report.glob = own.map_or(rule.pattern, |it| it.pattern.as_str().to_owned());
            report.conditions =
                own.and_then(|it| Some(it.conditions.as_ref()?.texts())).unwrap_or_default();
            report.id = rule.id;
            report
        };
        let mut all = RuleUses::default();
        all.uses = listed.into_iter().map(of).collect();
        Ok(all)
    }

    /// One for each stored rule that cannot match, or not as it was meant. It starts nothing.
    pub async fn findings(&self) -> Result<Vec<Finding>> {
        let (book, now) = (self.rules.load().await?, Timestamp::now());
        self.servers.recalled().await;
        let mut findings = Vec::new();
        for rule in book.all().iter().filter(|rule| rule.is_live(now)) {
            // There may be thousands, and calls must go on meanwhile.
            tokio::task::yield_now().await;
            let Err(fault) = self.check(rule) else { continue };
            let (subject, shown) = (format!("rule {}", rule.id), shown(rule));
            let message =
                format!("{} {}/{} cannot match: {fault}", rule.effect, rule.label, shown.pattern);
            let fix = format!("gatepost rules revoke {}, and then {}", rule.id, fault.hint);
            findings.push(match rule.effect {
                Effect::Block => Finding::problem(subject, message, fix),
                _ => Finding::warning(subject, message, fix),
            });
        }
        Ok(findings)
    }

    fn check(&self, rule: &Rule) -> Result<()> {
        let (is_void, changed) = self.changes_since(rule);
        if is_void {
            bail!(InvalidRequest, "its label now runs or reaches something else", "make it again");
        }
        if rule.tools.as_ref().is_some_and(|tools| tools.len() == changed.len()) {
            bail!(InvalidRequest, "its tools have changed or gone", "make it again");
        }
        let typed = rule.conditions.as_ref().filter(|it| !it.began_as_offer());
        let conditions = typed.map_or(&[][..], |it| it.all());
        conditions.iter().try_for_each(Condition::check_as_meant)?;
        match &rule.tools {
            Some(tools) => matchable::tools_that_take(conditions, tools.clone()).map(drop),
            None => {
                let (effect, label, pattern) = (rule.effect, &rule.label, &rule.pattern);
                self.rule_editor.check_against_known(Scope { effect, label, pattern, conditions })
            }
        }
    }

    /// Whether the rule's label is now something else, and which of its tools are.
    fn changes_since(&self, rule: &Rule) -> (bool, Vec<String>) {
        let (config, label) = (self.config.get(), &rule.label);
        let Some(now) = config.labels.get(label).filter(|_| rule.effect != Effect::Block) else {
            return Default::default();
        };
        let catalogs = Vec::from_iter(
            self.servers.known_catalog(now).into_iter().chain(self.servers.listed_with_apps(label)),
        );
        let has_changed = |(tool, then): &(&String, &Item)| {
            !catalogs.is_empty()
                && !catalogs
                    .iter()
                    .any(|it| it.list(List::Tools).get(tool).is_some_and(|now| now.pin == then.pin))
        };
        let changed = rule.tools.iter().flatten().filter(has_changed).map(|(tool, _)| tool.clone());
        (
            rule.identity != now.identity && rule.identity != now.network_identity(),
            changed.collect(),
        )
    }

    /// The other rules of the same effect that would go on covering some of this one's calls.
    pub async fn cover(&self, id: &str) -> Result<Vec<proto::Rule>> {
        let (own, book, now) =
            (self.rule_editor.find(id).await?, self.rules.current(), Timestamp::now());
        let stored = book.all().iter().find(|rule| rule.id == id);
        let definition = self.config.get().labels.get(&own.label).cloned();
        let catalog = definition.as_ref().and_then(|it| self.servers.known_catalog(it));
        let listed = catalog.iter().flat_map(|it| it.list(List::Tools).iter());
        let by_pattern =
            |name: &&str| stored.is_some_and(|it| it.tools.is_none() && it.pattern.matches(name));
        let mut names = Vec::from_iter(listed.map(|(name, _)| &**name).filter(by_pattern));
        names.extend(
            own.tools.iter().map(String::as_str).chain(stored.map(|it| it.pattern.as_str())),
        );
        let covers = |other: &&Arc<Rule>| {
            let identity = definition
                .as_ref()
                .filter(|_| other.tools.is_some())
                .map_or(other.identity, |it| it.identity);
            let is_about = |name: &&str| {
                let item = catalog.as_ref().and_then(|it| it.list(List::Tools).get(name));
                let pinned = || other.tools.as_ref()?.get(*name).filter(|_| catalog.is_none());
                other.is_about(&Subject {
                    definition: item.or_else(pinned),
                    ..Subject::named(&own.label, identity, name, Class::Unknown)
                })
            };
            (&other.label, other.effect) == (&own.label, own.effect)
                && other.id != id
                && other.is_live(now)
                && (other.profile.is_none()
                    || own.profile.is_none()
                    || other.profile == own.profile)
                && (other.conditions.is_none()
                    || stored.is_some_and(|it| it.conditions == other.conditions))
                && names.iter().any(is_about)
        };
        Ok(book
            .all()
            .iter()
            .rev()
            .filter(covers)
            .take(MAX_RULES_OF_A_TOOL)
            .map(|rule| shown(rule))
            .collect())
    }

    /// A server's last known tools, each with its class and rules. It starts nothing.
    pub async fn tools(&self, label: &Name) -> Result<Vec<RuledTool>> {
        let server = self.config.get().server(label)?.clone();
        let Some(catalog) = self.servers.recalled().await.known_catalog(&server) else {
            return Ok(Vec::new());
        };
        let (review, book) =
            (self.rule_editor.review_of(&server, &catalog).await?, self.rules.current());
        let with_rules = move || {
            let is_own = |rule: &&Arc<Rule>| {
                rule.label == server.label
                    && rule.effect != Effect::Classify
                    && rule.is_live(Timestamp::now())
            };
            let own = Vec::from_iter(book.all().iter().rev().filter(is_own));
            let ruled = |tool: ReviewedTool| {
                let subject = Subject::tool(
                    &server.label,
                    server.identity,
                    &tool.tool,
                    catalog.list(List::Tools).get(&tool.tool)?,
                );
                let rules =
                    own.iter().filter(|rule| rule.is_about(&subject)).take(MAX_RULES_OF_A_TOOL);
                let rules =
                    rules.map(|rule| proto::Rule { tools: Vec::new(), ..shown(rule) }).collect();
                Some(RuledTool { tool, rules })
            };
            review.tools.into_iter().filter_map(ruled).collect()
        };
        tokio::task::spawn_blocking(with_rules).await.map_err(Error::internal)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::service::testing::*;

    #[tokio::test]
    async fn a_rule_is_covered_only_by_another_of_its_effect_that_is_about_one_of_its_tools() {
        let rig = Rig::new("");
        let [narrow, wide] =
            [rig.rule(Effect::Allow, "echo").await, rig.rule(Effect::Allow, "e*").await];
        let (_, block) =
            (rig.rule(Effect::Allow, "erase").await, rig.rule(Effect::Block, "ec*").await);
        let cover = async |id: &str| {
            Vec::from_iter(rig.rule_reports.cover(id).await.unwrap().into_iter().map(|it| it.id))
        };
        assert_eq!((cover(&narrow).await, cover(&block).await), (vec![wide], vec![]));
    }
}
