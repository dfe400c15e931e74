//! A plan in a few plain lines: one for each server, one for each agent, and what else will happen.

use gatepost_proto::{Name, Result, text};
use indexmap::IndexSet;

use super::wording::{self, WIDTH, some_of};
use crate::{
    adopt::{AgentPlan, Link, Plan, Prompt, Remark, Restriction, Server, Source, Topic},
    agents::{Folders, Host, Reach},
    cli::output,
};

/// A list in a sentence takes about this many columns, and then counts the rest.
const LIST: usize = 60;
const LONG_LIST: usize = 120;

pub fn show(plan: &Plan, pins: &[Name], folders: &Folders) -> Result<()> {
    show_servers(plan, folders)?;
    show_agents(plan, folders)?;
    let steps = [further_steps(plan, pins), rules_for_own_tools(plan)].concat();
    if !steps.is_empty() {
        let is_first = plan.connections().next().is_none() && !plan.agents.iter().any(has_line);
        output::say(if is_first { "Gatepost will:" } else { "It will also:" })?;
    }
    steps.iter().try_for_each(|step| output::say(wording::paragraph("  - ", step)))
}

/// One warning for each kind of remark.
pub fn warn(remarks: &[Remark]) {
    for topic in IndexSet::<_>::from_iter(remarks.iter().map(|remark| remark.topic)) {
        let own = Vec::from_iter(remarks.iter().filter(|remark| remark.topic == topic));
        let hosts = some_of(own.iter().map(|remark| remark.host), LIST);
        let subjects = some_of(own.iter().map(|remark| &remark.subject), LIST / 2);
        output::warn(&match topic {
            Topic::Outside => format!("{hosts} will still run {subjects} without Gatepost"),
            Topic::AsksTwice => {
                format!("{hosts} will still ask too, about {subjects}; --dry-run says why")
            }
            Topic::AllowNotKept => {
                format!("{subjects} will ask, since {hosts} allows that only for some calls")
            }
            Topic::RefusalNotShared => {
                format!("tools of {subjects} that are off in {hosts} stay on where marked +")
            }
        });
    }
}

fn show_servers(plan: &Plan, folders: &Folders) -> Result<()> {
    let servers = Vec::from_iter(plan.import.servers.iter().filter(|it| it.is_changed()));
    let Some(widest) = servers.iter().map(|server| server.label.len()).max() else { return Ok(()) };
    let row = |server: &&Server| {
        let notes = notes(server, folders).join("; ");
        let notes = if notes.is_empty() { notes } else { format!("  ({notes})") };
        let command = text::visible(&server.draft.shown(server.needs_trust()));
        let room = WIDTH.saturating_sub(widest + 4 + notes.len()).max(WIDTH / 3);
        // What only a project's file vouches for is shown whole.
        let room = if server.needs_trust() { usize::MAX } else { room };
        vec![
            server.label.to_string(),
            format!("{}{notes}", console::truncate_str(&command, room, "…")),
        ]
    };
    let rows = Vec::from_iter(servers.iter().map(row));
    output::say(format!("Gatepost will run these servers:\n{}", output::table(&rows, "  ")))
}

/// How the server will differ from what its entries gave.
fn notes(server: &Server, folders: &Folders) -> Vec<String> {
    let projects = server.projects();
    let shown = some_of(projects.iter().map(|project| folders.shown(project)), LIST);
    let base = &server.draft.base;
    let variables = server.held(Source::Variable);
    let unset = &server.draft.unset;
    let notes = [
        (server.needs_trust(), "from this project's own files".to_owned()),
        (!projects.is_empty(), format!("only in {shown}")),
        (projects.is_empty() && server.changes_projects(), "now in every project".to_owned()),
        (
            server.is_shared_by_all() && base.command.is_some() && base.cwd.is_none(),
            "runs in your home".to_owned(),
        ),
        (!variables.is_empty(), format!("with today's {}", variables.join(", "))),
        (!unset.is_empty(), format!("without {}, which is not set", unset.join(", "))),
        (server.draft.has_key_in_url(), "config.toml will have this URL in clear".to_owned()),
        (server.supersedes.is_some(), "replaces its earlier import".to_owned()),
    ];
    notes.into_iter().filter_map(|(holds, note)| holds.then_some(note)).collect()
}

fn has_line(agent: &AgentPlan) -> bool {
    !agent.connections.is_empty() || agent.hooks.is_some()
}

