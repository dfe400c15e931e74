//! OpenCode's guards, which must come after every rule that covers the shell and displace none.

use std::path::Path;

use gatepost_proto::Result;
use serde_json::json;

use super::permissions::{LIST, Line, TABLE, agents, lines, make_table};
use crate::agents::{Host, Permission, Settings, guards::ALLOWING, wildcard};
use crate::documents::{At, Document, Edit, Edits, Purpose, below};

/// The shell's action in version 1 and in version 2.
const SHELLS: [&str; 2] = ["bash", "shell"];

pub fn edits(host: Host, commands: &[&str], settings: &Settings) -> Result<Edits> {
    let mut edits = Edits::new();
    let main = host.main_file(settings.folders);
    let mut wildcards = String::new();
    for file in
        host.user_files(settings.folders).into_iter().filter(|it| host.dialect_of(it) == host)
    {
        let theirs = settings.document(&file)?;
        let top = (file == main || !shell_lines(&theirs, &[]).is_empty()).then(At::new);
        let holders = Vec::from_iter(top.into_iter().chain(agents_with_shell_rules(&theirs)));
        // A key that an earlier file has would keep that file's place.
        wildcards.extend((!holders.is_empty()).then_some('*'));
        for holder in holders.iter().filter(|holder| !is_shell_off(&theirs, holder)) {
            edits.extend(in_holder(&file, &theirs, holder, &wildcards, commands)?);
        }
    }
    Ok(edits)
}

/// Whether no rule of this file outranks a guard.
pub fn refuses_all(document: &Document) -> bool {
    [At::new()].into_iter().chain(agents_with_shell_rules(document)).all(|holder| {
        let lines = shell_lines(document, &holder);
        lines.is_empty()
            || ALLOWING.map(|command| format!("gatepost {command} x")).iter().all(|command| {
                let last = lines.iter().rfind(|line| wildcard::matches(&line.resource, command));
                last.is_some_and(|line| line.permission == Permission::Deny)
            })
    })
}

/// OpenCode matches a command as it is written, so a path, a variable or a quote needs a pattern of its own.
fn in_holder(
    file: &Path,
    theirs: &Document,
    holder: &[String],
    wildcards: &str,
    commands: &[&str],
) -> Result<Edits> {
    let starts = ["gatepost", "*gatepost", "*gatepost?"]
        .into_iter()
        .chain(cfg!(windows).then_some("*gatepost.exe*"));
    let patterns =
        starts.flat_map(|start| commands.iter().map(move |command| format!("{start} {command}*")));
    let guard = |edit: Edit| edit.to(file, Purpose::Guard);
    let (list, table) = (below(holder, LIST), below(holder, TABLE));
    if theirs.get(&list).is_array() {
        let refusal = |pattern| json!({ "action": "shell", "resource": pattern, "effect": "deny" });
        return Ok(patterns
            .map(|pattern| guard(Edit::push(list.clone(), refusal(pattern))))
            .collect());
    }
    // Files are merged key by key. A new key `bash` would replace a refusal of that name in `tools`,
    // and move a project's own `bash` ahead of its `*`. So a file without one gets keys of its own.
    let last = theirs.keys(&table).into_iter().rfind(|action| wildcard::matches(action, "bash"));
    let actions = match last.filter(|action| action == "bash") {
        Some(own) => vec![own],
        None => SHELLS.map(|shell| format!("{shell}{wildcards}")).into(),
    };
    let mut edits = make_table(file, &Document::open(file)?, &below(&table, &actions[0]));
    for place in actions.iter().map(|action| below(&table, action)) {
        edits.extend(
            patterns.clone().map(|pattern| guard(Edit::set(below(&place, &pattern), "deny"))),
        );
    }
    Ok(edits)
}

/// The rules of one of OpenCode's agents outrank those at the top of any file.
fn agents_with_shell_rules(document: &Document) -> impl Iterator<Item = At> {
    agents(document).into_iter().filter(|agent| !shell_lines(document, agent).is_empty())
}

/// A guard after such a rule would show the model a shell that it cannot use.
fn is_shell_off(document: &Document, holder: &[String]) -> bool {
    let last = shell_lines(document, holder).pop();
    last.is_some_and(|line| line.resource == "*" && line.permission == Permission::Deny)
}

pub(super) fn shell_lines(document: &Document, holder: &[String]) -> Vec<Line> {
    let is_shell = |line: &Line| SHELLS.iter().any(|shell| wildcard::matches(&line.action, shell));
    lines(document, holder).into_iter().filter(is_shell).collect()
}
