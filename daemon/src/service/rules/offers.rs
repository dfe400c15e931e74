//! The rules that a waiting call offers, and taking one of them with the answer.

use std::{collections::BTreeSet, sync::Arc};

use gatepost_proto::{Decider, Effect, Error, Extent, Offer, OfferChanges, Result, text};

use super::{conditions, editor::RuleEditor};
use crate::{
    domain::{
        CONNECT, Call, Condition, Conditions, Contents, Pattern, Policy, Rule, Ruling, Subject,
        Unreadable,
        inbox::Answer,
        matchable::{self, Scope},
        offer,
    },
    service::gate::short_id,
};

impl RuleEditor {
    /// It goes by the paths as they were when the call began to wait, so it is the same each time.
    pub async fn offer(&self, approval: &str) -> Result<Offer> {
        let (call, policy) = (self.gate.waiting(approval)?.1, self.gate.policy());
        let describe = move || {
            if call.is_connection() || offered_collection(&policy, &call).is_some() {
                let words = Some(unconditional_in_words(&policy, &call));
                return Offer { conditions: Some(Vec::new()), words, ..Offer::default() };
            }
            let offered = offered(&policy, &call);
            let widens = |conditions: &Conditions| {
                offer::projects::for_all(conditions, &call, policy.home)
                    .is_some_and(|widened| widened != *conditions)
            };
            Offer {
                conditions: offered.as_ref().map(Conditions::texts),
                words: offered.as_ref().map(|it| offered_in_words(&policy, &call, it)),
                near_rule: policy.near_rule(&call),
                names_workspace: offered.as_ref().is_some_and(widens),
            }
        };
        // Trying every rule on every value must not hold up the calls of others.
        tokio::task::spawn_blocking(describe).await.map_err(Error::internal)
    }

    /// Takes the owner's yes, and makes the rules that go with it.
    pub async fn approve(&self, approval: &str, extent: Extent) -> Result<()> {
        let (_, call) = self.gate.waiting(approval)?;
        let rules = self.rules_of_answer(&call, &extent).await?;
        if rules.is_empty() {
            let answer = if extent == Extent::Session { Answer::Session } else { Answer::Once };
            return self.gate.answer(approval, answer, Decider::Owner);
        }
        self.gate.answer_with_rules(approval, async || self.add_rules(rules).await.map(drop)).await
    }

    /// The rules that a yes makes. What it is said to do and what it does both come from these.
    pub(super) async fn rules_of_answer(
        &self,
        call: &Arc<Call>,
        extent: &Extent,
    ) -> Result<Vec<Rule>> {
        match extent {
            Extent::Once | Extent::Session => Ok(Vec::new()),
            // The person was asked about some branches, and does not mean all others too.
            Extent::Always if call.push().is_some() => Ok(vec![self.edited(call, None).await?]),
            Extent::Always => for_any_arguments(&self.gate.policy(), call),
            Extent::Similar(changes) => Ok(vec![self.taken(call, changes).await?]),
        }
    }

    /// Widening changes only whom the rule is for and which workspace it means. So it still leaves
    /// out further arguments, hidden files and harmful forms of a command.
    async fn taken(&self, call: &Arc<Call>, changes: &OfferChanges) -> Result<Rule> {
        let mut rule = self.edited(call, changes.conditions.as_deref()).await?;
        if changes.all_agents {
            rule.profile = None;
        }
        if changes.all_projects {
            let home = self.gate.policy().home;
            let widened = rule.conditions.and_then(|it| offer::projects::for_all(&it, call, home));
            rule.conditions = Some(widened.ok_or_else(|| {
                let message = "this rule is not about a project's workspace, so it cannot be widened to all projects";
                error!(InvalidRequest, message, "take it as it is")
            })?);
        }
        Ok(rule)
    }

    /// The rule that a call offers, or that rule with other conditions.
    async fn edited(&self, call: &Arc<Call>, edited: Option<&[String]>) -> Result<Rule> {
        let policy = self.gate.policy();
        let collection = offered_collection(&policy, call);
        let name = collection.unwrap_or(&call.tool);
        let has_no_conditions = call.is_connection() || collection.is_some();
        let conditions = match edited {
            None | Some([]) if has_no_conditions => return rule_for(call, name, None),
            Some([]) if call.is_to_shell() => {
                let message = "a rule with no conditions would allow every command";
                bail!(InvalidRequest, message, "keep one such as 'command runs make'");
            }
            Some(edited) => offer::with_arguments_of(call, self.checked(call, edited).await?),
            None => {
                let call = call.clone();
                let offering = tokio::task::spawn_blocking(move || offered(&policy, &call));
                offering.await.map_err(Error::internal)?
            }
        };
        let conditions = conditions.ok_or_else(|| {
            let hint = "approve it once, or make a rule of your own with gatepost allow --where";
            error!(InvalidRequest, "no safe rule can be offered for this call", hint)
        })?;
        rule_for(call, name, Some(conditions))
    }

    async fn checked(&self, call: &Call, written: &[String]) -> Result<Vec<Condition>> {
        let conditions = conditions::parsed(written, call.caller.workspace.as_deref()).await?;
        if let Some(item) = &call.definition {
            let absent = conditions.iter().filter(|it| !call.arguments.has(&it.argument));
            let tools = [(call.tool.clone(), item.clone())].into();
            matchable::tools_that_take(&Vec::from_iter(absent.cloned()), tools)?;
        }
        if call.hosted.shared.is_some() || call.push().is_some() {
            let pattern = Pattern::literal(&call.tool).try_into()?;
            let scope = Scope {
                effect: Effect::Allow,
                label: &call.label,
                pattern: &pattern,
                conditions: &conditions,
            };
            self.check_matchable(scope, None)?;
        }
        Ok(conditions)
    }
}

