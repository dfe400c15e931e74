//! What an argument is for, by its name, its schema and its value. What is in doubt is held fixed.

use std::path::Path;

use crate::domain::arguments::{Argument, Kind, Value, words_of};
use crate::domain::base::is_among;
use crate::domain::policy::schema::Schema;

const PROSE: &str = "answer body caption comment content contents cursor date description details explanation heading html \
    instruction instructions justification keyword keywords markdown message msg note notes observation observations \
    pattern patterns prompt question reason regex replace replacement search str string subject summary term text \
    thought timestamp title";
/// These stay prose even where a tool removes or moves what its other arguments name.
const REMARKS: &str = "comment explanation justification message msg reason";
const REMOVING: &str =
    "clear delete destroy drop erase kill move prune purge remove rename rm trash unlink wipe";
/// These are what a tool searches for, unless it runs them.
const QUERIES: &str = "q query";
const CODE: &str =
    "code expression function graphql javascript js mutation program script snippet sql statement";
const RUNNING: &str =
    "bash command eval evaluate exec execute graphql powershell shell sql terminal";
const SQL_VERBS: &str = "alter begin call copy create delete drop explain grant insert merge mutation pragma replace select \
    truncate update with";
const URLS: &str = "endpoint href link links uri uris url urls";
const REPOSITORIES: &str = "bucket repo repos repositories repository";
/// These say where or to whom, even with a number or several words.
const PARTIES: &str = "account accounts address addresses assignee assignees attendees base bcc board branch bucket calendar cc \
    channel channels chat cluster collection conversation customer database db dest destination domain email emails env \
    environment folder group head host hostname iban mailbox namespace org organization owner payee phone pid port project \
    recipient recipients ref region remote repo repository reviewers room sender server space table target team tenant \
    user username users webhook workspace";
/// A rule is stored and shown in clear, so it never holds one of these.
const SECRETS: &str =
    "apikey authorization credential credentials passphrase passwd password secret token";
/// A number with one of these names says how much to show or how long to wait. Any other may be an id.
const MEASURES: &str = "count delay depth duration head height index length limit line lines max min ms n offset page results \
    seconds size skip steps tail timeout top width x y";

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Role {
    Free,
    Fixed,
    Path,
    Url,
    Command,
    Patch,
}

