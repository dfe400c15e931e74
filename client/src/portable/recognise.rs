//! Telling what looks like a key. This takes in more than an agent's import does, since a key that is
//! missed here is published.

use std::sync::LazyLock;

use regex_lite::Regex;

use crate::keys::{self, pattern};

/// As the daemon reads one: the groups are its kind and its name.
pub static REFERENCE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"\$\{(secret|file|env):([^}]*)\}"));

/// These match a name whose words are in lower case, with a space between them.
static PASSWORD_NAME: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"passw(or)?d|passphrase|passcode|pass\b|\b(pwd?|pin|otp)\b"));
static KEY_NAME: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"(key|token|secret|credential|cookie|webhook|signature|authorization|mnemonic)s?\b",
        r"|\b(creds?|pat|sk|auth|jwt|bearer|sig|session|sid|salt|seed)\b|^code$|(auth|access) code",
    ))
});
static ABOUT_A_KEY: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r" (file|path|dir|endpoint|type|mode|method|name|limit|ttl|timeout|sock|provider|prefix)$",
        r"|(token|auth) ur[li]$|project key$|bypass$",
    ))
});
static PUBLIC_ID: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(tenant|client|subscription|project|workspace|team) id$|audience$"));

static SWITCH: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i)^(true|false|yes|no|on|off|none|[01]?)$"));
static NUMBER_OR_PATH: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^(\d{1,7}|(~|\.{0,2})/[\w./ -]*)$"));
/// A password in a URL, or in the connection string of MySQL or Oracle.
static LOGIN: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"://[^\s/]*:\S+@|\w:\S+@(tcp|unix)\(|jdbc:oracle:\w+:\w+/\S+@"));
/// A name and its value inside a longer text, such as a script, JSON or a connection string.
static INNER_SETTING: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"(?:([\w-]+)["']?\s*[:=]\s*|(--[\w-]+)\s+)["']?"#));

/// `name` is that of the variable, header, flag or argument that has this value.
pub fn holds_key(name: &str, value: &str) -> bool {
    let text = REFERENCE.replace_all(value, " ");
    let by_name = match text == value {
        true => is_key_of(name, value),
        false => names_key(name) && !ends_in_reference(value),
    };
    // A reference is emptied, so that the word after it is not taken for a value.
    let emptied = REFERENCE.replace_all(value, "; ;");
    let mut inner = INNER_SETTING.captures_iter(&emptied).filter_map(|found| {
        let rest = &emptied[found.get(0)?.end()..];
        Some((
            found.get(1).or(found.get(2))?.as_str(),
            rest.split([';', ' ', '"', '\'', '&']).next()?,
        ))
    });
    by_name
        || inner
            .any(|(name, value)| !["Bearer", "Basic"].contains(&value) && is_key_of(name, value))
        || keys::is_key("", &emptied) && text == value
        || LOGIN.is_match(&text)
        || looks_random(&text) && !PUBLIC_ID.is_match(&words_of(name))
}

/// Whether a value under this name is a key, whatever it looks like.
pub fn names_key(name: &str) -> bool {
    let words = words_of(name);
    let is_switch = name.starts_with("--no-") || name.starts_with("--use-");
    (PASSWORD_NAME.is_match(&words) || KEY_NAME.is_match(&words))
        && !ABOUT_A_KEY.is_match(&words)
        && !is_switch
}

/// Whether a credential ends as `alice:${secret:crm}` does.
pub fn ends_in_reference(value: &str) -> bool {
    REFERENCE.find_iter(value).last().is_some_and(|found| found.end() == value.len())
}

fn is_key_of(name: &str, value: &str) -> bool {
    // A password can be any text, but no key is a short number or a path.
    let is_harmless = NUMBER_OR_PATH.is_match(value) && !PASSWORD_NAME.is_match(&words_of(name));
    names_key(name) && !SWITCH.is_match(value) && !is_harmless
}

/// `clientSecret2` becomes `client secret`.
pub fn words_of(name: &str) -> String {
    static WORD: LazyLock<Regex> = LazyLock::new(|| pattern("[A-Z]+[a-z]*|[a-z]+"));
    Vec::from_iter(WORD.find_iter(name).map(|word| word.as_str())).join(" ").to_lowercase()
}

