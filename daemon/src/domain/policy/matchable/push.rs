//! Rules for git pushes, which name a repository as `PUSH:/owner/repo`.

use gatepost_proto::{Effect, Error, Result, text};

use super::Scope;
use crate::domain::{
    base::Pattern,
    call::{PUSH, PUSH_DELETE},
    policy::conditions::{Condition, Test},
};

const REFS: &str = "refs/";

/// A repository is named without the end of its URL.
pub fn as_meant(path: &str) -> String {
    let mut repository = path;
    while let Some(start) =
        ["/", "/git-receive-pack", ".git"].iter().find_map(|end| repository.strip_suffix(end))
    {
        repository = start;
    }
    if repository.is_empty() && !path.is_empty() { "/" } else { repository }.to_owned()
}

pub fn check(scope: Scope<'_>, method: &str, path: &str) -> Result<()> {
    let example = format!("write it like '{}/{PUSH}:/owner/repo'", scope.label);
    if [".git*", ".git/*", ".git,", ".git}"].iter().any(|it| path.contains(it)) {
        bail!(InvalidRequest, "a push is named by its repository's path, without .git", example);
    }
    if path.starts_with("/refs/") || path.contains(':') {
        let hint = format!("{example} --where 'ref is refs/heads/main'");
        bail!(InvalidRequest, "a push is named by its repository's path alone", hint);
    }
    scope.conditions.iter().try_for_each(check_condition)?;

    let tests = |name: &str| scope.conditions.iter().any(|it| it.argument.to_string() == name);
    if scope.effect == Effect::Allow && tests("deleted") {
        if method == PUSH {
            let hint = format!("allow {PUSH_DELETE} instead, and test ref");
            bail!(InvalidRequest, "an allow of {PUSH} covers no push that deletes a ref", hint);
        }
        if !tests("ref") {
            let message = "a push that deletes such a ref could update any other beside it";
            bail!(InvalidRequest, message, "test ref, which has the deleted refs too");
        }
    }
    Ok(())
}

fn check_condition(condition: &Condition) -> Result<()> {
    let name = condition.argument.to_string();
    let refuse = |cause: &str, hint: &str| {
        let written = text::excerpt(&condition.to_string(), 80);
        Err(Error::invalid(format!("the condition \"{written}\" {cause}"), hint))
    };
    if name.starts_with("force") {
        let hint = "protect the branch on the server, or block every push to it";
        return refuse("cannot hold, since a request does not show whether a push is forced", hint);
    }
    if !["repository", "ref", "deleted", "option"].contains(&&*name) {
        let hint = "test repository, ref, deleted or option, as in 'ref is refs/heads/main'";
        return refuse("names no argument of a push", hint);
    }
    let (test, values) = match condition.test.as_written() {
        Test::Is(_, value) => ("is", vec![&**value]),
        Test::Like(glob) => ("like", vec![glob.as_str()]),
        Test::Are(serde_json::Value::Array(all)) if name != "repository" => {
            ("is", all.iter().map(|it| it.as_str().unwrap_or_default()).collect())
        }
        _ => return refuse("has a test that a push cannot meet", "use is or like"),
    };
    for value in values {
        let start = if test == "like" { value.split(Pattern::MARKS).next() } else { None };
        let may_be_ref = value.starts_with(REFS)
            || start.is_some_and(|start| start != value && REFS.starts_with(start));
        let is_url = value.starts_with('/') || value.contains(':') || as_meant(value) != value;
        match &*name {
            "deleted" if ["true", "false"].contains(&value) => {
                let hint = format!("a push that deletes a ref is named {PUSH_DELETE}:/owner/repo");
                return refuse("names no ref", &hint);
            }
            "ref" | "deleted" if !may_be_ref => {
                let branch = text::excerpt(value.trim_start_matches("heads/"), 80);
                let hint =
                    format!("write '{name} {test} refs/heads/{branch}', or refs/tags/ for a tag");
                return refuse("names no whole ref", &hint);
            }
            "repository" if is_url => {
                return refuse(
                    "names no repository",
                    "write its path like owner/repo, without .git",
                );
            }
            _ => {}
        }
    }
    Ok(())
}
