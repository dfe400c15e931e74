//! How commands edit the text of `config.toml` without losing comments.

use std::path::PathBuf;

use gatepost_proto::{Error, Name, ProfileSettings, Result, Sharing};
use toml_edit::{DocumentMut, Item, Table, Value};

use super::definition::{Definition, section};

const PROFILES: &str = "profiles";

pub fn insert_label(document: &mut DocumentMut, definition: &Definition) -> Result<()> {
    let mut entry = table_of(&definition.settings)?;
    if let Some(oauth) = entry.remove("oauth").and_then(|oauth| oauth.into_table().ok()) {
        entry.insert("oauth", Item::Table(oauth));
    }
    insert(document, section(definition.is_api()), &definition.label, entry);
    Ok(())
}

/// It keeps its place in the file, which decides between equal tool names, and each line that does not change.
pub fn replace_label(document: &mut DocumentMut, old: &Definition, new: &Definition) -> Result<()> {
    let section = document.get_mut(section(old.is_api()));
    let entry = section.and_then(|section| section.get_mut(&*old.label)?.as_table_like_mut());
    let entry = entry.ok_or_else(|| Error::internal("the label is not in the file"))?;
    let old = table_of(&old.settings)?;
    let new = table_of(&new.settings)?;
    let is_changed =
        |key: &str| old.get(key).map(Item::to_string) != new.get(key).map(Item::to_string);
    for (key, _) in old.iter().chain(&new).filter(|(key, _)| is_changed(key)) {
        entry.remove(key);
        new.get(key).map(|item| entry.insert(key, item.clone()));
    }
    Ok(())
}

pub fn set_projects(document: &mut DocumentMut, label: &Name, projects: &[PathBuf]) {
    let listed = projects.iter().map(|project| project.to_string_lossy().into_owned());
    let value = (!projects.is_empty()).then(|| Value::from_iter(listed));
    set_server_key(document, label, "projects", value);
}

pub fn set_sharing(document: &mut DocumentMut, label: &Name, sharing: Sharing) {
    set_server_key(document, label, "share", sharing.share.map(|it| it.to_string().into()));
    set_server_key(document, label, "roots", sharing.roots.map(|it| it.to_string().into()));
}

/// Sets a server's `pin` or `sandbox`, or takes it out.
pub fn set_table(
    document: &mut DocumentMut,
    label: &Name,
    key: &str,
    table: Option<&impl serde::Serialize>,
) -> Result<()> {
    let value = table.map(table_of).transpose()?.map(|table| table.into_inline_table().into());
    set_server_key(document, label, key, value);
    Ok(())
}

pub fn set_disabled(document: &mut DocumentMut, definition: &Definition, is_disabled: bool) {
    let place = (section(definition.is_api()), &definition.label);
    set_key(document, place, "disabled", is_disabled.then(|| true.into()));
}

pub fn set_tools(document: &mut DocumentMut, api: &Name, tools: Option<bool>) {
    set_key(document, (section(true), api), "tools", tools.map(Value::from));
}

fn set_server_key(document: &mut DocumentMut, label: &Name, key: &str, value: Option<Value>) {
    set_key(document, (section(false), label), key, value);
}

fn set_key(
    document: &mut DocumentMut,
    (section, label): (&str, &Name),
    key: &str,
    value: Option<Value>,
) {
    let servers = document.get_mut(section).and_then(|servers| servers.get_mut(&**label));
    let Some(server) = servers.and_then(Item::as_table_like_mut) else { return };
    match value {
        None => server.remove(key),
        // An old key keeps the spacing of a table's header, if it was one.
        Some(value) if server.get(key).is_some_and(Item::is_table) => {
            server.remove(key);
            server.insert(key, value.into())
        }
        Some(value) => server.insert(key, value.into()),
    };
}

