//! Its plugin, which refuses and answers, and writes its events as most agents do.

use std::path::{Path, PathBuf};

use gatepost_proto::{HostStage, Places, Result, built_in::Shared};
use serde_json::{Value, json};

use super::{HOST, permissions};
use crate::agents::*;
use crate::documents::{Edit, Edits, Purpose};
use crate::{environment, programs};

const PLUGIN: &str = include_str!("../../../../packaging/opencode/gatepost.js");
const PLUGIN_FILE: &str = "gatepost.js";
const PLUGIN_SETTINGS: &str = r#"{ program: "gatepost", env: {}, answers: true, blocksFile: "" }"#;
/// What the plugin's settings have if it only refuses.
const PLUGIN_ONLY_REFUSES: &str = r#""answers":false"#;

const STAGES: [(&str, HostStage); 3] = [
    ("PreToolUse", HostStage::Before),
    ("PermissionRequest", HostStage::Asking),
    (ends::SUCCESS, HostStage::After),
];

static TOOLS: Tools = Tools {
    shell: "bash shell",
    edit: "apply_patch edit multiedit patch write",
    read: "read",
    fetch: "webfetch",
    searches: "glob grep list",
    choices: "",
    left_out: "background description format limit offset timeout",
    asks_first: false,
    restates_edits: false,
};

pub struct OpencodeHooks;

impl Hooks for OpencodeHooks {
    fn tools(&self) -> &'static Tools {
        &TOOLS
    }

    fn reach(&self) -> Reach {
        Reach::Questions
    }

    fn edits(&self, reach: Reach, settings: &Settings) -> Result<Edits> {
        let env =
            environment::gatepost_home().map_or(json!({}), |home| json!({ "GATEPOST_HOME": home }));
        let filled_in = json!({
            "program": programs::client().display().to_string(),
            "env": env,
            "answers": reach == Reach::Questions,
            "blocksFile": Places::from_env()?.host_blocks_file().display().to_string(),
        });
        let text = PLUGIN.replacen(PLUGIN_SETTINGS, &filled_in.to_string(), 1);
        let file = HOST.directory(settings.folders).join("plugins").join(PLUGIN_FILE);
        Ok(vec![Edit::File { text }.to(&file, Purpose::Structure)])
    }

    fn reach_of(&self, file: &Path, edit: &Edit) -> Option<Reach> {
        let Edit::File { text } = edit else { return None };
        let reach =
            if text.contains(PLUGIN_ONLY_REFUSES) { Reach::Blocks } else { Reach::Questions };
        file.ends_with(PLUGIN_FILE).then_some(reach)
    }

    /// No setting switches a plugin off.
    fn obstacle(&self, _: &Settings) -> Result<Option<Obstacle>> {
        Ok(None)
    }

    fn event(&self, members: Members) -> serde_json::Result<Option<Event>> {
        let reason = members.get("reason").and_then(Value::as_str).map(str::to_owned);
        let report = serde_json::from_value(ends::member(&members, "report").clone()).ok();
        let event = Event::in_usual_form(members, &STAGES)?.map(|it| it.ended(report, None));
        Ok(event.map(|event| Event {
            reason: reason.filter(|_| event.stage == HostStage::Asking),
            ..event
        }))
    }

    fn output(&self, response: &Response) -> Option<Value> {
        Some(response.in_usual_form())
    }

    fn is_gated(&self, event: &Event, settings: &Settings) -> bool {
        gated::by_name(HOST, event, settings)
    }

    /// `"*": "ask"` is how OpenCode is made to ask at all, so only a narrower rule counts.
    fn is_told_to_ask(
        &self,
        call: &Asked,
        projects: &[PathBuf],
        settings: &Settings,
    ) -> Result<bool> {
        let names = [&[call.own_name][..], call.shared.map_or(&[][..], Shared::own_names)].concat();
        let covers = |line: &permissions::Line| {
            let is_its = line.action == "external_directory"
                || names.iter().any(|name| wildcard::matches(&line.action, name));
            line.permission == Permission::Ask
                && line.resource != "*"
                && is_its
                && call.has_parts_of(&line.resource)
        };
        for (file, _) in settings.layers_in(HOST, projects) {
            let document = settings.document(&file)?;
            let mut holders = permissions::agents(&document).into_iter().chain([Vec::new()]);
            if holders.any(|holder| permissions::lines(&document, &holder).iter().any(covers)) {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_plugin_has_the_line_that_is_filled_in() {
        assert_eq!(PLUGIN.matches(PLUGIN_SETTINGS).count(), 1);
    }
}
