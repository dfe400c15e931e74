//! What the rules mean for a sandbox: its connections, its files, and the servers that lead out of it.

use std::sync::Arc;

use gatepost_proto::{Class, Decider, Effect, Name, built_in::Shared};

use super::{Policy, Protection, Refusal, Rule, Ruling, conditions::Fit, restrictions::blocked};
use crate::domain::{
    base::{HostGrant, Pattern},
    call::{CONNECT, Caller, Sandboxed, Subject},
    config::{Definition, Target},
    mcp::Item,
};

impl Policy {
    /// No mode has a say. Nor has a profile for a server, which all profiles may share.
    pub(super) fn judge_connection(
        &self,
        caller: &Caller,
        subject: &Subject<'_>,
        is_granted: bool,
        is_private: bool,
    ) -> Ruling {
        let standing = match (&caller.run, self.config.profile(&caller.profile)) {
            (None, _) => self.rules.for_all_profiles(subject, self.now),
            (Some(_), Ok(_)) => self.rules.about(&caller.profile, subject, self.now),
            (Some(_), Err(gone)) => return Ruling::Refuse(Refusal::Hidden(Decider::Profile, gone)),
        };
        // A rule such as `host/*` was made for an agent's tools, and is not meant for its network.
        let counts = |rule: &&Arc<Rule>| caller.run.is_none() || rule.is_of_connections();
        // A glob is not taken to mean this machine or its network.
        let names_the_host = |rule: &&Arc<Rule>| {
            let mut hosts = subject.names().filter_map(|name| Some(name.rsplit_once(':')?.0));
            hosts.any(|host| rule.pattern.as_str().starts_with(&(Pattern::literal(host) + ":")))
        };
        let allow = standing.allows().filter(counts).find(|it| !is_private || names_the_host(it));
        match standing.blocks().chain(standing.asks()).find(counts) {
            Some(restriction) => blocked(restriction, subject),
            None if is_granted => Ruling::Run(None),
            None => allow.map_or(Ruling::Ask, |rule| Ruling::Run(Some(rule.clone()))),
        }
    }

    /// The ports of the machine's loopback that a grant or an allow names, each as its first and last.
    pub fn loopback_ports(&self, caller: &Caller, sandboxed: &Sandboxed) -> Vec<[u16; 2]> {
        let profile = caller.run.as_ref().map(|_| &caller.profile);
        let allows = self.rules.all().iter().filter(|rule| {
            rule.effect == Effect::Allow
                && rule.identity == sandboxed.identity
                && rule.binds(profile, self.now)
        });
        let as_grant = |rule: &Arc<Rule>| {
            let host = rule.pattern.as_str().strip_prefix(CONNECT)?.replace('\\', "");
            HostGrant::parse(host.trim_end_matches(":*")).ok()
        };
        let all = allows.filter_map(as_grant).chain(sandboxed.grants.iter().cloned());
        all.filter_map(|grant| grant.loopback_ports()).collect()
    }

    /// What a run's sandbox must keep from its command: the protections, and the directories that
    /// a block keeps from the agent's own reading or editing.
    pub fn protections_of_run(&self, profile: &Name) -> Vec<Protection> {
        let of_block = |rule: &Rule| {
            let [reads, edits] = [Shared::Read, Shared::Edit].map(|tool| rule.names_shared(tool));
            let is_of_files = rule.effect == Effect::Block && (reads || edits);
            let directories = rule.directories(None).filter(|_| is_of_files).unwrap_or_default();
            let whole = directories.into_iter().filter(|it| rule.guards(it, None) == Fit::Holds);
            Vec::from_iter(whole.map(|directory| Protection::of_path(directory, !reads)))
        };
        let binding =
            self.rules.about_files().iter().filter(|it| it.binds(Some(profile), self.now));
        let each = binding.flat_map(|rule| match &rule.protection {
            Some(protection) if protection.servers_only => Vec::new(),
            Some(protection) => vec![Protection::clone(protection)],
            None => of_block(rule),
        });
        each.collect()
    }

    /// What a server's sandbox must keep from it. All profiles may share a server, so only the
    /// protections of all count.
    pub fn protections_of_servers(&self) -> Vec<Protection> {
        let binding = self.rules.about_files().iter().filter(|it| it.binds(None, self.now));
        binding.filter_map(|rule| Some(Protection::clone(rule.protection.as_ref()?))).collect()
    }

    /// The servers on this machine that have no sandbox, and that the caller can have do more than
    /// read with nobody asked.
    pub fn open_servers(&self, caller: &Caller) -> Vec<Name> {
        let is_open = |server: &&Arc<Definition>| {
            let rules = self.rules.all().iter().filter(|rule| rule.label == server.label);
            matches!(server.target, Target::Program(_) | Target::Socket(_))
                && server.settings.sandbox.is_none()
                && rules
                    .flat_map(|rule| rule.tools.iter().flatten())
                    .any(|(tool, item)| self.acts_unasked(caller, server, tool, item))
        };
        self.config.labels.values().filter(is_open).map(|server| server.label.clone()).collect()
    }

    fn acts_unasked(&self, caller: &Caller, server: &Definition, tool: &str, item: &Item) -> bool {
        let subject = Subject::tool(&server.label, server.identity, tool, item);
        let (class, ruling) = self.judge(caller, &subject);
        let class = if class == Class::Unknown { item.suggested_class() } else { class };
        let standing = self.rules.about(&caller.profile, &subject, self.now);
        class != Class::Read
            && match ruling {
                Ruling::Run(_) => true,
                Ruling::Ask => standing.conditional().any(|(rule, _)| rule.effect == Effect::Allow),
                _ => false,
            }
    }
}