/// The rules that allow a call's tool, or each part of a batch that asks, with any arguments.
fn for_any_arguments(policy: &Policy, call: &Call) -> Result<Vec<Rule>> {
    let asks = |part: &Subject<'_>| matches!(policy.judge(&call.caller, part).1, Ruling::Ask);
    let tools: BTreeSet<&str> = match call.contents {
        Contents::Batch { .. } => call.parts().filter(asks).map(|part| part.tool).collect(),
        Contents::Unreadable(Unreadable { kind, .. }) => {
            return Err(only_once(&format!("no rule can allow a {kind} that cannot be read")));
        }
        _ => [&*call.tool].into(),
    };
    if call.is_to_shell() {
        let hint = "approve it once, or take its offer with --similar";
        bail!(
            InvalidRequest,
            "always would allow every command, so it is not offered for a shell",
            hint
        );
    }
    tools.into_iter().map(|tool| rule_for(call, tool, None)).collect()
}

/// The offer of a connection or of a collection, which has no conditions.
pub(super) fn unconditional_in_words(policy: &Policy, call: &Call) -> String {
    if call.is_connection() {
        let host = call.tool.strip_prefix(CONNECT).unwrap_or_default();
        return format!("Allow {} to connect to {host}", call.profile().unwrap_or(&call.label));
    }
    let name = offered_collection(policy, call).unwrap_or(&call.tool);
    let (method, path) = name.split_once(':').unwrap_or_default();
    text::visible(&format!("Allow {method} on {}, with any values", text::excerpt(path, 200)))
}

pub(super) fn offered_in_words(policy: &Policy, call: &Call, conditions: &Conditions) -> String {
    match call.push() {
        Some(push) => offer::push::in_words(push),
        None => offer::in_words(&call.tool, conditions, policy.home),
    }
}

/// Nothing where no allow would spare the next such call its question.
pub(super) fn offered(policy: &Policy, call: &Call) -> Option<Conditions> {
    policy.offer(call).filter(|_| rule_for(call, &call.tool, None).is_ok())
}

/// The name of the collection that the call offers to allow, if such an allow would let it run.
pub(super) fn offered_collection<'a>(policy: &Policy, call: &'a Call) -> Option<&'a str> {
    let name = call.collection.as_deref().filter(|name| rule_for(call, name, None).is_ok())?;
    matches!(policy.judge_call(&call.caller, call).1, Ruling::Ask).then_some(name)
}

/// It is pinned to the definition that the person was shown, whatever the server says by now.
pub(super) fn rule_for(call: &Call, tool: &str, conditions: Option<Conditions>) -> Result<Rule> {
    let pattern = Pattern::literal(tool).try_into();
    let pattern = pattern.map_err(|_| only_once("this call's name is too long for a rule"))?;
    Ok(Rule {
        id: short_id(),
        profile: call.profile().cloned(),
        tools: call.definition.clone().map(|item| [(tool.to_owned(), item)].into()),
        conditions,
        ..Rule::new(Effect::Allow, call.label.clone(), pattern, call.identity)
    })
}

fn only_once(why: &str) -> Error {
    error!(InvalidRequest, why, "approve it once")
}

#[cfg(test)]
mod tests {
    use gatepost_proto::{Approve, Extent};
    use serde_json::json;

    use crate::service::testing::*;

    #[tokio::test]
    async fn the_rule_of_a_yes_is_in_force_before_its_call_runs() {
        let rig = Rig::new("");
        let session = rig.plain_session().await;
        let two_calls = async {
            let _first = rig.gate.clear_plain(rig.call_of(&session, "erase")).await?;
            Ok(rig.gate.clear_at_once(&rig.call_of(&session, "erase").into()))
        };
        let yes = async { rig.rule_editor.approve(&rig.approval().await, Extent::Always).await };
        let (second, ()) = tokio::try_join!(biased; two_calls, yes).unwrap();
        assert!(second.is_some(), "the second call would ask");
    }

    #[tokio::test]
    async fn an_edited_offer_holds_the_new_values_and_still_takes_no_further_argument() {
        let rig = Rig::new("");
        let session = rig.plain_session().await;
        let edit = async {
            let id = rig.approval().await;
            assert_eq!(
                rig.rule_editor.offer(&id).await.unwrap().conditions.unwrap(),
                ["repo is a/b"]
            );
            let answer = Approve::SIMILAR.with_conditions(vec!["repo like a/*".to_owned()]);
            rig.rule_editor.approve(&id, answer.extent().unwrap()).await.unwrap();
        };
        tokio::join!(rig.call_with(&session, "echo", json!({ "repo": "a/b" })), edit).0.unwrap();
        rig.call_with(&session, "echo", json!({ "repo": "a/c" })).await.unwrap();
        let near_rule = async {
            rig.rule_editor.offer(&rig.approval().await).await.unwrap().near_rule.unwrap()
        };
        tokio::select! {
            _ = rig.call_with(&session, "echo", json!({ "repo": "a/c", "force": true })) => panic!("it did not ask"),
            why = near_rule => assert!(why.ends_with("a call without force"), "{why}"),
        }
    }
}
