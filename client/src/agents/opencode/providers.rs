//! The makers of models that it can use: which of them the person does, and what each needs.

use std::{collections::BTreeSet, path::Path};

use gatepost_proto::{PLACEHOLDER, Result};
use serde_json::Value;

use crate::agents::run::{CLOUD_SIGN_IN, Needs, SignInPointers};
use crate::documents::{Document, at, read_text, texts};

/// Each has its name, its host, and the variables that may hold its key, which open nothing else.
const KNOWN: [(&str, &str, &str); 14] = [
    ("anthropic", "api.anthropic.com", "ANTHROPIC_API_KEY"),
    ("cerebras", "api.cerebras.ai", "CEREBRAS_API_KEY"),
    ("deepinfra", "api.deepinfra.com", "DEEPINFRA_API_KEY"),
    ("deepseek", "api.deepseek.com", "DEEPSEEK_API_KEY"),
    ("github-copilot", "api.githubcopilot.com", ""),
    ("google", "generativelanguage.googleapis.com", "GEMINI_API_KEY GOOGLE_GENERATIVE_AI_API_KEY"),
    ("groq", "api.groq.com", "GROQ_API_KEY"),
    ("mistral", "api.mistral.ai", "MISTRAL_API_KEY"),
    ("openai", "api.openai.com", "OPENAI_API_KEY"),
    ("opencode", "opencode.ai", "OPENCODE_API_KEY"),
    ("openrouter", "openrouter.ai", "OPENROUTER_API_KEY"),
    ("togetherai", "api.together.xyz", "TOGETHER_API_KEY"),
    ("vercel", "ai-gateway.vercel.sh", "AI_GATEWAY_API_KEY"),
    ("xai", "api.x.ai", "XAI_API_KEY"),
];
/// The further hosts of a sign-in that is no key.
const OF_ACCOUNTS: [(&str, &str); 2] =
    [("openai", "auth.openai.com chatgpt.com"), ("xai", "auth.x.ai")];
/// The variables that move a provider's host.
const MOVED_BY: [(&str, &str); 2] =
    [("anthropic", "ANTHROPIC_BASE_URL"), ("openai", "OPENAI_BASE_URL")];
const CLOUDS: [&str; 2] = ["amazon-bedrock", "google-vertex"];
/// The table of providers in each version's settings, with the key of a provider's options.
const TABLES: [(&str, &str); 2] = [("provider", "options"), ("providers", "settings")];
/// It has the sign-ins in the place of their file.
const GIVEN_SIGN_INS: &str = "OPENCODE_AUTH_CONTENT";
const SIGN_IN: SignInPointers = SignInPointers {
    tokens: "/access /refresh /expires",
    time: "/expires",
    account: "/type /accountId /enterpriseUrl",
};

/// `layers` are the person's own settings, and `catalogue` is its list of all providers.
pub fn take(needs: &mut Needs, layers: &[Value], sign_ins: Option<&Path>, catalogue: &Path) {
    let signed_in =
        sign_ins.and_then(|file| needs.settings.get(file, &[]).ok()).unwrap_or_default();
    let names_in = |table: &Value| {
        Vec::from_iter(table.as_object().into_iter().flat_map(|it| it.keys().cloned()))
    };
    let mut models = needs.invocation.values(&["-m", "--model"]);
    models.extend(layers.iter().flat_map(named_models));
    let mut used =
        BTreeSet::from_iter(models.iter().filter_map(|it| Some(it.split_once('/')?.0.to_owned())));
    // With no model named, it offers those of every provider whose key it finds.
    if used.is_empty() {
        let is_set =
            |variables: &str| variables.split(' ').any(|name| needs.variable(name).is_some());
        used.extend(
            KNOWN.iter().filter(|(_, _, keys)| is_set(keys)).map(|&(name, ..)| name.to_owned()),
        );
    }
    used.extend(
        layers
            .iter()
            .flat_map(|layer| [&layer["provider"], &layer["providers"]])
            .flat_map(names_in),
    );
    used.extend(names_in(&signed_in));
    if used.is_empty() {
        used.insert("opencode".to_owned());
    }
    let disabled =
        Vec::from_iter(layers.iter().flat_map(|layer| texts(&layer["disabled_providers"])));
    let mut all = None;
    for name in used.iter().filter(|name| !disabled.contains(name)) {
        let mut is_replaced = replace_keys(needs, layers, name);
        let own =
            layers.iter().flat_map(|layer| [&layer["provider"][name], &layer["providers"][name]]);
        let mut urls = Vec::new();
        for provider in own {
            needs.pass(&texts(&provider["env"]).join(" "));
            let url = [
                &provider["options"]["baseURL"],
                &provider["settings"]["baseURL"],
                &provider["api"],
            ];
            urls.extend(url.iter().find_map(|it| it.as_str()).map(|it| filled_in(needs, it)));
        }
        if let Some((_, variable)) = MOVED_BY.iter().find(|it| it.0 == name) {
            needs.pass(variable);
            urls.extend(needs.variable(variable).map(str::to_owned));
        }
        let usual = if let Some((_, host, variables)) = KNOWN.iter().find(|it| it.0 == name) {
            needs.pass(variables);
            Some(format!("https://{host}"))
        } else if CLOUDS.iter().any(|cloud| name.starts_with(cloud)) {
            needs.pass(
                "AWS_BEARER_TOKEN_BEDROCK AWS_REGION GOOGLE_VERTEX_LOCATION GOOGLE_VERTEX_PROJECT",
            );
            needs.notes.push(CLOUD_SIGN_IN.to_owned());
            None
        } else if urls.is_empty() {
            let listed = &all.get_or_insert_with(|| read_catalogue(catalogue))[name];
            let variables = texts(&listed["env"]).join(" ");
            is_replaced |= needs.replace_keys(&variables);
            needs.pass(&variables);
            listed["api"].as_str().map(str::to_owned)
        } else {
            None
        };
        urls.extend(usual.filter(|_| urls.is_empty()));
        if is_replaced {
            leave_out_given_sign_in(needs, name);
        } else {
            sign_ins.iter().for_each(|file| needs.share_sign_in(file, Some(name), SIGN_IN));
        }
        match signed_in[name]["type"].as_str() {
            Some("oauth") if is_replaced => needs.note_unused_sign_in(),
            Some("oauth") => {
                let hosts =
                    OF_ACCOUNTS.iter().filter(|it| it.0 == name).flat_map(|it| it.1.split(' '));
                urls.extend(hosts.map(|host| format!("https://{host}")));
            }
            // Such a sign-in is named after the server that has further settings for it.
            Some("wellknown") => urls.push(name.clone()),
            _ => {}
        }
        urls.iter().for_each(|url| needs.reach(url));
    }
}

