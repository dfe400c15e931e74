//! Conditions against the schemas of the tools that they are for.

use std::collections::{BTreeMap, BTreeSet};

use gatepost_proto::{Result, text};
use serde_json::Value;

use crate::domain::{
    arguments::Kind,
    mcp::Item,
    policy::{Condition, conditions::Test, schema::Schema},
};

/// Those of the tools that have arguments that can meet the conditions. It fails if that is none.
pub fn tools_that_take(
    conditions: &[Condition],
    mut tools: BTreeMap<String, Item>,
) -> Result<BTreeMap<String, Item>> {
    let conditions =
        Vec::from_iter(conditions.iter().filter(|it| !matches!(it.test, Test::Involves(_))));
    let bases = conditions
        .iter()
        .filter_map(|it| if let Test::Inside(base) = &it.test { Some(base) } else { None });
    for argument in BTreeSet::from_iter(conditions.iter().map(|it| &it.argument).chain(bases)) {
        let count = tools.len();
        let first = tools.keys().next().cloned();
        let mut others = BTreeSet::new();
        tools.retain(|_, tool| {
            Schema::of(Some(tool)).instead_of(argument).map(|it| others.extend(it)).is_none()
        });
        if tools.is_empty() {
            let others = Some(Vec::from_iter(others).join(", ")).filter(|it| !it.is_empty());
            let others = text::excerpt(others.as_deref().unwrap_or("none"), 1000);
            let message = match first.filter(|_| count == 1) {
                Some(tool) => format!(
                    "{} has no argument {argument}; it has {others}",
                    text::excerpt(&tool, 128)
                ),
                None => {
                    format!("none of those tools has an argument {argument}; they have {others}")
                }
            };
            bail!(InvalidRequest, message, "name one of those");
        }
    }
    let mut refusal = None;
    tools.retain(|_, tool| {
        let schema = Schema::of(Some(tool));
        let checked = conditions.iter().try_for_each(|it| check_value(it, &schema));
        checked.map_err(|error| refusal = Some(error)).is_ok()
    });
    refusal.filter(|_| tools.is_empty()).map_or(Ok(tools), Err)
}

/// It fails if the schema lets the argument have no value that meets the condition.
fn check_value(condition: &Condition, schema: &Schema) -> Result<()> {
    let about = schema.about(&condition.argument);
    let listed = |key: &str| {
        let each = about.iter().filter_map(|it| it.get(key));
        Vec::from_iter(
            each.flat_map(|it| it.as_array().map_or(std::slice::from_ref(it), Vec::as_slice)),
        )
    };
    let types = listed("type");
    let choices = listed("enum");
    let takes = |wanted: &[&str]| types.iter().any(|it| wanted.iter().any(|wanted| it == wanted));
    let test = condition.test.as_written();
    let has_type = match test {
        Test::Are(_) => takes(&["array", "object"]),
        Test::Is(Kind::Word, word) if word == "null" => true,
        Test::Is(Kind::Word, _) => takes(&["boolean"]),
        Test::Is(Kind::Number, _) => takes(&["integer", "number", "string"]),
        _ => takes(&["string"]),
    };
    // A list may leave the type of its members open.
    let is_open = types.iter().all(|it| *it == "array" || *it == "null");
    let is_chosen = |choice: &&Value| match test {
        Test::Is(_, wanted) => choice.as_str().map_or(choice.to_string(), str::to_owned) == *wanted,
        Test::Like(pattern) => choice.as_str().is_some_and(|it| pattern.matches(it)),
        _ => true,
    };
    let is_scalar =
        |it: &&&Value| it["type"].as_str().is_some_and(|it| !matches!(it, "array" | "null"));
    let is_closed =
        !choices.is_empty() && about.iter().filter(is_scalar).all(|it| it.get("enum").is_some());
    let shown = |values: &[&Value]| {
        text::excerpt(&Vec::from_iter(values.iter().map(ToString::to_string)).join(", "), 300)
    };
    let (cause, hint) = if !has_type && !is_open {
        (
            format!("its type is {}", shown(&types)),
            "give a value of that type; a text that looks like another needs double quotes",
        )
    } else if is_closed
        && !choices.iter().any(is_chosen)
        && !matches!(test, Test::Is(Kind::Word, _))
    {
        (format!("it is one of {}", shown(&choices)), "name one of those")
    } else {
        return Ok(());
    };
    let written = text::excerpt(&condition.to_string(), 80);
    let message = format!("no {} can meet \"{written}\", since {cause}", condition.argument);
    Err(error!(InvalidRequest, message, hint))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::domain::json::raw;

    /// The tools that are kept, or why none is.
    fn kept(written: &str) -> String {
        let tool =
            |properties| Item::new(&raw(&json!({ "inputSchema": { "properties": properties } })));
        let tools = [
            ("read".to_owned(), tool(json!({ "path": {}, "tail": { "type": "number" } }))),
            (
                "close".to_owned(),
                tool(json!({ "state": { "type": "string", "enum": ["open", "done"] } })),
            ),
        ];
        let condition = Condition::parse(written, "/".as_ref()).unwrap();
        tools_that_take(&[condition], tools.into())
            .map_or_else(|error| error.message, |kept| Vec::from_iter(kept.into_keys()).join(" "))
    }

    #[test]
    fn a_rule_keeps_the_tools_whose_arguments_can_meet_it() {
        assert_eq!(
            ["path is a", "tail is 5", "state like o*"].map(kept),
            ["read", "read", "close"]
        );
        assert!(kept("pth is a").ends_with("they have path, state, tail"));
        assert!(kept("tail like 5*").ends_with(r#"its type is "number""#));
        assert!(kept("state is closed").ends_with(r#"it is one of "open", "done""#));
    }
}
