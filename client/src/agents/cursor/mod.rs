//! Cursor, both the editor and its command line.

mod hooks;

use gatepost_proto::Result;

use super::*;
use crate::documents::{Edit, Edits, at, texts};

pub const HOST: Host = Host(&Cursor);

static FACTS: Facts = Facts {
    name: "cursor",
    directory: |folders| folders.home.join(".cursor"),
    files: &["mcp.json"],
    project_files: &[".cursor/mcp.json"],
    form: Form::Typed("stdio"),
    syntax: Syntax::Editor,
    gives_roots: Some(true),
    starts_in_project: false,
    handover: Handover::Special,
    open_folder: Some("${workspaceFolder}"),
    shell_variable: Some("CURSOR_AGENT"),
    ..USUAL
};

struct Cursor;

impl Conventions for Cursor {
    fn facts(&self) -> &'static Facts {
        &FACTS
    }

    fn hooks(&self) -> Option<&'static dyn Hooks> {
        Some(&hooks::CursorHooks)
    }

    fn stance(&self, listed: &Listed, settings: &Settings) -> Result<Stance> {
        let mut stance = Stance::new(format!("{}:", listed.name));
        let directory = HOST.directory(settings.folders);
        let editors = directory.join("permissions.json");
        let terminals = directory.join("cli-config.json");
        let mut files = vec![(editors.clone(), terminals.clone(), true)];
        for project in settings
            .projects(listed.host)
            .iter()
            .map(|it| it.join(".cursor"))
            .filter(|it| *it != directory)
        {
            files.push((project.join("permissions.json"), project.join("cli.json"), false));
        }
        for (list, permission) in [("deny", Permission::Deny), ("allow", Permission::Allow)] {
            for (_, file, is_general) in &files {
                let rules = texts(&settings.get(file, &["permissions", list])?);
                let patterns =
                    rules.iter().filter_map(|rule| rule.strip_prefix("Mcp(")?.strip_suffix(')'));
                patterns.for_each(|pattern| stance.add(pattern, permission, file, *is_general));
            }
        }
        for (file, _, is_general) in &files {
            let listed = texts(&settings.get(file, &["mcpAllowlist"])?);
            listed
                .iter()
                .for_each(|pattern| stance.add(pattern, Permission::Allow, file, *is_general));
        }
        // A list in the file takes the place of the one in Cursor's settings, so none is started.
        if settings.get(&editors, &["mcpAllowlist"])?.is_array() {
            stance.hand_over(
                listed,
                &editors,
                Edit::push(at(&["mcpAllowlist"]), format!("{}:*", listed.name)),
            );
        }
        if terminals.exists() {
            stance.hand_over(
                listed,
                &terminals,
                Edit::push(at(&["permissions", "allow"]), format!("Mcp({}:*)", listed.name)),
            );
        }
        Ok(stance)
    }

    /// A rule with one word is about that program, whatever follows it.
    fn shell_rules(&self, settings: &Settings) -> Result<Vec<ShellRule>> {
        let file = HOST.directory(settings.folders).join("cli-config.json");
        let rule = |rule: &String| {
            let bare = if rule.contains(' ') {
                shell_rules::Bare::WholeCommand
            } else {
                shell_rules::Bare::FirstWords
            };
            let listed = shell_rules::listed(rule, Permission::Deny, &["Shell"], bare)?;
            // After a colon comes a pattern for the program's arguments.
            let has_arguments = listed.command.as_ref().is_ok_and(|words| words.contains(':'));
            Some(listed.untranslatable_if(has_arguments, shell_rules::Untranslatable::Pattern))
        };
        Ok(texts(&settings.get(&file, &["permissions", "deny"])?).iter().filter_map(rule).collect())
    }

    fn denied_files(&self, settings: &Settings) -> Result<Vec<DeniedFiles>> {
        let dialect = denied_files::Dialect {
            readers: "Read",
            writers: "Write",
            slash: denied_files::Slash::Root,
        };
        let mut layers = vec![(HOST.directory(settings.folders).join("cli-config.json"), None)];
        let projects = settings.projects(HOST).into_iter();
        layers.extend(projects.map(|it| (it.join(".cursor").join("cli.json"), Some(it))));
        dialect.denied_in(&layers, settings)
    }

    fn guards(&self, settings: &Settings) -> Result<Edits> {
        let file = HOST.directory(settings.folders).join("cli-config.json");
        if !file.exists() {
            return Ok(Edits::new());
        }
        let rule = |program: &str, command: &str| format!("Shell({program}:{command}*)");
        Ok(guards::in_list(
            &file,
            &["permissions", "deny"],
            &guards::spellings(),
            &guards::COMMANDS,
            rule,
        ))
    }
}
