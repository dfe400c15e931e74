//! Saying what would become of a call, without running or auditing it.

use std::sync::Arc;

use gatepost_proto::{
    Class, Explain, Explanation, HostCall, Name, Prospect, Result, built_in::Shared, text,
};

use super::editor::RuleEditor;
use crate::domain::{
    Call, Caller, HOST_IDENTITY, List, Method as McpMethod, Outbound, Payload, Refusal, Ruling,
    Subject,
};
use crate::service::admin::{Freshness, Refreshed};
use crate::service::calls::{Target, host_call, tool_params};

impl RuleEditor {
    pub async fn explain(&self, mut request: Explain) -> Result<Explanation> {
        let refreshed = self.admin.refresh(Freshness::Fetched).await;
        self.rules.load().await?;
        let name = request.profile.take().unwrap_or_else(Name::default_profile);
        let profile = self.config.get().profile(&name)?.clone();
        let workspace = refreshed.trial(request.workspace.take()).await?.caller().workspace.clone();
        let caller = Caller {
            workspace: workspace.filter(|it| profile.grants(it)),
            ..Caller::of_profile(&name)
        };
        let (call, class, ruling) =
            self.gate.preview(self.call_of(refreshed, caller.into(), request).await?).await?;
        let is_past_blocks =
            !matches!(ruling, Ruling::AskByRule(_) | Ruling::Refuse(Refusal::Blocked { .. }));

        let policy = self.gate.policy();
        let (mode, near_rule) = (policy.config.mode_of(&call.caller), policy.near_rule(&call));
        let why = policy.why(&call);
        let by_mode = |verb: &str| format!("mode {mode} {verb} {class} calls");
        let (mut decision, rule, mut reason) = match ruling {
            Ruling::Run(None) if call.is_only_fetch() => {
                let reason = "it is only a fetch, whose request is judged when it is sent";
                (Prospect::Runs, None, reason.to_owned())
            }
            Ruling::Run(None) => (Prospect::Runs, None, by_mode("runs")),
            Ruling::Run(Some(rule)) => (Prospect::Runs, Some(rule), "a rule allows it".to_owned()),
            Ruling::Ask => {
                let by_class = || match class {
                    Class::Unknown => "no rule allows it".to_owned(),
                    _ => format!("no rule allows it, and {}", by_mode("asks about")),
                };
                (Prospect::Asks, None, why.unwrap_or_else(by_class))
            }
            Ruling::AskEachTime(_) => (Prospect::Asks, None, "no wide allow counts".to_owned()),
            Ruling::AskByRule(rule) => (Prospect::Asks, Some(rule), why.unwrap_or_default()),
            Ruling::Refuse(Refusal::Blocked { rule, .. }) => {
                let verb = if rule.protection.is_some() { "protects it" } else { "blocks it" };
                let part =
                    policy.refused_part(&call).map(|it| format!(": {it}")).unwrap_or_default();
                let reason = rule.reason.as_ref().map(|it| format!(" ({it})")).unwrap_or_default();
                (Prospect::Refused, Some(rule), format!("a rule {verb}{part}{reason}"))
            }
            Ruling::Refuse(Refusal::Hidden(_, why)) => (Prospect::Refused, None, why.message),
        };
        if decision == Prospect::Asks {
            reason.extend(
                near_rule.filter(|_| rule.is_none()).map(|near_rule| format!(" ({near_rule})")),
            );
            if profile.unattended {
                decision = Prospect::Refused;
                reason = format!("profile {name} is unattended, and it would ask: {reason}");
            }
        }
        // A hook judges only by the rules that restrict until its agent would ask, so nothing else can stop the call.
        if call.hosted.shared.is_some() && is_past_blocks && decision != Prospect::Runs {
            reason = format!(
                "no block, ask rule or protection covers it, so its agent may run it unasked; if the agent would ask, {reason}"
            );
            decision = Prospect::Asks;
        }
        let rule = rule.map(|rule| self.as_it_stands(&rule));
        Ok(Explanation { decision, class, rule, reason })
    }

    async fn call_of(
        &self,
        refreshed: Refreshed<'_>,
        caller: Arc<Caller>,
        request: Explain,
    ) -> Result<Call> {
        let Explain { server: label, tool, arguments, context, .. } = request;
        let policy = self.gate.policy();
        if label == Name::host() {
            // Only a host knows its own tools, so it is taken to have the one that a rule was made for.
            let by_name = Subject::named(&label, *HOST_IDENTITY, &tool, Class::Unknown);
            let decided =
                policy.rules.last_decided(&by_name).filter(|_| Shared::named(&tool).is_none());
            let declared = decided.map(|(_, item)| (Class::Unknown, item.clone()));
            let asked = HostCall::new(tool).with_arguments(arguments).with_context(context);
            return host_call(caller, asked, declared.as_ref(), true).await;
        }
        let definition = policy.config.label(&label)?;
        if let Some(root) = definition.root().filter(|_| definition.is_api()) {
            let request = Outbound::example(&label, root, &tool, arguments.map(Payload::from))?;
            let mut call = request.as_call(caller, definition, root);
            self.descriptions.follow_detours(&policy, definition, &mut call).await?;
            return Ok(call);
        }
        let params = tool_params(&tool, arguments).await?;
        let target = Target {
            label: label.clone(),
            method: McpMethod::CallTool,
            tool: Some(tool.as_str().into()),
            params,
        };
        let mut call = target.into_call(caller, definition);
        // Nothing is started for a call that is refused by its name alone.
        let by_name = Subject { class: Class::Read, arguments: None, ..call.subject() };
        if !matches!(policy.judge(&call.caller, &by_name).1, Ruling::Refuse(_)) {
            let catalog =
                self.catalog_of(refreshed, definition, call.caller.workspace.clone()).await?;
            let message = format!("{label} has no tool named {}", text::excerpt(&tool, 128));
            let found = catalog.list(List::Tools).get(&tool).cloned();
            call.define(Some(
                found.ok_or_else(|| error!(NotFound, message, "gatepost tools lists them"))?,
            ));
        }
        Ok(call)
    }
}

#[cfg(test)]
mod tests {
    use gatepost_proto::{AuditKind, Effect};

    use super::*;
    use crate::service::testing::*;

    #[tokio::test]
    async fn an_explanation_names_the_rule_and_leaves_no_trace() {
        let rig = Rig::new("profiles.night.unattended = true");
        let id = rig.rule(Effect::Allow, "echo").await;
        let explain = async |tool: &str, profile: &str| {
            let request = Explain::new(name("kit"), tool).with_profile(name(profile));
            let found = rig.rule_editor.explain(request).await.unwrap();
            (found.decision, found.rule.map(|rule| rule.id))
        };
        assert_eq!(explain("echo", "default").await, (Prospect::Runs, Some(id)));
        assert_eq!(explain("erase", "default").await, (Prospect::Asks, None));
        assert_eq!(explain("erase", "night").await, (Prospect::Refused, None));
        assert_eq!(
            (rig.times_heard("tools/call"), rig.audited(AuditKind::Call).await.len()),
            (0, 0)
        );
    }
}
