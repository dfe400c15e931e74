//! Its permissions, which for a server's tools are in that server's entry.

use gatepost_proto::Result;

use crate::agents::*;
use crate::documents::{Edit, below, texts};

const MODE: &str = "default_tools_approval_mode";

pub fn stance(listed: &Listed, settings: &Settings) -> Result<Stance> {
    let mut stance = Stance::new(format!("{}/", listed.name));
    let entry = listed.entry;
    stance.add_own(listed, texts(&entry["disabled_tools"]), Permission::Deny);
    for (tool, own) in entry["tools"].as_object().into_iter().flatten() {
        if let Some(mode) = own["approval_mode"].as_str() {
            stance.add_own(
                listed,
                [tool],
                if mode == "approve" { Permission::Allow } else { Permission::Ask },
            );
        }
    }
    stance.note_asks(settings, |_| true);
    stance.add_own(listed, (entry[MODE] == "approve").then_some("*"), Permission::Allow);
    stance.keep_only(listed, &entry["enabled_tools"]);

    let mut refusing = None;
    let usual_sandbox =
        settings.get(&listed.host.main_file(settings.folders), &["sandbox_mode"])?;
    for (file, _) in settings.layers(listed.host, listed.project) {
        let policy = settings.get(&file, &["approval_policy"])?;
        let sandbox = settings.get(&file, &["sandbox_mode"])?;
        // With full access it runs what it would ask about.
        let has_full_access = [&sandbox, &usual_sandbox].iter().find_map(|it| it.as_str())
            == Some("danger-full-access");
        stance.runs_the_rest |= policy == "never" && has_full_access;
        if policy == "never" && !has_full_access || policy["granular"]["mcp_elicitations"] == false
        {
            refusing = Some(file.clone());
        }
        let other = settings.get(&file, &["mcp_servers", listed.name])?;
        let tools = other["tools"].as_object().into_iter().flatten();
        let tools = tools
            .filter(|(_, own)| own["approval_mode"] == "approve")
            .map(|(tool, _)| tool.as_str());
        for tool in
            tools.chain((other[MODE] == "approve").then_some("*")).filter(|_| file != listed.file)
        {
            stance.add(format!("{}{tool}", stance.prefix), Permission::Allow, &file, false);
        }
    }
    match refusing {
        Some(file) => {
            let file = settings.folders.shown(&file);
            stance.keeps_asking = Some(format!(
                "approval_policy in {file} has it refuse what it would ask about, and an allow would lift that"
            ));
        }
        None => stance.hand_over(listed, listed.file, Edit::set(below(listed.at, MODE), "approve")),
    }
    Ok(stance)
}
