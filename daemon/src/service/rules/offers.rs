//! The rules that a waiting call offers, and taking one of them with the answer.

use std::collections::BTreeSet;

use gatepost_proto::{Decider, Effect, Error, Extent, Offer, Result, text};

use super::{conditions, editor::RuleEditor};
use crate::{
    domain::{
        CONNECT, Call, Conditions, Contents, Pattern, Policy, Rule, Ruling, Subject, Unreadable,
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
        if call.is_connection() {
            let host = call.tool.strip_prefix(CONNECT).unwrap_or_default();
            let words =
                format!("Allow {} to connect to {host}", call.profile().unwrap_or(&call.label));
            return Ok(Offer { conditions: Some(Vec::new()), words: Some(words), near_rule: None });
        }
        if let Some(name) = offered_collection(&policy, &call) {
            let (method, path) = name.split_once(':').unwrap_or_default();
            let words = format!("Allow {method} on {}, with any values", text::excerpt(path, 200));
            let words = Some(text::visible(&words));
            return Ok(Offer { conditions: Some(Vec::new()), words, near_rule: None });
        }
        let describe = move || {
            let offered = offered(&policy, &call);
            let words = offered.as_ref().map(|conditions| match call.push() {
                Some(push) => offer::push::in_words(push),
                None => offer::in_words(&call.tool, conditions, policy.home),
            });
            let conditions = offered.map(|it| it.texts());
            Offer { conditions, words, near_rule: policy.near_rule(&call) }
        };
        // Trying every rule on every value must not hold up the calls of others.
        tokio::task::spawn_blocking(describe).await.map_err(Error::internal)
    }

    /// Takes the owner's yes, and makes the rule that goes with it.
    pub async fn approve(&self, approval: &str, extent: Extent) -> Result<()> {
        match extent {
            Extent::Once => self.gate.answer(approval, Answer::Once, Decider::Owner),
            Extent::Session => self.gate.answer(approval, Answer::Session, Decider::Owner),
            Extent::Always => self.approve_always(approval).await,
            Extent::Similar { edited } => self.approve_similar(approval, edited).await,
        }
    }

    /// Approves a call, and makes the rule that it offers, or that rule with other conditions.
    async fn approve_similar(&self, approval: &str, edited: Option<Vec<String>>) -> Result<()> {
        let (_, call) = self.gate.waiting(approval)?;
        if call.is_connection() && edited.is_none() {
            return self.approve_always(approval).await;
        }
        let collection = offered_collection(&self.gate.policy(), &call);
        if let Some(name) = collection.filter(|_| edited.as_ref().is_none_or(Vec::is_empty)) {
            return self.approve_with(approval, vec![rule_for(&call, name, None)?]).await;
        }
        let conditions = match edited {
            None => offered(&self.gate.policy(), &call),
            Some(edited) => {
                let edited = conditions::parsed(&edited).await?;
                if let Some(item) = &call.definition {
                    let absent = edited.iter().filter(|it| !call.arguments.has(&it.argument));
                    let tools = [(call.tool.clone(), item.clone())].into();
                    matchable::tools_that_take(&Vec::from_iter(absent.cloned()), tools)?;
                }
                if call.hosted.shared.is_some() || call.push().is_some() {
                    let pattern = Pattern::literal(&call.tool).try_into()?;
                    let scope = Scope {
                        effect: Effect::Allow,
                        label: &call.label,
                        pattern: &pattern,
                        conditions: &edited,
                    };
                    self.check_matchable(scope, None)?;
                }
                offer::with_arguments_of(&call, edited)
            }
        };
        let conditions = conditions.ok_or_else(|| {
            let hint = "approve it once, or make a rule of your own with gatepost allow --where";
            error!(InvalidRequest, "no safe rule can be offered for this call", hint)
        })?;
        self.approve_with(
            approval,
            vec![rule_for(&call, collection.unwrap_or(&call.tool), Some(conditions))?],
        )
        .await
    }

    /// Approves a call, and allows its tool, or each part of a batch that asks, with any arguments.
    async fn approve_always(&self, approval: &str) -> Result<()> {
        let (call, policy) = (self.gate.waiting(approval)?.1, self.gate.policy());
        let asks = |part: &Subject<'_>| matches!(policy.judge(&call.caller, part).1, Ruling::Ask);
        let tools: BTreeSet<&str> = match call.contents {
            Contents::Single | Contents::Connection { .. } => [&*call.tool].into(),
            // The person was asked about some branches, and does not mean all others too.
            Contents::Push(_) => return Box::pin(self.approve_similar(approval, None)).await,
            Contents::Batch { .. } => call.parts().filter(asks).map(|part| part.tool).collect(),
            Contents::Unreadable(Unreadable { kind, .. }) => {
                return Err(only_once(&format!("no rule can allow a {kind} that cannot be read")));
            }
        };
        if call.is_to_shell() {
            let hint = "approve it once, or take its offer with --similar";
            bail!(
                InvalidRequest,
                "always would allow every command, so it is not offered for a shell",
                hint
            );
        }
        let rules = tools.into_iter().map(|tool| rule_for(&call, tool, None));
        self.approve_with(approval, rules.collect::<Result<_>>()?).await
    }

    async fn approve_with(&self, approval: &str, rules: Vec<Rule>) -> Result<()> {
        // The answer goes first, so that one which lost to another leaves no rule behind.
        self.gate.answer(approval, Answer::Once, Decider::Owner)?;
        self.add_rules(rules).await.map(drop).map_err(|mut error| {
            error.message = format!("the call was approved, but no rule was made: {error}");
            error
        })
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
    use serde_json::json;

    use crate::service::testing::*;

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
            rig.rule_editor.approve_similar(&id, Some(vec!["repo like a/*".into()])).await.unwrap();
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
