//! Replacing by a name each value of a label that may be a key. A false alarm costs one more secret to set.

use std::{path::Path, sync::LazyLock};

use gatepost_proto::{LabelSettings, OAuthSettings, Secret};
use regex_lite::Regex;

use super::{
    harmless::{is_bare_flag, is_harmless, runners_own, takes_password},
    recognise::{REFERENCE, ends_in_reference, holds_key, looks_random, names_key},
};
use crate::{
    adopt::claim,
    keys::{self, pattern},
};

static NAME_BEFORE_VALUE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^((?:--|-D)?[A-Za-z_][\w.-]*)(=|: )([^=].*)$"));
static VALUE_IN_FLAG: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?s)^(-[A-Za-z])(.+)$"));
static SCHEME: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)^(bearer|basic|token) "));
/// The groups are the scheme, user info, host, path and query.
static URL: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?s)^([^:/]*://)(?:([^/?#]*)@)?([^/?#]*)([^?#]*)(?:\?([^#]*))?"));

/// The keys that were taken out of one label, by the names that stand for them.
pub type Replaced = Vec<(String, Secret)>;

/// Makes a name for each key of one label.
struct Names<'a> {
    label: &'a str,
    reserved: &'a mut Vec<String>,
    replaced: Replaced,
}

/// No new name is one of those that are `reserved`, to which it is added.
pub fn replace_keys(
    label: &str,
    settings: &mut LabelSettings,
    reserved: &mut Vec<String>,
) -> Replaced {
    let mut names = Names { label, reserved, replaced: Replaced::new() };
    let mut previous = String::new();
    let words = Vec::from_iter(settings.args.iter().map(Secret::expose));
    let of_runner = runners_own(settings.command.as_deref().unwrap_or_default(), &words);
    for (at, argument) in settings.args.iter_mut().enumerate() {
        let word = argument.expose().to_owned();
        if !of_runner.contains(&at) || holds_key("", &word) {
            *argument = Secret::new(names.argument(&previous, &word));
        }
        previous = word;
    }
    for (name, value) in settings.env.iter_mut().chain(&mut settings.headers) {
        *value = Secret::new(names.value(name, value.expose()));
    }
    for (name, field) in credentials(&mut settings.bearer, &mut settings.basic, &mut settings.oauth)
    {
        let is_in_clear = |value: &str| !ends_in_reference(value) || holds_key("", value);
        if let Some(value) = field.as_mut().filter(|it| is_in_clear(it.expose())) {
            *value = Secret::new(names.replace(name, value.expose()));
        }
    }
    if let Some(url) = settings.url.take() {
        // User info is sent as `basic` is, and that setting can name a secret.
        let user = URL.captures(url.expose()).and_then(|parts| parts.get(2));
        let mut rest = url.expose().to_owned();
        if let Some(user) = user.filter(|_| settings.bearer.is_none() && settings.oauth.is_empty())
        {
            rest.replace_range(user.start()..=user.end(), "");
            let pair = percent_encoding::percent_decode_str(user.as_str()).decode_utf8_lossy();
            settings.basic.get_or_insert_with(|| Secret::new(names.replace("basic", &pair)));
        }
        settings.url = Some(Secret::new(names.url(&rest, true)));
    }
    settings.proxy = settings.proxy.as_ref().map(|it| Secret::new(names.url(it.expose(), true)));
    if let Some(url) = settings.openapi.as_mut().filter(|it| URL.is_match(it)) {
        *url = names.url(url, true);
    }
    let oauth = &mut settings.oauth;
    for (name, value) in &mut oauth.authorize_params {
        // A browser is sent these, so they are not secret unless they look it.
        *value = names.unless_key(name, value);
    }
    let urls = [
        &mut oauth.issuer,
        &mut oauth.idp_issuer,
        &mut oauth.client_metadata_url,
        &mut oauth.authorization_endpoint,
        &mut oauth.token_endpoint,
        &mut oauth.device_endpoint,
        &mut oauth.revocation_endpoint,
    ];
    urls.into_iter().flatten().for_each(|url| *url = names.url(url, false));
    if let Some(command) = settings.command.as_mut().filter(|command| keys::is_key("", command)) {
        *command = names.replace("command", command);
    }
    names.replaced
}

