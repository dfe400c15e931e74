//! What would let a refused or missed call run, given the rules as they are now.

use gatepost_proto::{
    AuditEntry, Decision, Effect, Name, NarrowRule, ReportRemedy, Rule, RuleInTheWay,
    built_in::Shared, text,
};

/// A longer rule could not be read before it is made.
const MAX_RULE_BYTES: usize = 4096;
const MAX_WORDS_CHARS: usize = 400;

/// The allow that an entry names, if it is narrow. Older entries name all of the agent's shell.
pub fn narrow_rule(entry: &AuditEntry) -> Option<NarrowRule> {
    let calls = entry.would_allow.as_ref()?;
    let conditions = &entry.would_allow_where;
    let is_shared_tool = entry.server == Some(Name::host())
        && entry.tool.as_deref().and_then(Shared::named).is_some();
    let bytes = calls.len() + conditions.iter().map(String::len).sum::<usize>();
    let is_narrow = !(is_shared_tool && conditions.is_empty()) && bytes <= MAX_RULE_BYTES;
    is_narrow.then(|| NarrowRule {
        calls: calls.clone(),
        conditions: conditions.clone(),
        only: entry.would_allow_only.clone(),
    })
}

pub fn of(entry: &AuditEntry, rules: &[Rule]) -> Option<ReportRemedy> {
    let in_words = |words: String| Some(ReportRemedy { words: Some(words), ..Default::default() });
    if let Some(allow) = narrow_rule(entry) {
        return match rules.iter().find(|rule| is_made_from(rule, &allow, entry)) {
            Some(rule) => in_words(format!("Rule {} allows it now.", rule.id)),
            None => Some(ReportRemedy { allow: Some(allow), ..Default::default() }),
        };
    }
    // A call that was let through and never ran names the rule that allowed it.
    let was_stopped = !matches!(entry.decision, Some(Decision::Allowed | Decision::Approved));
    if let Some(id) = entry.rule.as_ref().filter(|_| was_stopped) {
        match rules.iter().find(|rule| rule.id == *id) {
            Some(rule) if rule.effect.restricts() => {
                let revoke = RuleInTheWay { id: id.clone(), words: rule_in_words(rule) };
                return Some(ReportRemedy { revoke: Some(revoke), ..Default::default() });
            }
            Some(_) => {}
            None => return in_words(format!("Rule {id} is no longer in force.")),
        }
    }
    match (&entry.why_no_allow, &entry.would_allow) {
        (Some(why), _) => in_words(text::excerpt(why, MAX_WORDS_CHARS)),
        (None, Some(_)) => in_words("The log has no narrow rule for it.".to_owned()),
        (None, None) => None,
    }
}

fn is_made_from(rule: &Rule, allow: &NarrowRule, entry: &AuditEntry) -> bool {
    rule.effect == Effect::Allow
        && allow.calls.split_once('/') == Some((&*rule.label, &*rule.glob))
        && rule.conditions.len() == allow.conditions.len()
        && rule.conditions.iter().all(|it| allow.conditions.contains(it))
        && (rule.profile.is_none() || rule.profile == entry.profile)
        && rule.session.is_none()
        && !rule.is_void
        && rule.changed_tools.is_empty()
}

/// A protection holds for every label, so it names none.
fn rule_in_words(rule: &Rule) -> String {
    let words = match rule.effect {
        Effect::Protect => format!("{} {}", rule.effect, rule.pattern),
        _ => format!("{} {}/{}", rule.effect, rule.label, rule.pattern),
    };
    text::excerpt(&words, MAX_WORDS_CHARS)
}
