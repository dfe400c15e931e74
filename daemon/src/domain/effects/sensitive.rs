//! The files that hold secrets, and those that are run later without anyone looking.
//!
//! An entry stands for a name, or for names one below the other, at any depth and with all below it.
//! It may have one `*`.

use std::{path::Path, sync::LazyLock};

const SECRETS: &str = ".env .env.* *.env .envrc .dev.vars id_rsa* id_dsa* id_ecdsa* id_ed25519* *.pem *.key *.p12 *.pfx *.jks \
    *.keystore *.ppk *.kdbx *.tfstate .ssh .gnupg .aws .azure .kube .oci .netrc _netrc .git-credentials .npmrc .pypirc .pgpass \
    .my.cnf .vault-token .password-store .config/gcloud .config/gh/hosts.yml .config/glab-cli .config/op .docker/config.json \
    .cargo/credentials* .terraform.d/credentials* .gem/credentials .local/share/keyrings library/keychains credentials.json \
    .credentials.json service-account*.json kubeconfig .codex/auth.json opencode/auth.json oauth_creds.json \
    gatepost/store.db* gatepost/state/store.db* etc/shadow etc/ssl/private proc/*/environ";
/// These are named like secrets, and are made to be shown.
const SAMPLES: &str =
    "*.example *.sample *.template *.dist *.defaults *.pub example.env sample.env";
/// The directories of the home that lie above some of the secrets.
const ABOVE_SECRETS: &str = ".cargo .claude .codex .config .config/gh .docker .gemini .local .local/share .local/state Library";

const START_UP: &str = ".bashrc .bash_profile .bash_login .bash_logout .bash_aliases .profile .zshrc .zshenv .zprofile .zlogin \
    .zlogout .kshrc .cshrc .tcshrc .pam_environment .config/fish .config/environment.d .config/autostart .config/systemd \
    library/launchagents *profile.ps1 etc/profile* etc/bash.bashrc etc/zsh* \
    .git/hooks .git/config .gitconfig .config/git/config .githooks .husky \
    .claude/settings*.json .claude/hooks .claude.json .mcp.json .codex/config.toml .codex/hooks.json .codex/rules \
    .gemini/settings.json .gemini/policies .qwen/settings.json .cursor/mcp.json .cursor/hooks.json .cursor/cli*.json \
    .copilot/*.json .copilot/hooks .github/hooks .vscode/mcp.json .vscode/settings.json .vscode/tasks.json .kiro/settings \
    .roo/mcp.json opencode.json* .opencode/plugin* opencode/plugin* crush.json .crush.json kilo.json* \
    claude_desktop_config.json mcp_config.json gatepost/config.toml gatepost/host-blocks gatepost/state/host-blocks";

/// Each name of an entry, as what stands before its `*` and what stands after it.
type Entry = Vec<(&'static str, Option<&'static str>)>;

pub fn is_secret(path: &Path) -> bool {
    static ENTRIES: LazyLock<[Vec<Entry>; 2]> = LazyLock::new(|| [SECRETS, SAMPLES].map(entries));
    let [secrets, samples] = &*ENTRIES;
    let names = folded_names(path);
    has_entry(secrets, &names) && !has_entry(samples, &names[names.len() - 1..])
}

pub fn is_above_secrets(directory: &Path, home: &Path) -> bool {
    home.starts_with(directory) || ABOVE_SECRETS.split(' ').any(|it| directory == home.join(it))
}

pub fn is_start_up_file(path: &Path) -> bool {
    static ENTRIES: LazyLock<Vec<Entry>> = LazyLock::new(|| entries(START_UP));
    has_entry(&ENTRIES, &folded_names(path))
}

fn folded_names(path: &Path) -> Vec<String> {
    path.iter().map(|name| name.to_string_lossy().to_lowercase()).collect()
}

fn entries(list: &'static str) -> Vec<Entry> {
    let name = |it: &'static str| it.split_once('*').map_or((it, None), |(a, b)| (a, Some(b)));
    list.split_ascii_whitespace().map(|entry| entry.split('/').map(name).collect()).collect()
}

fn has_entry(entries: &[Entry], names: &[String]) -> bool {
    let matches = |(&(start, end), name): (&(&str, Option<&str>), &String)| match end {
        Some(end) => {
            name.strip_prefix(start).is_some_and(|rest| rest.ends_with(end) && name != end)
        }
        None => name == start,
    };
    entries
        .iter()
        .any(|entry| names.windows(entry.len()).any(|it| entry.iter().zip(it).all(matches)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_is_known_at_any_depth_and_a_sample_of_one_is_none() {
        let secrets =
            [".env", "api/.ENV.local", ".aws/config", "a/.config/gh/hosts.yml", "tls/a.key"];
        secrets.iter().for_each(|it| assert!(is_secret(it.as_ref()), "{it}"));
        let others = [".env.example", "src/env.rs", ".config/gh", ".ssh/id_rsa.pub", "keys.go", ""];
        others.iter().for_each(|it| assert!(!is_secret(it.as_ref()), "{it}"));
    }

    #[test]
    fn settings_and_hooks_are_start_up_files_and_notes_are_not() {
        let paths = [
            ".git/hooks/pre-push",
            ".claude/settings.local.json",
            ".claude/plans/a.md",
            ".git/HEAD",
        ];
        assert_eq!(paths.map(|it| is_start_up_file(it.as_ref())), [true, true, false, false]);
    }
}
