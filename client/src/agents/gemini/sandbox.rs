//! What it needs under `gatepost run`.

use std::{
    fs,
    path::{Path, PathBuf},
};

use gatepost_proto::Result;
use serde_json::json;

use super::{HOST, trust_file};
use crate::agents::{run::*, *};
use crate::documents::{Document, at, files_in, read_text, texts};
use crate::files;

const VARIABLES: OwnVariables = OwnVariables {
    named: "CODE_ASSIST_API_VERSION CODE_ASSIST_ENDPOINT GEMINI_API_KEY GEMINI_API_KEY_AUTH_MECHANISM \
        GEMINI_CLI_CUSTOM_HEADERS GOOGLE_CLOUD_LOCATION GOOGLE_CLOUD_PROJECT GOOGLE_CLOUD_PROJECT_ID \
        GOOGLE_GEMINI_BASE_URL GOOGLE_VERTEX_BASE_URL",
    prefixes: "GEMINI_ GOOGLE_GENAI_",
    left_out: "GEMINI_CLI_IDE_ GEMINI_CLI_TRUSTED_FOLDERS_PATH GEMINI_SANDBOX GEMINI_TELEMETRY_",
};
const MOVING: &str = "GEMINI_CLI_HOME GEMINI_CLI_SYSTEM_DEFAULTS_PATH GEMINI_CLI_SYSTEM_SETTINGS_PATH \
    GEMINI_CLI_TRUSTED_FOLDERS_PATH";

const READ: &str = "GEMINI.md acknowledgments agents commands extension_integrity.json extensions \
    google_accounts.json hooks keybindings.json mcp-server-enablement.json policies skills system.md tmp/bin";
const SIGN_IN: SignInPointers = SignInPointers {
    tokens: "/access_token /refresh_token /id_token /expiry_date",
    time: "/expiry_date",
    account: "",
};
/// The kind of sign-in that is a key of the Gemini API.
const BY_KEY: &str = "gemini-api-key";
const SWITCHED_OFF: [&[&str]; 5] = [
    &["general", "enableAutoUpdate"],
    &["general", "enableAutoUpdateNotification"],
    &["ide", "enabled"],
    &["privacy", "usageStatisticsEnabled"],
    &["telemetry", "enabled"],
];
const OWN_SANDBOX: [&[&str]; 2] = [&["tools", "sandbox"], &["security", "toolSandboxing"]];
/// The file by which it knows whose a directory of history is.
const OWNER_FILE: &str = ".project_root";
const MAX_SAME_NAMES: usize = 1000;

pub fn needs(command: &[String], settings: &Settings) -> Result<SandboxNeeds> {
    let mut needs = Needs::new(command, MOVING, settings)?;
    let directory = HOST.directory(settings.folders);
    needs.agent.directories.push(directory.clone());
    needs.read_in(&directory, READ);
    needs.agent.read.push(directory.with_file_name(".agents").join("skills"));
    needs.agent.read.extend(HOST.system_directory());
    needs.agent.hides_git_settings = true;
    let of_variables = [directory.join(".env"), directory.with_file_name(".env")];
    if let Some(file) = of_variables.iter().find(|file| file.is_file()) {
        needs.learn_from(file);
    }
    needs.pass_own(&VARIABLES);

    let mut own = Document::open(&directory.join("settings.json"))?;
    let mut sign_in = None;
    for (file, _) in settings.layers_in(HOST, &[]) {
        let layer = settings.get(&file, &[])?;
        needs.take_hooks(&layer["hooks"])?;
        sign_in = sign_in.or(layer["security"]["auth"]["selectedType"].as_str().map(str::to_owned));
        needs.agent.read.extend((file != own.path).then_some(file));
        needs
            .agent
            .read
            .extend(texts(&layer["context"]["fileName"]).iter().map(|it| directory.join(it)));
    }
    let sign_in = with_placeholder(&mut needs, &mut own, sign_in)?;
    needs.require_hooks(HOST.required_hooks()?.obstacle(settings)?)?;
    needs.take_servers(&mut own, &at(&["mcpServers"]));
    needs.take_servers_of_others();
    switch_own_sandbox_off(&mut needs, &mut own)?;
    for keys in SWITCHED_OFF {
        own.set(&at(keys), &false.into())?;
    }
    match own.original {
        Some(_) => needs.show_copy(&own)?,
        None => needs.give_copy(own, &[at(&["security", "auth"]), at(&["ui"])])?,
    }

    take_trust(&mut needs, &directory)?;
    reach_model(&mut needs, &directory, sign_in.as_deref())?;
    share_history(&mut needs, &directory)?;
    Ok(needs.finish())
}

