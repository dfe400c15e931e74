//! What it needs under `gatepost run`.

use std::path::Path;

use gatepost_proto::{PLACEHOLDER, Result};
use serde_json::{Map, Value, json};

use super::HOST;
use crate::agents::{run::*, *};
use crate::documents::{Document, at, read_text};
use crate::keys;

const VARIABLES: OwnVariables = OwnVariables {
    named: "ANTHROPIC_API_KEY ANTHROPIC_AUTH_TOKEN ANTHROPIC_BASE_URL ANTHROPIC_CUSTOM_HEADERS \
        ANTHROPIC_AWS_API_KEY ANTHROPIC_FOUNDRY_API_KEY ANTHROPIC_FOUNDRY_AUTH_TOKEN \
        CLAUDE_CODE_CLIENT_KEY_PASSPHRASE CLAUDE_CODE_OAUTH_TOKEN API_TIMEOUT_MS ENABLE_TOOL_SEARCH \
        MAX_MCP_OUTPUT_TOKENS MAX_THINKING_TOKENS MCP_TIMEOUT MCP_TOOL_TIMEOUT USE_BUILTIN_RIPGREP",
    prefixes: "ANTHROPIC_ BASH_DEFAULT_ BASH_MAX_ CLAUDE_ DISABLE_ VERTEX_REGION_",
    left_out: "ANTHROPIC_UNIX_SOCKET CLAUDE_BG_ CLAUDE_BRIDGE_ CLAUDE_CODE_CHILD_ CLAUDE_CODE_ENTRYPOINT \
        CLAUDE_CODE_HOST_ CLAUDE_CODE_MESSAGING_ CLAUDE_CODE_SESSION_ CLAUDE_CODE_SSE_PORT \
        CLAUDE_CODE_TMPDIR CLAUDE_CONFIG_DIR CLAUDE_ENV_FILE CLAUDE_PROJECT_DIR CLAUDE_SECURESTORAGE_",
};

/// Each of these opens its model.
const KEYS: &str = "ANTHROPIC_API_KEY ANTHROPIC_AUTH_TOKEN CLAUDE_CODE_OAUTH_TOKEN";
/// It asks before it uses a key in a variable, and keeps this much of the key's end with the answer.
const APPROVED_LENGTH: usize = 20;
const KEY_HELPER: &str = "apiKeyHelper";

const SWITCHES: [(&str, &str); 4] = [
    // Only with this does it let root skip its questions.
    ("IS_SANDBOX", "1"),
    ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1"),
    ("CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL", "1"),
    // The servers of its account act as the person, and do not go through Gatepost.
    ("ENABLE_CLAUDEAI_MCP_SERVERS", "false"),
];

const READ: &str = "CLAUDE.md agents commands hooks keybindings.json local output-styles plugins \
    rules scripts skills themes workflows";
const SIGN_IN: SignInPointers = SignInPointers {
    tokens: "/accessToken /refreshToken /expiresAt /refreshTokenExpiresAt",
    time: "/expiresAt",
    account: "/accountUuid /organizationUuid",
};
/// The answers to the questions of its first start.
const LASTING: &str = "customApiKeyResponses hasCompletedOnboarding oauthAccount theme";
/// It cuts the name of a project's directory of history at this length.
const MAX_NAME_LENGTH: usize = 200;

pub fn needs(command: &[String], settings: &Settings) -> Result<SandboxNeeds> {
    let mut needs = Needs::new(command, "CLAUDE_CONFIG_DIR", settings)?;
    let directory = HOST.directory(settings.folders);
    needs.agent.directories.push(directory.clone());
    needs.read_in(&directory, READ);
    needs.agent.read.extend(HOST.system_directory());
    // It loads a plugin from its marketplace, which may be a directory anywhere.
    let marketplaces =
        settings.get(&directory.join("plugins/known_marketplaces.json"), &[]).unwrap_or_default();
    for marketplace in marketplaces.as_object().into_iter().flat_map(|it| it.values()) {
        needs.read_named(marketplace["installLocation"].as_str().unwrap_or_default());
    }
    needs.pass_own(&VARIABLES);
    SWITCHES.iter().for_each(|(name, value)| needs.set(name, *value));
    // With this its file of state lies in its directory too, and so is this project's alone.
    needs.set("CLAUDE_CONFIG_DIR", directory.to_string_lossy());

    let has_placeholder = needs.replace_keys(KEYS);
    take_given_settings(&mut needs, has_placeholder)?;
    take_settings(&mut needs, &directory, has_placeholder)?;
    take_state(&mut needs, &directory, has_placeholder)?;
    needs.take_servers_of_others();
    show_imports(&mut needs, &directory.join("CLAUDE.md"));
    // It also takes instructions from each directory above the project.
    let above =
        needs.agent.project.ancestors().skip(1).filter(|it| it.starts_with(&settings.folders.home));
    needs.agent.read.extend(above.map(|it| it.join("CLAUDE.md")));
    check_hooks(&needs)?;
    switch_own_sandbox_off(&mut needs)?;

    let sign_in = directory.join(".credentials.json");
    let is_signed_in = settings.get(&sign_in, &["claudeAiOauth"]).is_ok_and(|it| it.is_object());
    if !has_placeholder {
        needs.share_sign_in(&sign_in, Some("claudeAiOauth"), SIGN_IN);
    } else if is_signed_in {
        needs.note_unused_sign_in();
    }
    reach_model(&mut needs, is_signed_in && !has_placeholder);

    let history_of = |project: &Path| directory.join("projects").join(name_of_history(project));
    // What it remembers is among its instructions at every later start.
    for project in [&needs.here, &needs.agent.project] {
        let memory = history_of(project).join("memory");
        let _ = crate::files::make_directory(&memory);
        needs.agent.read.push(memory);
    }
    needs.share_history(history_of(&needs.here));
    Ok(needs.finish())
}

