//! What the audit log may keep of a value. A password can look like any word, so a value stays only
//! where its form or its name says what else it is.

use super::{
    is_among,
    program_keys::{Named, has_login},
};

/// Stands for what was left out.
pub const LEFT_OUT: &str = "\u{2026}";

const MAX_WORD_BYTES: usize = 120;
const MAX_NUMBER_DIGITS: usize = 6;
const COMMON_WORDS: &str = "true false yes no on off none null all auto always never default trace debug info warn error \
    quiet production development test json text yaml html short full head origin main master latest \
    get post put patch delete application/json";
const KEY_PREFIXES: &str = "sk- sk_ pk_ rk_ ghp_ gho_ ghu_ ghs_ ghr_ github_pat_ glpat- xox ntn_ hf_ npm_ lin_api_ tvly- AKIA ASIA AIza eyJ";
const SHORTEST_PREFIXED_KEY: usize = 16;
const SQL_VERBS: &str = "ALTER CREATE DELETE DROP GRANT INSERT REVOKE SELECT TRUNCATE UPDATE";

/// The value of the variable, header, option or field with this name, or a mark in its place.
pub fn value(name: &str, value: &str) -> String {
    if names_secret(name) {
        return LEFT_OUT.to_owned();
    }
    let is_common = COMMON_WORDS.split_whitespace().any(|it| it.eq_ignore_ascii_case(value));
    let is_setting = Named::of(name) == Named::Setting && !value.contains('@');
    let is_kept = is_common || is_number(value) || is_setting || is_path(value) || is_url(value);
    if is_kept || value.is_empty() { word(value) } else { statement(value) }
}

/// For a word whose place says that it names something, as an operand or an id does.
pub fn word(text: &str) -> String {
    if is_url(text) {
        return url(text);
    }
    let is_plain = text.len() <= MAX_WORD_BYTES
        && text.chars().all(|c| c.is_alphanumeric() || "-_./:@+,~^*?[]#%|\\\u{2026}".contains(c));
    if is_plain && !has_login(text) && !looks_like_key(text) {
        text.to_owned()
    } else {
        statement(text)
    }
}

/// For a word of which nothing is known. Most passwords have a capital, a digit or a sign, and
/// subcommands have none.
pub fn unknown_word(text: &str) -> String {
    let is_subcommand = text.chars().all(|c| c.is_ascii_lowercase() || "-_:…".contains(c));
    let ending = text.rsplit_once('.').map_or("", |(_, ending)| ending);
    let is_file = (1..=5).contains(&ending.len()) && ending.chars().all(|c| c.is_ascii_lowercase());
    let is_known = is_subcommand || is_file || is_number(text) || is_path(text) || is_url(text);
    if is_known { word(text) } else { statement(text) }
}

/// Whether the name says that its value is a key or a password.
pub fn names_secret(name: &str) -> bool {
    // Well-known programs take a password or a login after these.
    matches!(name, "-p" | "-P" | "-a" | "-w" | "-u" | "-U")
        || matches!(Named::of(name), Named::Key | Named::Password)
        || name.ends_with("-pin")
        || name.eq_ignore_ascii_case("pin")
}

/// Of SQL only the first words stay, which say what it does to which table. Other texts go whole.
pub fn statement(text: &str) -> String {
    let is_name = |word: &&str| {
        word.len() <= 40 && word.chars().all(|c| c.is_ascii_alphabetic() || "_.*".contains(c))
    };
    let words = text.split_whitespace().map(|it| it.trim_end_matches(';'));
    let start = Vec::from_iter(words.take(3).take_while(is_name));
    match start.first().is_some_and(|verb| is_among(SQL_VERBS, verb)) {
        true => format!("{} {LEFT_OUT}", start.join(" ")),
        false => LEFT_OUT.to_owned(),
    }
}

/// It loses its login, its fragment, and the parts of its path and query that may be keys.
fn url(text: &str) -> String {
    let (scheme, rest) = text.split_once("://").unwrap_or_default();
    let (address, query) = rest.split_once('?').unwrap_or((rest, ""));
    // A password may have a slash or a `#` in it, so all before the last `@` goes.
    let is_login = |(login, _): &(&str, &str)| login.contains(':') || !login.contains('/');
    let address = address.rsplit_once('@').filter(is_login).map_or(address, |(_, host)| host);
    let address = address.split(['#', ';']).next().unwrap_or_default();
    let mut kept = format!("{scheme}://{}", Vec::from_iter(address.split('/').map(word)).join("/"));
    let field = |field: &str| match field.split_once('=') {
        Some((name, text)) if !is_url(text) => format!("{}={}", word(name), value(name, text)),
        _ => LEFT_OUT.to_owned(),
    };
    if let Some(query) = query.split('#').next().filter(|it| !it.is_empty()) {
        kept += &format!("?{}", Vec::from_iter(query.split('&').take(8).map(field)).join("&"));
    }
    kept
}

