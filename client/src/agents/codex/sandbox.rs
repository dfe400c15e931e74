//! What it needs under `gatepost run`.

use std::path::Path;

use gatepost_proto::{MixedHistory, PLACEHOLDER, Result};
use serde_json::{Value, json};

use super::HOST;
use crate::agents::{run::*, *};
use crate::documents::{Document, at, below, files_in, texts};
use crate::keys;

const VARIABLES: OwnVariables = OwnVariables {
    named: "CODEX_ACCESS_TOKEN CODEX_API_KEY CODEX_CA_CERTIFICATE CODEX_REFRESH_TOKEN_URL_OVERRIDE \
        CODEX_REVOKE_TOKEN_URL_OVERRIDE OPENAI_BASE_URL OPENAI_ORGANIZATION OPENAI_PROJECT",
    prefixes: "CODEX_OSS_ CODEX_TUI_",
    left_out: "",
};

/// Each of these opens the models of its maker.
const KEYS: &str = "CODEX_ACCESS_TOKEN CODEX_API_KEY OPENAI_API_KEY";

const READ: &str =
    "AGENTS.md AGENTS.override.md agents hooks hooks.json packages plugins prompts rules themes";
const SIGN_IN: SignInPointers = SignInPointers {
    tokens: "/tokens/access_token /tokens/refresh_token /tokens/id_token /last_refresh",
    time: "/last_refresh",
    account: "/tokens/account_id",
};
const SWITCHED_OFF: [&[&str]; 4] = [
    &["check_for_update_on_startup"],
    &["analytics", "enabled"],
    // The servers of its account act as the person, and do not go through Gatepost.
    &["features", "apps"],
    // A server in the background would outlast the run, or serve another.
    &["features", "daemon_auto_start"],
];
/// It resumes a conversation with the permissions that it last had, which inside are all.
const KEYS_OF_SETTINGS: &str =
    "active_permission_profile approval_policy permission_profile sandbox_policy thread_settings";
const WITHOUT_SCREEN: [&str; 5] = ["app-server", "e", "exec", "plugin", "review"];
const CONFIG: [&str; 2] = ["-c", "--config"];
const SANDBOX: [&str; 2] = ["-s", "--sandbox"];
const NO_SANDBOX: &str = "danger-full-access";
const ANY_HOOK: &str = "--dangerously-bypass-hook-trust";

pub fn needs(command: &[String], settings: &Settings) -> Result<SandboxNeeds> {
    let mut needs = Needs::new(command, "CODEX_HOME", settings)?;
    let mut directory = HOST.directory(settings.folders);
    // It resolves the links in this variable, and trusts a hook by the path that it gets.
    let real = dunce::canonicalize(&directory).ok();
    if let Some(real) = real.filter(|real| *real == directory || moved("CODEX_HOME").is_some()) {
        directory = real;
        needs.set("CODEX_HOME", directory.to_string_lossy());
    }
    needs.agent.directories.push(directory.clone());
    needs.read_in(&directory, READ);
    // It writes its own skills beside the person's.
    let skills = files_in(&directory.join("skills"), "").into_iter();
    needs.agent.read.extend(skills.filter(|skill| !skill.ends_with(".system")));
    needs.read_in(&settings.folders.home, ".agents/skills .agents/plugins");
    needs.agent.read.extend(HOST.system_directory());
    // Its program runs others that its installer has put beside it.
    let package =
        needs.invocation.real_program().and_then(|it| Some(it.parent()?.parent()?.to_owned()));
    needs.agent.read.extend(package.filter(|it| it.join("codex-package.json").is_file()));
    needs.learn_from(&directory.join(".env"));
    needs.pass_own(&VARIABLES);
    // On its screen it fetches an announcement, and has no switch for that.
    if !WITHOUT_SCREEN.iter().any(|subcommand| needs.invocation.has_flag(subcommand)) {
        needs.agent.unwanted_at_start.push("raw.githubusercontent.com:443".to_owned());
    }

    let config = own_config(&needs, &directory)?;
    for file in [directory.join("config.toml")].into_iter().chain(profile_file(&needs, &directory))
    {
        take_config(&mut needs, &file, &config)?;
    }
    needs.take_servers_of_others();
    needs.take_command(&config["notify"]);
    for key in ["model_instructions_file", "model_catalog_json"] {
        needs
            .agent
            .read
            .extend(config[key].as_str().map(|it| directory.join(settings.folders.expand(it))));
    }
    take_hooks(&mut needs, &directory, &config)?;
    switch_own_sandbox_off(&mut needs, &config)?;
    reach_model(&mut needs, &directory, &config)?;
    needs.agent.mixed_history.push(MixedHistory {
        path: directory.join("sessions"),
        directory_at: "/payload/cwd".to_owned(),
        keys_of_settings: KEYS_OF_SETTINGS.split(' ').map(str::to_owned).collect(),
        keys_of_directories: ["cwd", "runtime_workspace_roots"].map(str::to_owned).into(),
        empty_line: json!({ "type": "event_msg", "payload": { "type": "token_count" } }),
    });
    Ok(needs.finish())
}

