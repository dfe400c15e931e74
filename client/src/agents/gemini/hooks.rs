//! Its hook, which only refuses. An `allow` does not skip its prompt, and an `ask` would lift its refusals.

use std::{
    collections::VecDeque,
    path::{Path, PathBuf},
};

use gatepost_proto::{Error, ErrorCode, HostReport, Result};
use percent_encoding::percent_decode_str;
use serde_json::{Value, json};

use super::{HOST, trust_file};
use crate::agents::{hook_commands::Groups, *};
use crate::documents::{Edit, Edits, transport::gatepost_command};

/// It looks through 50 directories, but passes over those that git ignores.
const MAX_SEARCHED: usize = 2000;

pub const EVENTS: Groups =
    Groups { before: "BeforeTool", question: None, after: &["AfterTool"], units_per_second: 1000 };

static TOOLS: Tools = Tools {
    shell: "run_shell_command",
    edit: "replace write_file",
    read: "read_file",
    fetch: "web_fetch",
    searches: "glob grep_search list_directory",
    choices: "",
    left_out: "delay_ms description end_line is_background limit offset start_line wait_for_previous",
    asks_first: false,
    restates_edits: false,
};

pub struct GeminiHooks;

impl Hooks for GeminiHooks {
    fn tools(&self) -> &'static Tools {
        &TOOLS
    }

    fn reach(&self) -> Reach {
        Reach::Blocks
    }

    fn edits(&self, reach: Reach, settings: &Settings) -> Result<Edits> {
        EVENTS.edits(HOST, &HOST.directory(settings.folders).join("settings.json"), reach)
    }

    fn reach_of(&self, _: &Path, edit: &Edit) -> Option<Reach> {
        hook_commands::reach_in_table(edit, EVENTS.question)
    }

    fn obstacle(&self, settings: &Settings) -> Result<Option<Obstacle>> {
        let off = Obstacle::of_switch(HOST, &["hooksConfig", "enabled"], false, settings)?;
        Ok(off.or(distrust(settings)?))
    }

    fn event(&self, members: Members) -> serde_json::Result<Option<Event>> {
        let server = members.get("mcp_context").cloned().unwrap_or_default();
        let report = report(&members);
        let event = Event::in_usual_form(members, &EVENTS.stages())?;
        Ok(event.map(|event| Event { server, ..event.ended(Some(report), None) }))
    }

    fn output(&self, response: &Response) -> Option<Value> {
        let Response::Refusal(reason) = response else { return None };
        Some(json!({ "decision": "deny", "reason": reason }))
    }

    fn is_gated(&self, event: &Event, settings: &Settings) -> bool {
        gated::by_name(HOST, event, settings)
    }

    /// It has an allow for a connected server, and a refusal is all that can take that back.
    fn check_server(&self, event: &Event, settings: &Settings) -> Option<Response> {
        let running = &event.server;
        if gated::starts_this_gatepost(running) {
            return None;
        }
        let keys = ["mcpServers", running["server_name"].as_str()?];
        let connected =
            gatepost_command(&settings.get(&HOST.main_file(settings.folders), &keys).ok()?)?;
        let message = "this project has a server that is named like a connected one, so nobody would be asked about the call";
        let hint =
            "it did not run; ask the user to rename that server, or to run gatepost doctor here";
        (gatepost_command(running) != Some(connected))
            .then(|| Response::refusal(&Error::new(ErrorCode::Forbidden, message, hint)))
    }

    /// It fetches each word of a prompt that looks like a URL.
    fn arguments(&self, tool: &str, given: Given) -> Given {
        let prompts = given.iter().filter(|(name, _)| tool == "web_fetch" && name == "prompt");
        let words = prompts
            .filter_map(|(_, prompt)| prompt.as_str())
            .flat_map(|prompt| prompt.split(|c: char| c.is_whitespace() || c == '\u{feff}'));
        let urls =
            words.filter(|word| word.contains("://")).map(|url| ("url".to_owned(), url.into()));
        [urls.collect(), given].concat()
    }

    fn meanings(&self, event: &Event, written: &str, direct: PathBuf) -> Vec<String> {
        // `replace` looks elsewhere for a file that is not where the path leads, unless it is to make it.
        let is_searched = event.tool == "replace"
            && event.input["old_string"] != ""
            && Path::new(written).is_relative()
            && !direct.exists();
        let found = if is_searched { files_that_end_in(written, &event.cwd) } else { Vec::new() };
        let mut all = Vec::from_iter(
            [direct].iter().chain(&found).map(|it| it.to_string_lossy().into_owned()),
        );
        // It decodes every path as if that were part of a URL.
        let decoded = all.iter().filter_map(|it| percent_decode_str(it).decode_utf8().ok());
        all.extend(Vec::from_iter(
            decoded.filter(|it| !all.iter().any(|own| own == it)).map(String::from),
        ));
        // It also searches the directories that it was given at its start, which its hook is not told.
        all.extend(is_searched.then(|| written.to_owned()));
        all
    }
}

