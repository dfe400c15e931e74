//! The variables that a run's command gets. Any other may be someone's key.

use std::{collections::BTreeMap, env, ffi::OsString};

use gatepost_proto::{Error, PLACEHOLDER, Result, environment, text};

use crate::environment::as_text;

const OF_SESSION: &str = "HOME LANG LANGUAGE LOGNAME PATH SHELL TZ USER CI EDITOR VISUAL PAGER \
    CLICOLOR CLICOLOR_FORCE COLORFGBG COLORTERM COLUMNS FORCE_COLOR LINES LS_COLORS NO_COLOR \
    TERM TERM_PROGRAM TERM_PROGRAM_VERSION VTE_VERSION";

/// Git's identity, and the choices among the versions of a toolchain.
const OF_TOOLS: &str = "EMAIL GIT_AUTHOR_EMAIL GIT_AUTHOR_NAME GIT_COMMITTER_EMAIL GIT_COMMITTER_NAME \
    GIT_CONFIG_GLOBAL GIT_CONFIG_NOSYSTEM GIT_CONFIG_SYSTEM CONDA_DEFAULT_ENV GOTOOLCHAIN NODE_ENV PYENV_VERSION \
    RBENV_VERSION RUST_BACKTRACE RUSTUP_TOOLCHAIN SDKMAN_DIR HOMEBREW_PREFIX ELAN_HOME";

/// Those among the person's variables that are known to be harmless.
pub fn harmless(all: impl Iterator<Item = (OsString, OsString)>) -> BTreeMap<String, String> {
    all.filter_map(as_text).filter(|(name, _)| is_harmless(name)).collect()
}

/// Those that name certificate authorities. Of two with one name, the later counts.
pub fn of_authorities(all: impl Iterator<Item = (OsString, OsString)>) -> BTreeMap<String, String> {
    all.filter_map(as_text).filter(|(name, _)| environment::names_authorities(name)).collect()
}

/// The variables of `--env`, under those that the daemon has fixed.
pub fn outranked(
    mut named: BTreeMap<String, OsString>,
    binding: &BTreeMap<String, String>,
    notes: &mut Vec<String>,
) -> BTreeMap<String, OsString> {
    for (name, value) in binding {
        if named.insert(name.clone(), value.into()).is_some() && value == PLACEHOLDER {
            notes.push(format!(
                "{name} is an API's placeholder, so the command gets that and not what --env gives."
            ));
        }
    }
    named
}

fn is_harmless(name: &str) -> bool {
    let is_of_installation = environment::INSTALLATION.contains(&name)
        && !environment::chooses_account(name)
        && !name.starts_with("DOCKER_");
    is_of_installation
        || name.starts_with("LC_") && is_of_locale(name)
        || OF_SESSION.split_whitespace().chain(OF_TOOLS.split_whitespace()).any(|it| it == name)
}

/// SSH passes every `LC_` variable on, so people also use that start for other values.
fn is_of_locale(name: &str) -> bool {
    let parts = "ALL ADDRESS COLLATE CTYPE IDENTIFICATION MEASUREMENT MESSAGES MONETARY NAME NUMERIC PAPER TELEPHONE TIME";
    parts.split(' ').any(|part| name.strip_prefix("LC_") == Some(part))
}

/// The values of `--env`.
pub fn all_named(typed: &[String], notes: &mut Vec<String>) -> Result<BTreeMap<String, OsString>> {
    let mut all = BTreeMap::new();
    for (typed, place) in typed.iter().zip(1..) {
        match named(typed, |name| env::var_os(name))? {
            (name, Some(value)) => drop(all.insert(name, value)),
            // After `--env $TOKEN`, what stands for the name is a secret.
            (name, None) if name.contains(char::is_lowercase) => {
                notes.push(format!(
                    "You have no variable of the name that --env number {place} gives."
                ));
            }
            (name, None) => {
                notes.push(format!("You have no variable {name}, so the command gets none."))
            }
        }
    }
    Ok(all)
}

/// One value of `--env`. The value is absent if the person has no such variable.
fn named(
    typed: &str,
    look_up: impl Fn(&str) -> Option<OsString>,
) -> Result<(String, Option<OsString>)> {
    let (name, value) = match typed.split_once('=') {
        Some((name, value)) => (name, Some(value.into())),
        None => (typed, None),
    };
    if name.is_empty() || !name.chars().all(|c| c.is_ascii_alphanumeric() || "_-.".contains(c)) {
        // What was typed may be a value, as after `--env $TOKEN`.
        let start = text::excerpt(name, 4);
        let message = format!("the --env that starts with \"{start}\" does not name one variable");
        return Err(Error::invalid(message, "write --env NAME, with no $, once for each variable"));
    }
    Ok((name.to_owned(), value.or_else(|| look_up(name))))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_variable_that_may_be_a_key_or_lead_out_is_left_out() {
        let names = "PATH LC_TIME LC_TOKEN JAVA_HOME GH_TOKEN SSH_AUTH_SOCK DOCKER_HOST KUBECONFIG DISPLAY HTTPS_PROXY";
        let kept = harmless(names.split(' ').map(|name| (name.into(), "a".into())));
        assert_eq!(Vec::from_iter(kept.into_keys()), ["JAVA_HOME", "LC_TIME", "PATH"]);
    }

    #[test]
    fn a_named_variable_has_its_own_value_or_the_persons() {
        let value = |typed| named(typed, |name| (name == "A").then(|| "own".into())).map(|it| it.1);
        assert_eq!(
            ["A", "A=b=c", "B"].map(|it| value(it).unwrap()),
            [Some("own".into()), Some("b=c".into()), None]
        );
        assert!(["", "$A", "A,B", "=a"].into_iter().all(|it| value(it).is_err()));
    }
}
