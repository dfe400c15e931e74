//! Whether a call runs, asks or is refused. The strictest of the administrator, the profile and
//! the session counts.

mod book;
mod built_in;
pub mod conditions;
pub mod matchable;
pub mod offer;
mod rule;
mod ruling;
mod schema;
#[cfg(test)]
mod tests;

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use self::{
    book::Standing,
    conditions::{Facts, Fit},
};
pub use book::RuleBook;
pub use conditions::{Condition, Conditions};
use gatepost_proto::{Class, Decider, Effect, Error, Mode, Name, Result, built_in::LEAVES_SANDBOX};
use jiff::Timestamp;
pub use rule::Rule;
pub use ruling::{Refusal, Ruling, Strictness};

use super::{
    arguments::Arguments,
    base::{Pattern, parse_secure_url},
    call::{Call, Caller, Contents, Stage, Subject},
    config::{Config, Definition},
};

#[cfg(test)]
pub use tests::JUDGEMENTS;

/// The newest so many are looked through for the one that a call came nearest to.
const MAX_NEAR_RULES: usize = 1000;

/// All that decides, at one moment.
pub struct Policy {
    pub config: Arc<Config>,
    pub rules: Arc<RuleBook>,
    pub now: Timestamp,
    pub home: &'static Path,
}

impl Policy {
    /// The order is: hidden, blocked, allowed, and then the mode's table.
    pub fn judge(&self, caller: &Caller, subject: &Subject<'_>) -> (Class, Ruling) {
        #[cfg(test)]
        JUDGEMENTS.set(JUDGEMENTS.get() + 1);
        let standing = self.rules.about(&caller.profile, subject, self.now);
        let class = standing.class();
        if let Some(refusal) = self.hides(caller, subject) {
            return (class, Ruling::Refuse(refusal));
        }
        let mode = self.config.mode_of(caller);
        let asks = match (mode, class) {
            (Mode::Off, _)
            | (Mode::ReadOnly, Class::Write | Class::Destructive | Class::Unknown) => {
                let why = forbidden(format!("{} is not available in mode {mode}", subject.name()));
                return (class, Ruling::Refuse(Refusal::Hidden(Decider::Mode, why)));
            }
            (_, Class::Read) | (Mode::Auto, Class::Write) => false,
            _ => true,
        };
        let ruling = match standing.block() {
            Some(block) => blocked(block, subject),
            None => match self.by_conditions(&standing, caller, subject) {
                Some(strict @ (Ruling::Refuse(_) | Ruling::Doubt(_))) => strict,
                _ if !asks => Ruling::Run(None),
                allowed => allowed
                    .or_else(|| Some(Ruling::Run(Some(standing.allow()?.clone()))))
                    .unwrap_or(Ruling::Ask),
            },
        };
        (class, ruling)
    }

    /// Whether looking up the call's paths first costs less than trying every rule about a path.
    pub fn wants_places_first(&self, call: &Call) -> bool {
        !call.arguments.are_looked_up()
            && self.rules.about(&call.caller.profile, &call.subject(), self.now).has_many_paths()
    }

    /// The directories that the blocks about this call name, which may lead elsewhere by now.
    pub fn blocked_directories(&self, call: &Call) -> Vec<PathBuf> {
        let (subject, workspace) = (call.subject(), call.caller.workspace.as_deref());
        let standing = self.rules.about(&call.caller.profile, &subject, self.now);
        let blocks = standing.conditional_blocks();
        blocks.flat_map(|conditions| conditions.directories(workspace)).collect()
    }

    /// For a call that its host may run unasked, which neither the mode nor an allow has a say in.
    fn judge_by_blocks(&self, caller: &Caller, subject: &Subject<'_>) -> (Class, Ruling) {
        let standing = self.rules.about(&caller.profile, subject, self.now);
        let strict = standing.block().map(|block| blocked(block, subject)).or_else(|| {
            self.by_conditions(&standing, caller, subject)
                .filter(|it| !matches!(it, Ruling::Run(_)))
        });
        (standing.class(), strict.unwrap_or(Ruling::Run(None)))
    }

    /// What the conditional rules say, if one of them covers the call.
    fn by_conditions(
        &self,
        standing: &Standing<'_>,
        caller: &Caller,
        subject: &Subject<'_>,
    ) -> Option<Ruling> {
        let facts = self.facts(caller, subject.arguments?);
        let (blocks, allows): (Vec<_>, Vec<_>) =
            standing.candidates(facts).into_iter().partition(|it| it.0.effect == Effect::Block);
        match blocks
            .into_iter()
            .map(|(rule, conditions)| (conditions.block(facts), rule))
            .max_by_key(|it| it.0)
        {
            Some((Fit::Holds, rule)) => Some(blocked(rule, subject)),
            Some((Fit::Unclear(_), rule)) => Some(Ruling::Doubt(rule.clone())),
            _ => allows
                .into_iter()
                .find(|it| it.1.allow(facts))
                .map(|it| Ruling::Run(Some(it.0.clone()))),
        }
    }