/// The kind of sign-in that it uses inside. A placeholder takes the place of a Google account.
fn with_placeholder(
    needs: &mut Needs,
    own: &mut Document,
    chosen: Option<String>,
) -> Result<Option<String>> {
    let is_vertex = match chosen.as_deref() {
        Some(kind) => kind == "vertex-ai",
        None => is_on(needs.variable("GOOGLE_GENAI_USE_VERTEXAI")),
    };
    let key = if is_vertex { "GOOGLE_API_KEY" } else { "GEMINI_API_KEY" };
    if !needs.is_placeholder(key) {
        return Ok(chosen);
    }
    needs.replace_keys("GEMINI_API_KEY GOOGLE_API_KEY GOOGLE_GENAI_USE_GCA");
    if is_vertex || chosen.as_deref() == Some("gateway") {
        return Ok(chosen);
    }
    if chosen.as_deref() == Some("oauth-personal") {
        needs.note_unused_sign_in();
    }
    own.set(&at(&["security", "auth", "selectedType"]), &BY_KEY.into())?;
    Ok(Some(BY_KEY.to_owned()))
}

fn take_trust(needs: &mut Needs, directory: &Path) -> Result<()> {
    let mut trust = Document::open(&trust_file(needs.settings.folders))?;
    keep_only(&mut trust, &[], |folder, level| {
        let folder = Path::new(folder).ancestors().nth(usize::from(*level == "TRUST_PARENT"));
        folder.is_some_and(|it| needs.here.starts_with(it) || it.starts_with(&needs.agent.project))
    });
    let text = trust.get(&[]).as_object().map_or(json!({}), |it| json!(it)).to_string();
    let path = directory.join("trustedFolders.json");
    needs.set("GEMINI_CLI_TRUSTED_FOLDERS_PATH", path.to_string_lossy());
    needs.give_copy(Document::parse(&path, Some(text.into()))?, &[Vec::new()])
}

/// Its sandboxes need a container engine or mounts, and Gatepost's allows neither.
fn switch_own_sandbox_off(needs: &mut Needs, own: &mut Document) -> Result<()> {
    let is_chosen = |value: &str| !["0", "false"].contains(&value);
    let mut is_enabled = needs.variable("GEMINI_SANDBOX").is_some_and(is_chosen)
        || ["-s", "--sandbox"].iter().any(|flag| needs.invocation.has_flag(flag));
    needs.invocation.remove_flags(&["-s", "--sandbox"]);
    // This outranks its settings.
    needs.set("GEMINI_SANDBOX", "false");
    for (file, _) in needs.settings.layers_in(HOST, &projects_here()) {
        for keys in OWN_SANDBOX {
            let value = needs.settings.get(&file, keys)?;
            if value.is_null() || value == false || value["enabled"] == false {
                continue;
            }
            is_enabled = true;
            if file == own.path {
                own.remove(&at(keys));
            } else if keys.contains(&"toolSandboxing") || !file.starts_with(&needs.agent.project) {
                return Err(own_sandbox_required(HOST, &file));
            }
        }
    }
    if is_enabled {
        needs.note_own_sandbox_is_off();
    }
    Ok(())
}