/// No profile goes on naming it, since a later label of that name is something else.
pub fn remove_label(document: &mut DocumentMut, definition: &Definition) {
    let label: &str = &definition.label;
    remove(document, section(definition.is_api()), label);
    let profiles = document.get_mut(PROFILES).and_then(Item::as_table_like_mut);
    for (_, profile) in profiles.into_iter().flat_map(|profiles| profiles.iter_mut()) {
        let members =
            profile.as_table_like_mut().into_iter().flat_map(|profile| profile.iter_mut());
        for (_, labels) in members.filter(|(key, _)| matches!(key.get(), "servers" | "tokens")) {
            labels
                .as_array_mut()
                .into_iter()
                .for_each(|labels| labels.retain(|named| named.as_str() != Some(label)));
        }
    }
}

/// Adds the profile, or changes the settings that are given.
pub fn set_profile(
    document: &mut DocumentMut,
    name: &Name,
    settings: &ProfileSettings,
) -> Result<()> {
    let entry = table_of(settings)?;
    let profiles = document.get_mut(PROFILES).and_then(Item::as_table_like_mut);
    let Some(existing) = profiles.and_then(|profiles| profiles.get_mut(name)?.as_table_like_mut())
    else {
        insert(document, PROFILES, name, entry);
        return Ok(());
    };
    for (key, item) in entry {
        match (existing.get_mut(&key).and_then(Item::as_value_mut), item) {
            (Some(old), Item::Value(mut new)) => {
                *new.decor_mut() = old.decor().clone();
                *old = new;
            }
            (_, item) => drop(existing.insert(&key, item)),
        }
    }
    Ok(())
}

pub fn remove_profile(document: &mut DocumentMut, name: &Name) {
    remove(document, PROFILES, name);
}

fn table_of(settings: &impl serde::Serialize) -> Result<Table> {
    let mut table = toml_edit::ser::to_document(settings).map_err(Error::internal)?.into_table();
    table.set_implicit(false);
    table.set_position(None);
    Ok(table)
}

fn insert(document: &mut DocumentMut, section: &str, name: &str, entry: Table) {
    let section = document.entry(section).or_insert_with(|| {
        let mut section = Table::new();
        section.set_implicit(true);
        Item::Table(section)
    });
    match section {
        Item::Value(Value::InlineTable(inline)) => {
            drop(inline.insert(name, entry.into_inline_table().into()))
        }
        section => section[name] = Item::Table(entry),
    }
}

/// The comments above the entry stay: they may be about the whole file, or an entry that is commented out.
fn remove(document: &mut DocumentMut, section: &str, name: &str) {
    let section = document.get_mut(section).and_then(Item::as_table_like_mut);
    let Some(Item::Table(removed)) = section.and_then(|section| section.remove(name)) else {
        return;
    };
    let comments = removed
        .decor()
        .prefix()
        .and_then(|prefix| prefix.as_str())
        .filter(|prefix| prefix.contains('#'));
    let Some(comments) = comments else { return };
    let mut later = Vec::new();
    positions_after(document.as_table(), removed.position(), &mut Vec::new(), &mut later);
    let next = later.into_iter().min().and_then(|(_, path)| {
        path.iter().try_fold(document.as_item_mut(), |item, key| item.get_mut(key))?.as_table_mut()
    });
    if let Some(next) = next {
        let own =
            next.decor().prefix().and_then(|prefix| prefix.as_str()).unwrap_or_default().to_owned();
        next.decor_mut().set_prefix(comments.to_owned() + &own);
    } else {
        let trailing = document.trailing().as_str().unwrap_or_default().to_owned();
        document.set_trailing(comments.to_owned() + &trailing);
    }
}

fn positions_after(
    table: &Table,
    after: Option<isize>,
    path: &mut Vec<String>,
    found: &mut Vec<(Option<isize>, Vec<String>)>,
) {
    for (key, inner) in table.iter().filter_map(|(key, item)| Some((key, item.as_table()?))) {
        path.push(key.to_owned());
        if inner.position() > after && !inner.is_implicit() {
            found.push((inner.position(), path.clone()));
        }
        positions_after(inner, after, path, found);
        path.pop();
    }
}