fn profile_file(needs: &Needs, directory: &Path) -> Option<std::path::PathBuf> {
    let name = needs.invocation.values(&["-p", "--profile"]).pop()?;
    Some(directory.join(format!("{name}.config.toml"))).filter(|file| file.exists())
}

/// Its settings from all but the project's files, merged as it merges them.
fn own_config(needs: &Needs, directory: &Path) -> Result<Value> {
    let system = HOST.system_directory().map(|it| it.join("config.toml"));
    let mut config = json!({});
    for file in [system, Some(directory.join("config.toml")), profile_file(needs, directory)] {
        if let Some(file) = file.filter(|file| file.exists()) {
            merge(&mut config, needs.settings.get(&file, &[])?);
        }
    }
    let switched_off = needs.invocation.values(&["--disable"]).into_iter();
    let switched_off = switched_off.map(|name| format!("features.{name}=false"));
    for setting in needs.invocation.values(&CONFIG).into_iter().chain(switched_off) {
        merge(&mut config, as_table(&setting));
    }
    Ok(config)
}

/// A setting of the command line. A value that is not TOML is a text.
fn as_table(setting: &str) -> Value {
    let Some((keys, text)) = setting.split_once('=') else { return json!({}) };
    let parsed = Document::parse("a.toml".as_ref(), Some(format!("a = {text}").into()));
    let value = parsed.map_or_else(|_| text.trim().into(), |it| it.get(&at(&["a"])));
    keys.trim().rsplit('.').fold(value, |value, key| json!({ key: value }))
}

fn merge(config: &mut Value, over: Value) {
    match (config, over) {
        (Value::Object(own), Value::Object(over)) => {
            for (key, value) in over {
                merge(own.entry(key).or_insert(Value::Null), value);
            }
        }
        (_, Value::Null) => {}
        (own, over) => *own = over,
    }
}

fn take_config(needs: &mut Needs, file: &Path, config: &Value) -> Result<()> {
    let mut copy = Document::open(file)?;
    replace_providers_keys(needs, &mut copy, config)?;
    let here = needs.here.clone();
    let main = main_checkout(&needs.agent.project);
    keep_only(&mut copy, &at(&["projects"]), |path, _| {
        here.starts_with(path)
            || Path::new(path).starts_with(&needs.agent.project)
            || main.as_deref() == Some(path.as_ref())
    });
    let for_commands = at(&["shell_environment_policy", "set"]);
    keep_only(&mut copy, &for_commands, |name, value| {
        !keys::is_key(name, value.as_str().unwrap_or_default())
    });
    needs.take_fixed_variables(&mut copy, &for_commands);
    // Its settings may keep every variable with a name such as these from its commands.
    for name in needs.placeholders() {
        copy.set(&below(&for_commands, name), &PLACEHOLDER.into())?;
    }
    needs.take_servers(&mut copy, &at(&["mcp_servers"]));
    for keys in SWITCHED_OFF {
        copy.set(&at(keys), &false.into())?;
    }
    // It would fetch its catalogue of plugins at each start.
    if config["plugins"].as_object().is_none_or(|plugins| plugins.is_empty()) {
        copy.set(&at(&["features", "plugins"]), &false.into())?;
    }
    copy.set(&at(&["cli_auth_credentials_store"]), &"file".into())?;
    // These lead to places outside.
    ["log_dir", "otel", "sqlite_home"].iter().for_each(|key| copy.remove(&at(&[key])));
    needs.give_copy(copy, &[at(&["projects"]), at(&["notice"]), at(&["tui"])])
}

