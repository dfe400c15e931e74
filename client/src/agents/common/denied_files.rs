//! The files that a person has told an agent not to read or change.
//!
//! The patterns are read generously: a server that is wrongly kept from a file says so, and the
//! reverse would show nobody that the deny has no effect.

use std::path::{Path, PathBuf};

use gatepost_proto::Result;

use super::{
    folders::Folders,
    settings::{Layers, Settings},
};
use crate::documents::texts;

/// The files of one deny, in the terms of a protection.
#[derive(Debug, Clone, PartialEq)]
pub struct DeniedFiles {
    pub glob: String,
    /// Where a glob that starts with `./` is read from. Its name may have the characters of a glob.
    pub directory: Option<PathBuf>,
    pub writes_only: bool,
}

/// How an agent writes rules such as `Read(./.env)` in its list `permissions.deny`.
pub struct Dialect {
    /// The names of the tools that read, and next of those that change files. Each text is a list of words.
    pub readers: &'static str,
    pub writers: &'static str,
    pub slash: Slash,
}

/// Where a pattern starts that has a single slash at its front.
#[derive(Clone, Copy)]
pub enum Slash {
    Root,
    Project,
    /// In a project's file it starts at the project, and in any other at that file's directory.
    Source,
}

impl Dialect {
    pub fn denied_in(&self, layers: &Layers, settings: &Settings) -> Result<Vec<DeniedFiles>> {
        let mut found = Vec::new();
        for (file, project) in layers {
            let rules = texts(&settings.get(file, &["permissions", "deny"])?);
            found
                .extend(rules.iter().filter_map(|it| self.denied_by(it, file, project.as_deref())));
        }
        Ok(found)
    }

    fn denied_by(&self, rule: &str, file: &Path, project: Option<&Path>) -> Option<DeniedFiles> {
        let (tool, pattern) = rule.trim().strip_suffix(')')?.split_once('(')?;
        let is_among = |names: &str| names.split(' ').any(|name| name == tool);
        let writes_only = is_among(self.writers);
        if !writes_only && !is_among(self.readers) {
            return None;
        }
        let pattern = pattern.trim();
        match (pattern.strip_prefix('/'), self.slash) {
            (Some(rest), _) if rest.starts_with('/') => DeniedFiles::of(rest, None, writes_only),
            (Some(rest), Slash::Project) => DeniedFiles::under(project, rest, writes_only),
            (Some(rest), Slash::Source) => {
                DeniedFiles::under(project.or(file.parent()), rest, writes_only)
            }
            _ => DeniedFiles::of(pattern, project, writes_only),
        }
    }
}

impl DeniedFiles {
    /// A relative pattern is read from the project, or from anywhere if it is for every project.
    /// Nothing for an exception, which starts with `!`.
    pub fn of(pattern: &str, project: Option<&Path>, writes_only: bool) -> Option<Self> {
        if pattern.starts_with('!') {
            return None;
        }
        if pattern.starts_with("~/") || Path::new(pattern).has_root() {
            let glob = without_contents(pattern).to_owned();
            return names_files(pattern).then_some(Self { glob, directory: None, writes_only });
        }
        let relative = pattern.trim_start_matches("./");
        let name = relative.trim_end_matches("/**").trim_end_matches('/');
        // A single name holds at any depth, as it does in a `.gitignore`.
        match name.contains('/') {
            true => Self::under(project, relative, writes_only),
            false => Self::under(project, &format!("**/{relative}"), writes_only),
        }
    }

    /// It as a person would write it.
    pub fn shown(&self, folders: &Folders) -> String {
        match &self.directory {
            Some(directory) => folders.shown(&directory.join(self.glob.trim_start_matches("./"))),
            None => self.glob.clone(),
        }
    }

    fn under(directory: Option<&Path>, relative: &str, writes_only: bool) -> Option<Self> {
        let glob = match directory {
            Some(_) => format!("./{relative}"),
            None => format!("**/{}", relative.trim_start_matches("../").trim_start_matches("**/")),
        };
        names_files(relative).then(|| Self {
            glob: without_contents(&glob).to_owned(),
            directory: directory.map(Path::to_owned),
            writes_only,
        })
    }
}

/// A deny of all files switches the agent's tool off, often so that it uses a server instead.
fn names_files(pattern: &str) -> bool {
    pattern.contains(|c| !"*/.~".contains(c))
}

/// The protection of a directory covers all that is in it.
fn without_contents(glob: &str) -> &str {
    glob.trim_end_matches("/**").trim_end_matches('/')
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    fn denied(slash: Slash, rule: &str, project: Option<&str>) -> Option<String> {
        let dialect = Dialect { readers: "Read", writers: "Edit", slash };
        let file = Path::new("/own/settings.json");
        let files = dialect.denied_by(rule, file, project.map(Path::new))?;
        Some(files.shown(&Folders { home: "/h".into(), config: "/c".into(), local: "/l".into() }))
    }

    #[test]
    fn each_pattern_starts_where_its_agent_reads_it_from() {
        for (slash, pattern, in_own_file, in_project) in [
            (Slash::Source, "//etc/ssl/**", "/etc/ssl", "/etc/ssl"),
            (Slash::Source, "~/.ssh/id_*", "~/.ssh/id_*", "~/.ssh/id_*"),
            (Slash::Source, "/keys/**", "/own/keys", "/p/keys"),
            (Slash::Project, "/keys/**", "**/keys", "/p/keys"),
            (Slash::Root, "/keys/**", "/keys", "/keys"),
            (Slash::Source, "./.env", "**/.env", "/p/**/.env"),
            (Slash::Source, "**/*.pem", "**/*.pem", "/p/**/*.pem"),
            (Slash::Source, "secrets/", "**/secrets", "/p/**/secrets"),
            (Slash::Source, "./config/key.json", "**/config/key.json", "/p/config/key.json"),
        ] {
            let found = [None, Some("/p")].map(|it| denied(slash, &format!("Read({pattern})"), it));
            assert_eq!(found.map(Option::unwrap), [in_own_file, in_project]);
        }
    }

    #[test]
    fn a_rule_that_names_no_files_gives_nothing() {
        for rule in
            ["Read", "Read()", "Read(**)", "Edit(./**/*)", "Read(//**)", "Read(!a)", "Bash(a)"]
        {
            assert_eq!([None, Some("/p")].map(|it| denied(Slash::Source, rule, it)), [None, None]);
        }
    }
}
