//! The calls of an agent's own tools that a wide allow does not answer for the person, and the one
//! that needs no allow.

use gatepost_proto::built_in::{LEAVES_SANDBOX, Shared};

use super::{Policy, Ruling, allows, conditions::is_protected};
use crate::domain::{
    arguments::{Argument, Found},
    call::{Call, Caller},
    effects::Command,
};

const TOLD_TO_ASK: &str = "you have told the agent to ask about this";
const PROTECTED: &str =
    "it writes a hidden file or one that steers an agent, and no allow names that";

impl Policy {
    /// `ruling` is what the call would get as one to any other tool.
    pub(super) fn narrow_for_host(&self, caller: &Caller, call: &Call, ruling: Ruling) -> Ruling {
        let subject = call.subject();
        let facts = self.facts(caller, &call.arguments);
        // An allow with conditions covers a protected file only by naming it.
        let allow_that_names = |argument: Option<&Argument>| {
            let standing = self.rules.about(&caller.profile, &subject, self.now);
            allows::covering(&standing, facts, argument).map(|rule| Ruling::Run(Some(rule.clone())))
        };
        let is_open = |path: &Found<'_>| match path {
            Found::Value(path) => !is_protected(&path.text, None, facts),
            Found::Missing | Found::Unclear(_) => false,
        };
        match (ruling, call.hosted.shared) {
            (strict @ (Ruling::Refuse(_) | Ruling::AskByRule(_)), _) => strict,
            _ if call.hosted.needs_person => Ruling::AskEachTime(TOLD_TO_ASK),
            _ if call.leaves_sandbox() => {
                allow_that_names(Some(&Argument::named(LEAVES_SANDBOX))).unwrap_or(Ruling::Ask)
            }
            (_, Some(Shared::Edit))
                if !call.arguments.find(&Argument::named("path")).iter().all(is_open) =>
            {
                allow_that_names(None).unwrap_or(Ruling::AskEachTime(PROTECTED))
            }
            (Ruling::Ask, _) if call.is_only_fetch() => Ruling::Run(None),
            (ruling, _) => ruling,
        }
    }
}

impl Call {
    /// Whether it is a command that only sends one request through the gate, which judges that request.
    pub fn is_only_fetch(&self) -> bool {
        let is_usual = |name: &Argument| {
            Shared::Shell.arguments().iter().any(|usual| *name == Argument::named(usual))
        };
        let is_it = |command: &Command| {
            command.is_only_fetch && command.unreadable.is_none() && !command.is_foreign
        };
        self.hosted.is_command()
            && !self.arguments.has_list()
            && self.arguments.leaves().iter().all(|(name, _)| is_usual(name))
            && match &self.arguments.find(&Argument::named("command"))[..] {
                [Found::Value(text)] => self.arguments.command(text).is_ok_and(is_it),
                _ => false,
            }
    }

    /// Whether it is a command that is to run outside its agent's sandbox.
    pub fn leaves_sandbox(&self) -> bool {
        self.hosted.shared == Some(Shared::Shell)
            && self.arguments.find(&Argument::named(LEAVES_SANDBOX)).iter().any(|found| match found
            {
                Found::Value(value) => value.text != "false",
                Found::Unclear(_) => true,
                Found::Missing => false,
            })
    }
}