/// Its settings are read-only, since it would drop a hook as soon as that left the file.
fn take_settings(needs: &mut Needs, directory: &Path, has_placeholder: bool) -> Result<()> {
    let mut own = Document::open(&directory.join("settings.json"))?;
    leave_out_keys(needs, &mut own, has_placeholder);
    note_keys_of_others(needs, &own.path, has_placeholder);
    let mut layers = vec![own.get(&[]), given_settings(needs)];
    for (file, _) in needs.settings.layers_in(HOST, &[]).iter().filter(|it| it.0 != own.path) {
        layers.push(needs.settings.get(file, &[])?);
    }
    for layer in &layers {
        for (name, value) in layer["env"].as_object().into_iter().flatten() {
            needs.learn(name, &value.as_str().map_or_else(|| value.to_string(), str::to_owned));
        }
        needs.take_hooks(&layer["hooks"])?;
        for command in [
            &layer["statusLine"]["command"],
            &layer["fileSuggestion"]["command"],
            &layer["apiKeyHelper"],
        ] {
            needs.take_command(command);
        }
    }
    let left_out = keep_only(&mut own, &at(&["env"]), |name, value| {
        let value = value.as_str().unwrap_or_default();
        VARIABLES.include(name, value)
            || name == "AWS_BEARER_TOKEN_BEDROCK"
            || !keys::is_key(name, value)
    });
    if !left_out.is_empty() {
        let names = left_out.join(", ");
        needs
            .notes
            .push(format!("its settings have keys of other services, which are left out: {names}"));
    }
    // These would lead past the sandbox's own proxy, to one that it cannot reach.
    keep_only(&mut own, &at(&["env"]), |name, _| !name.to_uppercase().ends_with("_PROXY"));
    for option in ["--settings", "--mcp-config", "--plugin-dir"] {
        needs.invocation.values(&[option]).iter().for_each(|path| needs.read_named(path));
    }
    if own.original.is_some() { needs.show_copy(&own) } else { Ok(()) }
}

fn leave_out_keys(needs: &mut Needs, settings: &mut Document, has_placeholder: bool) {
    needs.take_fixed_variables(settings, &at(&["env"]));
    if has_placeholder {
        settings.remove(&at(&[KEY_HELPER]));
    }
}

/// The project's and the administrator's settings are shown as they are.
fn note_keys_of_others(needs: &mut Needs, own: &Path, has_placeholder: bool) {
    for (file, _) in needs.settings.layers_in(HOST, &projects_here()) {
        let layer = needs.settings.get(&file, &[]).unwrap_or_default();
        let mut names = layer["env"].as_object().into_iter().flat_map(|it| it.keys());
        let has_key = names.any(|name| needs.is_kept_out(name))
            || has_placeholder && layer[KEY_HELPER].is_string();
        if has_key && file != own {
            needs.notes.push(format!(
                "{} gives {HOST} a key in the place of a placeholder; take it out of that file",
                file.display()
            ));
        }
    }
}

fn take_given_settings(needs: &mut Needs, has_placeholder: bool) -> Result<()> {
    let given = given_settings(needs);
    let mut copy = given_document(needs, &given)?;
    leave_out_keys(needs, &mut copy, has_placeholder);
    if given.is_object() && copy.get(&[]) != given { give_settings(needs, &copy) } else { Ok(()) }
}

