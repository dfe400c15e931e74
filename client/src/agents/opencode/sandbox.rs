//! What it needs under `gatepost run`.

use std::{fs, io::Write, path::Path};

use gatepost_proto::Result;
use serde_json::Value;

use super::{HOST, providers};
use crate::agents::{run::*, *};
use crate::documents::{Document, at, files_in, read_text, texts};

const VARIABLES: OwnVariables = OwnVariables {
    named: "OPENCODE_AUTH_CONTENT OPENCODE_CONFIG_CONTENT OPENCODE_SERVER_PASSWORD",
    prefixes: "OPENCODE_",
    left_out: "OPENCODE_DB OPENCODE_EDITOR_ OPENCODE_PID OPENCODE_PTY_ OPENCODE_SESSION_ OPENCODE_SSH_",
};
const GIVEN_SETTINGS: &str = "OPENCODE_CONFIG_CONTENT";
const MOVING: &str = "OPENCODE_CONFIG OPENCODE_CONFIG_DIR XDG_CONFIG_HOME XDG_DATA_HOME";
const SWITCHES: [&str; 3] = [
    "OPENCODE_DISABLE_AUTOUPDATE",
    "OPENCODE_DISABLE_LSP_DOWNLOAD",
    "OPENCODE_DISABLE_MODELS_FETCH",
];

const READ: &str = "AGENTS.md agent agents cli.json command commands mode modes node_modules plugin \
    plugins skill skills themes tool tools tui.json tui.jsonc";
/// It takes instructions and skills from these files of other agents too.
const READ_IN_HOME: &str = ".agents/skills .claude/CLAUDE.md .claude/skills";
/// Each is a mount.
const MAX_PACKAGES: usize = 64;

pub fn needs(command: &[String], settings: &Settings) -> Result<SandboxNeeds> {
    let mut needs = Needs::new(command, MOVING, settings)?;
    let folders = settings.folders;
    let data = folders.in_home(".local/share", "XDG_DATA_HOME").join("opencode");
    let cache = folders.in_home(".cache", "XDG_CACHE_HOME").join("opencode");
    let state = folders.in_home(".local/state", "XDG_STATE_HOME").join("opencode");
    needs.pass("XDG_CACHE_HOME XDG_STATE_HOME");
    // Other programs inside go by these variables too, and must be able to write there.
    let moved_tops =
        ["XDG_CACHE_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME"].map(moved);
    needs
        .agent
        .directories
        .extend(moved_tops.into_iter().flatten().filter(|it| !it.starts_with(&folders.home)));
    needs.agent.directories.extend([data.clone(), state.clone()]);
    needs.pass_own(&VARIABLES);
    SWITCHES.iter().for_each(|name| needs.set(name, "1"));

    let further = [
        Some(folders.home.join(".opencode")).filter(|it| it.is_dir()),
        moved("OPENCODE_CONFIG_DIR"),
    ];
    for directory in [HOST.directory(folders)].into_iter().chain(further.into_iter().flatten()) {
        needs.read_in(&directory, READ);
        needs.read_in(&directory, "bin");
        // At each start it would ask the registry for the package that plugins are written with.
        let offline = Some(b"offline=true\n".to_vec());
        needs.show_copy(&Document::plain(&directory.join(".npmrc"), offline)?)?;
        needs.agent.directories.push(directory);
    }
    needs.read_in(&folders.home, READ_IN_HOME);
    needs.agent.read.push("/etc/opencode".into());
    needs.read_in(&cache, "models.json");
    for kind in ["bin", "packages"] {
        needs.agent.read.extend(files_in(&cache.join(kind), "").into_iter().take(MAX_PACKAGES));
    }
    if let Ok(recent) = Document::open(&state.join("model.json"))
        && recent.original.is_some()
    {
        needs.give_copy(recent, &[])?;
    }

    projects_at(&needs.here).iter().for_each(|it| add_ignore_file(&it.join(".opencode")));
    let layers = take_settings(&mut needs)?;
    needs.take_servers_of_others();
    take_plugin(&mut needs, &HOST.directory(folders).join("plugins").join("gatepost.js"))?;
    let sign_ins = data.join("auth.json");
    // It would move a copy of this file into its private database, and spend the person's refresh token there.
    let shared = Some(&*sign_ins).filter(|_| !is_second_version(&needs, &state));
    providers::take(&mut needs, &layers, shared, &cache.join("models.json"));
    if shared.is_none() && needs.agent.replaced_keys.is_empty() {
        needs.notes.push(
            "OpenCode 2 has your sign-ins in a database that stays outside; set the variable with \
             your key, or sign in inside"
                .to_owned(),
        );
    }
    Ok(needs.finish())
}

