//! What the audit log says of a call, from the effects and the arguments that the gate judges.

mod arguments;
mod commands;
#[cfg(all(test, unix))]
mod tests;

use gatepost_proto::{CallSummary, built_in::CONNECT, text};

use super::Policy;
use crate::domain::{
    base::ProgramMask,
    call::Call,
    effects::{Access, web},
};

const MAX_LISTED: usize = 32;
/// What a call only reads or names matters less, and is often much more.
const MAX_READ: usize = 8;
const MAX_TEXT_CHARS: usize = 300;

impl Policy {
    /// Whether [`Self::summary`] needs the call to be looked up.
    pub fn summary_needs_lookup(&self, call: &Call) -> bool {
        self.config.audit.summaries
            && !call.arguments.are_looked_up()
            && (!call.arguments.are_decoded() || call.is_to_shell())
    }

    /// `secrets` are hidden in it before anything is cut. Nothing if the log keeps no summaries.
    pub fn summary(&self, call: &Call, secrets: Option<&ProgramMask>) -> Option<CallSummary> {
        if !self.config.audit.summaries {
            return None;
        }
        let mut draft = Draft { summary: CallSummary::default(), secrets };
        let api = self.config.labels.get(&call.label).filter(|it| it.is_api());
        if let Some(host) = call.tool.strip_prefix(CONNECT).filter(|_| call.is_connection()) {
            draft.add_host(host.strip_suffix(":443").unwrap_or(host));
        } else if let Some(push) = call.push() {
            push.lines().iter().for_each(|line| draft.add_target(line));
        } else {
            let is_command = call.arguments.are_decoded() && call.is_to_shell();
            if is_command {
                commands::add(&mut draft, call, self.home);
            }
            if !call.hosted.is_command() {
                let class =
                    self.rules.about(&call.caller.profile, &call.subject(), self.now).class();
                let reader = arguments::Reader {
                    call,
                    class,
                    is_request: api.is_some(),
                    is_command,
                    home: self.home,
                };
                reader.add_to(&mut draft);
            }
        }
        if let Some(root) = api.and_then(|it| it.root()) {
            draft.add_host_of(root.url().as_str());
        }
        Some(draft.summary)
    }
}

/// A summary that keeps to its bounds.
struct Draft<'a> {
    summary: CallSummary,
    secrets: Option<&'a ProgramMask>,
}

impl Draft<'_> {
    fn kept(&self, text: &str) -> String {
        let masked = self.secrets.and_then(|mask| mask.apply_to_text(text));
        text::excerpt(masked.as_deref().unwrap_or(text), MAX_TEXT_CHARS)
    }

    fn add_file(&mut self, access: Access, path: &str) {
        match access {
            Access::Writes => self.add(|it| &mut it.written, path),
            Access::Deletes | Access::Moves => self.add(|it| &mut it.deleted, path),
            Access::Reads | Access::Lists if self.summary.read.len() < MAX_READ => {
                self.add(|it| &mut it.read, path)
            }
            Access::MayWrite | Access::MayRead | Access::WorksIn
                if self.summary.named.len() < MAX_READ =>
            {
                self.add(|it| &mut it.named, path)
            }
            _ => {}
        }
    }

    fn add_host(&mut self, host: &str) {
        self.add(|it| &mut it.hosts, host);
    }

    fn add_host_of(&mut self, url: &str) {
        let Ok(url) = url::Url::parse(url) else { return };
        if let Some(host) = url.host_str() {
            self.add_host(&web::with_port(host, url.port()));
        }
    }

    fn add_target(&mut self, target: &str) {
        self.add(|it| &mut it.targets, target);
    }

    fn add(&mut self, list_of: fn(&mut CallSummary) -> &mut Vec<String>, text: &str) {
        let text = self.kept(text);
        let list = list_of(&mut self.summary);
        if list.contains(&text) {
            return;
        }
        match list.len() < MAX_LISTED {
            true => list.push(text),
            false => self.summary.is_partial = true,
        }
    }
}
