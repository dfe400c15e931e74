//! The settings that git has in a sandbox: the person's name and preferences, and nothing that
//! names a program or holds a secret.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{fs, io};

use url::Url;

use super::config::{self, Setting};
use super::harmless;
use super::program::{self, Git};
use crate::platform::files;
use crate::platform::sandbox::git_remotes;
use crate::platform::sandbox::linux::layout::{Layout, Mount};

/// Where the sandbox has the files that are made here.
const PLACE: &str = "/dev/gatepost/git";

/// These tell git where the person's settings are.
const VARIABLES: [&str; 5] =
    ["GIT_CONFIG_GLOBAL", "GIT_CONFIG_NOSYSTEM", "GIT_CONFIG_SYSTEM", "HOME", "XDG_CONFIG_HOME"];

/// No key is inside, so a commit that had to be signed would fail.
const SIGNING: [&str; 4] =
    ["commit.gpgsign", "push.gpgsign", "tag.forcesignannotated", "tag.gpgsign"];

/// In the place of a hidden file, git is given what the index has for it. So it sees no change.
const FILTER: [(&str, &str); 3] = [
    ("filter.gatepost-hidden.clean", "git cat-file blob :0:%f"),
    ("filter.gatepost-hidden.smudge", "cat"),
    ("filter.gatepost-hidden.required", "true"),
];

/// Work in the background would be cut off with the sandbox. It would also take the worktrees
/// that the sandbox cannot see for deleted.
const NO_MAINTENANCE: [(&str, &str); 3] =
    [("gc.auto", "0"), ("gc.worktreepruneexpire", "never"), ("maintenance.auto", "false")];

/// The person's settings, as git resolves them for one repository.
#[derive(Default)]
pub struct Settings {
    /// Those of the machine and of the person.
    personal: Vec<Setting>,
    of_repository: Vec<Setting>,
    /// The files that they come from.
    pub files: Vec<PathBuf>,
    home: PathBuf,
    /// The directory of the person's ignore file, unless a setting names another file.
    usual_directory: PathBuf,
}

