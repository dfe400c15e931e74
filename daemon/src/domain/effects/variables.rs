//! What is known of variables by their names. A `*` in a list stands for any text.

/// Setting one of these changes how a program reports or which target it builds, and no more.
const HARMLESS: &str = "CI TERM NO_COLOR FORCE_COLOR CLICOLOR CLICOLOR_FORCE COLUMNS LINES LANG LANGUAGE LC_* TZ DEBUG VERBOSE \
    *LOG_LEVEL ACCESSIBLE NODE_NO_WARNINGS RUST_LOG RUST_BACKTRACE RUST_TEST_THREADS CARGO_TERM_COLOR CARGO_INCREMENTAL \
    GOOS GOARCH GOMAXPROCS GOTRACEBACK CGO_ENABLED GO111MODULE PYTHONUNBUFFERED PYTHONDONTWRITEBYTECODE PYTHONHASHSEED \
    PYTHONUTF8 GIT_TERMINAL_PROMPT GIT_OPTIONAL_LOCKS GIT_AUTHOR_* GIT_COMMITTER_* DOCKER_BUILDKIT DEBIAN_FRONTEND \
    HOMEBREW_NO_* TF_IN_AUTOMATION TF_INPUT";
/// These are harmless with a value that names no real program.
const HELPERS: &str = "PAGER GIT_PAGER GH_PAGER AWS_PAGER EDITOR GIT_EDITOR GIT_SEQUENCE_EDITOR";
/// The shell acts on these, or they are likely to be exported already. So even an assignment without
/// `export` may change what a later program does.
const STEERING: &str = "PATH path CDPATH cdpath fpath IFS HOME PWD OLDPWD TMPDIR ENV BASH* SHELL* PS4 PROMPT* GLOBIGNORE \
    *PAGER *EDITOR VISUAL LESS* *PROXY *proxy LD_* DYLD_* XDG_* SSH_* GIT_* GH_* GITHUB_* NODE_* NPM_* npm_* PYTHON* PIP_* UV_* \
    VIRTUAL_ENV GOFLAGS GOPATH GOROOT GOBIN CARGO* RUST* JAVA* AWS_* KUBE* DOCKER_* TF_* GATEPOST_* CC CXX MAKEFLAGS";
/// These say where things are, and hold no secret.
const PUBLIC: &str = "*PATH *_HOME *DIR *_ROOT *_VERSION *_ENV SHELL SHLVL OLDPWD OSTYPE HOSTNAME GOROOT GOBIN GOFLAGS \
    TERM_PROGRAM AWS_PROFILE AWS_REGION";
/// Each of these is one name or number.
const NAMES: &str =
    "? $ ! # RANDOM SECONDS LINENO PIPESTATUS pipestatus UID EUID PPID USER LOGNAME";
const SECRET: &str = "TOKEN SECRET KEY PASS CREDENTIAL AUTH COOKIE DSN";

pub fn is_harmless(name: &str, value: &str) -> bool {
    is_listed(HARMLESS, name)
        || is_listed(HELPERS, name) && matches!(value, "" | "cat" | "true" | ":")
        || name == "NODE_ENV" && matches!(value, "test" | "development")
}

pub fn steers_programs(name: &str) -> bool {
    is_listed(STEERING, name)
}

pub fn is_public(name: &str) -> bool {
    [HARMLESS, HELPERS, PUBLIC].iter().any(|list| is_listed(list, name)) && !may_be_secret(name)
}

pub fn is_one_name(name: &str) -> bool {
    is_listed(NAMES, name)
}

pub fn may_be_secret(name: &str) -> bool {
    let name = name.to_uppercase().replace("AUTHOR_", "");
    SECRET.split(' ').any(|word| name.contains(word))
}

fn is_listed(list: &str, name: &str) -> bool {
    list.split_ascii_whitespace().any(|listed| match listed.split_once('*') {
        Some((start, end)) => name.starts_with(start) && name.ends_with(end),
        None => listed == name,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pager_is_harmless_only_if_it_is_no_program_of_the_commands_choice() {
        assert!(is_harmless("GIT_PAGER", "cat") && is_harmless("LC_ALL", "C"));
        assert!(!is_harmless("GIT_PAGER", "./x") && !is_harmless("LD_PRELOAD", ""));
    }

    #[test]
    fn only_a_variable_that_says_where_things_are_may_be_printed() {
        let names = ["GOPATH", "JAVA_HOME", "GITHUB_TOKEN", "SECRET_PATH", "DATABASE_URL"];
        assert_eq!(names.map(is_public), [true, true, false, false, false]);
    }
}
