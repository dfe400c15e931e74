//! The three tools that an API brings to an agent's list.

use gatepost_proto::Name;
use serde_json::json;

use crate::domain::base::{Payload, json};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ApiTool {
    Describe,
    Read,
    Write,
}

impl ApiTool {
    pub const ALL: [Self; 3] = [Self::Describe, Self::Read, Self::Write];

    /// The tool that has this name, with or without the label before it.
    pub fn named(label: &Name, name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|tool| name == tool.verb() || name == tool.name(label))
    }

    /// A label is short and plain enough for every host, so this never needs an alias.
    pub fn name(self, label: &Name) -> String {
        format!("{label}_{}", self.verb())
    }

    pub fn names(label: &Name) -> Vec<String> {
        Self::ALL.map(|tool| tool.name(label)).into()
    }

    pub fn arguments(self) -> &'static [&'static str] {
        match self {
            Self::Describe => &["query"],
            Self::Read => &["path", "query"],
            Self::Write => &["method", "path", "query", "body", "etag"],
        }
    }

    /// Each property has one type and no alternatives, which is all that some models' makers take.
    pub fn definition(self, label: &Name, root: &str) -> Payload {
        let [describe, read, write] = Self::ALL.map(|tool| tool.name(label));
        let service = format!("{label}, the OData or REST service (API) at {root}");
        let string = |description: &str| json!({ "type": "string", "description": description });
        let object = |description: &str| json!({ "type": "object", "additionalProperties": true, "description": description });
        let path = string(
            "The path under the service's root, such as Orders, Orders(7)/Items or users/7. A next link from an answer works too.",
        );
        let query = object(
            "The query parameters, not encoded, such as {\"$filter\": \"City eq 'Rome'\", \"$top\": 20}",
        );
        let (description, schema) = match self {
            Self::Describe => (
                format!(
                    "Describes {service}. Without a query it gives an overview. With one it gives the entity sets, \
                     operations or paths that match best, each with its keys, fields and an example. Use it before \
                     {read} and {write}."
                ),
                json!({
                    "type": "object",
                    "properties": { "query": string("A name or a few words, such as: sales order") },
                }),
            ),
            Self::Read => (
                format!(
                    "Reads data from {service}, with a GET that gets, lists, searches or counts records. {describe} \
                     tells the paths and fields. A long answer is cut, so ask only for the rows and fields that you need."
                ),
                json!({
                    "type": "object",
                    "properties": { "path": path, "query": query },
                    "required": ["path"],
                }),
            ),
            Self::Write => (
                format!(
                    "Creates, updates or deletes records, or calls an action, in {service}. {describe} tells the paths \
                     and fields. The user may be asked to approve it."
                ),
                json!({
                    "type": "object",
                    "properties": {
                        "method": string("POST, PATCH, PUT, DELETE, or any other but GET and HEAD"),
                        "path": path,
                        "query": query,
                        "body": object("The JSON to send. It may also be given as JSON text, as a list must be. A form is given as the text a=1&b=2."),
                        "etag": string(&format!("The record's ETag exactly as {read} gave it, if it has one")),
                    },
                    "required": ["method", "path"],
                }),
            ),
        };
        let writes = self == Self::Write;
        json::raw(&json!({
            "name": self.name(label),
            "description": description,
            "inputSchema": schema,
            "annotations": {
                "readOnlyHint": !writes,
                "destructiveHint": writes,
                "idempotentHint": !writes,
                "openWorldHint": true,
            },
        }))
    }

    pub fn verb(self) -> &'static str {
        match self {
            Self::Describe => "describe",
            Self::Read => "read",
            Self::Write => "write",
        }
    }
}

#[cfg(test)]
mod tests {
    use gatepost_proto::Class;

    use super::*;
    use crate::domain::mcp::{Era, Item, List, strict};

    #[test]
    fn a_definition_needs_no_repair_has_the_arguments_that_are_taken_and_claims_its_true_class() {
        let classes = [Class::Read, Class::Read, Class::Destructive];
        for (tool, class) in ApiTool::ALL.into_iter().zip(classes) {
            let definition = tool.definition(&"erp".parse().unwrap(), "https://erp.example.test");
            assert!(!strict::mend_tool(&mut definition.object(), Era::Legacy));
            assert_eq!(Item::listed(List::Tools, &definition).unwrap().1.suggested_class(), class);
            let properties = definition.object().inner("inputSchema").inner("properties");
            assert_eq!(properties.iter().count(), tool.arguments().len());
            assert!(tool.arguments().iter().all(|name| properties.get(name).is_some()));
        }
    }
}
