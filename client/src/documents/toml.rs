//! TOML with its comments and order.

use serde::{Deserialize, Serialize, de::IntoDeserializer};
use serde_json::Value;
use toml_edit::{DocumentMut, Item, RawString, Table, TableLike, TomlError, ser::ValueSerializer};

use super::Fault;

pub struct Toml {
    document: DocumentMut,
    /// The editor writes only line feeds.
    has_returns: bool,
}

impl Toml {
    pub fn parse(text: &str) -> Result<Self, Fault> {
        let has_returns = text.contains("\r\n");
        let text = text.replace("\r\n", "\n");
        let document = text.parse().map_err(|error: TomlError| {
            let cause = format!("this is not valid TOML ({})", error.message().trim());
            Fault::at_offset(&text, error.span().unwrap_or_default().start, cause)
        })?;
        Ok(Self { document, has_returns })
    }

    pub fn get(&self, at: &[String]) -> Value {
        let value = self.item(at).and_then(|item| item.clone().into_value().ok());
        value
            .and_then(|value| Value::deserialize(value.into_deserializer()).ok())
            .unwrap_or_default()
    }

    pub fn keys(&self, at: &[String]) -> Vec<String> {
        let table = self.item(at).and_then(Item::as_table_like);
        table.iter().flat_map(|table| table.iter()).map(|(key, _)| key.to_owned()).collect()
    }

    pub fn set(&mut self, at: &[String], value: &Value) -> Option<()> {
        let mut value = value.serialize(ValueSerializer::new()).ok()?;
        if let Some(old) = self.item(at).and_then(Item::as_value) {
            *value.decor_mut() = old.decor().clone();
        } else {
            self.remove(at);
        }
        self.put(at, value.into())
    }

    /// Its comments move to just below its table's header.
    pub fn remove(&mut self, at: &[String]) -> Option<()> {
        self.item(at)?;
        let (key, parents) = at.split_last()?;
        let parent = self.make_table(parents)?;
        let above = parent.key(key)?.leaf_decor().clone();
        let around = match parent.remove(key)? {
            Item::Table(table) => table.decor().clone(),
            item => item.as_value()?.decor().clone(),
        };
        let texts = [above.prefix(), around.prefix(), around.suffix()]
            .into_iter()
            .filter_map(|text| text?.as_str());
        let comments: String = texts
            .flat_map(str::lines)
            .map(str::trim)
            .filter(|line| line.starts_with('#'))
            .flat_map(|line| ["\n", line])
            .collect();
        let parent =
            parents.iter().try_fold(self.document.as_item_mut(), |item, key| item.get_mut(key))?;
        let header = parent.as_table_mut()?.decor_mut();
        header.set_suffix(
            header.suffix().and_then(RawString::as_str).unwrap_or_default().to_owned() + &comments,
        );
        Some(())
    }

    pub fn copy(&mut self, at: &[String], other: &Self) -> Option<()> {
        let mut item = other.item(at)?.clone();
        let position = self.item(at).and_then(Item::as_table).and_then(Table::position);
        place(&mut item, position);
        self.put(at, item)
    }

    pub fn text(&self) -> String {
        let text = self.document.to_string();
        if self.has_returns { text.replace('\n', "\r\n") } else { text }
    }

    fn item(&self, at: &[String]) -> Option<&Item> {
        at.iter().try_fold(self.document.as_item(), |item, key| item.get(key))
    }

    /// A key that is there keeps the comment above it.
    fn put(&mut self, at: &[String], item: Item) -> Option<()> {
        let (key, parents) = at.split_last()?;
        let parent = self.make_table(parents)?;
        match parent.get_mut(key) {
            Some(old) => *old = item,
            None => drop(parent.insert(key, item)),
        }
        Some(())
    }

    fn make_table(&mut self, at: &[String]) -> Option<&mut dyn TableLike> {
        let mut table: &mut dyn TableLike = self.document.as_table_mut();
        for key in at {
            if !table.contains_key(key) {
                let mut new = Table::new();
                new.set_implicit(true);
                table.insert(key, new.into());
            }
            table = table.get_mut(key)?.as_table_like_mut()?;
        }
        Some(table)
    }
}

/// Tables are written in the order of their positions, which mean nothing in another document.
fn place(item: &mut Item, position: Option<isize>) {
    if let Item::Table(table) = item {
        table.set_position(position);
        table.iter_mut().for_each(|(_, inner)| place(inner, position));
    }
}