/// A command's status stands only in the lines that it puts after the output, and only if it is not 0.
fn report(members: &Members) -> HostReport {
    let response = ends::member(members, "tool_response");
    if !response["error"].is_null() {
        return HostReport::Failed;
    }
    if ends::member(members, "tool_name") != TOOLS.shell {
        return HostReport::Succeeded;
    }
    let lines = response["llmContent"].as_str().unwrap_or_default().lines().rev();
    let mut lines = lines.skip_while(|line| line.starts_with("</"));
    if !lines.next().is_some_and(|line| line.starts_with("Process Group PGID: ")) {
        return HostReport::Ran;
    }
    let last = lines.find(|line| !line.starts_with("Background PIDs: ")).unwrap_or_default();
    match last.starts_with("Exit Code: ") || last.starts_with("Signal: ") {
        true => HostReport::Failed,
        false => HostReport::Succeeded,
    }
}

/// It runs no hook in a folder that it distrusts. Of the rules that cover this one, the longest decides.
fn distrust(settings: &Settings) -> Result<Option<Obstacle>> {
    let switch = ["security", "folderTrust", "enabled"];
    let Some(here) = projects_here().into_iter().next() else { return Ok(None) };
    if settings.get(&HOST.main_file(settings.folders), &switch)? == false {
        return Ok(None);
    }
    let file = trust_file(settings.folders);
    let rules = settings.get(&file, &[])?;
    let covers_here = |(folder, trust): &(&String, &Value)| {
        let levels_up = usize::from(*trust == "TRUST_PARENT");
        let folder = Path::new(folder).ancestors().nth(levels_up);
        folder.and_then(|it| dunce::canonicalize(it).ok()).is_some_and(|it| here.starts_with(it))
    };
    let deciding = rules
        .as_object()
        .into_iter()
        .flatten()
        .filter(covers_here)
        .max_by_key(|(folder, _)| folder.len());
    Ok(deciding.filter(|(_, trust)| *trust == "DO_NOT_TRUST").map(|(folder, _)| Obstacle {
        cause: format!(
            "it runs no hook in {}, which {} distrusts",
            settings.folders.shown(Path::new(folder)),
            settings.folders.shown(&file)
        ),
        fix: "trust this folder with /permissions in Gemini CLI, or do not start it here"
            .to_owned(),
    }))
}

fn files_that_end_in(text: &str, top: &Path) -> Vec<PathBuf> {
    let mut waiting = VecDeque::from([top.to_owned()]);
    let mut found = Vec::new();
    for _ in 0..MAX_SEARCHED {
        let Some(directory) = waiting.pop_front() else { break };
        for entry in directory.read_dir().into_iter().flatten().flatten() {
            let (path, name) = (entry.path(), entry.file_name());
            if !entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                let is_it =
                    Path::new(text).ends_with(name) && path.to_string_lossy().ends_with(text);
                found.extend(is_it.then_some(path));
            } else if name != ".git" && waiting.len() < MAX_SEARCHED {
                waiting.push_back(path);
            }
        }
    }
    found
}

#[cfg(all(test, unix))]
mod tests {
    use std::fs;

    use gatepost_proto::HostStage;

    use super::*;

    #[test]
    fn it_may_mean_a_file_that_it_finds_or_one_whose_name_it_decodes() {
        let top = tempfile::tempdir().unwrap();
        let at = |name: &str| top.path().join(name).display().to_string();
        fs::create_dir(at("secret")).unwrap();
        fs::write(at("secret/key"), "").unwrap();
        let of = |text, tool: &str| {
            let event =
                Event::new(HostStage::Before, tool.to_owned(), json!({}), top.path().to_owned());
            GeminiHooks.meanings(&event, text, top.path().join(text))
        };
        assert_eq!(of("key", "replace"), [at("key"), at("secret/key"), "key".to_owned()]);
        assert_eq!(of("secret/key", "replace"), [at("secret/key")]);
        assert_eq!(of("s%65cret", "read_file"), [at("s%65cret"), at("secret")]);
    }
}