fn replace_providers_keys(needs: &mut Needs, copy: &mut Document, config: &Value) -> Result<()> {
    for (name, provider) in config["model_providers"].as_object().into_iter().flatten() {
        let text = |key: &str| provider[key].as_str().unwrap_or_default();
        let token = at(&["model_providers", name, "experimental_bearer_token"]);
        let is_replaced = needs.replace_keys(text("env_key"))
            || text("env_key").is_empty() && needs.replace_keys_at(text("base_url"), "");
        if is_replaced && copy.get(&token).is_string() {
            copy.set(&token, &PLACEHOLDER.into())?;
        }
    }
    Ok(())
}

fn take_hooks(needs: &mut Needs, directory: &Path, config: &Value) -> Result<()> {
    let mut has_others =
        needs.take_hooks(&needs.settings.get(&directory.join("hooks.json"), &["hooks"])?)?;
    has_others |= needs.take_hooks(&config["hooks"])?;
    has_others |= config["plugins"].as_object().is_some_and(|plugins| !plugins.is_empty());
    for project in projects_at(&needs.here) {
        let in_config = needs.settings.get(&project.join(".codex/config.toml"), &["hooks"]);
        has_others |=
            project.join(".codex/hooks.json").exists() || !in_config.is_ok_and(|it| it.is_null());
    }
    needs.require_hooks_despite(&["--ignore-user-config"])?;
    needs.require_hooks(Obstacle::of_switch(
        HOST,
        &["features", "hooks"],
        false,
        needs.settings,
    )?)?;
    needs.require_hooks((config["features"]["hooks"] == false).then(|| Obstacle {
        cause: "the command switches them off".to_owned(),
        fix: "leave that option out".to_owned(),
    }))?;
    let distrust = HOST.required_hooks()?.obstacle(needs.settings)?;
    let mut states = config["hooks"]["state"].as_object().into_iter().flat_map(|it| it.values());
    let is_any_off = states.any(|state| state["enabled"] == false);
    match distrust {
        Some(_) if needs.has_hooks && !is_any_off && needs.invocation.has_flag(ANY_HOOK) => {}
        // It has no way to trust only some hooks for one start.
        Some(_) if needs.has_hooks && !is_any_off && !has_others => {
            needs.invocation.add(&[], &[ANY_HOOK])
        }
        distrust => needs.require_hooks(distrust)?,
    }
    Ok(())
}

/// Its sandbox needs mounts, which nothing in Gatepost's may make.
fn switch_own_sandbox_off(needs: &mut Needs, config: &Value) -> Result<()> {
    let invocation = &mut needs.invocation;
    if invocation.has_flag("--dangerously-bypass-approvals-and-sandbox")
        || invocation.has_flag("--yolo")
    {
        return Ok(());
    }
    let of_settings =
        || ["default_permissions", "sandbox_mode"].iter().find_map(|key| config[key].as_str());
    let chosen = invocation.values(&SANDBOX).pop().or_else(|| of_settings().map(str::to_owned));
    let chosen = chosen.as_deref().map(|mode| mode.trim_start_matches(':'));
    if let Some(mode) =
        chosen.filter(|it| !["workspace", "workspace-write", NO_SANDBOX].contains(it))
    {
        let cause =
            format!("you chose {mode} for its own sandbox, which cannot start inside Gatepost's");
        let fix = "give it --sandbox workspace-write, and add --read . to gatepost run if it must not write";
        return Err(refusal(HOST, cause, fix));
    }
    let required = HOST.system_directory().unwrap_or_default().join("requirements.toml");
    let allowed = needs.settings.get(&required, &["allowed_sandbox_modes"])?;
    if allowed.is_array() && !texts(&allowed).iter().any(|mode| mode == NO_SANDBOX) {
        return Err(own_sandbox_required(HOST, &required));
    }
    invocation.remove(&SANDBOX);
    // This flag chooses its sandbox too, and without that there is nothing to approve.
    invocation.remove_flags(&["--approve-for-me"]);
    // In some versions, such an option after a subcommand hides all that stand before it.
    invocation.add(&CONFIG, &["-c", &format!("sandbox_mode=\"{NO_SANDBOX}\"")]);
    if config["default_permissions"].is_string() {
        invocation.add(&CONFIG, &["-c", &format!("default_permissions=\":{NO_SANDBOX}\"")]);
    }
    if chosen != Some(NO_SANDBOX) {
        needs.notes.push(format!(
            "the sandbox of {HOST} cannot start inside Gatepost's, so it is off, and its commands \
             write the workspace without asking"
        ));
    }
    Ok(())
}

