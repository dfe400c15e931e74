//! Its denies and asks of shell commands.

use gatepost_proto::Result;
use serde_json::Value;

use super::{HOST, permissions};
use crate::agents::{
    shell_rules::{Bare, Untranslatable},
    *,
};
use crate::documents::texts;

const SHELL: [&str; 2] = ["run_shell_command", "ShellTool"];

pub fn rules(settings: &Settings) -> Result<Vec<ShellRule>> {
    let mut found = Vec::new();
    for (file, project) in settings.layers_in(HOST, &projects_here()) {
        for tool in texts(&settings.get(&file, &["tools", "exclude"])?) {
            let rule = shell_rules::listed(&tool, Permission::Deny, &SHELL, Bare::FirstWords);
            found.extend(
                rule.map(|it| it.untranslatable_if(project.is_some(), Untranslatable::OfProject)),
            );
        }
    }
    let mut policies = permissions::written_policies(&projects_here(), settings)?;
    policies.retain(|policy| is_about_shell(&policy.rule));
    for policy in policies.iter().filter(|it| it.permission != Permission::Allow) {
        let permission = policy.permission;
        let is_conditional = !policy.is_general || !policy.rule["modes"].is_null();
        for prefix in texts(&policy.rule["commandPrefix"]) {
            let is_exception = |other: &permissions::Written| {
                other.rank > policy.rank
                    && other.permission != permission
                    && other.permission != Permission::Deny
                    && may_cover(&other.rule, &prefix)
            };
            let command = shell_rules::of_words(prefix.split_whitespace());
            let rule = ShellRule { written: prefix.clone(), permission, command };
            let rule = rule.untranslatable_if(is_conditional, Untranslatable::Conditional);
            found.push(rule.untranslatable_if(
                policies.iter().any(is_exception),
                Untranslatable::HasException,
            ));
        }
        for written in ["commandRegex", "argsPattern"].iter().flat_map(|it| texts(&policy.rule[it]))
        {
            found.push(ShellRule { written, permission, command: Err(Untranslatable::Pattern) });
        }
    }
    Ok(found)
}

fn is_about_shell(rule: &Value) -> bool {
    let tools = texts(&rule["toolName"]);
    rule["mcpName"].is_null()
        && (tools.is_empty() || tools.iter().any(|it| it == "*" || SHELL.contains(&&**it)))
}

fn may_cover(rule: &Value, prefix: &str) -> bool {
    let own = texts(&rule["commandPrefix"]);
    let overlaps = |it: &String| shell_rules::may_overlap(&format!("{it} "), &format!("{prefix} "));
    own.is_empty() || own.iter().any(overlaps)
}
