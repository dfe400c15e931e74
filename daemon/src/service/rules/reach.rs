//! What else an answer would let run.

use std::sync::Arc;

use gatepost_proto::{Error, Reach, Result};

use super::editor::RuleEditor;
use super::offers::{offered, offered_collection, rule_for};
use crate::domain::{Call, Conditions, Policy, RuleBook, Ruling};

impl RuleEditor {
    pub async fn reach(&self, approval: &str) -> Result<Reach> {
        let (_, call) = self.gate.waiting(approval)?;
        let policy = self.gate.policy();
        let mut others = self.gate.waiting_calls();
        let is_awaited = self.gate.is_awaited(approval);
        let count = move || {
            // Under a block that cannot be judged, a call asks whatever else is allowed.
            let asks =
                |other: &Call| matches!(policy.judge_call(&other.caller, other).1, Ruling::Ask);
            others.retain(|other| {
                !Arc::ptr_eq(other, &call) && other.label == call.label && asks(other)
            });
            let released_by = |name: &str, conditions: Option<Conditions>| {
                // The rules that there are may cover the other parts of a command.
                let made = rule_for(&call, name, conditions).into_iter().map(Arc::new);
                let beside = policy.rules.all().iter().filter(|it| {
                    it.label == call.label && call.arguments.commands().next().is_some()
                });
                let rules = RuleBook::new(beside.cloned().chain(made).collect());
                let then = Policy { rules: rules.into(), config: policy.config.clone(), ..policy };
                others
                    .iter()
                    .filter(|it| matches!(then.judge_call(&it.caller, it).1, Ruling::Run(Some(_))))
                    .count()
            };
            let is_same = |other: &&Arc<Call>| {
                other.caller.session == call.caller.session && other.pin() == call.pin()
            };
            let session = others.iter().filter(is_same).count();
            let always = released_by(&call.tool, None);
            let offer = (always > 0).then(|| offered(&policy, &call)).flatten();
            let similar = match offered_collection(&policy, &call) {
                Some(name) => released_by(name, None),
                None => offer.map_or(0, |conditions| released_by(&call.tool, Some(conditions))),
            };
            let always = if call.push().is_some() { similar } else { always };
            Reach { is_awaited, session, similar, always }
        };
        tokio::task::spawn_blocking(count).await.map_err(Error::internal)
    }
}

#[cfg(test)]
mod tests {
    use futures::future::join_all;
    use serde_json::json;

    use crate::service::testing::*;

    #[tokio::test]
    async fn each_answer_counts_the_other_calls_that_it_would_release() {
        let rig = Rig::new("");
        let (own, other) = (rig.plain_session().await, rig.plain_session().await);
        let calls = [
            (&own, "echo", "a/b"),
            (&own, "echo", "a/c"),
            (&other, "echo", "a/b"),
            (&own, "erase", "a/b"),
        ];
        let calls =
            join_all(calls.map(|(session, tool, repo)| {
                rig.call_with(session, tool, json!({ "repo": repo }))
            }));
        let first = async {
            while rig.gate.pending_ids().len() < 4 {
                tokio::task::yield_now().await;
            }
            let is_first = |it: &gatepost_proto::Approval| {
                *it.session == *own.id && it.tool == "echo" && it.arguments.get().contains("a/b")
            };
            rig.rule_editor.reach(&rig.gate.pending(is_first)[0].id).await.unwrap()
        };
        tokio::select! {
            _ = calls => panic!("they did not ask"),
            reach = first => assert_eq!((reach.is_awaited, reach.session, reach.similar, reach.always), (true, 1, 1, 2)),
        }
    }
}
