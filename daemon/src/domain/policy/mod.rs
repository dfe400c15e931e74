//! Whether a call runs, asks or is refused. The strictest of the administrator, the profile and
//! the session counts.

mod allows;
mod book;
mod built_in;
pub mod conditions;
mod descriptions;
mod detours;
mod lookup;
pub mod matchable;
pub mod offer;
mod protection;
mod remedy;
mod request_pattern;
mod restrictions;
mod rule;
mod ruling;
mod sandboxes;
mod schema;
mod summary;
#[cfg(test)]
mod tests;
mod why;

use std::{path::Path, sync::Arc};

use self::{conditions::Facts, restrictions::blocked};
pub use book::RuleBook;
pub use conditions::{Condition, Conditions};
use gatepost_proto::{Class, Decider, Error, Mode, Name, Result};
use jiff::Timestamp;
pub use lookup::Guards;
pub use protection::Protection;
pub use remedy::Remedy;
pub use rule::Rule;
pub use ruling::{Refusal, Ruling, Strictness};

use super::{
    arguments::Arguments,
    base::parse_secure_url,
    call::{Call, Caller, Contents, Peer, Stage, Subject},
    config::{Config, Definition},
};

#[cfg(test)]
pub use tests::JUDGEMENTS;

const UNSEEN: &str = "it cannot be read, so no allow and no earlier answer covers it";

/// All that decides, at one moment.
pub struct Policy {
    pub config: Arc<Config>,
    pub rules: Arc<RuleBook>,
    pub now: Timestamp,
    pub home: &'static Path,
}

