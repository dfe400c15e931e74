//! Rules for GraphQL mutations, which name a field as `MUTATION:createIssue`.

use gatepost_proto::{Result, text};

use super::Scope;
use crate::domain::base::Pattern;

pub fn as_meant(field: &str) -> String {
    let field = field.trim_start_matches('/');
    if field.contains([',', '|']) && !field.contains('{') {
        return format!("{{{}}}", Vec::from_iter(field.split([',', '|']).map(str::trim)).join(","));
    }
    field.to_owned()
}

pub fn check(scope: Scope<'_>, field: &str) -> Result<()> {
    let is_in_glob =
        |c: char| c.is_ascii_alphanumeric() || "_,-!".contains(c) || Pattern::MARKS.contains(&c);
    let has_dash = field.contains('-') && !field.contains('[');
    if !field.chars().all(is_in_glob) || has_dash || field == "graphql" {
        let message = format!("no mutation is named like {}", text::excerpt(field, 128));
        let hint =
            format!("name its top-level field, as in '{}/MUTATION:createIssue'", scope.label);
        bail!(InvalidRequest, message, hint);
    }
    for condition in scope.conditions {
        let first = condition.argument.keys().first().map_or("", |key| &key.name);
        if ["variables", "operationName"].contains(&first) {
            let message = format!(
                "conditions test the arguments of a mutation's field, and not the request's {first}"
            );
            let hint = format!(
                "write it like 'input.repositoryId is ID', or body.{first} for an argument of that name"
            );
            bail!(InvalidRequest, message, hint);
        }
    }
    Ok(())
}
