//! The agents that Gatepost knows, and where each keeps its servers.

use std::{
    env, fmt, fs,
    path::{Path, PathBuf},
};

use clap::ValueEnum;
use gatepost_proto::{Name, Result};
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Host {
    ClaudeCode,
    ClaudeDesktop,
    Cursor,
    Vscode,
    Codex,
    Gemini,
    Windsurf,
    Zed,
    Opencode,
}

/// The person's directories.
pub struct Folders {
    pub home: PathBuf,
    pub config: PathBuf,
    local: PathBuf,
}

impl Folders {
    pub fn from_env() -> Result<Self> {
        let base = crate::files::user_directories()?;
        let [home, config, local] =
            [base.home_dir(), base.config_dir(), base.data_local_dir()].map(Path::to_owned);
        Ok(Self { home, config, local })
    }

    /// `~/.config` on every system, as programs from Unix have it.
    fn dot_config(&self) -> PathBuf {
        moved("XDG_CONFIG_HOME").unwrap_or_else(|| self.home.join(".config"))
    }

    /// A path as a person would write it.
    pub fn shown(&self, path: &Path) -> String {
        let short = path.strip_prefix(&self.home).map(|rest| Path::new("~").join(rest));
        short.as_deref().unwrap_or(path).display().to_string()
    }

    pub fn expand(&self, path: &str) -> PathBuf {
        Path::new(path).strip_prefix("~").map_or_else(|_| path.into(), |rest| self.home.join(rest))
    }
}

impl Host {
    pub fn all() -> &'static [Self] {
        Self::value_variants()
    }

    pub fn profile(self) -> Result<Name> {
        self.to_string().parse()
    }

    /// Where its own settings are.
    pub fn directory(self, folders: &Folders) -> PathBuf {
        let Folders { home, config, local } = folders;
        match self {
            Self::ClaudeCode => moved("CLAUDE_CONFIG_DIR").unwrap_or_else(|| home.join(".claude")),
            Self::ClaudeDesktop => {
                let packaged =
                    local.join("Packages/Claude_pzs8sxrjxfjjc/LocalCache/Roaming/Claude");
                if cfg!(windows) && packaged.is_dir() { packaged } else { config.join("Claude") }
            }
            Self::Cursor => home.join(".cursor"),
            Self::Vscode => config.join("Code").join("User"),
            Self::Codex => moved("CODEX_HOME").unwrap_or_else(|| home.join(".codex")),
            Self::Gemini => moved("GEMINI_CLI_HOME").as_ref().unwrap_or(home).join(".gemini"),
            Self::Windsurf => home.join(".codeium").join("windsurf"),
            Self::Zed if cfg!(windows) => config.join("Zed"),
            Self::Zed if cfg!(target_os = "macos") => home.join(".config/zed"),
            Self::Zed => config.join("zed"),
            Self::Opencode => folders.dot_config().join("opencode"),
        }
    }

    /// The person's own files that may hold servers. The first is made if none exists.
    pub fn user_files(self, folders: &Folders) -> Vec<PathBuf> {
        let names: &[&str] = match self {
            Self::ClaudeCode => {
                let directory = moved("CLAUDE_CONFIG_DIR").unwrap_or_else(|| folders.home.clone());
                return vec![directory.join(".claude.json")];
            }
            Self::ClaudeDesktop => &["claude_desktop_config.json"],
            Self::Cursor | Self::Vscode => &["mcp.json"],
            Self::Codex => &["config.toml"],
            Self::Gemini | Self::Zed => &["settings.json"],
            Self::Windsurf => &["mcp_config.json"],
            Self::Opencode => &["opencode.json", "opencode.jsonc"],
        };
        names.iter().map(|name| self.directory(folders).join(name)).collect()
    }

    /// The user file that a new entry goes into.
    pub fn main_file(self, folders: &Folders) -> PathBuf {
        let mut files = self.user_files(folders);
        files.swap_remove(files.iter().position(|file| file.exists()).unwrap_or(0))
    }

    /// The files that a team keeps in a project, relative to it.
    pub fn project_files(self) -> &'static [&'static str] {
        match self {
            Self::ClaudeCode => &[".mcp.json"],
            Self::Cursor => &[".cursor/mcp.json"],
            Self::Vscode => &[".vscode/mcp.json"],
            Self::Codex => &[".codex/config.toml"],
            Self::Gemini => &[".gemini/settings.json"],
            Self::Zed => &[".zed/settings.json"],
            Self::Opencode => &["opencode.json", "opencode.jsonc"],
            Self::ClaudeDesktop | Self::Windsurf => &[],
        }
    }

    /// The key of its table of servers.
    pub fn table(self) -> &'static str {
        match self {
            Self::Vscode => "servers",
            Self::Codex => "mcp_servers",
            Self::Zed => "context_servers",
            Self::Opencode => "mcp",
            _ => "mcpServers",
        }
    }

    /// Whose file this is, and of which project, as far as its path tells.
    pub fn of_file(path: &Path, folders: &Folders) -> Option<(Self, Option<PathBuf>)> {
        let mut hosts = Self::all().iter().copied();
        let is_own =
            |host: &Self| host.user_files(folders).iter().any(|file| is_same_file(file, path));
        let as_project = |host: Self| {
            let name = host.project_files().iter().find(|name| path.ends_with(name))?;
            let project = path.ancestors().nth(Path::new(name).components().count())?;
            Some((host, Some(dunce::canonicalize(project).ok()?)))
        };
        hosts.clone().find(is_own).map(|host| (host, None)).or_else(|| hosts.find_map(as_project))
    }
}

impl fmt::Display for Host {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

fn moved(variable: &str) -> Option<PathBuf> {
    env::var_os(variable).map(PathBuf::from).filter(|path| path.is_absolute())
}

pub fn is_same_file(one: &Path, other: &Path) -> bool {
    fs::canonicalize(one).is_ok_and(|one| fs::canonicalize(other).is_ok_and(|other| one == other))
}

/// Claude Code keeps this file out of the repository.
pub fn personal_settings(project: &Path) -> PathBuf {
    project.join(".claude").join("settings.local.json")
}
