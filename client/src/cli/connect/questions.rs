//! The questions about a plan that change what the agents get.

use crate::{
    adopt::{Choices, Ledger, Plan, Prompt},
    cli::terminal,
};

/// A question is put only if its answer could change this plan.
pub fn ask(plan: &Plan, ledger: &Ledger) -> Choices {
    let mut choices = plan.choices;
    let links = Vec::from_iter(plan.connections().map(|connection| &connection.link));
    if links.iter().any(|link| link.is_extra()) {
        let question = "Give each agent the servers marked +, and those that you add later?";
        choices.shares_all = Some(terminal::agrees(question));
    }

    let has_chosen = |host| ledger.agent(host).is_some_and(|agent| agent.prompt.is_some());
    let question = "Should Gatepost's inbox ask before a tool runs? Otherwise each agent asks, as it does now.";
    if choices.prompt.is_none()
        && !links.iter().all(|link| has_chosen(link.host))
        && !terminal::agrees(question)
    {
        choices.usual_prompt = Some(Prompt::Host);
    }

    let mut listed = Vec::new();
    for connection in plan.connections() {
        let link = &connection.link;
        if choices.usual_prompt == Some(Prompt::Inbox) || has_chosen(link.host) {
            listed
                .extend(connection.allow_list().iter().map(|tool| format!("{}/{tool}", link.name)));
        }
    }
    if !listed.is_empty() {
        choices.makes_rules = terminal::agrees(&format!(
            "Let these run unasked, as they do now, until their definitions change: {}?",
            listed.join(", ")
        ));
    }

    if plan.agents.iter().any(|agent| !agent.guards.is_empty()) {
        choices.guards =
            terminal::agrees("Keep the agents' shells from gatepost approve and the like?");
    }
    choices
}