pub fn is_url(text: &str) -> bool {
    let is_scheme = |it: &str| {
        it.len() <= 24 && it.chars().all(|c| c.is_ascii_alphanumeric() || "+:".contains(c))
    };
    text.split_once("://").is_some_and(|(scheme, _)| is_scheme(scheme))
}

fn is_number(text: &str) -> bool {
    let digits = text.trim_end_matches(['m', 's', 'h', 'd', 'k', 'K', 'M', 'G']);
    let is_short = |it: &str| {
        (1..=MAX_NUMBER_DIGITS).contains(&it.len()) && it.bytes().all(|c| c.is_ascii_digit())
    };
    digits.split(['.', ':']).all(is_short)
}

fn is_path(text: &str) -> bool {
    ["./", "../", "~/"].iter().any(|start| text.starts_with(start))
        || text == "."
        || text.starts_with('/') && text[1..].contains('/')
}

/// Whether it starts as a well-known key does, or has a long part with no words in it.
fn looks_like_key(text: &str) -> bool {
    let has_prefix = |part: &str| {
        part.len() >= SHORTEST_PREFIXED_KEY
            && part.contains(|c: char| c.is_ascii_digit() || c.is_ascii_uppercase())
            && KEY_PREFIXES.split(' ').any(|prefix| part.starts_with(prefix))
    };
    // Words seldom go over to a capital, or between letters and digits.
    let turns = |run: &str| {
        let is_turn = |pair: &&[u8]| {
            pair[0].is_ascii_digit() != pair[1].is_ascii_digit()
                || pair[0].is_ascii_lowercase() && pair[1].is_ascii_uppercase()
        };
        run.as_bytes().windows(2).filter(is_turn).count()
    };
    let is_random = |run: &str| match run.len() {
        0..16 => false,
        16..20 => turns(run) * 4 >= run.len(),
        length => {
            length >= 40 || turns(run) * 4 >= length || run.contains(|c: char| c.is_ascii_digit())
        }
    };
    // The signs of Base64 and the dashes of a UUID cut a key into short runs.
    let joined = text.replace(['+', '/', '-', '_'], "");
    text.split([':', '/', ',', '@']).any(has_prefix)
        || text.split(|c: char| !c.is_ascii_alphanumeric()).any(is_random)
        || joined.len() >= 24 && turns(&joined) * 7 >= joined.len() * 2
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_stays_by_its_form_or_under_the_name_of_a_setting() {
        for (name, text) in [
            ("RUST_LOG", "debug"),
            ("--timeout", "30s"),
            ("AWS_REGION", "eu-west-1"),
            ("--repo", "acme/site"),
            ("-v", "/srv/data:/data"),
            ("API_URL", "https://a.test/v1"),
        ] {
            assert_eq!(value(name, text), text);
        }
        for (name, text) in [
            ("FOO", "hunter"),
            ("-p", "1234"),
            ("--password", "debug"),
            ("DATABASE", "scott/tiger@db"),
            ("--name", "ghp_a1b2c3d4e5f6g7h8i9j0"),
            ("X", "83920174"),
            ("--title", "Fix the build"),
        ] {
            assert_eq!(value(name, text), LEFT_OUT, "{name}");
        }
    }

    #[test]
    fn a_url_keeps_its_host_and_its_path() {
        for (text, kept) in [
            ("https://me:hun/t#er@a.test/x#access=1", "https://a.test/x"),
            ("https://a.test/x?page=2&q=hunter&key=7", "https://a.test/x?page=2&q=…&key=…"),
            ("https://a.test/hooks/4Kq9Zx7Lm2Pw8Rt5", "https://a.test/hooks/…"),
            ("https://a.test/@acme/kit", "https://a.test/@acme/kit"),
            ("jdbc:db2://db/shop;password=hunter", "jdbc:db2://db/shop"),
        ] {
            assert_eq!(word(text), kept);
        }
    }

    #[test]
    fn a_statement_keeps_only_what_it_does() {
        assert_eq!(word("DELETE FROM users WHERE name = 'a'"), "DELETE FROM users …");
        assert_eq!(word("SELECT 'hunter'"), "SELECT …");
        assert_eq!(word("Update the readme"), LEFT_OUT);
    }
}
