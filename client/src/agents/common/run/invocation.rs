//! Finding the agent in a command line, however it is typed.

use std::{
    collections::BTreeMap,
    env,
    path::{Path, PathBuf},
};

use crate::{agents::Host, environment::as_text};

/// Programs that run what a later argument names.
const LAUNCHERS: &str =
    "bun bunx env nice node nodejs nohup npm npx pnpm pnpx stdbuf time timeout yarn";
/// The words by which a package manager is told to run a program.
const SUBCOMMANDS: [&str; 3] = ["dlx", "exec", "x"];
/// The launchers' options whose value is the next word.
const WITH_VALUE: &str =
    "-k -n -r -s -u --import --kill-after --loader --package --require --signal --unset";
/// What the file that starts a package is called, if it is not called as the program is.
const MAIN_FILES: [&str; 4] = ["cli", "cli-entry", "cli-wrapper", "index"];

/// A command line that starts an agent.
pub struct Invocation {
    pub host: Host,
    /// The words up to the one that names the agent, and that one.
    pub start: Vec<String>,
    /// The agent's own arguments.
    pub arguments: Vec<String>,
    /// What `env` sets for it.
    pub assigned: BTreeMap<String, String>,
}

impl Host {
    pub fn started_by(command: &[String]) -> Option<Self> {
        Invocation::of(command).map(|invocation| invocation.host)
    }

    fn is_program(self, path: &Path) -> bool {
        let facts = self.facts();
        let name = path.file_stem().unwrap_or_default().to_string_lossy();
        let is_named = |program: &&str| {
            // A release is named after its platform, and an installer's file after its version.
            let platform = name.strip_prefix(program).filter(|it| it.starts_with('-'));
            name == *program
                || platform.is_some_and(|it| it.contains("-linux"))
                || path.parent().is_some_and(|it| it.ends_with(format!("{program}/versions")))
        };
        let is_in = |package: &&str| {
            path.ancestors().any(|it| it.ends_with(format!("node_modules/{package}")))
        };
        facts.programs.iter().any(is_named)
            || MAIN_FILES.contains(&&*name) && facts.packages.iter().any(is_in)
    }

    fn is_package(self, word: &str) -> bool {
        let is_meant = |package: &&str| {
            word.strip_prefix(package).is_some_and(|rest| rest.is_empty() || rest.starts_with('@'))
        };
        self.facts().packages.iter().any(is_meant)
    }

    fn named_by(word: &str) -> Option<Self> {
        let real = real_path(word).unwrap_or_default();
        let hosts = || Self::all().iter().copied();
        // A link's own name says less than where it leads.
        let by_real_path = hosts().find(|host| host.is_program(&real));
        by_real_path.or_else(|| {
            hosts().find(|host| host.is_package(word) || host.is_program(word.as_ref()))
        })
    }
}

impl Invocation {
    pub fn of(command: &[String]) -> Option<Self> {
        let mut assigned = BTreeMap::new();
        let mut words = command.iter().enumerate();
        while let Some((index, word)) = words.next() {
            let name = Path::new(word).file_name().unwrap_or_default();
            let assignment = word
                .split_once('=')
                .filter(|(name, _)| !name.starts_with('-') && !name.contains('/'));
            let is_number = word.trim_end_matches(['s', 'm', 'h', 'd']).parse::<f64>().is_ok();
            if LAUNCHERS.split(' ').any(|launcher| name == launcher) {
                continue;
            } else if index > 0 && WITH_VALUE.split(' ').any(|option| option == word) {
                words.next();
            } else if let Some((name, value)) = assignment.filter(|_| index > 0) {
                assigned.insert(name.to_owned(), value.to_owned());
            } else if index == 0
                || !(word.starts_with('-') || is_number || SUBCOMMANDS.contains(&word.as_str()))
            {
                // A package manager ends its own options so.
                let has_dashes = index > 0 && command.get(index + 1).is_some_and(|it| it == "--");
                let (start, arguments) = command.split_at(index + 1 + usize::from(has_dashes));
                let host = Host::named_by(word)?;
                return Some(Self {
                    host,
                    start: start.into(),
                    arguments: arguments.into(),
                    assigned,
                });
            }
        }
        None
    }

    /// The word that names the agent.
    pub fn program(&self) -> &str {
        self.start.iter().rfind(|word| *word != "--").map_or("", String::as_str)
    }

    /// Where that leads, if it is no package that has yet to be fetched.
    pub fn real_program(&self) -> Option<PathBuf> {
        real_path(self.program())
    }

    /// The caller's variables, as the agent would get them with no sandbox.
    pub fn variables(&self) -> BTreeMap<String, String> {
        env::vars_os().filter_map(as_text).chain(self.assigned.clone()).collect()
    }