/// Whether some part of the text has no words in it, as a key without a known prefix has none. The
/// digest of an image or a commit is not counted.
pub fn looks_random(text: &str) -> bool {
    static DIGEST: LazyLock<Regex> = LazyLock::new(|| pattern(r"(sha256:|[@#])[0-9a-f]{40,64}\b"));
    static UUID: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(?i)[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}"));
    // Words have vowels, and seldom go over to a capital or between letters and digits.
    let turns = |run: &str| {
        let is_turn = |[one, next]: &&[u8; 2]| {
            one.is_ascii_digit() != next.is_ascii_digit()
                || one.is_ascii_lowercase() && next.is_ascii_uppercase()
        };
        run.as_bytes().array_windows().filter(is_turn).count()
    };
    let is_random = |run: &str| {
        let vowels = run.matches(|c: char| "aeiou".contains(c.to_ascii_lowercase())).count();
        run.len() >= 32
            || run.len() >= 16 && (turns(run) * 4 >= run.len() || vowels * 4 < run.len())
    };
    // Base64 has signs in it that cut a key into short runs.
    let is_encoded = |word: &str| {
        let joined = word.replace(['+', '/', '-', '_'], "");
        joined.len() >= 24 && turns(&joined) * 7 >= joined.len() * 2
    };
    let text = DIGEST.replace_all(text, " ");
    UUID.is_match(&text)
        || text.split(|c: char| !c.is_ascii_alphanumeric()).any(is_random)
        || text.split(|c: char| !c.is_ascii_alphanumeric() && !"+/-_".contains(c)).any(is_encoded)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_is_told_by_its_name_by_its_form_or_by_a_name_inside_it() {
        for name in [
            "DBPASS",
            "--dbpass",
            "PASSWORD1",
            "API_KEY2",
            "clientSecretValue",
            "NO_REPLY_PASSWORD",
            "SEED_PHRASE",
            "DB_CREDS",
            "SLACK_WEBHOOK_URL",
        ] {
            assert!(holds_key(name, "Summer2024"), "{name}");
        }
        assert!(holds_key("PIN", "1234") && holds_key("MY_KEY", "${env:A}:rest"));
        for value in [
            "4Kq9Zx7Lm2Pw8Rt5",
            "0123456789abcdef",
            "/Jq7rXUt/K7MDENG/bPx+fiCYe2aMp/LxQ9z",
            "123e4567-e89b-12d3-a456-426614174000",
            "srv --password Summer2024",
            "smtp://me@a.test:Summer@smtp.a.test",
            "pg://me:Sum;m/er@db/shop",
            "root:Summer@tcp(db:3306)/shop",
            "jdbc:oracle:thin:scott/tiger@db:1521/x",
            r#"{"user":"me","pass":"Summer"}"#,
            "Server=db;Pwd={Summer}",
            "Password=$ummer",
            "X-Auth:Summer",
            "ghp_a1b2c3d4e5f6g7h8i9j0",
            "a=${secret:a};token=Summer",
        ] {
            assert!(holds_key("", value), "{value}");
        }
    }

    #[test]
    fn ordinary_settings_and_references_are_not_keys() {
        let named = [
            ("COUNTRY_CODE", "DE"),
            ("JIRA_PROJECT_KEY", "ENG"),
            ("AUTH_PROVIDER", "google"),
            ("MAX_TOKENS", "4096"),
            ("--ssh-key", "/home/me/.ssh/id_ed25519"),
            ("--use-auth", "mcp/server"),
            ("AZURE_TENANT_ID", "123e4567-e89b-12d3-a456-426614174000"),
            ("Authorization", "Bearer ${secret:crm}"),
        ];
        let plain = [
            "@modelcontextprotocol/server-sequential-thinking",
            "/home/me/src/McpServerForOData/index.js",
            "TripPinRESTierService",
            "git+https://example.test/AcmeCo/My-MCP-Server@v1",
            "Qwen/Qwen2-VL-7B-Instruct",
            "GITHUB_PERSONAL_ACCESS_TOKEN",
            "kit@sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef",
            "pg://me:${secret:db}@db/shop",
            "Authorization: Bearer ${secret:crm}",
            "srv --token ${env:TOKEN} --quiet",
        ];
        for (name, value) in named.into_iter().chain(plain.map(|value| ("", value))) {
            assert!(!holds_key(name, value), "{name} {value}");
        }
    }
}
