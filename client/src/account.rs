//! Telling the daemon in which account this process was started.

use std::{collections::BTreeMap, env, ffi::OsString, path};

use gatepost_proto::{Error, Result, environment::ACCOUNT};
use http::HeaderValue;
use url::Url;

/// A variable whose name has one of these in it names files.
const FILE_WORDS: [&str; 7] =
    ["FILE", "_DIR", "_HOME", "_PATH", "_CREDENTIALS", "KUBECONFIG", "SDK_CONFIG"];

/// No such profile exists, so AWS's libraries fail and show this name as the cause.
const PROFILE_OF_A_KEY: &str = "put-the-agents-aws-key-in-this-servers-env";

/// The variables that choose an account.
pub fn chosen() -> BTreeMap<String, String> {
    let set = ACCOUNT.iter().filter_map(|&name| Some((name, env::var_os(name)?)));
    let mut chosen = BTreeMap::from_iter(set.map(|(name, value)| {
        (name.to_owned(), without_password(&anchored(name, value).to_string_lossy()))
    }));
    // A key is not passed on, and without it the server would act in the default account.
    if env::var_os("AWS_ACCESS_KEY_ID").is_some_and(|key| !key.is_empty()) {
        chosen.entry("AWS_PROFILE".to_owned()).or_insert(PROFILE_OF_A_KEY.to_owned());
    }
    chosen
}

/// The same for the owner's socket.
pub fn as_header() -> Result<HeaderValue> {
    let form = serde_urlencoded::to_string(chosen()).map_err(Error::internal)?;
    form.try_into().map_err(Error::internal)
}

/// No key is passed on. The rest of an address stays, or the server would act in the default account.
fn without_password(value: &str) -> String {
    let stripped = || {
        if Url::parse(value).is_ok_and(|url| url.username().is_empty() && url.password().is_none())
        {
            return None;
        }
        // A password may have characters in it that a URL cannot.
        let (scheme, rest) = value.split_once("://")?;
        let (login, place) = rest.rsplit_once('@')?;
        // Over HTTP the user's name is often a token itself.
        if ["http", "https"].contains(&scheme.to_ascii_lowercase().as_str()) {
            return Some(format!("{scheme}://{place}"));
        }
        Some(format!("{scheme}://{}@{place}", login.split_once(':')?.0))
    };
    stripped().unwrap_or_else(|| value.to_owned())
}

/// A server may run in another directory, where a relative path would name another file or none.
fn anchored(name: &str, value: OsString) -> OsString {
    let names_files = name == "DOCKER_CONFIG"
        || !name.ends_with("PROFILE") && FILE_WORDS.iter().any(|word| name.contains(word));
    if !names_files {
        return value;
    }
    let whole = env::split_paths(&value).map(|path| match path.is_relative() && path.exists() {
        true => path::absolute(&path).unwrap_or(path),
        false => path,
    });
    env::join_paths(whole).unwrap_or(value)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_loses_its_key_and_nothing_else() {
        let cases = [
            ("https://token@host/a", "https://host/a"),
            ("https://ann:p/ss@host", "https://host"),
            ("ssh://ann:secret@host", "ssh://ann@host"),
            ("ssh://ann@host", "ssh://ann@host"),
            ("https://host:8080/a@b", "https://host:8080/a@b"),
            ("ann@example.com", "ann@example.com"),
        ];
        for (given, passed_on) in cases {
            assert_eq!(without_password(given), passed_on);
        }
    }
}