impl Settings {
    /// `git config` only reads, so it runs nothing that the repository's settings name.
    pub fn read<'a>(
        git: &Git,
        git_directory: Option<&Path>,
        variable: impl Fn(&str) -> Option<&'a str>,
    ) -> io::Result<Self> {
        let mut command = git.command(git_directory.unwrap_or(Path::new("/dev/null")));
        command.envs(VARIABLES.iter().filter_map(|name| Some((name, variable(name)?))));
        command.args(["config", "--list", "--null", "--show-scope", "--show-origin"]);
        let listing = program::answer(&mut command, b"")?;
        let listing = String::from_utf8_lossy(&listing);
        let home = PathBuf::from(variable("HOME").unwrap_or("/"));
        let of_all =
            variable("XDG_CONFIG_HOME").map_or_else(|| home.join(".config"), PathBuf::from);
        let mut found = Self { usual_directory: of_all.join("git"), home, ..Self::default() };
        for [scope, origin, line] in Vec::from_iter(listing.split('\0')).as_chunks().0 {
            let is_personal = matches!(*scope, "system" | "global");
            let list = if is_personal { &mut found.personal } else { &mut found.of_repository };
            list.extend(Setting::listed(line));
            found.files.extend(origin.strip_prefix("file:").map(PathBuf::from));
        }
        found.files.dedup();
        Ok(found)
    }

    pub fn all(&self) -> impl Iterator<Item = &Setting> {
        self.personal.iter().chain(&self.of_repository)
    }

    /// Whether the repository's own config, which the sandbox can read, has a password or a token.
    pub fn has_secret_in_repository(&self) -> bool {
        self.of_repository.iter().any(|setting| {
            let addresses = [&setting.value, &setting.subsection].into_iter().flatten();
            let mut addresses = addresses.filter_map(|it| Url::parse(it).ok());
            setting.key == "extraheader" || addresses.any(|it| it.password().is_some())
        })
    }

    /// Gives the sandbox its settings, from files that are written into `directory`. `hidden` has the
    /// paths of the hidden files, each from the top of its repository. `may_be_skipped` says that
    /// the command may keep git from reading the system's config. Git reaches the hosts of
    /// `api_origins` through the daemon. Returns the variables for git.
    pub fn show(
        &self,
        layout: &mut Layout,
        directory: &Path,
        hidden: &[PathBuf],
        may_be_skipped: bool,
        api_origins: &[Url],
    ) -> io::Result<BTreeMap<String, String>> {
        let setting = |(name, value): (&str, &str)| Setting::named(name, Some(value));
        let mut settings = Vec::from_iter(self.personal.iter().filter(|it| is_passed(it)).cloned());
        settings.extend(NO_MAINTENANCE.into_iter().filter_map(setting));
        settings.extend(FILTER.into_iter().filter(|_| !hidden.is_empty()).filter_map(setting));
        // These must also hold against the repository's own settings.
        let mut binding = Vec::from_iter(SIGNING.map(|name| (name, "false".to_owned())));
        fs::create_dir_all(directory)?;
        for (name, file, added) in [
            ("core.excludesfile", "ignore", ignore_lines(hidden)),
            ("core.attributesfile", "attributes", attribute_lines(hidden)),
        ] {
            let content = self.personal_file(name, file, layout) + "\n" + &added;
            if !content.trim().is_empty() {
                fs::write(directory.join(file), content)?;
                let path = format!("{PLACE}/{file}");
                settings.extend(setting((name, &path)));
                binding.extend((!added.is_empty()).then_some((name, path)));
            }
        }
        let of_apis = git_remotes::settings(api_origins, self.all());
        fs::write(directory.join("config"), config::write(settings.iter().chain(&of_apis)))?;
        layout.insert(PLACE.into(), Mount::Bound { source: directory.into(), is_writable: false });
        // Libraries such as libgit2 and GitPython look there, and heed no variable.
        layout.insert("/etc/gitconfig".into(), Mount::Link(Path::new(PLACE).join("config")));

        let mut variables =
            BTreeMap::from([("GIT_CONFIG_SYSTEM".into(), format!("{PLACE}/config"))]);
        let is_set = |name: &str| config::value_of(&self.of_repository, name).is_some();
        let binding = binding.iter().filter(|(name, _)| is_set(name));
        let binding = Vec::from_iter(binding.filter_map(|(name, value)| setting((name, value))));
        let needed =
            settings.iter().filter(|it| may_be_skipped && is_needed(it) && !is_set(&it.name()));
        let has_helper = self.of_repository.iter().any(|it| it.section == "credential");
        let of_apis = of_apis.iter().filter(|_| may_be_skipped || has_helper);
        let text = config::write(needed.chain(&binding).chain(of_apis));
        if !text.is_empty() {
            fs::write(directory.join("binding"), text)?;
            // Agents drop variables with `KEY` in their names, which rules out `GIT_CONFIG_KEY_0`.
            let include = format!("'include.path={PLACE}/binding'");
            variables.insert("GIT_CONFIG_PARAMETERS".into(), include);
        }
        Ok(variables)
    }

    /// The text of the person's ignore file or attributes file.
    fn personal_file(&self, name: &str, usual: &str, layout: &Layout) -> String {
        let path = match config::value_of(&self.personal, name) {
            Some(path) => path.strip_prefix("~/").map_or(path.into(), |it| self.home.join(it)),
            None => self.usual_directory.join(usual),
        };
        // A sandbox that can write the file could make it a link to any other.
        let real = layout.resolve(&path).filter(|_| path.is_absolute());
        real.and_then(|it| files::read_text(&it.real).ok()).unwrap_or_default()
    }
}

fn is_passed(setting: &Setting) -> bool {
    let name = setting.name();
    let value = setting.value.as_deref().unwrap_or_default();
    // Without its filter, git would commit the whole of each file that LFS is to keep.
    let is_of_lfs =
        name.starts_with("filter.lfs.") && (value.starts_with("git-lfs ") || value == "true");
    let is_preference = harmless::is_preference(setting) && !SIGNING.contains(&&*name);
    is_preference || is_of_lfs || name == "safe.directory"
}

/// Whether git cannot commit without the setting, or would commit or delete what it should not.
fn is_needed(setting: &Setting) -> bool {
    matches!(&*setting.section, "author" | "committer" | "filter" | "gc" | "maintenance" | "user")
        || matches!(
            &*setting.name(),
            "core.attributesfile" | "core.excludesfile" | "safe.directory"
        )
}

/// A pattern for this very path. A character that would need quotes stands as `?`.
fn pattern(path: &Path) -> String {
    let mut pattern = String::from("/");
    for sign in path.to_string_lossy().chars() {
        match sign {
            '*' | '?' | '[' | '\\' => pattern.extend(['\\', sign]),
            _ if sign == ' ' || sign.is_ascii_control() => pattern.push('?'),
            _ => pattern.push(sign),
        }
    }
    pattern
}

fn ignore_lines(hidden: &[PathBuf]) -> String {
    hidden.iter().map(|it| pattern(it) + "\n").collect()
}

pub fn attribute_lines(hidden: &[PathBuf]) -> String {
    let attributes = "filter=gatepost-hidden -text -ident !working-tree-encoding";
    let lines = |pattern| format!("{pattern} {attributes}\n{pattern}/** {attributes}\n");
    hidden.iter().map(|it| pattern(it)).map(lines).collect()
}
