//! The digest of a tool's definition, which changes only when its meaning may have.

use crate::domain::base::{Digest, Object, Payload, json};

/// The lists of JSON Schema whose order means nothing. Many servers build them from hash sets.
const SETS: [&str; 6] = ["allOf", "anyOf", "enum", "oneOf", "required", "type"];
/// The keywords whose members have names that the schema's author chose.
const BY_NAME: [&str; 4] = ["$defs", "definitions", "patternProperties", "properties"];
/// The keywords that hold schemas. Any other holds data, in which order counts.
const NESTING: [&str; 11] = [
    "additionalProperties",
    "allOf",
    "anyOf",
    "contains",
    "else",
    "if",
    "items",
    "not",
    "oneOf",
    "prefixItems",
    "then",
];
/// Each level is parsed again, so this bounds the cost.
const MAX_DEPTH: usize = 24;

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Definition,
    /// A schema, or a list of them.
    Schema,
    SchemasByName,
    Data,
}

impl Kind {
    fn of_member(self, name: &str) -> Self {
        match self {
            Self::Definition if matches!(name, "inputSchema" | "outputSchema") => Self::Schema,
            Self::Schema if BY_NAME.contains(&name) => Self::SchemasByName,
            Self::Schema if NESTING.contains(&name) => Self::Schema,
            Self::SchemasByName => Self::Schema,
            _ => Self::Data,
        }
    }

    fn holds_set(self, name: &str) -> bool {
        self == Self::Schema && SETS.contains(&name)
    }
}

pub fn of_definition(definition: &Payload) -> Digest {
    of_member(&[], definition)
}

/// For the value at this path in a definition.
pub fn of_member(path: &[String], value: &Payload) -> Digest {
    let step =
        |(kind, _): (Kind, bool), name: &String| (kind.of_member(name), kind.holds_set(name));
    let (kind, is_set) = path.iter().fold((Kind::Definition, false), step);
    let sorted = with_sorted_sets(value, kind, is_set, MAX_DEPTH).map(Payload::unchecked);
    json::fingerprint(sorted.as_ref().unwrap_or(value))
}

/// The value's text with each set in one fixed order. Nothing if it holds no set.
fn with_sorted_sets(value: &Payload, kind: Kind, is_set: bool, depth: usize) -> Option<String> {
    let inner = depth.checked_sub(1)?;
    match value.get().as_bytes().first()? {
        b'{' if kind != Kind::Data => {
            let object = Object::parse(value)?;
            let sorted = Vec::from_iter(object.iter().map(|(name, value)| {
                with_sorted_sets(value, kind.of_member(&name), kind.holds_set(&name), inner)
            }));
            if sorted.iter().all(Option::is_none) {
                return None;
            }
            let members = object.iter().zip(sorted).map(|((name, value), sorted)| {
                [json::raw(&name).get(), ":", sorted.as_deref().unwrap_or(value.get())].concat()
            });
            let mut members = Vec::from_iter(members);
            members.sort_unstable();
            Some(["{", &members.join(","), "}"].concat())
        }
        b'[' if is_set || kind == Kind::Schema => {
            let mut has_set = is_set;
            let mut items = Vec::from_iter(value.children().map(|item| {
                let sorted = with_sorted_sets(&item, kind, false, inner);
                has_set |= sorted.is_some();
                sorted.map_or(item, Payload::unchecked)
            }));
            if is_set {
                items.sort_by_cached_key(json::fingerprint);
            }
            let items = Vec::from_iter(items.iter().map(Payload::get));
            has_set.then(|| ["[", &items.join(","), "]"].concat())
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_same_reversed(template: &str) -> bool {
        let [one, other] = [r#"["a","b"]"#, r#"["b","a"]"#].map(|list| {
            let definition = format!(r#"{{"inputSchema":{}}}"#, template.replace("LIST", list));
            of_definition(&Payload::parse(definition).unwrap())
        });
        one == other
    }

    #[test]
    fn the_order_of_a_set_is_no_change_at_any_depth() {
        let deep = (0..8).fold(r#"{"enum":LIST}"#.to_owned(), |inner, _| {
            format!(r#"{{"properties":{{"default":{inner}}}}}"#)
        });
        for schema in [r#"{"required":LIST}"#, r#"{"items":{"anyOf":[{"type":LIST}]}}"#, &deep] {
            assert!(is_same_reversed(schema), "{schema}");
        }
    }

    #[test]
    fn the_order_of_data_and_of_a_tuple_is_a_change() {
        for schema in
            [r#"{"default":{"required":LIST}}"#, r#"{"prefixItems":LIST}"#, r#"{"enum":[LIST]}"#]
        {
            assert!(!is_same_reversed(schema), "{schema}");
        }
    }
}
