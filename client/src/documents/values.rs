//! The values of a JSON file, in a form where a key is found at once however many its table has.

use indexmap::IndexMap;
use jsonc_parser::ast;
use serde_json::Value;

pub enum Values {
    Table(IndexMap<String, Values>),
    Other(Value),
}

impl Values {
    pub fn at(&self, at: &[String]) -> Option<&Self> {
        at.iter().try_fold(self, |values, key| match values {
            Self::Table(table) => table.get(key),
            Self::Other(_) => None,
        })
    }

    pub fn keys(&self) -> Vec<String> {
        match self {
            Self::Table(table) => table.keys().cloned().collect(),
            Self::Other(_) => Vec::new(),
        }
    }

    pub fn to_value(&self) -> Value {
        match self {
            Self::Table(table) => table.iter().map(|(key, it)| (key, it.to_value())).collect(),
            Self::Other(value) => value.clone(),
        }
    }
}

impl From<ast::Value<'_>> for Values {
    fn from(value: ast::Value<'_>) -> Self {
        let ast::Value::Object(object) = value else { return Self::Other(value.into()) };
        let members = object.properties.into_iter();
        Self::Table(members.map(|it| (it.name.into_string(), it.value.into())).collect())
    }
}
