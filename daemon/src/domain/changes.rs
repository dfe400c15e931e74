//! What differs between two definitions of a tool, for the person who is asked again.

use gatepost_proto::{ChangedTool, Difference, ToolChange};
use indexmap::IndexSet;

use super::base::{Digest, Object, Payload};
use super::call::Subject;
use super::mcp::{Catalog, Item, List, pin};

/// Deep enough to name one property of a schema.
const DEPTH: usize = 4;

pub fn since(decided: (Digest, &Item), subject: &Subject<'_>) -> Vec<ToolChange> {
    let (identity, then) = decided;
    let mut changes = Vec::new();
    if identity != subject.identity {
        let part = "the server's command, URL or environment".to_owned();
        changes.push(ToolChange { part, before: None, after: None });
    }
    if let Some(now) = subject.definition {
        compare(&mut Vec::new(), [Some(&then.definition), Some(&now.definition)], &mut changes);
    }
    changes
}

/// The tools that differ between two catalogs of one server.
pub fn between(old: &Catalog, new: &Catalog) -> Vec<ChangedTool> {
    let old = old.list(List::Tools);
    let new = new.list(List::Tools);
    let names: IndexSet<&str> = new.iter().chain(old.iter()).map(|(name, _)| &**name).collect();
    let changed = |name: &str| {
        let mut changes = Vec::new();
        let difference = match (old.get(name), new.get(name)) {
            (None, _) => Difference::Added,
            (_, None) => Difference::Removed,
            (Some(old), Some(new)) if old.pin == new.pin => return None,
            (Some(old), Some(new)) => {
                compare(
                    &mut Vec::new(),
                    [Some(&old.definition), Some(&new.definition)],
                    &mut changes,
                );
                Difference::Changed
            }
        };
        Some(ChangedTool { tool: name.to_owned(), difference, changes })
    };
    names.into_iter().filter_map(changed).collect()
}

fn compare(path: &mut Vec<String>, sides: [Option<&Payload>; 2], changes: &mut Vec<ToolChange>) {
    let [before, after] = sides.map(|side| side.map(|value| pin::of_member(path, value)));
    if before == after {
        return;
    }
    if let [Some(before), Some(after)] = sides.map(|side| side.and_then(Object::parse))
        && path.len() < DEPTH
    {
        let members: IndexSet<String> =
            before.iter().chain(after.iter()).map(|(name, _)| name.into_owned()).collect();
        for member in members {
            let sides = [before.get(&member), after.get(&member)];
            path.push(member);
            compare(path, sides, changes);
            path.pop();
        }
        return;
    }
    let [before, after] =
        sides.map(|side| side.map(|value| value.get().replace(['\n', '\r', '\t'], " ")));
    changes.push(ToolChange { part: path.join("."), before, after });
}
