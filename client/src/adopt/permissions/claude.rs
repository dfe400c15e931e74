//! Claude Code, where a deny outranks an ask, and an ask an allow, in whichever file they are.

use gatepost_proto::Result;

use super::{Stance, Verdict};
use crate::adopt::{
    document::{at, texts},
    hooks,
    host::personal_settings,
    link::Link,
    names::in_tool,
    settings::Settings,
};

pub fn stance(link: &Link, settings: &Settings) -> Result<Stance> {
    let (host, folders) = (link.host, settings.folders);
    let mut stance =
        Stance { rewrites_names: true, ..Stance::new(format!("mcp__{}__", in_tool(&link.name))) };
    let layers = settings.layers(host, link.project());
    for (list, verdict) in
        [("deny", Verdict::Deny), ("ask", Verdict::Ask), ("allow", Verdict::Allow)]
    {
        for (file, project) in &layers {
            let is_personal =
                project.as_ref().is_none_or(|project| *file == personal_settings(project));
            let is_general = (project.is_none() || link.project().is_some())
                && (is_personal || verdict != Verdict::Allow);
            for rule in texts(&settings.get(file, &["permissions", list])?) {
                pattern(&rule)
                    .into_iter()
                    .for_each(|pattern| stance.add(pattern, verdict, file, is_general));
            }
        }
    }
    let state = host.main_file(folders);
    for project in settings.document(&state)?.keys(&at(&["projects"])) {
        let is_its = link.at.get(1) == Some(&project);
        if is_its || link.project().is_none() {
            let listed = texts(&settings.get(&state, &["projects", &project, "allowedTools"])?);
            listed
                .iter()
                .filter_map(|rule| pattern(rule))
                .for_each(|it| stance.add(it, Verdict::Allow, &state, is_its));
        }
    }

    for (file, project) in &layers {
        let permissions = settings.get(file, &["permissions"])?;
        stance.runs_the_rest |=
            ["auto", "bypassPermissions"].iter().any(|mode| permissions["defaultMode"] == *mode);
        if permissions["defaultMode"] == "dontAsk" || permissions["denyInsteadOfPrompting"] == true
        {
            let reason = format!(
                "{} has it refuse what it would ask about, and an allow would lift that",
                folders.shown(file)
            );
            return Ok(Stance { keeps_asking: Some(reason), ..stance });
        }
        if project.is_none() && settings.get(file, &["disableAllHooks"])? == true {
            stance.keeps_asking = Some(format!("{} switches its hooks off", folders.shown(file)));
        }
    }
    let own = link
        .project()
        .map_or_else(|| host.directory(folders).join("settings.json"), |it| personal_settings(it));
    match hooks::for_connected_server(host, &stance.prefix) {
        Ok(edit) => stance.hand_over(link, &own, edit),
        Err(error) => stance.keeps_asking = Some(error.message),
    }
    stance.note_asks(settings, |_| true);
    Ok(stance)
}

/// A server's name alone stands for all its tools.
fn pattern(rule: &str) -> Option<String> {
    let rest = rule.strip_prefix("mcp__").filter(|rest| !rest.contains('('))?;
    Some(if rest.contains("__") || rest.ends_with('*') {
        rule.to_owned()
    } else {
        format!("{rule}__*")
    })
}
