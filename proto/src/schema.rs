//! The JSON Schemas of the types that are not written as they are declared.

use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};

use crate::{Name, Period, Secret, Selection};

/// Stands for jiff's `Timestamp`, of which schemars knows only an older version.
pub struct Moment;

macro_rules! text {
    ($kind:ident, $schema:tt) => {
        impl JsonSchema for $kind {
            fn schema_name() -> Cow<'static, str> {
                stringify!($kind).into()
            }

            fn json_schema(_: &mut SchemaGenerator) -> Schema {
                json_schema!($schema)
            }
        }
    };
}

text!(Name, {
    "description": "The name of a label, profile or secret.",
    "type": "string",
    "pattern": "^[A-Za-z0-9][A-Za-z0-9_-]{0,31}$",
});
text!(Period, {
    "description": "A length of time, above zero and at most ten years.",
    "type": "string",
    "examples": ["500ms", "30s", "2h"],
});
text!(Moment, { "description": "A point in time.", "type": "string", "format": "date-time" });
text!(Secret, { "description": "Text to keep out of logs.", "type": "string" });

impl<T: JsonSchema> JsonSchema for Selection<T> {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        format!("Selection{}", T::schema_name()).into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        let word = json_schema!({ "type": "string", "enum": ["all", "none"] });
        json_schema!({ "anyOf": [word, generator.subschema_for::<Vec<T>>()] })
    }
}
