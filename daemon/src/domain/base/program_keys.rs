//! Which of the values that a program is given are keys. An import keeps every variable in the
//! store, and masking a directory or a region would spoil the results that name it.

use heck::ToSnakeCase;
use percent_encoding::percent_decode_str;
use serde_json::Value;
use url::Url;
use zeroize::Zeroizing;

use super::{
    is_among,
    mask::{SHORTEST, long_runs},
};

/// A name that has one of these as a word, or at the end of a word, is that of a key.
const KEY_WORDS: [&str; 8] =
    ["authorization", "cookie", "credential", "credentials", "key", "secret", "token", "webhook"];
const SHORT_KEY_WORDS: [&str; 5] = ["auth", "pat", "sig", "signature", "sk"];
const PASSWORD_WORDS: [&str; 6] = ["pass", "passphrase", "passwd", "password", "pw", "pwd"];
/// A name that ends in one of these is that of a setting, whatever its other words.
const SETTING_WORDS: &str = "account address branch bucket channel channels cluster collection \
    context database dataset db dir directory domain email endpoint env environment file folder \
    format host hostname id ids index lang language level limit locale location login method mode \
    model name namespace org organization owner path port profile project provider region repo \
    repository role root schema scope scopes server site stage subdomain table team tenant timeout \
    timezone toolsets ttl type tz user username version warehouse workspace zone";
/// A shorter value of letters alone, such as the password `postgres`, is also an ordinary word.
const SHORTEST_WORD: usize = 12;
/// A part of a URL this long, with both letters and digits, is taken for a key.
const SHORTEST_RANDOM_PART: usize = 20;

/// The texts that are to be masked in what one program sends.
#[derive(Default)]
pub struct ProgramKeys(Vec<Zeroizing<String>>);

/// What the name of a variable, an option or a member says of its value.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Named {
    Key,
    Password,
    Setting,
    Other,
}

impl ProgramKeys {
    /// For a value that a `${…}` reference stands for. It is a key unless it is plainly a setting.
    pub fn add_referenced(&mut self, name: &str, value: &str) {
        let is_key = match Named::of(name) {
            _ if is_path(value) => false,
            Named::Key => true,
            _ if is_ordinary_word(value) => false,
            Named::Password => true,
            _ if url_in(value).is_some() => false,
            Named::Setting => has_login(value),
            Named::Other => true,
        };
        if is_key {
            self.add_whole(value);
        }
        self.add_parts(value);
    }

    /// For a value in clear. It is a key only if its name or its form says so.
    pub fn add_written(&mut self, name: &str, value: &str) {
        match Named::of(name) {
            Named::Key | Named::Password => self.add_referenced(name, value),
            Named::Setting | Named::Other => self.add_parts(value),
        }
    }

    pub fn texts(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|text| text.as_str())
    }

    pub fn keep_latest(&mut self, count: usize) {
        self.0.drain(..self.0.len().saturating_sub(count));
    }

    fn add_whole(&mut self, value: &str) {
        self.add(value);
        // The long runs of a document or an address are names, such as that of a host.
        if !value.contains(char::is_whitespace) && !value.contains(['{', ';', ':']) {
            long_runs(value).for_each(|run| self.add(run));
        }
    }

    /// Adds the keys inside a JSON document, a PEM file, a URL, a header or a connection string.
    fn add_parts(&mut self, value: &str) {
        if let Ok(document @ Value::Object(_)) = serde_json::from_str(value) {
            self.add_members("", &document);
        } else if value.contains("PRIVATE KEY-----") {
            let lines = value.lines().map(str::trim);
            lines.filter(|line| !line.starts_with("-----")).for_each(|line| self.add(line));
        } else if let Some(url) = url_in(value) {
            self.add_parts_of_url(&url);
        } else if let Some((_, token)) = value.split_once("Bearer ").or(value.split_once("Basic "))
        {
            self.add_whole(token.split_whitespace().next().unwrap_or_default());
        } else {
            let pairs = value.split([';', '\n']).filter_map(|pair| pair.split_once(['=', ':']));
            pairs.for_each(|(name, value)| self.add_if_named(name, value.trim()));
        }
    }

    fn add_members(&mut self, name: &str, value: &Value) {
        match value {
            Value::String(text) => self.add_written(name, text),
            Value::Array(items) => items.iter().for_each(|item| self.add_members(name, item)),
            Value::Object(all) => {
                all.iter().for_each(|(name, value)| self.add_members(name, value))
            }
            _ => {}
        }
    }

    fn add_parts_of_url(&mut self, url: &Url) {
        if let Some(password) = url.password() {
            // Where it stands in an address, even a short password is no ordinary word.
            self.add(&format!("{}:{password}@", url.username()));
            self.add_if_named("password", password);
            self.add_if_named("password", &percent_decode_str(password).decode_utf8_lossy());
        }
        url.query_pairs().for_each(|(name, value)| self.add_if_named(&name, &value));
        let parts = url.path_segments().into_iter().flatten().chain([url.username()]);
        parts.filter(|part| looks_random(part)).for_each(|part| self.add(part));
    }

    /// It does not look into the value, so that no text can make the search deep.
    fn add_if_named(&mut self, name: &str, value: &str) {
        let is_word = is_ordinary_word(value);
        let named = Named::of(name);
        if !is_path(value) && (named == Named::Key || named == Named::Password && !is_word) {
            self.add_whole(value);
        }
    }

    fn add(&mut self, text: &str) {
        if text.len() >= SHORTEST && !self.texts().any(|known| known == text) {
            self.0.push(text.to_owned().into());
        }
    }
}