fn reach_model(needs: &mut Needs, directory: &Path, sign_in: Option<&str>) -> Result<()> {
    let value = |name: &str| needs.variable(name).map(str::to_owned);
    let of_variables =
        [("GOOGLE_GENAI_USE_GCA", "oauth-personal"), ("GOOGLE_GENAI_USE_VERTEXAI", "vertex-ai")];
    let of_variables =
        of_variables.iter().find(|(name, _)| is_on(needs.variable(name))).map(|it| it.1);
    let has_key = value("GEMINI_API_KEY").is_some();
    let in_keyring = |fix: &str| {
        Err(refusal(HOST, "its sign-in is in your keyring, which the sandbox cannot reach", fix))
    };
    match sign_in.or(of_variables) {
        Some("vertex-ai") => {
            let region =
                value("GOOGLE_CLOUD_LOCATION").filter(|it| it != "global").map(|it| it + "-");
            let usual = format!("https://{}aiplatform.googleapis.com", region.unwrap_or_default());
            let url = value("GOOGLE_VERTEX_BASE_URL").unwrap_or(usual);
            needs.notes.extend(value("GOOGLE_API_KEY").is_none().then(|| CLOUD_SIGN_IN.to_owned()));
            needs.reach(&url);
            needs.pass("GOOGLE_API_KEY");
        }
        Some("oauth-personal") | None
            if sign_in.is_some() || of_variables.is_some() || !has_key =>
        {
            if is_on(needs.variable("GEMINI_FORCE_ENCRYPTED_FILE_STORAGE")) {
                return in_keyring(
                    "unset GEMINI_FORCE_ENCRYPTED_FILE_STORAGE, start gemini, and sign in again",
                );
            }
            let url = value("CODE_ASSIST_ENDPOINT");
            needs.reach(url.as_deref().unwrap_or("https://cloudcode-pa.googleapis.com"));
            needs.reach("https://oauth2.googleapis.com");
            needs.share_sign_in(&directory.join("oauth_creds.json"), None, SIGN_IN);
            // No browser can be opened from inside.
            needs.set("NO_BROWSER", "true");
        }
        kind => {
            let url = value("GOOGLE_GEMINI_BASE_URL");
            let has_key =
                has_key || value("GOOGLE_API_KEY").is_some() || has_key_in_project(&needs.here);
            if kind == Some(BY_KEY) && !has_key {
                return in_keyring("set GEMINI_API_KEY, or put it into ~/.gemini/.env");
            }
            needs.reach(url.as_deref().unwrap_or("https://generativelanguage.googleapis.com"));
            if needs.variable("GEMINI_API_KEY").is_none() {
                needs.pass("GOOGLE_API_KEY");
            }
        }
    }
    Ok(())
}

fn has_key_in_project(here: &Path) -> bool {
    let files =
        projects_at(here).into_iter().flat_map(|it| [it.join(".env"), it.join(".gemini/.env")]);
    files.filter(|file| file.is_file()).any(|file| {
        read_text(&file).ok().flatten().is_some_and(|text| text.contains("GEMINI_API_KEY"))
    })
}

fn share_history(needs: &mut Needs, directory: &Path) -> Result<()> {
    let here = needs.here.to_string_lossy().into_owned();
    let list = directory.join("projects.json");
    let taken = needs.settings.get(&list, &["projects"]).unwrap_or_default();
    let taken = Vec::from_iter(taken.as_object().into_iter().flatten().filter(|it| *it.0 != here));
    let is_taken = |name: &str| taken.iter().any(|(_, other)| *other == name);
    let Some(own) = directory_of_project(&directory.join("tmp"), &here, is_taken) else {
        needs.notes.push(
            "this conversation cannot be resumed outside, since its directory of \
            history cannot be made"
                .to_owned(),
        );
        return Ok(());
    };
    let name = own.file_name().unwrap_or_default().to_string_lossy();
    let text = json!({ "projects": { &here: name } }).to_string();
    needs.give_copy(Document::parse(&list, Some(text.into()))?, &[])?;
    needs.agent.read.push(own.join("memory"));
    needs.share_history(own.join("chats"));
    Ok(())
}

/// The directory that it has for a project. If it has none, one is claimed as it would claim it.
fn directory_of_project(
    top: &Path,
    project: &str,
    is_taken: impl Fn(&str) -> bool,
) -> Option<PathBuf> {
    let is_own =
        |it: &PathBuf| fs::read_to_string(it.join(OWNER_FILE)).is_ok_and(|it| it.trim() == project);
    if let Some(own) = files_in(top, "").into_iter().find(is_own) {
        return Some(own);
    }
    let last = Path::new(project).file_name()?.to_string_lossy().to_lowercase();
    let words = last.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    let name = Some(Vec::from_iter(words).join("-")).filter(|it| !it.is_empty());
    let name = name.unwrap_or_else(|| "project".to_owned());
    let names =
        [name.clone()].into_iter().chain((1..MAX_SAME_NAMES).map(|it| format!("{name}-{it}")));
    let mut free = names.filter(|it| !is_taken(it) && it != "bin").map(|it| top.join(it));
    let own = free.find(|it| !it.join(OWNER_FILE).exists())?;
    files::replace(&own.join(OWNER_FILE), project.as_bytes()).ok().map(|()| own)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn two_projects_of_one_name_get_a_directory_each_and_keep_it() {
        let top = tempfile::tempdir().unwrap();
        let of =
            |project| directory_of_project(top.path(), project, |name| name == "my-app-1").unwrap();
        let found = ["/a/My App", "/b/my_app", "/a/My App"].map(of);
        assert_eq!(found, ["my-app", "my-app-2", "my-app"].map(|it| top.path().join(it)));
    }
}
