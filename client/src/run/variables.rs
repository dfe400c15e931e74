//! The variables that a run's command gets. Any other may be someone's key.

use std::{collections::BTreeMap, ffi::OsString};

use gatepost_proto::{Error, Result, environment, text};

const OF_SESSION: &str = "HOME LANG LANGUAGE LOGNAME PATH SHELL TZ USER CI EDITOR VISUAL PAGER \
    CLICOLOR CLICOLOR_FORCE COLORFGBG COLORTERM COLUMNS FORCE_COLOR LINES LS_COLORS NO_COLOR \
    TERM TERM_PROGRAM TERM_PROGRAM_VERSION VTE_VERSION";

/// Git's identity, and the choices among the versions of a toolchain.
const OF_TOOLS: &str = "EMAIL GIT_AUTHOR_EMAIL GIT_AUTHOR_NAME GIT_COMMITTER_EMAIL GIT_COMMITTER_NAME \
    GIT_CONFIG_GLOBAL GIT_CONFIG_NOSYSTEM GIT_CONFIG_SYSTEM CONDA_DEFAULT_ENV GOTOOLCHAIN NODE_ENV PYENV_VERSION \
    RBENV_VERSION RUST_BACKTRACE RUSTUP_TOOLCHAIN SDKMAN_DIR HOMEBREW_PREFIX ELAN_HOME";

/// Those among the person's variables that are known to be harmless.
pub fn harmless(all: impl Iterator<Item = (OsString, OsString)>) -> BTreeMap<String, String> {
    let as_text =
        all.filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)));
    as_text.filter(|(name, _)| is_harmless(name)).collect()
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

/// One value of `--env`. The value is absent if the person has no such variable.
pub fn named(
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