impl Named {
    pub(super) fn of(name: &str) -> Self {
        let name = name.to_snake_case();
        let words = Vec::from_iter(name.split('_'));
        let has = |known: &[&str]| words.iter().any(|word| known.contains(word));
        let ends_a_word = |end: &&str| words.iter().any(|word| word.ends_with(end));
        match words[..] {
            // `AWS_ACCESS_KEY_ID` and `VAULT_SECRET_ID` are halves of a credential.
            [.., "key" | "secret" | "session", "id"] => Self::Key,
            [.., "project", "key"] => Self::Setting,
            [.., last] if is_among(SETTING_WORDS, last) => Self::Setting,
            [.., "url" | "uri"] if !has(&["webhook", "secret"]) => Self::Setting,
            _ if has(&SHORT_KEY_WORDS) || KEY_WORDS.iter().any(ends_a_word) => Self::Key,
            _ if has(&PASSWORD_WORDS) || ends_a_word(&"password") => Self::Password,
            _ => Self::Other,
        }
    }
}

/// As in `scott/tiger@db`, a password may stand before the name of a host.
pub(super) fn has_login(value: &str) -> bool {
    value.split_once('@').is_some_and(|(user, _)| user.contains([':', '/']))
}

fn is_ordinary_word(value: &str) -> bool {
    value.len() < SHORTEST_WORD && value.chars().all(char::is_alphabetic)
}

fn url_in(value: &str) -> Option<Url> {
    Url::parse(value.trim_start_matches("jdbc:")).ok().filter(|_| value.contains("://"))
}

/// One key in 64 that is written in Base64 starts with a slash too.
fn is_path(value: &str) -> bool {
    let is_rooted = ["/", "~/", "./", "../"].iter().any(|start| value.starts_with(start))
        || value.get(1..3) == Some(":\\");
    let is_base64 = value.chars().all(|c| c.is_ascii_alphanumeric() || "+/=".contains(c));
    let has_mixed_part = value.split('/').any(|part| {
        let tests = [char::is_ascii_digit, char::is_ascii_lowercase, char::is_ascii_uppercase];
        part.len() >= SHORTEST_WORD && tests.iter().all(|test| part.chars().any(|c| test(&c)))
    });
    is_rooted && !(is_base64 && (has_mixed_part || value.ends_with('=')))
}

fn looks_random(part: &str) -> bool {
    let digits = part.chars().filter(char::is_ascii_digit).count();
    let is_words = part.split(['-', '_', '.']).all(|word| word.len() < SHORTEST_WORD);
    part.len() >= SHORTEST_RANDOM_PART && !is_words && (1..part.len()).contains(&digits)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn found(name: &str, value: &str) -> Vec<String> {
        let mut keys = ProgramKeys::default();
        keys.add_referenced(name, value);
        keys.texts().map(str::to_owned).collect()
    }

    #[test]
    fn a_setting_that_an_import_stored_is_no_key() {
        for (name, value) in [
            ("NOTES", "/home/me/notes"),
            ("GOOGLE_APPLICATION_CREDENTIALS", "/etc/account.json"),
            ("AWS_REGION", "eu-central-1"),
            ("STAGE_OF_WORK", "production"),
            ("POSTGRES_PASSWORD", "postgres"),
            ("JIRA_URL", "https://example.atlassian.test/wiki"),
            ("OAUTH_TOKEN_URL", "https://login.example.test/token"),
            ("UPSTREAM", "postgres://db.internal.example.test/shop"),
            ("JIRA_USERNAME", "me@example.test"),
            ("--team-id", "T0123456789"),
        ] {
            assert_eq!(found(name, value), [""; 0], "{name}");
        }
    }

    #[test]
    fn a_key_is_found_by_its_name_or_inside_a_larger_value_and_in_doubt_a_value_is_one() {
        for (name, value, key) in [
            ("", "hunter-01", "hunter-01"),
            ("--apiKey", "hushhush", "hushhush"),
            ("PGPASSWORD", "hunter-01", "hunter-01"),
            ("SECRET", "/k3Jd9sPq2LmX0aZ+b", "/k3Jd9sPq2LmX0aZ+b"),
            ("DATABASE_URL", "postgres://me:hunter%2F01@db/shop", "hunter/01"),
            ("DATABASE_URL", "postgres://clerk:pw@db/shop", "clerk:pw@"),
            ("BASE_URL", "https://a.test/?api_key=hunter-01", "hunter-01"),
            ("HOOK_URL", "https://a.test/a1b2c3d4e5f6g7h8i9j0", "a1b2c3d4e5f6g7h8i9j0"),
            ("HEADERS", r#"{"Authorization": "Bearer hunter-01"}"#, "hunter-01"),
            ("DB", "scott/hunter-01@db", "scott/hunter-01@db"),
            ("DB", "Server=db;Password=hunter-01", "hunter-01"),
            ("", "-----BEGIN PRIVATE KEY-----\nMIIEvQIBADAN\n-----END", "MIIEvQIBADAN"),
        ] {
            assert!(found(name, value).contains(&key.to_owned()), "{name}={value}");
        }
    }
}