    pub fn has_flag(&self, flag: &str) -> bool {
        self.options().iter().any(|word| word == flag)
    }

    /// The values of an option that has these spellings, as in `--model m`, `--model=m` or `-mm`.
    pub fn values(&self, spellings: &[&str]) -> Vec<String> {
        self.places_of(spellings).into_iter().map(|(_, value)| value).collect()
    }

    /// Takes an option out, wherever it stands.
    pub fn remove(&mut self, spellings: &[&str]) {
        for (words, _) in self.places_of(spellings).into_iter().rev() {
            self.arguments.drain(words);
        }
    }

    pub fn remove_flags(&mut self, flags: &[&str]) {
        let rest = self.arguments.split_off(self.options().len());
        self.arguments.retain(|word| !flags.contains(&word.as_str()));
        self.arguments.extend(rest);
    }

    /// Adds an option just before the last that has these spellings, or before all arguments.
    pub fn add(&mut self, spellings: &[&str], words: &[&str]) {
        let place = self.places_of(spellings).last().map_or(0, |(words, _)| words.start);
        self.arguments.splice(place..place, words.iter().map(|&word| word.to_owned()));
    }

    fn options(&self) -> &[String] {
        self.arguments.split(|word| word == "--").next().unwrap_or_default()
    }

    fn places_of(&self, spellings: &[&str]) -> Vec<(std::ops::Range<usize>, String)> {
        let mut found = Vec::new();
        let mut words = self.options().iter().enumerate();
        while let Some((index, word)) = words.next() {
            let joined = |spelling: &&str| {
                let rest = word.strip_prefix(spelling)?;
                rest.strip_prefix('=').or((spelling.len() == 2).then_some(rest))
            };
            if spellings.contains(&word.as_str()) {
                found.extend(words.next().map(|(_, value)| (index..index + 2, value.clone())));
            } else if let Some(value) = spellings.iter().find_map(joined) {
                found.push((index..index + 1, value.to_owned()));
            }
        }
        found
    }
}

fn real_path(word: &str) -> Option<PathBuf> {
    dunce::canonicalize(which::which(word).unwrap_or_else(|_| word.into())).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of(line: &str) -> Option<Invocation> {
        Invocation::of(&shlex::split(line).unwrap())
    }

    #[test]
    fn an_agent_is_found_however_it_is_typed() {
        for host in Host::all() {
            for program in host.facts().programs {
                for line in [
                    "PROGRAM go",
                    "/none/bin/PROGRAM go",
                    "/none/PROGRAM-x86_64-unknown-linux-musl go",
                    "/none/share/PROGRAM/versions/2.1.3 go",
                    "/usr/bin/env -u A B=/c timeout 5m PROGRAM go",
                    "node --require ./a.js /none/PROGRAM.js go",
                    "node /none/node_modules/PACKAGE/dist/index.js go",
                    "npx -y PACKAGE@latest go",
                    "pnpm dlx PACKAGE go",
                    "npm exec PACKAGE -- go",
                ] {
                    let line = line.replace("PROGRAM", program);
                    let found =
                        of(&line.replace("PACKAGE", host.facts().packages[0])).expect(&line);
                    assert_eq!((found.host, found.arguments), (*host, vec!["go".to_owned()]));
                }
                for line in ["echo PROGRAM", "node a.js PROGRAM", "PROGRAM-usage", "npm i PROGRAM"]
                {
                    assert!(of(&line.replace("PROGRAM", program)).is_none(), "{line}");
                }
            }
        }
    }

    #[cfg(unix)]
    #[test]
    fn a_link_is_known_by_where_it_leads() {
        let directory = tempfile::tempdir().unwrap();
        let host = crate::agents::EXAMPLE;
        let [link, program] = ["ai", host.facts().programs[0]].map(|it| directory.path().join(it));
        std::fs::write(&program, "").unwrap();
        std::os::unix::fs::symlink(&program, &link).unwrap();
        assert_eq!(Host::started_by(&[link.display().to_string()]), Some(host));
    }

    #[test]
    fn an_option_is_read_and_removed_in_each_spelling_but_not_after_two_dashes() {
        let program = crate::agents::EXAMPLE.facts().programs[0];
        let mut found = of(&format!("env A=b {program} -m a go --model=b -mc -- -m d")).unwrap();
        assert_eq!(found.assigned["A"], "b");
        assert_eq!(found.values(&["-m", "--model"]), ["a", "b", "c"]);
        found.remove(&["-m", "--model"]);
        assert_eq!(found.arguments, ["go", "--", "-m", "d"]);
    }
}