/// Puts the placeholder in the place of each key in these settings that it stands for.
pub fn replace_keys_in(needs: &mut Needs, layers: &[Value], settings: &mut Document) -> Result<()> {
    for (table, options) in TABLES {
        for name in settings.keys(&at(&[table])) {
            if replace_keys(needs, layers, &name) {
                settings.set(&at(&[table, &name, options, "apiKey"]), &PLACEHOLDER.into())?;
            }
        }
    }
    Ok(())
}

/// Whether a placeholder stands for a provider's key, by the name of a variable or by its base URL.
fn replace_keys(needs: &mut Needs, layers: &[Value], name: &str) -> bool {
    let mut variables =
        Vec::from_iter(KNOWN.iter().filter(|it| it.0 == name).map(|it| it.2.to_owned()));
    let mut url = String::new();
    for (layer, (table, options)) in layers.iter().flat_map(|layer| TABLES.map(|it| (layer, it))) {
        let provider = &layer[table][name];
        let key = provider[options]["apiKey"].as_str().unwrap_or_default();
        variables.extend(texts(&provider["env"]));
        variables.extend(references(key, "env").into_iter().map(str::to_owned));
        url = provider[options]["baseURL"].as_str().map_or(url, |it| filled_in(needs, it));
    }
    let variables = variables.join(" ");
    needs.replace_keys(&variables) || needs.replace_keys_at(&url, &variables)
}

fn leave_out_given_sign_in(needs: &mut Needs, name: &str) {
    let given = needs.variable(GIVEN_SIGN_INS).and_then(|it| serde_json::from_str(it).ok());
    if let Some(Value::Object(mut sign_ins)) = given {
        sign_ins.remove(name);
        let rest = Value::Object(sign_ins).to_string();
        needs.learn(GIVEN_SIGN_INS, &rest);
        needs.replace_variable(GIVEN_SIGN_INS, rest);
    }
}

fn named_models(layer: &Value) -> Vec<String> {
    let agents = ["agent", "agents"].into_iter().filter_map(|key| layer[key].as_object());
    let of_agents = agents.flat_map(|it| it.values()).map(|agent| &agent["model"]);
    of_agents.chain([&layer["model"], &layer["small_model"]]).flat_map(texts).collect()
}

fn read_catalogue(file: &Path) -> Value {
    read_text(file)
        .ok()
        .flatten()
        .and_then(|text| serde_json::from_str(&text).ok())
        .unwrap_or_default()
}

fn filled_in(needs: &Needs, text: &str) -> String {
    references(text, "env").into_iter().fold(text.to_owned(), |text, name| {
        text.replace(&format!("{{env:{name}}}"), needs.variable(name).unwrap_or_default())
    })
}

/// What a text names as `{env:NAME}` or `{file:PATH}`.
pub fn references<'a>(text: &'a str, kind: &str) -> Vec<&'a str> {
    let start = format!("{{{kind}:");
    text.split(&start).skip(1).filter_map(|rest| Some(rest.split_once('}')?.0)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kind_of_reference_is_found_by_itself() {
        let text = "{env:A}/{file:~/b} {env:C} {env:open";
        assert_eq!(references(text, "env"), ["A", "C"]);
        assert_eq!(references(text, "file"), ["~/b"]);
    }
}