/// The settings in which the daemon fills in a reference, each with a name for its value.
pub fn templates(settings: &mut LabelSettings) -> Vec<(String, &mut Secret)> {
    let LabelSettings { args, env, headers, bearer, basic, oauth, .. } = settings;
    let arguments = args.iter_mut().map(|value| ("argument".to_owned(), value));
    let named = env.iter_mut().chain(headers).map(|(name, value)| (name.clone(), value));
    let single = credentials(bearer, basic, oauth).into_iter();
    let single = single.filter_map(|(name, value)| Some((name.to_owned(), value.as_mut()?)));
    arguments.chain(named).chain(single).collect()
}

/// The stored secrets that the settings name.
pub fn secret_names(settings: &LabelSettings) -> Vec<String> {
    let mut names = Vec::new();
    for (_, value) in templates(&mut settings.clone()) {
        let stored = REFERENCE.captures_iter(value.expose()).filter(|found| &found[1] == "secret");
        names.extend(stored.map(|found| found[2].to_owned()));
    }
    names
}

/// Whether a key was taken out of a setting that cannot name a secret, such as the URL.
pub fn has_key_to_write(settings: &LabelSettings) -> bool {
    let mut rest = settings.clone();
    templates(&mut rest).into_iter().for_each(|(_, value)| *value = Secret::new(""));
    serde_json::to_string(&rest).is_ok_and(|text| text.contains("${secret:"))
}

fn credentials<'a>(
    bearer: &'a mut Option<Secret>,
    basic: &'a mut Option<Secret>,
    oauth: &'a mut OAuthSettings,
) -> [(&'static str, &'a mut Option<Secret>); 7] {
    [
        ("bearer", bearer),
        ("basic", basic),
        ("client-secret", &mut oauth.client_secret),
        ("private-key", &mut oauth.private_key),
        ("assertion", &mut oauth.assertion),
        ("id-token", &mut oauth.id_token),
        ("idp-client-secret", &mut oauth.idp_client_secret),
    ]
}

