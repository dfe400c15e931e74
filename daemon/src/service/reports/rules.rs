//! What the rules have done, and which of them are about what.

use std::{collections::HashMap, sync::Arc};

use gatepost_proto::{
    self as proto, Class, Effect, Error, Finding, KnownTool, Name, Result, ReviewedTool, RuleUsage,
};
use jiff::Timestamp;

use super::activity::Activities;
use crate::domain::{
    ApiTool, Condition, Definition, Item, List, Pattern, Rule, Subject,
    matchable::{self, Scope},
};
use crate::service::{
    rules::RuleEditor,
    servers::Servers,
    state::{Configuration, Rules},
};

pub(super) const MAX_RULES_OF_A_TOOL: usize = 20;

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
        if let Ok(tally) = self.activities.count_all().await {
            let sums = tally.by_rule();
            let times_made = tally.times_made();
            let book = self.rules.current();
            let renewals: HashMap<&str, u32> =
                book.all().iter().map(|rule| (&*rule.id, rule.times_renewed)).collect();
            for rule in &mut rules {
                let sum = sums.get(&*rule.id).filter(|sum| sum.entries > 0);
                let renewed = renewals.get(&*rule.id).copied().unwrap_or(0);
                rule.usage = Some(RuleUsage {
                    calls: sum.map_or(0, |sum| sum.entries.unsigned_abs()),
                    last_used: sum.and_then(|sum| Timestamp::from_microsecond(sum.last_id).ok()),
                    // The oldest entries go first, so all uses are there if the first making is.
                    is_complete: times_made.get(&*rule.id).is_some_and(|&it| it > renewed.into()),
                });
            }
        }
        rules.iter_mut().for_each(|rule| rule.is_unused = is_unused(rule));
        Ok(rules)
    }

    /// One for each stored rule that cannot match, or not as it was meant. It starts nothing.
    pub async fn findings(&self) -> Result<Vec<Finding>> {
        let book = self.rules.load().await?;
        let now = Timestamp::now();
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
        if shown.covers_nothing() {
            bail!(InvalidRequest, "its tools have changed or gone", "make it again");
        }
        let typed = rule.conditions.as_ref().filter(|it| !it.began_as_offer());
        let conditions = typed.map_or(&[][..], |it| it.all());
        conditions.iter().try_for_each(Condition::check_as_meant)?;
        match &rule.tools {
            Some(tools) => matchable::tools_that_take(conditions, tools.clone()).map(drop),
            None => {
                let Rule { effect, label, pattern, .. } = rule;
                let scope = Scope { effect: *effect, label, pattern, conditions };
                self.rule_editor.check_against_known(scope)
            }
        }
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
        let review = self.rule_editor.review_of(&server, &catalog).await?;
        let book = self.rules.current();
        let with_rules = move || {
            let is_own =
                |rule: &&Arc<Rule>| rule.label == server.label && rule.is_live(Timestamp::now());
            let own = Vec::from_iter(book.all().iter().rev().filter(is_own));
            let ruled = |tool: ReviewedTool| {
                let subject = Subject::tool(
                    &server.label,
                    server.identity,
                    &tool.tool,
                    catalog.list(List::Tools).get(&tool.tool)?,
                );
                let about = Vec::from_iter(own.iter().copied().filter(|it| it.is_about(&subject)));
                let glob = Pattern::literal(&tool.tool);
                Some(known_tool(tool, &glob, &about))
            };
            review.tools.into_iter().filter_map(ruled).collect()
        };
        tokio::task::spawn_blocking(with_rules).await.map_err(Error::internal)
    }

    /// Classes belong to requests, so each tool has the one that its requests have by nature.
    async fn tools_of_api(&self, api: &Definition) -> Result<Vec<KnownTool>> {
        let label = &api.label;
        let book = self.rules.load().await?;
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
            let rules = Vec::from_iter(rules.filter(|rule| tool.may_meet(&rule.pattern)));
            let shown = rules.iter().take(MAX_RULES_OF_A_TOOL).map(|rule| rule.shown()).collect();
            let block = own_block(tool.pattern(), &rules);
            let requests = Some(tool.pattern().to_owned());
            KnownTool { review, requests, rules: shown, class_rule: None, block }
        };
        Ok(ApiTool::ALL.into_iter().filter(|_| api.has_tools()).map(known).collect())
    }
}

/// The careful set is meant for calls that seldom come, so none of it is unused.
fn is_unused(rule: &proto::Rule) -> bool {
    let was_never_used = rule.usage.as_ref().is_some_and(|it| it.calls == 0 && it.is_complete);
    match rule.effect {
        Effect::Allow => rule.covers_nothing() || was_never_used && rule.session.is_none(),
        // A class that tightens what a request has by nature goes by names, whatever has changed.
        Effect::Classify => {
            rule.covers_nothing() && (rule.class == Some(Class::Read) || !rule.tools.is_empty())
        }
        _ => was_never_used && rule.name.is_none(),
    }
}

/// `about` has the rules about a server's tool, newest first, and `glob` matches only that tool.
fn known_tool(review: ReviewedTool, glob: &str, about: &[&Arc<Rule>]) -> KnownTool {
    let shown = |rule: &&Arc<Rule>| proto::Rule { tools: Vec::new(), ..rule.shown() };
    let class = about.iter().position(|rule| {
        rule.effect == Effect::Classify
            && rule.binds(Some(&Name::default_profile()), Timestamp::now())
    });
    // A class for another profile is listed among the rules, and one that a newer class hides is not.
    let is_listed = |(at, rule): &(usize, &&Arc<Rule>)| {
        rule.effect != Effect::Classify || class.is_none_or(|newest| *at < newest)
    };
    let rules = about.iter().enumerate().filter(is_listed).take(MAX_RULES_OF_A_TOOL);
    KnownTool {
        review,
        requests: None,
        rules: rules.map(|(_, rule)| shown(rule)).collect(),
        class_rule: class.map(|at| shown(&about[at])),
        block: own_block(glob, about),
    }
}

fn own_block(glob: &str, rules: &[&Arc<Rule>]) -> Option<proto::Rule> {
    let is_it = |rule: &&&Arc<Rule>| {
        rule.effect == Effect::Block
            && rule.pattern.as_str() == glob
            && rule.conditions.is_none()
            && rule.profile.is_none()
    };
    rules.iter().find(is_it).map(|rule| rule.shown())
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
}