fn reach_model(needs: &mut Needs, directory: &Path, config: &Value) -> Result<()> {
    let is_local = needs.invocation.has_flag("--oss");
    let local = needs.invocation.values(&["--local-provider"]).pop();
    let name = match is_local {
        true => local.as_deref().or(config["oss_provider"].as_str()).unwrap_or("ollama"),
        false => config["model_provider"].as_str().unwrap_or("openai"),
    };
    let provider = &config["model_providers"][name];
    let of_headers =
        provider["env_http_headers"].as_object().into_iter().flat_map(|it| it.values());
    for variable in of_headers.chain([&provider["env_key"]]).filter_map(Value::as_str) {
        needs.pass(variable);
    }
    needs.take_command(&provider["auth"]["command"]);
    let mut url = provider["base_url"].as_str().map(str::to_owned);
    if let Some((_, usual)) =
        [("ollama", "11434"), ("lmstudio", "1234")].iter().find(|it| it.0 == name)
    {
        let port = needs.variable("CODEX_OSS_PORT").unwrap_or(usual);
        let chosen = needs.variable("CODEX_OSS_BASE_URL").map(str::to_owned);
        url = url.or(chosen).or(Some(format!("http://localhost:{port}")));
    }
    if name == "openai" || provider["requires_openai_auth"] == true {
        let chosen = config["openai_base_url"].as_str().or(needs.variable("OPENAI_BASE_URL"));
        url = url.or(chosen.filter(|_| name == "openai").map(str::to_owned));
        take_sign_in(needs, &directory.join("auth.json"), config, url.is_none())?;
    }
    url.iter().for_each(|url| needs.reach(url));
    Ok(())
}

fn take_sign_in(
    needs: &mut Needs,
    file: &Path,
    config: &Value,
    has_usual_host: bool,
) -> Result<()> {
    let has_account = needs.settings.get(file, &["tokens"]).is_ok_and(|it| it.is_object());
    if has_usual_host {
        needs.reach("https://api.openai.com");
    }
    if needs.replace_keys(KEYS) {
        if has_account {
            needs.note_unused_sign_in();
        }
        // On its screen it takes a key from no variable.
        let sign_in = json!({ "auth_mode": "apikey", "OPENAI_API_KEY": PLACEHOLDER });
        return needs.show_copy(&Document::parse(file, Some(sign_in.to_string().into()))?);
    }
    needs.pass("OPENAI_API_KEY");
    let has_key =
        ["CODEX_API_KEY", "CODEX_ACCESS_TOKEN"].iter().any(|it| needs.variable(it).is_some());
    let store = config["cli_auth_credentials_store"].as_str();
    if !has_key && (store == Some("keyring") || store == Some("auto") && !file.exists()) {
        let fix =
            "set cli_auth_credentials_store = \"file\" in its config.toml, and run codex login";
        return Err(refusal(
            HOST,
            "its sign-in is in your keyring, which the sandbox cannot reach",
            fix,
        ));
    }
    needs.share_sign_in(file, None, SIGN_IN);
    if has_account || has_usual_host && !file.exists() {
        let refresh =
            needs.variable("CODEX_REFRESH_TOKEN_URL_OVERRIDE").unwrap_or("https://auth.openai.com");
        needs.reach(&String::from(refresh));
        needs.reach(config["chatgpt_base_url"].as_str().unwrap_or("https://chatgpt.com"));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn settings_of_the_command_line_merge_into_tables() {
        let mut config = json!({ "a": { "kept": 1 } });
        for setting in [r#"a.b={c="d"}"#, "a.b.url=http://e", "f=false", "nothing"] {
            merge(&mut config, as_table(setting));
        }
        let expected =
            json!({ "a": { "kept": 1, "b": { "c": "d", "url": "http://e" } }, "f": false });
        assert_eq!(config, expected);
    }
}
