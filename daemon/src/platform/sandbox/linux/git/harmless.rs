//! The settings of git that name no program, and lead to no other settings. All others may.

use std::path::Path;

use super::config::Setting;

/// Every key of these sections is harmless.
const SECTIONS: &str = "advice apply checkout color column feature grep i18n index pack pretty rerere \
    sparse status";

/// The harmless keys of the other sections, where they have no subsection.
const KEYS: [(&str, &str); 21] = [
    ("author", "email name"),
    ("blame", "date ignorerevsfile"),
    ("branch", "autosetupmerge autosetuprebase sort"),
    ("commit", "cleanup gpgsign verbose"),
    ("committer", "email name"),
    (
        "core",
        "abbrev autocrlf bare bigfilethreshold checkstat commentchar commentstring commitgraph \
         compression eol filemode ignorecase logallrefupdates longpaths multipackindex \
         precomposeunicode preloadindex quotepath repositoryformatversion safecrlf sparsecheckout \
         sparsecheckoutcone splitindex symlinks trustctime untrackedcache whitespace",
    ),
    (
        "diff",
        "algorithm colormoved context indentheuristic mnemonicprefix noprefix renamelimit renames",
    ),
    ("extensions", "objectformat refstorage relativeworktrees worktreeconfig"),
    ("fetch", "parallel prune prunetags recursesubmodules writecommitgraph"),
    ("gc", "auto autodetach"),
    ("http", "lowspeedlimit lowspeedtime postbuffer version"),
    ("init", "defaultbranch"),
    ("lfs", "repositoryformatversion"),
    ("log", "abbrevcommit date decorate follow"),
    ("merge", "conflictstyle ff log renamelimit renames"),
    ("pull", "ff rebase"),
    ("push", "autosetupremote default followtags"),
    ("rebase", "autosquash autostash updaterefs"),
    ("submodule", "active recurse"),
    ("tag", "gpgsign sort"),
    ("user", "email name useconfigonly"),
];

/// The harmless keys under a subsection.
const KEYS_OF_SUBSECTIONS: [(&str, &str); 4] = [
    ("branch", "description merge rebase"),
    ("lfs", "access locksverify"),
    ("remote", "fetch gh-resolved mirror partialclonefilter promisor prune push tagopt"),
    ("submodule", "active branch fetchrecursesubmodules ignore shallow"),
];

/// An alias for one of these cannot be given a program as an option.
const ALIASED: &str =
    "add blame branch checkout commit diff log reset restore show stash status switch tag";

fn is_among(word: &str, words: &str) -> bool {
    words.split_whitespace().any(|it| it == word)
}

/// Whether the setting is harmless in any repository, and holds no secret.
pub fn is_preference(setting: &Setting) -> bool {
    let value = setting.value.as_deref().unwrap_or_default();
    match (&*setting.section, &setting.subsection) {
        (section, _) if is_among(section, SECTIONS) => true,
        ("alias", None) => {
            let command = value.split(' ').next().unwrap_or_default();
            // Git takes quotes and backslashes out of an alias.
            let options = value.replace(['"', '\'', '\\'], "");
            is_among(command, ALIASED) && !options.contains("--ou")
        }
        (section, None) => KEYS.iter().any(|it| it.0 == section && is_among(&setting.key, it.1)),
        _ => false,
    }
}

/// Whether a repository's setting is harmless. `may_lead_to` judges a path on this machine, whose
/// repository would have its hooks run by a push.
pub fn is_harmless(setting: &Setting, may_lead_to: impl Fn(&Path) -> bool) -> bool {
    let value = setting.value.as_deref().unwrap_or_default();
    let has_subsection = setting.subsection.is_some();
    match (&*setting.section, &*setting.key) {
        ("branch", "pushremote" | "remote")
        | ("remote", "pushdefault" | "pushurl" | "url")
        | ("extensions", "partialclone")
        | ("submodule", "url") => is_plain_address(value, may_lead_to),
        ("submodule", "update") => is_among(value, "checkout merge none rebase"),
        // Editors and the programs of forges keep notes on a branch under these.
        ("branch", key)
            if ["gh-", "github-", "gk-", "vscode-"].iter().any(|it| key.starts_with(it)) =>
        {
            true
        }
        ("core", "fsmonitor") => value == "false",
        ("receive", "denycurrentbranch" | "denynonfastforwards") => true,
        (section, key) if has_subsection && !is_among(section, SECTIONS) => {
            // Git takes the name of a remote that has no address as its address.
            let is_named_plainly = section != "remote"
                || is_plain_address(setting.subsection.as_deref().unwrap_or_default(), may_lead_to);
            is_named_plainly
                && KEYS_OF_SUBSECTIONS.iter().any(|it| it.0 == section && is_among(key, it.1))
        }
        _ => is_preference(setting),
    }
}

/// Git runs a helper for `NAME::` and for a scheme that it does not know.
fn is_plain_address(address: &str, may_lead_to: impl Fn(&Path) -> bool) -> bool {
    let is_odd = address.starts_with(['-', '~'])
        || address.contains(|it: char| it.is_control() || it == char::REPLACEMENT_CHARACTER);
    let helper = address.split_once("::").filter(|(start, _)| !start.contains('['));
    match address.split_once("://") {
        _ if is_odd || helper.is_some() => false,
        Some(("file", path)) => {
            path.starts_with('/') && !path.contains('%') && may_lead_to(Path::new(path))
        }
        Some((scheme, rest)) => is_among(scheme, "git http https ssh") && !rest.starts_with('-'),
        None => may_lead_to(Path::new(address)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn judged(line: &str) -> bool {
        let (name, value) = line.split_once('=').unwrap();
        is_harmless(&Setting::named(name, Some(value)).unwrap(), |it| !it.starts_with("/own"))
    }

    #[test]
    fn what_everyday_commands_set_is_harmless() {
        for line in [
            "branch.fix/a.b.remote=origin",
            "branch.main.merge=refs/heads/main",
            "remote.origin.url=git@example.com:a/b.git",
            "remote.origin.url=https://[::1]:8/a",
            "remote.up.url=../up.git",
            "submodule.kit.update=rebase",
            "color.diff.meta=blue",
            "alias.st=status -s",
        ] {
            assert!(judged(line), "{line}");
        }
    }

    #[test]
    fn what_names_a_program_leads_elsewhere_or_is_unknown_is_not() {
        for line in [
            "core.fsmonitor=./a",
            "core.hookspath=a",
            "alias.st=!a",
            "alias.st=-c core.pager=a log",
            "alias.st=log --o\\utput=a",
            "include.path=a",
            "diff.a.textconv=a",
            "diff.a.renames=true",
            "remote.a.url=ext::a",
            "remote.a.url=helper://a",
            "remote.a.url=file:///own/a",
            "remote.a.uploadpack=a",
            "remote.ext::a.promisor=true",
            "branch.a.remote=ext::a",
            "submodule.a.update=!a",
            "future.key=a",
        ] {
            assert!(!judged(line), "{line}");
        }
    }
}
