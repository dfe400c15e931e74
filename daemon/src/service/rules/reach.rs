//! What else an answer would let run.

use std::sync::Arc;

use gatepost_proto::{Error, Extent, OfferChanges, Reach, Result};

use super::editor::RuleEditor;
use crate::domain::{Call, Policy, Rule, RuleBook, Ruling};

/// A waiting call, with the id of its approval.
pub(super) type Waiting = (String, Arc<Call>);

impl RuleEditor {
    pub async fn reach(&self, approval: &str) -> Result<Reach> {
        let (_, call) = self.gate.waiting(approval)?;
        let is_awaited = self.gate.is_awaited(approval);
        if self.gate.waiting_calls().iter().filter(|it| it.label == call.label).count() < 2 {
            return Ok(Reach { is_awaited, ..Reach::default() });
        }
        let mut counts = [0; 3];
        let extents = [Extent::Session, Extent::Similar(OfferChanges::default()), Extent::Always];
        for (count, extent) in counts.iter_mut().zip(&extents) {
            // An answer that would be refused lets nothing run.
            if let Ok(rules) = self.rules_of_answer(&call, extent).await {
                *count = self.released(approval, &call, extent, rules).await?.len();
            }
        }
        let [session, similar, always] = counts;
        Ok(Reach { is_awaited, session, similar, always })
    }

    /// The other waiting calls that a yes lets run, if it makes these rules.
    pub(super) async fn released(
        &self,
        approval: &str,
        call: &Arc<Call>,
        extent: &Extent,
        made: Vec<Rule>,
    ) -> Result<Vec<Waiting>> {
        let mut others = self.gate.waiting_with_ids();
        others.retain(|(id, other)| id != approval && other.label == call.label);
        if *extent == Extent::Session {
            others.retain(|(_, it)| {
                it.caller.session == call.caller.session && it.pin() == call.pin()
            });
        } else if made.is_empty() {
            others.clear();
        }
        if others.is_empty() {
            return Ok(others);
        }
        let (policy, label) = (self.gate.policy(), call.label.clone());
        let judge = move || {
            // Under a block that cannot be judged, a call asks whatever else is allowed.
            others.retain(|(_, it)| matches!(policy.judge_call(&it.caller, it).1, Ruling::Ask));
            if !made.is_empty() {
                // The rules that there are may cover the other parts of a command or a batch.
                let beside = policy.rules.all().iter().filter(|it| it.label == label).cloned();
                let rules = RuleBook::new(beside.chain(made.into_iter().map(Arc::new)).collect());
                let then = Policy { rules: rules.into(), config: policy.config.clone(), ..policy };
                others
                    .retain(|(_, it)| matches!(then.judge_call(&it.caller, it).1, Ruling::Run(_)));
            }
            others
        };
        tokio::task::spawn_blocking(judge).await.map_err(Error::internal)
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
