//! What an API's tools are to rules. A rule names requests, so that it holds for `fetch` as well.

use gatepost_proto::{Effect, Result};

use super::Scope;
use crate::domain::{
    base::Pattern,
    call::{MUTATION, PUSH, PUSH_DELETE},
    mcp::ApiTool,
    policy::request_pattern::may_name,
};

const WRITES: [&str; 8] = ["POST", "PUT", "PATCH", "MERGE", "DELETE", MUTATION, PUSH, PUSH_DELETE];

impl ApiTool {
    /// The pattern of the block that hides it.
    pub fn pattern(self) -> &'static str {
        match self {
            Self::Describe => "GET:/$metadata",
            Self::Read => "GET:*",
            Self::Write => "{POST,PUT,PATCH,DELETE}:*",
        }
    }

    /// Whether a rule with this pattern may cover some of its requests.
    pub fn may_meet(self, pattern: &Pattern) -> bool {
        match self {
            Self::Describe => pattern.matches(self.pattern()),
            Self::Read => may_name(pattern.as_str(), "GET"),
            Self::Write => WRITES.iter().any(|method| may_name(pattern.as_str(), method)),
        }
    }
}

/// Refuses a rule that names a tool, which would cover nothing.
pub fn check_names_none(scope: Scope<'_>) -> Result<()> {
    let label = scope.label;
    let pattern = scope.pattern;
    let is_named = |tool: &ApiTool| {
        pattern.matches_in_any_case(&tool.name(label))
            || ApiTool::named(label, pattern.as_str()) == Some(*tool)
    };
    let named = Vec::from_iter(ApiTool::ALL.into_iter().filter(is_named));
    let hint = match named[..] {
        [] => return Ok(()),
        _ if pattern.as_str() == "*" || pattern.as_str().contains(':') => return Ok(()),
        [ApiTool::Write] if scope.effect == Effect::Allow => format!(
            "write it like '{label}/PATCH:/Orders*', or '{label}/{}' for every write",
            ApiTool::Write.pattern()
        ),
        [tool] => format!("write it as '{label}/{}'", tool.pattern()),
        _ => format!("write it like '{label}/POST:/orders*', or '{label}/*' for every request"),
    };
    bail!(InvalidRequest, "a rule for an API names its requests, and not its tools", hint)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rule_is_shown_with_each_tool_whose_requests_it_may_cover() {
        let tools = |pattern: &str| {
            let pattern = Pattern::try_from(pattern.to_owned()).unwrap();
            ApiTool::ALL.map(|tool| tool.may_meet(&pattern))
        };
        assert_eq!(["*", "*:*"].map(tools), [[true; 3]; 2]);
        assert_eq!(tools("GET:/Books*"), [false, true, false]);
        assert_eq!(tools("DELETE:*"), [false, false, true]);
        assert_eq!(tools("token"), [false; 3]);
    }
}
