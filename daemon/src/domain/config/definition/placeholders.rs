//! Which variables can be an API's placeholders.

use gatepost_proto::{Result, environment};

const MAX_PLACEHOLDERS: usize = 16;
const MAX_NAME_BYTES: usize = 128;

/// A worthless value in one of these would break the command, or take it out of its run.
const RESERVED: &str = "BASH_ENV COMSPEC EDITOR ENV GIT_DIR HOME IFS LANG LOGNAME NODE_OPTIONS PAGER \
    PATH PATHEXT PWD PYTHONHOME PYTHONPATH SHELL SYSTEMROOT SYSTEM_WGETRC TEMP TERM TMP TMPDIR TZ USER \
    USERPROFILE";
const RESERVED_STARTS: [&str; 6] = ["DYLD_", "GATEPOST_", "GIT_CONFIG", "LC_", "LD_", "XDG_"];

pub fn check(names: &[String]) -> Result<()> {
    if names.len() > MAX_PLACEHOLDERS {
        bail!(InvalidRequest, "an API has at most {MAX_PLACEHOLDERS} placeholders", "name fewer");
    }
    // What is no name may be a key, so it is not quoted.
    if !names.iter().all(|name| is_name(name)) {
        let hint = "give only the name, as in --placeholder GH_TOKEN";
        bail!(InvalidRequest, "a placeholder is not the name of a variable", hint);
    }
    if let Some(name) = names.iter().find(|name| is_reserved(name)) {
        let message = format!("{name} cannot be a placeholder, since programs need its real value");
        bail!(InvalidRequest, message, "name the variable from which a program reads its key");
    }
    Ok(())
}

fn is_name(name: &str) -> bool {
    name.len() <= MAX_NAME_BYTES
        && name.starts_with(|first: char| !first.is_ascii_digit())
        && name.chars().all(|it| it.is_ascii_alphanumeric() || it == '_')
}

/// Windows takes a name in any case.
fn is_reserved(name: &str) -> bool {
    let name = name.to_ascii_uppercase();
    RESERVED.split_whitespace().chain(environment::names()).any(|it| it == name)
        || RESERVED_STARTS.iter().any(|start| name.starts_with(start))
        || name.ends_with("_PROXY")
        || environment::names_authorities(&name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_placeholder_is_a_name_that_nothing_else_needs() {
        let is_taken = |name: &str| check(&[name.to_owned()]).is_ok();
        assert!(["GH_TOKEN", "TF_TOKEN_app_example_com", "_A1"].into_iter().all(is_taken));
        for name in ["", "1A", "A=b", "A B", "é", "Path", "https_proxy", "LD_PRELOAD", "PIP_CERT"]
        {
            assert!(!is_taken(name), "{name}");
        }
        assert!(check(&vec!["A".to_owned(); MAX_PLACEHOLDERS + 1]).is_err());
    }
}
