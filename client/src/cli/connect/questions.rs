//! The two parts of a plan that loosen, each of which needs a yes of its own.

use indexmap::IndexMap;

use super::wording::{WIDTH, some_of};
use crate::{
    adopt::{Ledger, Plan},
    cli::{output, terminal},
};

/// A no takes that part out. Nothing is planned anew, so nothing comes in that was not shown.
pub fn ask(plan: &mut Plan, ledger: &Ledger) {
    let question = match plan.has_additions() {
        true => "Give each agent the servers marked +, and those that you add later?",
        false => "Give each agent the servers that you add later?",
    };
    if (plan.has_additions() || plan.starts_sharing(ledger)) && !terminal::agrees(question) {
        plan.drop_additions();
    }

    let mut allowed = IndexMap::<_, Vec<String>>::new();
    for connection in plan.connections() {
        let link = &connection.link;
        for tool in connection.allow_list() {
            let tool = match &*tool {
                "*" => format!("all of {}", link.name),
                _ => format!("{}/{tool}", link.name),
            };
            allowed.entry(link.host).or_default().push(tool);
        }
    }
    if allowed.is_empty() {
        return;
    }
    // What is only counted should be the narrower allows.
    allowed.values_mut().for_each(|tools| tools.sort_by_key(|tool| tool.contains('/')));
    let columns = 2 * WIDTH / allowed.len().max(2);
    let listed = allowed.iter().map(|(host, tools)| format!("{host}: {}", some_of(tools, columns)));
    output::note(format!("On the agents' allow-lists: {}.", Vec::from_iter(listed).join("; ")));
    if !terminal::agrees("Let each agent go on running those tools without asking you?") {
        plan.drop_allow_lists();
    }
}