/// It writes this file into a project's directory of settings, and stops if that is read-only.
/// The file names itself, so git does not show it.
fn add_ignore_file(directory: &Path) {
    let names = "node_modules\npackage.json\npackage-lock.json\nbun.lock\n.gitignore\n";
    if !directory.is_symlink() {
        // It fails where there is no such directory, or where the file exists.
        let _ = fs::File::create_new(directory.join(".gitignore"))
            .and_then(|mut it| it.write_all(names.as_bytes()));
    }
}

/// Gives it the person's own settings, and says what they are.
fn take_settings(needs: &mut Needs) -> Result<Vec<Value>> {
    let files = HOST.user_files(needs.settings.folders);
    let copies = files.iter().filter(|file| file.exists()).map(|file| Document::open(file));
    let mut copies = copies.collect::<Result<Vec<_>>>()?;
    let given = needs.variable(GIVEN_SETTINGS).map(|text| text.as_bytes().to_vec());
    let mut given = Document::parse("given.json".as_ref(), given).ok();
    let originals = Vec::from_iter(copies.iter().chain(&given).map(|it| it.get(&[])));
    for document in copies.iter_mut().chain(&mut given) {
        providers::replace_keys_in(needs, &originals, document)?;
    }
    let mut layers = Vec::new();
    for mut copy in copies {
        let file = copy.path.clone();
        needs.take_servers(&mut copy, &at(&["mcp"]));
        needs.take_servers(&mut copy, &at(&["mcp", "servers"]));
        // It does not start if a file that its settings name is missing.
        for path in providers::references(&copy.get(&[]).to_string(), "file") {
            needs
                .agent
                .read
                .push(file.with_file_name("").join(needs.settings.folders.expand(path)));
        }
        needs.show_copy(&copy)?;
        layers.push(copy.get(&[]));
    }
    if let Some(given) = given {
        if originals.last() != Some(&given.get(&[])) {
            needs.replace_variable(GIVEN_SETTINGS, given.text());
        }
        layers.push(given.get(&[]));
    }
    for layer in &layers {
        let of_models =
            ["model", "small_model", "provider", "providers"].map(|key| layer[key].to_string());
        needs.pass(&providers::references(&of_models.concat(), "env").join(" "));
        for path in ["instructions", "plugin", "plugins"].iter().flat_map(|key| texts(&layer[key]))
        {
            needs.read_named(path.trim_start_matches("file://"));
        }
    }
    Ok(layers)
}

fn take_plugin(needs: &mut Needs, file: &Path) -> Result<()> {
    let text = read_text(file)?.unwrap_or_default();
    let line = text.lines().find_map(|line| line.strip_prefix("const settings = "));
    let filled_in =
        line.and_then(|it| serde_json::from_str::<Value>(it.trim_end_matches(';')).ok());
    if let Some(program) = filled_in.as_ref().and_then(|it| it["program"].as_str()) {
        needs.has_hooks = true;
        needs.take_gatepost(program)?;
    }
    needs.require_hooks_despite(&["--pure"])?;
    needs.require_hooks(is_on(needs.variable("OPENCODE_PURE")).then(|| Obstacle {
        cause: "OPENCODE_PURE switches them off".to_owned(),
        fix: "unset OPENCODE_PURE".to_owned(),
    }))
}

/// Its installer's program has no version in its path, but only the second runs a service.
fn is_second_version(needs: &Needs, state: &Path) -> bool {
    let word = needs.invocation.program();
    let real = needs.invocation.real_program();
    let path = real.map_or_else(|| word.to_owned(), |it| it.display().to_string());
    let is_first = ["opencode-ai", "opencode-linux"].iter().any(|it| path.contains(it));
    path.contains("@opencode/cli")
        || !is_first && (word.ends_with("opencode2") || state.join("service.json").exists())
}
