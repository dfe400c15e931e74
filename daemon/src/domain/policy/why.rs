//! In plain words, why a call asks.

use gatepost_proto::{Effect, built_in::LEAVES_SANDBOX, text};

use super::{
    Policy, Ruling,
    conditions::{Cover, Fit, judged_parts},
    offer,
};
use crate::domain::{
    call::{Call, Unreadable},
    effects::FOREIGN_SHELL,
};

/// The newest so many are looked through for the one that a call came nearest to.
const MAX_NEAR_RULES: usize = 1000;
const MAX_NAMED_PARTS: usize = 3;
const OVERRIDDEN: &str = "the service may read another method or path from a header or a field \
    of it, or from a path that is encoded twice";

impl Policy {
    /// Which part of the call asks, and why. Nothing if it is only that no rule covers its tool.
    pub fn why(&self, call: &Call) -> Option<String> {
        let why = match self.judge_call(&call.caller, call).1 {
            Ruling::AskByRule(rule) => self
                .why_by_rule(call)
                .or_else(|| self.why_by_detour(call))
                .unwrap_or_else(|| format!("{} covers a part of it", rule.title())),
            Ruling::AskEachTime(cause) => cause.to_owned(),
            Ruling::Ask => match call.unreadable() {
                Some(Unreadable { kind, cause, .. }) => {
                    format!("no allow covers a {kind} that cannot be read: {cause}")
                }
                None if call.is_overridden() => OVERRIDDEN.to_owned(),
                None => self.uncovered_parts(call)?,
            },
            Ruling::Run(_) | Ruling::Refuse(_) => return None,
        };
        Some(text::visible(&text::excerpt(&why, 1000)))
    }

    /// The part of a refused call that its rule is about.
    pub fn refused_part(&self, call: &Call) -> Option<String> {
        let subject = call.subject();
        let standing = self.rules.about(&call.caller.profile, &subject, self.now);
        self.restriction(&standing, &call.caller, &subject)?.what
    }

    fn why_by_rule(&self, call: &Call) -> Option<String> {
        let subject = call.subject();
        let standing = self.rules.about(&call.caller.profile, &subject, self.now);
        let found = self.restriction(&standing, &call.caller, &subject)?;
        let title = found.rule.title();
        let why = match (found.fit, found.what) {
            (Fit::Unclear(doubt), what) => format!(
                "{}: {title} may cover that, since {doubt}",
                what.unwrap_or_else(|| subject.name())
            ),
            (_, what) => {
                format!("{}: {title} asks about that", what.unwrap_or_else(|| subject.name()))
            }
        };
        Some(found.rule.reason.iter().fold(why, |why, reason| format!("{why} ({reason})")))
    }

    fn why_by_detour(&self, call: &Call) -> Option<String> {
        let (rule, set) = self.restricted_detour(&call.caller, call)?;
        let set = set.unwrap_or("any entity set");
        Some(format!("it may reach {set} by a navigation, and {} is about that", rule.title()))
    }

    fn uncovered_parts(&self, call: &Call) -> Option<String> {
        let facts = self.facts(&call.caller, &call.arguments);
        let allows = self.allows_beside(call);
        let cover = Cover {
            grants: allows.iter().filter_map(|it| Some(it.share(facts)?.1)).collect(),
            facts,
        };
        let mut causes = indexmap::IndexSet::new();
        for command in call.arguments.commands() {
            let whole = command.is_foreign.then_some(FOREIGN_SHELL).or(command.unreadable);
            if let Some(doubt) = whole {
                return Some(format!("no allow covers the command by its words, since {doubt}"));
            }
            for part in
                judged_parts(command).into_iter().filter(|it| cover.of_part(it, command).is_none())
            {
                causes.insert(format!(
                    "{} {}",
                    part.in_words(),
                    offer::lack_in_words(part, &cover)
                ));
            }
        }
        let more = causes.len().saturating_sub(MAX_NAMED_PARTS);
        let named = causes
            .into_iter()
            .take(MAX_NAMED_PARTS)
            .chain((more > 0).then(|| format!("and {more} more")));
        Some(Vec::from_iter(named).join("; ")).filter(|it| !it.is_empty())
    }

    /// The block that could not be judged, or else what the nearest allow lacks.
    pub fn near_rule(&self, call: &Call) -> Option<String> {
        let subject = call.subject();
        let facts = self.facts(&call.caller, &call.arguments);
        match self.judge_call(&call.caller, call).1 {
            Ruling::AskByRule(rule) => {
                let doubt = rule.conditions.as_ref()?.doubt(facts)?;
                return Some(format!("{} {}: {doubt}", rule.effect, rule.id));
            }
            Ruling::AskEachTime(cause) => return Some(cause.to_owned()),
            _ if call.leaves_sandbox() => {
                return Some(format!(
                    "it leaves the agent's sandbox, which only an allow with {LEAVES_SANDBOX} is true covers"
                ));
            }
            _ => {}
        }
        let standing = self.rules.about(&call.caller.profile, &subject, self.now);
        let allows =
            standing.conditional().filter(|it| it.0.effect == Effect::Allow).take(MAX_NEAR_RULES);
        // The parts of a command say more than one of the rules for other commands would.
        let unmet = allows
            .filter(|it| it.1.share(facts).is_none())
            .map(|(rule, it)| (rule, it.unmet(facts)));
        let (rule, unmet) = unmet.min_by_key(|it| it.1.len())?;
        (!unmet.is_empty()).then(|| format!("allow {}: {}", rule.id, unmet.join("; ")))
    }
}