impl Policy {
    /// The order is: hidden, blocked or protected, asked about, allowed, and then the mode's table.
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
        let ruling = match self.restriction(&standing, caller, subject) {
            Some(restriction) => restriction.ruling(subject),
            None if !asks => Ruling::Run(None),
            None => {
                let facts = subject.arguments.map(|it| self.facts(caller, it));
                let allow = facts
                    .and_then(|it| allows::covering(&standing, it, None))
                    .or_else(|| standing.allow());
                allow.map_or(Ruling::Ask, |rule| Ruling::Run(Some(rule.clone())))
            }
        };
        (class, ruling)
    }

    /// Whether looking the call up first costs less than trying every rule about a path or a command.
    pub fn wants_places_first(&self, call: &Call) -> bool {
        !call.arguments.are_looked_up()
            && self
                .rules
                .about(&call.caller.profile, &call.subject(), self.now)
                .has_many_to_look_up()
    }

    /// For a call that its host may run unasked, which neither the mode nor an allow has a say in.
    fn judge_by_restrictions(&self, caller: &Caller, subject: &Subject<'_>) -> (Class, Ruling) {
        let standing = self.rules.about(&caller.profile, subject, self.now);
        let restriction = self.restriction(&standing, caller, subject);
        (standing.class(), restriction.map_or(Ruling::Run(None), |it| it.ruling(subject)))
    }

    /// The conditions of the allow that a call offers. Nothing where no allow would spare the next
    /// such call its question.
    pub fn offer(&self, call: &Call) -> Option<Conditions> {
        let asks_each_time =
            self.judge_call(&call.caller, call).1.strictness() == Strictness::AsksEachTime;
        (!asks_each_time).then(|| offer::for_call(call, &self.allows_beside(call), self.home))?
    }

    fn facts<'a>(&self, caller: &'a Caller, arguments: &'a Arguments) -> Facts<'a> {
        Facts { arguments, workspace: caller.workspace.as_deref(), home: self.home }
    }

    pub fn judge_call(&self, caller: &Caller, call: &Call) -> (Class, Ruling) {
        let subject = call.subject();
        if call.hosted.stage == Stage::Before {
            return self.judge_by_restrictions(caller, &subject);
        }
        if let Contents::Connection { is_granted, is_private } = call.contents {
            return (call.class, self.judge_connection(caller, &subject, is_granted, is_private));
        }
        let (class, ruling) = match call.contents {
            Contents::Batch { is_at_root, .. } => self.judge_batch(caller, call, is_at_root),
            _ => self.judge(caller, &subject),
        };
        let ruling = match self.with_descriptions(caller, call, ruling) {
            Ruling::Ask if call.unreadable().is_some_and(|it| !it.is_shown_whole) => {
                Ruling::AskEachTime(UNSEEN)
            }
            ruling => ruling,
        };
        (class, self.narrow_for_host(caller, call, ruling))
    }

    /// A batch gets the strictest ruling of its parts, and the class that says most about them.
    fn judge_batch(&self, caller: &Caller, call: &Call, is_at_root: bool) -> (Class, Ruling) {
        let subject = call.subject();
        let (classes, rulings): (Vec<Class>, Vec<Ruling>) =
            call.parts().map(|part| self.judge(caller, &part)).unzip();
        let mut by_weight = [Class::Destructive, Class::Unknown, Class::Write].into_iter();
        let class = by_weight.find(|class| classes.contains(class)).unwrap_or(Class::Read);
        // A block of every POST is not about reads. Below the root, though, the path before `$batch` may be what is blocked.
        let standing = self.rules.about(&caller.profile, &subject, self.now);
        let own = standing
            .blocks()
            .chain(standing.asks())
            .find(|rule| !is_at_root || rule.pattern.as_str().to_lowercase().contains("batch"));
        let rulings = own.map(|rule| blocked(rule, &subject)).into_iter().chain(rulings);
        (class, rulings.max_by_key(Ruling::strictness).unwrap_or(Ruling::Ask))
    }

    /// A token bypasses the rules, so every check must pass.
    pub fn check_export(&self, caller: &Caller, definition: &Definition) -> Result<()> {
        let label = &definition.label;
        let profile = &caller.profile;
        let mode = self.config.mode_of(caller);
        self.config.check_shown(caller, definition)?;
        self.config.admin.check(definition)?;
        let subject = Subject::named(label, definition.identity, "token", Class::Unknown);
        let standing = self.rules.about(profile, &subject, self.now);
        let why = if caller.run.is_some() {
            "no token is given out inside gatepost run".to_owned()
        } else if mode <= Mode::ReadOnly {
            format!("profile {profile} is in mode {mode}, which never gets a token")
        } else if !definition.exports_token() {
            format!("{label} does not export a token")
        } else if !self.config.profile(profile)?.tokens.admits(|granted| granted == label) {
            format!("profile {profile} may not have the token of {label}")
        } else if standing.block().is_some() {
            format!("the user has blocked the token of {label}")
        } else if standing.ask().is_some() {
            format!("the user wants to be asked about each use of {label}")
        } else if definition.settings.export != Some(true) && self.restricts_some_of(label, profile)
        {
            format!(
                "the user has blocked some requests to {label} or wants to be asked about them, and its token could make them"
            )
        } else {
            return Ok(());
        };
        let instead = match definition.is_api() {
            true => "use gatepost fetch, which sends it for you",
            false => "use its tools, which Gatepost calls for you",
        };
        Err(error!(Forbidden, why, instead))
    }

    fn restricts_some_of(&self, label: &Name, profile: &Name) -> bool {
        self.rules.all().iter().any(|rule| {
            rule.effect.restricts() && rule.label == *label && rule.binds(Some(profile), self.now)
        })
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
        let label = &definition.label;
        let name = &caller.profile;
        let profile = caller.peer().rights(self)?;
        let started_in = caller.run.as_ref().map(|run| &*run.directory);
        let why = if !profile.servers.admits(|seen| seen == label) {
            format!("{label} is not available to profile {name}")
        } else if definition.settings.disabled {
            format!("the user has disabled {label}")
        } else if !caller.limits.servers.admits(|seen| seen == label) {
            format!("{label} is not available to this session")
        } else if !definition.is_offered_in(started_in.or(caller.workspace.as_deref())) {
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
    pub fn check_consents_of(&self, peer: &Peer, label: &Name) -> Result<()> {
        let definition = self.label(label)?;
        let granted = peer.rights(self)?;
        let profile = &peer.profile;
        self.admin.check(definition)?;
        let is_on = self.mode_of(&Caller::of_profile(profile)) != Mode::Off
            && !definition.settings.disabled;
        if is_on && granted.consents && granted.servers.admits(|seen| seen == label) {
            return Ok(());
        }
        let message = match peer.run {
            Some(_) => format!("the sign-ins of {label} are not shown inside gatepost run"),
            None => format!("profile {profile} may not see the sign-ins of {label}"),
        };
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

/// A model reads this, so it names no command that would lift the refusal.
pub fn forbidden(message: String) -> Error {
    error!(Forbidden, message, "do not repeat the call; tell the user if the task needs it")
}
