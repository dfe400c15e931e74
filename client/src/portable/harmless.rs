//! Telling what plainly is no key. A password can look like any word, so a word stays in an export
//! only where its place or its name says what else it is.

use std::{path::Path, sync::LazyLock};

use regex_lite::Regex;

use super::recognise::words_of;
use crate::keys::pattern;

/// Values that are the same for everybody.
static COMMON_WORD: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"(?i)^(|true|false|yes|no|on|off|none|all|auto|always|never|default|enabled|disabled",
        r"|trace|debug|info|warn|warning|error|quiet|silent|verbose|production|development",
        r"|json|text|yaml|utf-?8|stdio|sse|https?|streamable-?http|localhost|read-?only|(un)?restricted",
        r"|run|exec|dlx|x|/c|tool|start|serve|server|mcp|mcp-server|gateway|node|python3?|npx|uvx)$",
    ))
});
/// A count, a time or size with its unit, a version or address, or a pair of ports or ids.
static NUMBER: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"^(\d{1,5}(ms|[smhdkg]|[KMG]B?)?|v?\d{1,4}(\.\d{1,4}){1,3}(:\d{1,5})?|\d{1,5}:\d{1,5})$",
    )
});
/// It may be followed by where a container has it.
static PATH: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"^((~|\.{1,2})([/\\][^:@=]*)?|/[^:@=/]+/[^:@=]*|[A-Za-z]:[/\\][^:@=]*)(:/[^:@=]*)*(:r[ow])?$",
    )
});
static FILE_NAME: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"^[\w./-]+\.([cm]?[jt]s|py|rb|sh|jar|dll|exe|jsonl?|ya?ml|toml|env|db|sqlite3?)$")
});
/// It has no login, query or parameter, unless a reference stands for the password.
static PLAIN_URL: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"^[a-z][a-z\d+:]*://([\w.-]+:\$\{[^}]*\}@)?([\w.-]*|\[[\da-f:]+\])(:\d+)?(/[\w./~%-]*)?$",
    )
});
static PACKAGE_OR_IMAGE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"^(@[a-z\d][\w.-]*/[\w.-]+(@[\w.^~-]+)?|[\w./-]+@sha256:[\da-f]{64})$")
});

/// These match the end of a name whose words are in lower case, with a space between them.
static NAMES_A_SETTING: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"\b(host(name)?|port|region|zone|tz|timezone|locale|lang(uage)?|level|mode|format|encoding|type",
        r"|transport|protocol|model|provider|browser|network|platform|version|env(ironment)?|profile",
        r"|context|namespace|project( key)?|org(anization)?|tenant|team|repo(sitory)?|branch|schema|database",
        r"|name|user(name)?|tools(ets)?|features|caps|scopes?|accept|timeout|limit|size|ttl|dir(ectory)?|path",
        r"|file|sap client|country code|(tenant|client|subscription|project|workspace|team) id)$|^max ",
    ))
});
static SETTING: LazyLock<Regex> = LazyLock::new(|| pattern(r"^[\w.,+-]+(:\d+)?$"));
/// Oracle writes a login as `scott/tiger`, so only these settings may have a slash.
static NAMES_A_PATH: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"\b(tz|timezone|type|accept|model|platform|repo(sitory)?|branch|dir(ectory)?|path|file)$",
    )
});

/// Whether well-known programs take a password after this flag.
pub fn takes_password(flag: &str) -> bool {
    ["-p", "-P", "-w", "-a"].contains(&flag)
}

/// `name` is that of the variable, header or flag that has this value.
pub fn is_harmless(name: &str, value: &str) -> bool {
    let is_real_path = Path::new(value).is_absolute() && Path::new(value).exists();
    if takes_password(name) {
        return is_real_path || value.contains(':') && NUMBER.is_match(value);
    }
    let (words, forms) = (words_of(name), [&COMMON_WORD, &NUMBER, &PATH, &FILE_NAME, &PLAIN_URL]);
    let parts =
        if NAMES_A_PATH.is_match(&words) { value.replace('/', "-") } else { value.to_owned() };
    is_real_path
        || forms.iter().any(|form| form.is_match(value))
        || PACKAGE_OR_IMAGE.is_match(value)
        || NAMES_A_SETTING.is_match(&words) && SETTING.is_match(&parts)
}

