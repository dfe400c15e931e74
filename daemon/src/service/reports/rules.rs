//! What the rules have done, and which of them are about what.

use std::sync::Arc;

use gatepost_proto::{
    self as proto, Class, Effect, Error, Finding, KnownTool, Name, Result, ReviewedTool, RuleUsage,
};
use jiff::Timestamp;

use super::activity::Activities;
use crate::domain::{
    ApiTool, Condition, Definition, Item, List, Rule, Subject,
    matchable::{self, Scope},
};
use crate::service::{
    rules::RuleEditor,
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

impl RuleReports {
    /// The rules and session answers in force, each with the calls that it has decided.
    pub async fn with_usage(&self) -> Result<Vec<proto::Rule>> {
        let mut rules = self.rule_editor.list().await?;
        if rules.is_empty() {
            return Ok(rules);
        }
        // The owner must see the rules even while the log cannot be written, which the status reports.
        let Ok(tally) = self.activities.count_all().await else { return Ok(rules) };
        let sums = tally.by_rule();
        for rule in &mut rules {
            let sum = sums.get(&*rule.id);
            rule.usage = Some(RuleUsage {
                calls: sum.map_or(0, |sum| sum.entries.unsigned_abs()),
                last_used: sum.and_then(|sum| Timestamp::from_microsecond(sum.last_id).ok()),
            });
        }
        Ok(rules)
    }

    /// One for each stored rule that cannot match, or not as it was meant. It starts nothing.
    pub async fn findings(&self) -> Result<Vec<Finding>> {
        let (book, now) = (self.rules.load().await?, Timestamp::now());
        self.servers.recalled().await;
        let mut findings = Vec::new();
        for rule in book.all().iter().filter(|rule| rule.is_live(now) && rule.protection.is_none())
        {
            // There may be thousands, and calls must go on meanwhile.
            tokio::task::yield_now().await;
            let Err(fault) = self.check(rule) else { continue };
            let subject = format!("rule {}", rule.id);
            let message =
                format!("{} {}/{} cannot match: {fault}", rule.effect, rule.label, rule.in_words());
            let fix = format!("gatepost rules revoke {}, and then {}", rule.id, fault.hint);
            findings.push(match rule.effect {
                effect if effect.restricts() => Finding::problem(subject, message, fix),
                _ => Finding::warning(subject, message, fix),
            });
        }
        Ok(findings)
    }

    fn check(&self, rule: &Rule) -> Result<()> {
        let shown = self.rule_editor.as_it_stands(rule);
        if shown.is_void {
            bail!(InvalidRequest, "its label now runs or reaches something else", "make it again");
        }
        if rule.tools.as_ref().is_some_and(|tools| tools.len() == shown.changed_tools.len()) {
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
            .map(|rule| self.rule_editor.as_it_stands(rule))
            .collect())
    }

    /// A server's last known tools, each with its class and rules. It starts nothing.
    pub async fn tools(&self, label: &Name) -> Result<Vec<KnownTool>> {
        let server = self.config.get().label(label)?.clone();
        if server.is_api() {
            return self.tools_of_api(&server).await;
        }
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
                    rules.map(|rule| proto::Rule { tools: Vec::new(), ..rule.shown() }).collect();
                Some(KnownTool { review: tool, requests: None, rules })
            };
            review.tools.into_iter().filter_map(ruled).collect()
        };
        tokio::task::spawn_blocking(with_rules).await.map_err(Error::internal)
    }

    /// Classes belong to requests, so each tool has the one that its requests have by nature.
    async fn tools_of_api(&self, api: &Definition) -> Result<Vec<KnownTool>> {
        let (label, book) = (&api.label, self.rules.load().await?);
        let is_own = |rule: &&Arc<Rule>| rule.label == *label && rule.is_live(Timestamp::now());
        let known = |tool: ApiTool| {
            let item = Item::new(&tool.definition(label, &api.shown_target()));
            let class = if tool == ApiTool::Write { Class::Unknown } else { Class::Read };
            let review = ReviewedTool {
                tool: tool.name(label),
                description: item.description(),
                class,
                suggested: class,
                fingerprint: item.fingerprint.to_string(),
            };
            let rules = book.all().iter().rev().filter(is_own);
            let rules = rules.filter(|rule| tool.may_meet(&rule.pattern)).take(MAX_RULES_OF_A_TOOL);
            let rules = rules.map(|rule| rule.shown()).collect();
            KnownTool { review, requests: Some(tool.pattern().to_owned()), rules }
        };
        Ok(ApiTool::ALL.into_iter().filter(|_| api.has_tools()).map(known).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::service::testing::*;

    #[tokio::test]
    async fn a_listed_rule_has_its_glob_its_conditions_and_the_calls_that_it_decided() {
        let rig = Rig::new("");
        let rule = proto::NewRule::new(Effect::Block, name("kit"), "er*");
        rig.rule_editor.make(rule.with_conditions(["repo is a".to_owned()])).await.unwrap();
        let session = rig.plain_session().await;
        failure(rig.call_with(&session, "erase", serde_json::json!({ "repo": "a" })).await);

        let rule = rig.rule_reports.with_usage().await.unwrap().remove(0);
        assert_eq!(rule.glob, "er*");
        assert_eq!(rule.conditions, ["repo is a"]);
        assert_eq!(rule.usage.unwrap().calls, 1);
    }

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