impl Names<'_> {
    fn replace(&mut self, setting: &str, key: &str) -> String {
        let setting = if looks_random(setting) { "key" } else { setting.trim_start_matches('-') };
        let name = claim(&format!("{}-{setting}", self.label), self.reserved);
        self.replaced.push((name.to_string(), Secret::new(key)));
        format!("${{secret:{name}}}")
    }

    fn value(&mut self, name: &str, value: &str) -> String {
        // A path that is really there is no key, whatever digest it has in it.
        let is_real_path = value.starts_with('/') && Path::new(value).exists();
        if is_real_path || !holds_key(name, value) && is_harmless(name, value) {
            return value.to_owned();
        }
        let (scheme, rest) = value.split_at(SCHEME.find(value).map_or(0, |found| found.end()));
        // A stored secret cannot name another, so each reference stays, and the text around it goes.
        let references = REFERENCE.find_iter(rest).map(|found| found.as_str()).chain([""]);
        let has_reference = REFERENCE.is_match(rest);
        let mut redacted = scheme.to_owned();
        for (text, reference) in REFERENCE.split(rest).zip(references) {
            let stays = has_reference && !text.contains(char::is_alphanumeric) || text.is_empty();
            redacted += &if stays { text.to_owned() } else { self.replace(name, text) };
            redacted += reference;
        }
        redacted
    }

    /// For a part that is mostly names, and that cannot name a secret.
    fn unless_key(&mut self, name: &str, value: &str) -> String {
        if holds_key(name, value) { self.replace(name, value) } else { value.to_owned() }
    }

    /// A key is named by the flag before it, or by what stands before its `=` or `:`.
    fn argument(&mut self, previous: &str, word: &str) -> String {
        // What stands before an `=` may be half of a password.
        let takes_settings = |flag: &str| word.starts_with('-') || !takes_password(flag);
        let flag = Some(previous).filter(|flag| is_bare_flag(flag) && !word.starts_with("--"));
        match (flag, NAME_BEFORE_VALUE.captures(word)) {
            (Some(flag), _) if names_key(flag) => self.value(flag, word),
            (_, Some(parts)) if !holds_key("", &parts[1]) && flag.is_none_or(takes_settings) => {
                format!("{}{}{}", &parts[1], &parts[2], self.value_of_flag(&parts[1], &parts[3]))
            }
            _ if is_bare_flag(word) && !holds_key("", word) => word.to_owned(),
            _ if let Some(parts) = VALUE_IN_FLAG.captures(word) => {
                format!("{}{}", &parts[1], self.value_of_flag(&parts[1], &parts[2]))
            }
            _ => self.value_of_flag(flag.unwrap_or("argument"), word),
        }
    }

    /// `-u` has a password for curl, and a group for a container.
    fn value_of_flag(&mut self, flag: &str, value: &str) -> String {
        let is_password =
            |(user, second): (&str, &str)| user != second && second.parse::<u32>().is_err();
        let is_login =
            ["-u", "--user"].contains(&flag) && value.split_once(':').is_some_and(is_password);
        self.value(if is_login { "credentials" } else { flag }, value)
    }

    /// A provider's path often has a tenant's id, so only a service's is searched for keys.
    fn url(&mut self, url: &str, searches_path: bool) -> String {
        let Some(parts) = URL.captures(url) else { return self.value("url", url) };
        let user =
            parts.get(2).map(|user| self.replace("user", user.as_str()) + "@").unwrap_or_default();
        let segments = parts[4].split('/').map(|segment| match searches_path {
            true => self.unless_key("url", segment),
            false => segment.to_owned(),
        });
        let path = Vec::from_iter(segments).join("/");
        let query = parts.get(5).map(|query| {
            let fields = query.as_str().split('&').map(|field| self.argument("", field));
            format!("?{}", Vec::from_iter(fields).join("&"))
        });
        format!("{}{user}{}{path}{}", &parts[1], &parts[3], query.unwrap_or_default())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn redacted(settings: Value) -> Value {
        let mut settings: LabelSettings = serde_json::from_value(settings).unwrap();
        replace_keys("kit", &mut settings, &mut Vec::new());
        json!(settings)
    }

    #[test]
    fn no_key_is_left_wherever_it_stood() {
        let args = [
            "--api-key",
            "hidden",
            "--token=hidden",
            "-e",
            "DB_PASSWORD=hidden",
            "--header",
            "X-Api-Key: hidden",
            "pg://me:hidden@db",
            "-u",
            "me:hidden",
            "--user=me:hidden",
            "hidden4Kq9Zx7Lm2Pw8Rt",
            "hidden4Kq9Zx7Lm2Pw8Rt==",
            "--password",
            "a=hidden",
            "--passphrase",
            "-hidden",
        ];
        let all = redacted(json!({
            "command": "TOKEN=hidden run", "args": args,
            "env": { "PLAIN": "hidden4Kq9Zx7Lm2Pw8Rt", "MY_KEY": "${env:A}:hidden", "SESSION_ID": "hidden" },
            "headers": { "Authorization": "Bearer hidden", "Cookie": "a=hidden" },
            "url": "https://me:hidden@example.test/s/hidden4Kq9Zx7Lm2Pw8Rt/mcp?sig=hidden&key=hidden#hidden",
            "proxy": "http://me:hidden@proxy.test", "bearer": "$HIDDEN_hidden", "basic": "${env:USER}:hidden",
            "oauth": { "client_secret": "hidden", "token_endpoint": "https://a.test/t?api_key=hidden", "authorize_params": { "token": "hidden" } },
        }));
        assert!(!all.to_string().contains("hidden"), "{all:#}");
        assert_eq!(all["args"][2], "--token=${secret:kit-token}");
        assert_eq!(all["headers"]["Authorization"], "Bearer ${secret:kit-Authorization}");
    }

    #[test]
    fn references_and_plain_settings_stay() {
        let args = [
            "-y",
            "@modelcontextprotocol/server-filesystem@2026.8.31",
            "--max-tokens",
            "4096",
            "-u",
            "1000:1000",
            "--key",
            "${secret:key}",
            "/home/me/Documents/Projects2026/site",
            "kit@sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef",
        ];
        let given = json!({
            "args": args, "env": { "DB": "pg://me:${secret:db}@db/shop", "LEVEL": "debug" },
            "url": "https://example.test/v1/mcp?tenant=acme", "basic": "alice:${file:/key}",
            "oauth": { "client_id": "4Kq9Zx7Lm2Pw8Rt4Kq9Zx7" },
        });
        let same: LabelSettings = serde_json::from_value(given.clone()).unwrap();
        assert_eq!(redacted(given), json!(same));
    }

    #[test]
    fn user_info_becomes_a_secret_that_can_be_set_and_a_key_in_a_query_cannot() {
        let of = |url: &str| serde_json::from_value(redacted(json!({ "url": url }))).unwrap();
        let (user, query): (LabelSettings, _) =
            (of("https://me:pw@a.test/x"), of("https://a.test/x?key=k1"));
        assert_eq!(
            (secret_names(&user), has_key_to_write(&user)),
            (vec!["kit-basic".to_owned()], false)
        );
        assert!(has_key_to_write(&query));
    }
}