/// Whether the word is a flag with no value in it. `-phunter` has one.
pub fn is_bare_flag(word: &str) -> bool {
    static FLAG: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"^(--([A-Za-z][A-Za-z._-]*\d?)?|-[A-Za-z]?|-(it|ti|lc|cp|jar|v+|Xm[sx]\d+[kmgKMG]))$",
        )
    });
    FLAG.is_match(word)
}

/// The places of the arguments that say what a runner or a container engine is to run, or which
/// variable a container is handed.
pub fn runners_own(command: &str, arguments: &[&str]) -> Vec<usize> {
    static RUNNER: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?i)(^|[/\\])(npx|npm|pnp[mx]|yarn|bunx?|deno|uvx?|pipx|python[\d.]*|docker|podman|cmd)(\.\w+)?$",
        )
    });
    static TAKES_NO_VALUE: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"^(-[yqitdA]|-it|--(|yes|quiet|silent|rm|init|interactive|read-only|offline|isolated|no-[\w-]+)|-.*=.*)$",
        )
    });
    static PACKAGE: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"^((npm|jsr):|git\+https://)?@?\w[\w./-]*(\[[\w,-]+\])?(:[\w.-]+)?((@|[=>~]=)(latest|next|main|[v^~]?\d[\w.-]*|sha256:\w+))?$",
        )
    });
    static VARIABLE: LazyLock<Regex> = LazyLock::new(|| pattern(r"^[A-Z][A-Z\d_]*$"));
    let mut found = Vec::new();
    for (at, &word) in arguments.iter().enumerate().take_while(|_| RUNNER.is_match(command)) {
        let flag = at.checked_sub(1).map(|before| arguments[before]);
        match flag.filter(|flag| flag.starts_with('-') && !TAKES_NO_VALUE.is_match(flag)) {
            _ if word.starts_with('-') => {}
            Some("-e" | "--env") => found.extend(VARIABLE.is_match(word).then_some(at)),
            Some("--from" | "--with" | "--package") => {
                found.extend(PACKAGE.is_match(word).then_some(at))
            }
            None if ["run", "exec", "dlx", "x", "tool", "/c", "npx", "uvx"].contains(&word) => {}
            // What follows the package is the server's own.
            None | Some("-m") => {
                found.extend(PACKAGE.is_match(word).then_some(at));
                break;
            }
            Some(_) => {}
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_word_is_harmless_by_its_form_or_under_the_name_of_a_setting() {
        for (name, value) in [
            ("", "stdio"),
            ("-v", "/srv/data:/data:ro"),
            ("-p", "8080:80"),
            ("DATABASE_URL", "postgres://db:5432/shop"),
            ("AWS_REGION", "eu-west-1"),
            ("TZ", "Europe/Berlin"),
            ("--toolsets", "repos,issues"),
        ] {
            assert!(is_harmless(name, value), "{name} {value}");
        }
        for (name, value) in [
            ("", "hunter"),
            ("", "83920174"),
            ("-p", "1234"),
            ("-a", "debug"),
            ("DB", "/hunter"),
            ("DB_USER", "scott/hunter"),
            ("DATABASE", "scott/hunter@db"),
            ("URL", "redis://hunter@db"),
            ("URL", "jdbc:db2://db/shop:p=hunter;"),
        ] {
            assert!(!is_harmless(name, value), "{name} {value}");
        }
    }

    #[test]
    fn only_a_runner_has_a_package_and_it_has_one() {
        let docker = ["run", "-i", "--rm", "-e", "TOKEN", "-l", "hunter", "mcp/db:1", "hunter"];
        assert_eq!(runners_own("/usr/bin/docker", &docker), [4, 7]);
        assert_eq!(runners_own("uvx", &["--from", "kit[all]==1.2", "kit", "hunter"]), [1, 2]);
        assert_eq!(runners_own("sqlplus", &["scott/hunter"]), [0; 0]);
    }
}