/// `value` is absent for a text too long to read. Nothing if no rule could hold it safely.
pub fn of(tool: &str, name: &Argument, schema: &Schema, value: Option<&Value>) -> Option<Role> {
    let words = name_words(name);
    let about = schema.about(name);
    let ends_in = |list: &str| words.last().is_some_and(|word| is_among(list, word));
    let has = |list: &str| words.iter().any(|word| is_among(list, word));
    let format_is = |list: &str| {
        about.iter().any(|it| it["format"].as_str().is_some_and(|it| is_among(list, it)))
    };
    let described =
        Vec::from_iter(about.iter().filter_map(|it| it["description"].as_str()).flat_map(words_of));
    let opens_with = |list: &str| described.iter().take(4).any(|word| is_among(list, word));
    let opens_with_path =
        described.iter().take(3).any(|word| is_among("directory filename path", word));
    let (text, kind) = value.map_or(("", Kind::Text), |value| (&*value.text, value.kind));
    let is_choice = about.iter().any(|it| it.get("enum").or(it.get("const")).is_some());
    let is_number = kind == Kind::Number || text.parse::<f64>().is_ok_and(f64::is_finite);
    let scheme = text.split_once("://").map(|(scheme, _)| scheme.to_ascii_lowercase());
    let scheme =
        scheme.filter(|scheme| scheme.chars().all(|c| c.is_ascii_alphanumeric() || c == '+'));
    let is_run = || {
        let first =
            text.split(|c: char| !c.is_alphabetic()).find(|it| !it.is_empty()).unwrap_or_default();
        let is_statement =
            is_among(SQL_VERBS, &first.to_lowercase()) && !words_of(tool).any(|it| it == "search");
        is_statement
            || words_of(tool).chain(described.iter().cloned()).any(|it| is_among(RUNNING, &it))
    };

    let says_where = has(PARTIES) || has(URLS) || has("dir directory file path connection");
    let is_path =
        name.names_path() || format_is("directory-path file-path path") || opens_with_path;
    let removes = words_of(tool).any(|it| is_among(REMOVING, &it));
    let is_prose = (ends_in(PROSE) || ends_in(QUERIES) || ends_in("source") && has("new"))
        && (!removes || ends_in(REMARKS))
        && !(says_where && ends_in("pattern patterns str string text"))
        && !format_is("email hostname uri url");

    Some(match &scheme {
        _ if is_choice || kind == Kind::Word && (text != "null" || !is_prose) => Role::Fixed,
        _ if ends_in(SECRETS) || ends_in("key") && has("access api private") => Role::Free,
        _ if name.names_command() => Role::Command,
        _ if ends_in("diff patch") => Role::Patch,
        None if is_path => Role::Path,
        _ if ends_in(CODE) => Role::Fixed,
        _ if has(QUERIES) && is_run() => Role::Fixed,
        _ if is_prose || format_is("date date-time time") && !removes => Role::Free,
        _ if is_number => {
            let is_measure = has(MEASURES)
                && !has("id ids")
                && !removes
                && (!says_where || has("count limit max min size"));
            let is_head = words == ["head"] && kind == Kind::Number;
            if is_measure || is_head { Role::Free } else { Role::Fixed }
        }
        // Such a URL may hold a password.
        Some(_) if text.split('/').nth(2).is_some_and(|authority| authority.contains('@')) => {
            return None;
        }
        Some(scheme) if scheme == "file" => return None,
        Some(scheme)
            if scheme.starts_with("http") && !has(REPOSITORIES) && !has("remote webhook") =>
        {
            Role::Url
        }
        Some(_) => Role::Fixed,
        None if name.names_words() => Role::Fixed,
        None if ends_in(URLS) && !text.contains(':') => return None,
        None if Path::new(text).is_absolute()
            || text.starts_with('~')
            || text.starts_with("./")
            || text.starts_with("../") =>
        {
            Role::Path
        }
        None if says_where || name.may_name_path() || has("id ids key name") || removes => {
            Role::Fixed
        }
        None if opens_with("command") => Role::Command,
        None if opens_with(PROSE)
            && !opens_with(PARTIES)
            && !opens_with("id name")
            && !is_run() =>
        {
            Role::Free
        }
        None => Role::Fixed,
    })
}

/// Whether each member of a list of that name is reached on its own, so that fewer do less.
pub fn is_list_of_parties(name: &Argument) -> bool {
    let words = name_words(name);
    words.iter().any(|word| word == "to" || is_among(PARTIES, word))
        && !words.iter().any(|word| is_among("except exclude excluded ignore keep skip", word))
}

/// Whether its name says that it tells where or to whom, and not what is written there.
pub fn names_target(name: &Argument) -> bool {
    let words = name_words(name);
    let last = words.last().map_or("", String::as_str);
    words.iter().any(|word| word == "to")
        || is_among(PARTIES, last)
        || is_among(
            "action id ids key method name number operation path sha state status tag",
            last,
        )
}

/// Whether the call's relative paths are read from this argument's directory.
pub fn is_base(name: &Argument) -> bool {
    let is_base = |word: &String| is_among("base cwd repo repository root workdir working", word);
    name.keys().len() == 1 && name_words(name).iter().any(is_base)
}

/// Whether its name says that it is text for people, or something to search for.
pub fn is_prose(name: &Argument) -> bool {
    name_words(name).last().is_some_and(|word| is_among(PROSE, word) || is_among(QUERIES, word))
}

pub fn is_repository(name: &Argument) -> bool {
    name_words(name).iter().any(|word| is_among(REPOSITORIES, word))
}

/// Those of its last key. Under a key such as `to` or `owner`, that one counts too.
fn name_words(name: &Argument) -> Vec<String> {
    let Some((last, outer)) = name.keys().split_last() else { return Vec::new() };
    let outer = outer.last().into_iter().flat_map(|key| words_of(&key.name));
    outer
        .filter(|word| word == "to" || is_among(PARTIES, word))
        .chain(words_of(&last.name))
        .collect()
}
