//! Telling the daemon in which account this process was started.

use std::{collections::BTreeMap, env, ffi::OsString, path};

use gatepost_proto::{ErrorCode, NewSession, Result, environment::ACCOUNT};

/// A variable whose name has one of these in it names files.
const FILE_WORDS: [&str; 7] =
    ["FILE", "_DIR", "_HOME", "_PATH", "_CREDENTIALS", "KUBECONFIG", "SDK_CONFIG"];

/// Has `open` open a session with the variables that choose an account.
pub fn open_with<T>(options: NewSession, open: impl Fn(NewSession) -> Result<T>) -> Result<T> {
    let chosen = chosen();
    let is_empty = chosen.is_empty();
    match open(options.clone().with_account(chosen)) {
        // A daemon that has run since before an upgrade knows no accounts, and can do without none.
        Err(error) if is_empty && error.code == ErrorCode::InvalidRequest => open(options),
        opened => opened,
    }
}

fn chosen() -> BTreeMap<String, String> {
    let set = ACCOUNT.iter().filter_map(|&name| Some((name, env::var_os(name)?)));
    set.map(|(name, value)| {
        (name.to_owned(), without_password(&anchored(name, value).to_string_lossy()))
    })
    .collect()
}

/// No key is passed on. The rest of an address stays, or the server would act in the default account.
fn without_password(value: &str) -> String {
    let stripped = || {
        let (scheme, rest) = value.split_once("://")?;
        let (user, place) = rest.rsplit_once('@')?;
        Some(format!("{scheme}://{}@{place}", user.split_once(':')?.0))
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