fn given_document(needs: &Needs, content: &Value) -> Result<Document> {
    let path = HOST.directory(needs.settings.folders).join("command-line-settings.json");
    Document::parse(&path, content.is_object().then(|| content.to_string().into()))
}

/// A command line is public, and the person's settings may hold keys. So they go into a file.
fn give_settings(needs: &mut Needs, settings: &Document) -> Result<()> {
    needs.agent.copies.retain(|copy| copy.path != settings.path);
    needs.show_copy(settings)?;
    needs.invocation.remove(&["--settings"]);
    needs.invocation.add(&[], &["--settings", &settings.path.to_string_lossy()]);
    Ok(())
}

/// The settings on its command line.
fn given_settings(needs: &Needs) -> Value {
    let Some(given) = needs.invocation.values(&["--settings"]).pop() else { return Value::Null };
    if let Some(copy) = needs.agent.copies.iter().find(|copy| copy.path == Path::new(&given)) {
        return Document::open(&copy.source).map(|it| it.get(&[])).unwrap_or_default();
    }
    let of_file = || needs.settings.get(&needs.here.join(&given), &[]).unwrap_or_default();
    serde_json::from_str(&given).unwrap_or_else(|_| of_file())
}

/// It rewrites this file all the time, and has every project's servers and prompts in it.
fn take_state(needs: &mut Needs, directory: &Path, has_placeholder: bool) -> Result<()> {
    let state = needs.settings.get(&HOST.main_file(needs.settings.folders), &[])?;
    let mut state = if let Value::Object(members) = state { members } else { Map::new() };
    state.remove("githubRepoPaths");
    // An install inside would be the sandbox's own.
    state.remove("installMethod");
    if has_placeholder {
        state.remove("primaryApiKey");
        let approved = &PLACEHOLDER[PLACEHOLDER.len().saturating_sub(APPROVED_LENGTH)..];
        let answers = json!({ "approved": [approved], "rejected": [] });
        state.insert("customApiKeyResponses".to_owned(), answers);
    }
    let mut lasting = Vec::from_iter(LASTING.split(' ').map(|key| at(&[key])));
    if let Some(Value::Object(projects)) = state.get_mut("projects") {
        let project = &needs.agent.project;
        let main = main_checkout(project);
        projects.retain(|path, _| {
            Path::new(path).starts_with(project)
                || project.starts_with(path)
                || main.as_deref() == Some(path.as_ref())
        });
        // A directory above passes on only that it is trusted.
        let above = projects
            .iter_mut()
            .filter(|(path, _)| project.parent().is_some_and(|it| it.starts_with(path)));
        for (_, values) in above {
            *values = json!({ "hasTrustDialogAccepted": values["hasTrustDialogAccepted"] == true });
        }
    }
    for project in projects_here() {
        lasting.push(at(&["projects", &project.to_string_lossy(), "hasTrustDialogAccepted"]));
    }
    let text = Value::Object(state).to_string();
    let mut copy = Document::parse(&directory.join(".claude.json"), Some(text.into()))?;
    needs.take_fixed_variables(&mut copy, &at(&["env"]));
    needs.take_servers(&mut copy, &at(&["mcpServers"]));
    for project in copy.keys(&at(&["projects"])) {
        needs.take_servers(&mut copy, &at(&["projects", &project, "mcpServers"]));
    }
    needs.give_copy(copy, &lasting)
}

/// Shows the files that the person's instructions bring in with `@`.
fn show_imports(needs: &mut Needs, instructions: &Path) {
    let text = read_text(instructions).ok().flatten().unwrap_or_default();
    let imports = text.split_whitespace().filter_map(|word| word.strip_prefix('@'));
    for import in imports.filter(|it| it.ends_with(".md")) {
        needs
            .agent
            .read
            .push(instructions.with_file_name("").join(needs.settings.folders.expand(import)));
    }
}

fn check_hooks(needs: &Needs) -> Result<()> {
    needs.require_hooks(HOST.required_hooks()?.obstacle(needs.settings)?)?;
    needs.require_hooks_despite(&["--bare", "--restricted", "--safe-mode"])?;
    let sources = needs.invocation.values(&["--setting-sources"]).pop();
    let switches = [
        ("--setting-sources", sources.is_some_and(|list| !list.contains("user"))),
        ("disableAllHooks", given_settings(needs)["disableAllHooks"] == true),
        ("CLAUDE_CODE_SAFE_MODE", is_on(needs.variable("CLAUDE_CODE_SAFE_MODE"))),
        ("CLAUDE_CODE_SIMPLE", is_on(needs.variable("CLAUDE_CODE_SIMPLE"))),
    ];
    needs.require_hooks(switches.iter().find(|(_, is_set)| *is_set).map(|(name, _)| Obstacle {
        cause: format!("{name} switches them off"),
        fix: format!("leave {name} out"),
    }))
}