    /// In words, the block that could not be judged, or else what the nearest allow lacks.
    pub fn near_rule(&self, call: &Call) -> Option<String> {
        let (subject, facts) = (call.subject(), self.facts(&call.caller, &call.arguments));
        match self.judge_call(&call.caller, call).1 {
            Ruling::Doubt(rule) => {
                return Some(format!(
                    "block {}: {}",
                    rule.id,
                    rule.conditions.as_ref()?.doubt(facts)?
                ));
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
        let (rule, unmet) =
            allows.map(|(rule, it)| (rule, it.unmet(facts))).min_by_key(|it| it.1.len())?;
        (!unmet.is_empty()).then(|| format!("allow {}: {}", rule.id, unmet.join("; ")))
    }

    fn facts<'a>(&self, caller: &'a Caller, arguments: &'a Arguments) -> Facts<'a> {
        Facts { arguments, workspace: caller.workspace.as_deref(), home: self.home }
    }

    /// A batch gets the strictest ruling of its parts, and the class that says most about them.
    pub fn judge_call(&self, caller: &Caller, call: &Call) -> (Class, Ruling) {
        let subject = call.subject();
        if call.hosted.stage == Stage::Before {
            return self.judge_by_blocks(caller, &subject);
        }
        if let Contents::Connection { is_granted, is_private } = call.contents {
            return (call.class, self.judge_connection(&subject, is_granted, is_private));
        }
        let Contents::Batch { is_at_root, .. } = call.contents else {
            let (class, ruling) = self.judge(caller, &subject);
            return (class, self.narrow_for_host(caller, call, ruling));
        };
        let (classes, rulings): (Vec<Class>, Vec<Ruling>) =
            call.parts().map(|part| self.judge(caller, &part)).unzip();
        let mut by_weight = [Class::Destructive, Class::Unknown, Class::Write].into_iter();
        let class = by_weight.find(|class| classes.contains(class)).unwrap_or(Class::Read);
        // A block of every POST is not about reads. Below the root, though, the path before `$batch` may be what is blocked.
        let standing = self.rules.about(&caller.profile, &subject, self.now);
        let own = standing
            .blocks()
            .find(|rule| !is_at_root || rule.pattern.as_str().to_lowercase().contains("batch"));
        let rulings = own.map(|rule| blocked(rule, &subject)).into_iter().chain(rulings);
        (class, rulings.max_by_key(Ruling::strictness).unwrap_or(Ruling::Ask))
    }

    /// No mode or profile has a say, since all profiles may share the server.
    fn judge_connection(
        &self,
        subject: &Subject<'_>,
        is_granted: bool,
        is_private: bool,
    ) -> Ruling {
        let standing = self.rules.for_all_profiles(subject, self.now);
        // A glob is not taken to mean this machine or its network.
        let is_meant = |rule: &&Arc<Rule>| {
            !is_private || rule.pattern.as_str() == Pattern::literal(subject.tool)
        };
        match (standing.block(), standing.allows().find(is_meant)) {
            (Some(block), _) => blocked(block, subject),
            _ if is_granted => Ruling::Run(None),
            (None, allow) => allow.map_or(Ruling::Ask, |rule| Ruling::Run(Some(rule.clone()))),
        }
    }

    /// A token bypasses the rules, so every check must pass.
    pub fn check_export(&self, caller: &Caller, definition: &Definition) -> Result<()> {
        let (label, profile, mode) =
            (&definition.label, &caller.profile, self.config.mode_of(caller));
        self.config.check_shown(caller, definition)?;
        self.config.admin.check(definition)?;
        let subject = Subject::named(label, definition.identity, "token", Class::Unknown);
        let why = if mode <= Mode::ReadOnly {
            format!("profile {profile} is in mode {mode}, which never gets a token")
        } else if !definition.exports_token() {
            format!("{label} does not export a token")
        } else if !self.config.profile(profile)?.tokens.admits(|granted| granted == label) {
            format!("profile {profile} may not have the token of {label}")
        } else if self.rules.about(profile, &subject, self.now).block().is_some() {
            format!("the user has blocked the token of {label}")
        } else if definition.settings.export != Some(true) && self.blocks_some_of(label, profile) {
            format!("the user has blocked some requests to {label}, which its token could make")
        } else {
            return Ok(());
        };
        let instead = match definition.is_api() {
            true => "use gatepost fetch, which sends it for you",
            false => "use its tools, which Gatepost calls for you",
        };
        Err(error!(Forbidden, why, instead))
    }

    fn blocks_some_of(&self, label: &Name, profile: &Name) -> bool {
        let blocks = self.rules.all().iter().filter(|rule| rule.effect == Effect::Block);
        let mut live = blocks.filter(|rule| rule.label == *label && rule.is_live(self.now));
        live.any(|rule| rule.profile.as_ref().is_none_or(|own| own == profile))
    }

    /// Why the caller can do nothing at all with the subject's label.
    fn hides(&self, caller: &Caller, subject: &Subject<'_>) -> Option<Refusal> {
        let label = subject.label;
        let definition = self.config.labels.get(label);
        let (by, why) = if *label == Name::host() {
            (Decider::Administrator, self.config.admin.check_readable().err()?)
        } else if let Some(definition) =
            definition.filter(|found| found.identity == subject.identity)
        {
            let by_profile = self.config.check_shown(caller, definition).err();
            let by_admin = || self.config.admin.check(definition).err();
            (by_profile.map(|why| (Decider::Profile, why)))
                .or_else(|| Some((Decider::Administrator, by_admin()?)))?
        } else {
            let message = format!("{label} was changed or removed, so the call did not run");
            (Decider::Owner, error!(Cancelled, message, "try again"))
        };
        Some(Refusal::Hidden(by, why))
    }
}

impl Config {
    pub fn mode_of(&self, caller: &Caller) -> Mode {
        let profile = self.profiles.get(&caller.profile).map_or(Mode::Off, |profile| profile.mode);
        profile.min(caller.limits.mode).min(self.admin.max_mode())
    }

    /// Whether the label exists as far as this caller is concerned.
    pub fn check_shown(&self, caller: &Caller, definition: &Definition) -> Result<()> {
        let (label, name) = (&definition.label, &caller.profile);
        let profile = self.profile(name)?;
        let why = if !profile.servers.admits(|seen| seen == label) {
            format!("{label} is not available to profile {name}")
        } else if definition.settings.disabled {
            format!("the user has disabled {label}")
        } else if !caller.limits.servers.admits(|seen| seen == label) {
            format!("{label} is not available to this session")
        } else if !definition.is_offered_in(caller.workspace.as_deref()) {
            format!("{label} is offered only in its project, and this session works elsewhere")
        } else if !profile.may_use(definition, definition.place_for(caller.workspace.as_deref())) {
            format!(
                "{label} runs in a workspace, and this session has none that profile {name} was granted"
            )
        } else {
            return Ok(());
        };
        Err(forbidden(why))
    }

    /// Whether it may be started or signed in to at all.
    pub fn check_usable(&self, definition: &Definition) -> Result<()> {
        self.admin.check(definition).and_then(|()| definition.check_enabled())
    }

    pub fn shows(&self, caller: &Caller, definition: &Definition) -> bool {
        self.mode_of(caller) != Mode::Off && self.check_shown(caller, definition).is_ok()
    }

    /// Whether the profile may start, see and await the label's sign-ins.
    pub fn check_consents_of(&self, profile: &Name, label: &Name) -> Result<()> {
        let (definition, granted) = (self.label(label)?, self.profile(profile)?);
        self.admin.check(definition)?;
        let is_on = self.mode_of(&Caller::of_profile(profile)) != Mode::Off
            && !definition.settings.disabled;
        if is_on && granted.consents && granted.servers.admits(|seen| seen == label) {
            return Ok(());
        }
        let message = format!("profile {profile} may not see the sign-ins of {label}");
        Err(error!(Forbidden, message, "ask the user to run gatepost login {label}"))
    }

    /// The label that a request means, by its name, by a URL under it, or by both.
    pub fn label_for(
        &self,
        caller: &Caller,
        label: Option<&Name>,
        url: Option<&str>,
    ) -> Result<Arc<Definition>> {
        match (label, url) {
            (_, Some(url)) => {
                let is_shown =
                    |definition: &Definition| self.check_shown(caller, definition).is_ok();
                self.covering(&parse_secure_url(url)?, label, caller.workspace.as_deref(), is_shown)
                    .cloned()
            }
            (Some(label), None) => self.label(label).cloned(),
            (None, None) => Err(error!(
                InvalidRequest,
                "the request names neither a label nor a url", "give one of them"
            )),
        }
    }
}

fn blocked(rule: &Arc<Rule>, subject: &Subject<'_>) -> Ruling {
    let name = match subject.unreadable {
        Some(cause) => format!(
            "some requests to {}, and this batch cannot be read to rule them out: {cause}",
            subject.label
        ),
        None => rule.conditions.iter().fold(subject.name(), |name, it| format!("{name}{it}")),
    };
    Ruling::Refuse(Refusal::Blocked { rule: rule.clone(), name })
}

/// A model reads this, so it names no command that would lift the refusal.
pub fn forbidden(message: String) -> Error {
    error!(Forbidden, message, "do not repeat the call; tell the user if the task needs it")
}