fn show_agents(plan: &Plan, folders: &Folders) -> Result<()> {
    let agents = Vec::from_iter(plan.agents.iter().filter(|agent| has_line(agent)));
    if agents.is_empty() {
        return Ok(());
    }
    let row = |agent: &&AgentPlan| {
        let links = Vec::from_iter(agent.connections.iter().map(|it| &it.link));
        let mut line = some_of(links.iter().map(|link| marked(link)), LONG_LIST);
        let of_team = links.iter().filter(|link| link.is_shared());
        let of_team = some_of(of_team.map(|link| folders.shown(&link.file)), LONG_LIST);
        if links.is_empty() {
            line += "(its servers stay as they are)";
        } else if agent.prompt() == Some(Prompt::Host) {
            line += "  (it asks as before, so Gatepost allows it today's tools)";
        }
        if !of_team.is_empty() {
            line += &format!("  (rewrites {of_team}, which a team may share)");
        }
        vec![agent.host().to_string(), line]
    };
    let hands_over =
        |agent: &&AgentPlan| !agent.connections.is_empty() && agent.prompt() != Some(Prompt::Host);
    let asking = match agents.iter().any(hands_over) {
        true => ", and ask you in their place before a tool runs",
        false => "",
    };
    let legend = if plan.has_additions() { " (+ is new to one)" } else { "" };
    let table = output::table(&Vec::from_iter(agents.iter().map(row)), "  ");
    output::say(format!("Gatepost will serve these agents{asking}{legend}:\n{table}"))
}

fn marked(link: &Link) -> String {
    match (&link.replaces, &link.label) {
        (Some(_), _) => link.name.clone(),
        (None, Some(_)) => format!("+{}", link.name),
        (None, None) => "+every server".to_owned(),
    }
}

fn further_steps(plan: &Plan, pins: &[Name]) -> Vec<String> {
    let mut steps = Vec::from_iter(
        plan.repairs.iter().map(|repair| format!("Mend {}: {}.", repair.host, repair.fault)),
    );
    let may_store = |server: &Server| {
        server.is_new() && (server.needs_store(true) || server.draft.base.url.is_some())
    };
    if plan.import.servers.iter().any(may_store) {
        let step =
            "Encrypt keys and sign-ins, with a key in your keyring or else in a private file.";
        steps.push(step.to_owned());
    }
    if !pins.is_empty() {
        let names = some_of(pins, LIST);
        steps.push(format!("Pin {names} to today's version, until you upgrade (--no-pin)."));
    }
    if !plan.api_tools.is_empty() {
        let names = some_of(&plan.api_tools, usize::MAX);
        steps.push(format!(
            "Give agents tools for {names}. Reads then run unasked, and writes ask."
        ));
    }
    let files = subjects(plan, |agent| &agent.protections, LIST);
    if !files.is_empty() {
        steps.push(format!("Keep each agent's servers from the files that it is denied: {files}."));
    }
    if plan.agents.iter().any(|agent| !agent.guards.is_empty()) {
        steps.push("Keep the agents' shells from gatepost approve and the like.".to_owned());
    }
    steps
}

fn rules_for_own_tools(plan: &Plan) -> Vec<String> {
    let hosts = |is_meant: &dyn Fn(&AgentPlan) -> bool| {
        Vec::from_iter(plan.agents.iter().filter(|agent| is_meant(agent)).map(AgentPlan::host))
    };
    let whom = |hosts: Vec<Host>| match hosts.len() == plan.agents.len() && hosts.len() > 1 {
        true => "any agent".to_owned(),
        false => some_of(hosts, usize::MAX),
    };
    let mut steps = Vec::new();
    let careful = hosts(&|agent| !agent.careful_rules.is_empty());
    if !careful.is_empty() {
        steps.push(format!(
            "Ask you before {} deletes outside its project, forces a push, discards work, touches keys \
             or start-up files, runs a download or uses sudo{}.",
            whom(careful),
            if plan.choices.careful && !plan.choices.built_in_tools { " (--no-careful)" } else { "" },
        ));
    }
    let with_hooks = whom(hosts(&|agent| agent.host().hooks().is_some()));
    let blocks = some_of(plan.shell_rules.blocks.keys(), LIST);
    let asks = subjects(plan, |agent| &agent.shell_asks, LIST);
    let shared = [("refuse", blocks), ("ask about", asks)];
    let shared = shared.iter().filter(|(_, commands)| !commands.is_empty());
    let shared = Vec::from_iter(shared.map(|(verb, commands)| format!("{verb} {commands}")));
    if !shared.is_empty() {
        steps.push(format!(
            "Make one agent's shell rules hold for {with_hooks} (--no-shell-rules): {}.",
            shared.join("; ")
        ));
    }
    let untranslated = plan.shell_rules.untranslated.iter().map(|(_, written, _)| written);
    let untranslated = some_of(untranslated, LIST);
    if !untranslated.is_empty() && !plan.is_empty() {
        steps.push(format!(
            "Leave {untranslated} to its own agent, since no rule here says the same."
        ));
    }
    let reaching = |reach| hosts(&|agent| agent.hooks.as_ref().is_some_and(|it| it.reach == reach));
    let (refusing, answering) = (reaching(Reach::Blocks), reaching(Reach::Questions));
    if !refusing.is_empty() && steps.is_empty() {
        steps.push(format!("Make your rules hold for the shell and edits of {}.", whom(refusing)));
    }
    if !answering.is_empty() {
        steps.push(format!(
            "Let the inbox and your allow rules answer when {} asks about its shell or edits.",
            whom(answering)
        ));
    }
    steps
}

fn subjects(plan: &Plan, of: fn(&AgentPlan) -> &Vec<Restriction>, columns: usize) -> String {
    some_of(plan.agents.iter().flat_map(of).map(|rule| &rule.subject), columns)
}
