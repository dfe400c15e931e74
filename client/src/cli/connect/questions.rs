//! The two parts of a plan that loosen, each of which needs a yes of its own.

use indexmap::IndexMap;

use super::wording::{self, WIDTH, some_of};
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

    let question = "Let each agent go on running those tools without asking you?";
    if name_allow_lists(plan) && !terminal::agrees(question) {
        plan.drop_allow_lists();
    }
}

/// Names the tools for which the plan makes rules, and says whether there are any.
pub fn name_allow_lists(plan: &Plan) -> bool {
    let mut allowed = IndexMap::<_, Vec<String>>::new();
    for connection in plan.connections() {
        let link = &connection.link;
        for tool in connection.allow_list() {
            let tool = match &*tool {
                "*" => format!("every tool of {}", link.name),
                _ => format!("{}/{tool}", link.name),
            };
            allowed.entry(link.host).or_default().push(tool);
        }
    }
    if allowed.is_empty() {
        return false;
    }
    // What is only counted should be the narrower allows.
    allowed.values_mut().for_each(|tools| tools.sort_by_key(|tool| tool.contains('/')));
    let columns = 2 * WIDTH / allowed.len().max(2);
    let listed = allowed.iter().map(|(host, tools)| format!("{host}: {}", some_of(tools, columns)));
    let listed = Vec::from_iter(listed).join("; ");
    output::note(wording::paragraph("", &format!("Allowed today in {listed}.")));
    true
}