/// Its sandbox needs mounts, which nothing in Gatepost's may make.
fn switch_own_sandbox_off(needs: &mut Needs) -> Result<()> {
    let mut given = given_settings(needs);
    let mut is_enabled = given["sandbox"]["enabled"] == true;
    for (file, _) in needs.settings.layers_in(HOST, &projects_here()) {
        if needs.settings.get(&file, &["sandbox", "enabled"])? != true {
            continue;
        }
        if HOST.system_directory().is_some_and(|system| file.starts_with(system)) {
            return Err(own_sandbox_required(HOST, &file));
        }
        is_enabled = true;
    }
    if is_enabled {
        if !given.is_object() {
            given = json!({});
        }
        given["sandbox"] = json!({ "enabled": false });
        let copy = given_document(needs, &given)?;
        give_settings(needs, &copy)?;
        needs.note_own_sandbox_is_off();
    }
    Ok(())
}

fn reach_model(needs: &mut Needs, is_signed_in: bool) {
    let value = |name: &str| needs.variable(name).map(str::to_owned);
    let uses = |cloud: &str| is_on(needs.variable(&format!("CLAUDE_CODE_USE_{cloud}")));
    let (urls, of_cloud) = if uses("BEDROCK") {
        let region = value("AWS_REGION").unwrap_or_else(|| "us-east-1".to_owned());
        let usual =
            ["bedrock", "bedrock-runtime"].map(|it| format!("https://{it}.{region}.amazonaws.com"));
        let urls = value("ANTHROPIC_BEDROCK_BASE_URL").map_or(usual.to_vec(), |url| vec![url]);
        (urls, Some("AWS_BEARER_TOKEN_BEDROCK AWS_REGION"))
    } else if uses("VERTEX") {
        let region = value("CLOUD_ML_REGION").filter(|it| it != "global").map(|it| it + "-");
        let usual = format!("https://{}aiplatform.googleapis.com", region.unwrap_or_default());
        let url = value("ANTHROPIC_VERTEX_BASE_URL").unwrap_or(usual);
        (vec![url, "https://oauth2.googleapis.com".to_owned()], Some("CLOUD_ML_REGION"))
    } else if uses("FOUNDRY") {
        let usual = value("ANTHROPIC_FOUNDRY_RESOURCE")
            .map(|it| format!("https://{it}.services.ai.azure.com"));
        (Vec::from_iter(value("ANTHROPIC_FOUNDRY_BASE_URL").or(usual)), Some(""))
    } else {
        let chosen = value("ANTHROPIC_BASE_URL");
        let sign_in =
            (is_signed_in || chosen.is_none()).then(|| "https://platform.claude.com".to_owned());
        let model = chosen.unwrap_or_else(|| "https://api.anthropic.com".to_owned());
        ([model].into_iter().chain(sign_in).collect(), None)
    };
    let has_key =
        ["AWS_BEARER_TOKEN_BEDROCK", "ANTHROPIC_FOUNDRY_API_KEY"].map(value) != [None, None];
    urls.iter().for_each(|url| needs.reach(url));
    if let Some(variables) = of_cloud {
        needs.pass(variables);
        needs.notes.extend((!has_key).then(|| CLOUD_SIGN_IN.to_owned()));
    }
}

/// Its name for the directory that has the conversations of a project.
fn name_of_history(project: &Path) -> String {
    let units = Vec::from_iter(project.to_string_lossy().encode_utf16());
    let plain =
        |unit: &u16| u8::try_from(*unit).ok().filter(u8::is_ascii_alphanumeric).unwrap_or(b'-');
    let name = String::from_iter(units.iter().take(MAX_NAME_LENGTH).map(plain).map(char::from));
    if units.len() <= MAX_NAME_LENGTH {
        return name;
    }
    let hash =
        units.iter().fold(0_i32, |hash, &unit| hash.wrapping_mul(31).wrapping_add(unit.into()));
    let rests =
        std::iter::successors(Some(hash.unsigned_abs()), |rest| (*rest >= 36).then_some(rest / 36));
    let digits = Vec::from_iter(rests.filter_map(|rest| char::from_digit(rest % 36, 36)));
    format!("{name}-{}", String::from_iter(digits.iter().rev()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_history_of_a_project_is_named_as_it_names_it() {
        assert_eq!(name_of_history("/a b/c_d.é😀".as_ref()), "-a-b-c-d----");
        let long = name_of_history(format!("/{}", "a".repeat(250)).as_ref());
        assert_eq!(long, format!("-{}-feo44x", "a".repeat(199)));
    }
}
