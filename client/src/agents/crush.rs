//! Crush.

use std::path::PathBuf;

use gatepost_proto::Result;

use super::*;
use crate::documents::read_text;

pub const HOST: Host = Host(&Crush);

static FACTS: Facts = Facts {
    name: "crush",
    directory: |folders| moved("CRUSH_GLOBAL_CONFIG").unwrap_or(folders.dot_config().join("crush")),
    files: &["crush.json"],
    other_files,
    project_files: &["crush.json", ".crush.json"],
    project_settings: &[".crush/crush.json"],
    system_directory: Some(["/etc/crush", "/etc/crush", r"C:\ProgramData\crush"]),
    system_settings: &["crush.json"],
    table: "mcp",
    merges_entries: true,
    form: Form::Typed("stdio"),
    own_keys: &["oauth_token"],
    cwd_key: None,
    syntax: Syntax::FullShell,
    timeout: Timeout::StartSeconds,
    around_name: ["mcp_", "_"],
    tool_lists: &[
        Meaning::Refused.in_entry(&["disabled_tools"]),
        Meaning::Refused.in_settings(&["options", "disabled_tools"]),
        Meaning::Allowed.in_settings(&["permissions", "allowed_tools"]),
        Meaning::OnlyIfAny.in_entry(&["enabled_tools"]),
    ],
    handover: Handover::Each,
    prefers_first_file: true,
    shell_variable: Some("CRUSH"),
    ..USUAL
};

struct Crush;

impl Conventions for Crush {
    fn facts(&self) -> &'static Facts {
        &FACTS
    }

    fn servers_out_of_reach(&self, settings: &Settings) -> Result<Vec<Outside>> {
        let mut found = Vec::new();
        for file in scripts(&projects_here(), settings.folders) {
            let names = added_servers(&read_text(&file)?.unwrap_or_default());
            found.extend(names.into_iter().map(|name| Outside { name, file: file.clone() }));
        }
        Ok(found)
    }

    /// A script can change any entry, and only Crush can tell how.
    fn barrier(&self, listed: &Listed, settings: &Settings) -> Result<Option<Barrier>> {
        let projects = listed.project.map_or(&[][..], std::slice::from_ref);
        for script in scripts(projects, settings.folders) {
            let text = read_text(&script)?.unwrap_or_default();
            if words(&text).contains(&listed.name) {
                let script = settings.folders.shown(&script);
                return Ok(Some(Barrier::ByTarget(format!("the script {script} may change it"))));
            }
        }
        Ok(None)
    }
}

/// Crush merges the file that it writes itself over the person's.
fn other_files(folders: &Folders) -> Vec<PathBuf> {
    let usual =
        if cfg!(windows) { folders.local.clone() } else { folders.home.join(".local/share") };
    let data = moved("CRUSH_GLOBAL_DATA")
        .unwrap_or_else(|| moved("XDG_DATA_HOME").unwrap_or(usual).join("crush"));
    vec![data.join("crush.json")]
}

fn scripts(projects: &[PathBuf], folders: &Folders) -> Vec<PathBuf> {
    let shared = projects.iter().flat_map(|it| [it.join("crushrc"), it.join(".crushrc")]);
    [HOST.directory(folders).join("crushrc")].into_iter().chain(shared).collect()
}

fn words(script: &str) -> Vec<&str> {
    let code = script.lines().filter(|line| !line.trim_start().starts_with('#'));
    let words = code.flat_map(|line| line.split([' ', '\t', '"', '\'', ';', '\\']));
    words.filter(|word| !word.is_empty()).collect()
}

/// The name in each `mcp add NAME` of a script.
fn added_servers(script: &str) -> Vec<String> {
    let words = words(script);
    let commands = words.windows(3).filter(|words| words[..2] == ["mcp", "add"]);
    commands.map(|words| words[2].to_owned()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_script_names_its_servers_however_it_is_laid_out() {
        let script = "# mcp add old\r\nif true; then mcp  add \\\n 'db' --command x; fi\r\nlsp add go\nmcp add web\r\n";
        assert_eq!(added_servers(script), ["db", "web"]);
    }
}
