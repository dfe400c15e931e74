//! What a yes would do, in the words of the dialog that asks for it.

use std::collections::BTreeSet;

use gatepost_proto::{Error, Extent, OfferChanges, Preview, Result, built_in::Shared, text};

use super::{
    editor::RuleEditor,
    offers::{offered_in_words, unconditional_in_words},
    reach::Waiting,
};
use crate::domain::{CONNECT, Call, Policy, Rule, Ruling, offer};

const MAX_NAME_CHARS: usize = 200;

impl RuleEditor {
    /// It fails as the answer itself would, and changes nothing.
    pub async fn preview(&self, approval: &str, extent: Extent) -> Result<Preview> {
        let (_, call) = self.gate.waiting(approval)?;
        let rules = self.rules_of_answer(&call, &extent).await?;
        let released = self.released(approval, &call, &extent, rules.clone()).await?;
        let policy = self.gate.policy();
        let describe = move || {
            let (words, mut details) = match &extent {
                Extent::Once => (format!("Allow {} once", call.subject().name()), Vec::new()),
                Extent::Session => for_session(&call),
                Extent::Always if call.push().is_none() && !call.is_connection() => {
                    for_any_arguments(&call, &rules)
                }
                Extent::Always => for_offer(&policy, &call, &rules, &OfferChanges::default()),
                Extent::Similar(changes) => for_offer(&policy, &call, &rules, changes),
            };
            let ruling = policy.judge_call(&call.caller, &call).1;
            if matches!(ruling, Ruling::AskByRule(_) | Ruling::AskEachTime(_)) {
                details.push("A call like this one still asks each time.".to_owned());
            }
            details.extend(released_in_words(&call, &released));
            Preview {
                words: text::visible(&words),
                details: details.iter().map(|it| text::visible(it)).collect(),
                released: released.into_iter().map(|(id, _)| id).collect(),
            }
        };
        tokio::task::spawn_blocking(describe).await.map_err(Error::internal)
    }
}

/// These follow what [`Call::pin`] holds fixed.
fn for_session(call: &Call) -> (String, Vec<String>) {
    let covered = match call.push() {
        Some(push) => format!("only pushes to {}", push.refs_in_words()),
        None if call.hosted.is_command() => "only this command".to_owned(),
        None if call.unreadable().is_some() => "only this very request".to_owned(),
        None if call.is_connection() => "connections to this host".to_owned(),
        None if call.parts().next().is_some() => "requests with these same parts".to_owned(),
        None => "this tool with any arguments".to_owned(),
    };
    let end = match call.profile() {
        Some(_) => "that agent's session ends",
        None => "the server stops",
    };
    let words = format!("Allow {} for the session", call.subject().name());
    (words, vec![format!("It covers {covered}, until {end}.")])
}

fn for_any_arguments(call: &Call, rules: &[Rule]) -> (String, Vec<String>) {
    let names = match call.parts().next() {
        None => call.tool.clone(),
        Some(_) => Vec::from_iter(rules.iter().map(|it| it.pattern.as_str())).join(", "),
    };
    if rules.is_empty() {
        let why = "No part of it lacks an allow, so no rule is made.".to_owned();
        return (format!("Allow {} once", call.subject().name()), vec![why]);
    }
    let names = text::excerpt(&names, MAX_NAME_CHARS);
    let mut details = vec![format!(
        "This is for profile {}, until the tool changes or you revoke the rule.",
        call.caller.profile
    )];
    if call.hosted.shared == Some(Shared::Edit) {
        details.push("An edit of a hidden file still asks.".to_owned());
    }
    (format!("Allow {}/{names} from now on, with any arguments", call.label), details)
}

fn for_offer(
    policy: &Policy,
    call: &Call,
    rules: &[Rule],
    changes: &OfferChanges,
) -> (String, Vec<String>) {
    let conditions = rules.first().and_then(|rule| rule.conditions.as_ref());
    let allowed = match (conditions, &changes.conditions) {
        (None, _) if call.is_connection() && changes.all_agents && call.profile().is_some() => {
            format!("Allow connecting to {}", call.tool.strip_prefix(CONNECT).unwrap_or_default())
        }
        (None, _) => unconditional_in_words(policy, call),
        (Some(conditions), None) => offered_in_words(policy, call, conditions),
        (Some(conditions), Some(_)) => {
            let name = call.collection.as_deref().unwrap_or(&call.tool);
            offer::in_words(name, conditions, policy.home)
        }
    };
    let width = match (changes.all_agents && call.profile().is_some(), changes.all_projects) {
        (true, true) => ", for all agents in all projects",
        (true, false) => ", for all agents",
        (false, true) => ", in all projects",
        (false, false) => "",
    };
    let mut details = vec![match call.profile() {
        None => format!("This is for the server {}, until you revoke the rule.", call.label),
        Some(_) if changes.all_agents => {
            "This is for every profile, also those that you add later.".to_owned()
        }
        Some(profile) => format!("This is for profile {profile}."),
    }];
    match conditions {
        Some(_) if call.push().is_some() && changes.conditions.is_none() => {
            details
                .push("A push to another ref, or one that deletes a ref, still asks.".to_owned());
        }
        Some(_) if call.push().is_some() => {
            details.push("A push that deletes a ref still asks.".to_owned());
        }
        Some(_) => {
            let limit = "A call with a further argument, or to a hidden file, still asks.";
            details.push(limit.to_owned());
        }
        None => {}
    }
    (format!("{allowed}{width}, from now on"), details)
}

/// It names the other profiles, whose calls the person may not have looked at.
fn released_in_words(call: &Call, released: &[Waiting]) -> Option<String> {
    let calls = match released.len() {
        0 => return None,
        1 => "1 other waiting call".to_owned(),
        count => format!("{count} other waiting calls"),
    };
    let foreign = Vec::from_iter(
        released.iter().map(|(_, it)| it).filter(|it| it.caller.session != call.caller.session),
    );
    let profiles = BTreeSet::from_iter(foreign.iter().filter_map(|it| it.profile()));
    if profiles.is_empty() {
        return Some(format!("{calls} will run too."));
    }
    let profiles = Vec::from_iter(profiles.iter().map(ToString::to_string)).join(", ");
    let profiles = text::excerpt(&profiles, MAX_NAME_CHARS);
    Some(format!("{calls} will run too, {} from other agents ({profiles}).", foreign.len()))
}
