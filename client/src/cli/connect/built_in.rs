//! Bringing the agents' own tools to the gate, for the person who says yes to that.

use gatepost_proto::Result;

use super::{Adoption, or_warn};
use crate::{
    adopt::{
        Connected, Host, Settings, guards,
        hooks::{self, Reach},
    },
    cli::{host_blocks, output, terminal},
};

impl Adoption {
    /// The agents that lack the hooks which `--built-in-tools` asks for, or which a block needs.
    pub(super) fn to_hook(&self) -> Result<Vec<(Host, Reach)>> {
        let rules = self.control.rules()?.rules;
        let needed = |host: Host| match self.flags.built_in_tools {
            true => Some(Reach::Questions),
            false => host_blocks::bind(&rules, host).then_some(Reach::Blocks),
        };
        let hosts = self.lacking(needed);
        if !hosts.is_empty() {
            // An older daemon would refuse every call of the agent's.
            self.control.require("host_context")?;
        }
        Ok(hosts)
    }

    fn lacking(&self, needed: impl Fn(Host) -> Option<Reach>) -> Vec<(Host, Reach)> {
        let supported = self.hosts.iter().filter(|host| hooks::HOSTS.contains(host));
        let wanted = supported.filter_map(|&host| Some((host, needed(host)?)));
        wanted.filter(|&(host, reach)| hooks::installed(host, &self.ledger) < Some(reach)).collect()
    }

    pub(super) fn show_hooks(&self, hosts: &[(Host, Reach)]) -> Result<()> {
        let row = |&(host, reach): &(Host, Reach)| {
            let file = &hooks::edits(host, reach, &self.folders)?[0].0;
            Ok(vec![host.to_string(), self.folders.shown(file)])
        };
        match &hosts.iter().map(row).collect::<Result<Vec<_>>>()?[..] {
            [] => Ok(()),
            rows => output::say(format!(
                "\nHooks will bring these agents' own tools to Gatepost:\n{}",
                output::table(rows, "  ")
            )),
        }
    }

    pub fn offer_hooks(&mut self) -> Result<()> {
        let hosts = self.lacking(|host| self.ledger.agent(host).map(|_| Reach::Questions));
        let names = Vec::from_iter(hosts.iter().map(|(host, _)| host.to_string())).join(", ");
        if hosts.is_empty() || !self.control.offers("host_context")? {
            return Ok(());
        }
        let question = format!(
            "Also bring the built-in tools of {names}, such as the shell and edits, to the inbox?"
        );
        if !self.flags.yes && terminal::is_attended() && terminal::confirm(&question) {
            return self.install_hooks(&hosts);
        }
        output::note(format!(
            "The built-in tools of {names} do not ask in Gatepost. --built-in-tools brings them to the inbox."
        ));
        Ok(())
    }

    /// One agent's broken file does not keep the others from their hooks.
    pub(super) fn install_hooks(&mut self, hosts: &[(Host, Reach)]) -> Result<()> {
        let failures = Vec::from_iter(
            hosts.iter().filter_map(|&(host, reach)| self.install_hook(host, reach).err()),
        );
        output::fail_with_last(failures)
    }

    fn install_hook(&mut self, host: Host, reach: Reach) -> Result<()> {
        self.make_profile(host)?;
        hooks::install(host, reach, &mut self.ledger, &self.folders)?;
        if self.ledger.agent(host).is_none() {
            let settings = Settings::new(&self.folders, Some(&self.ledger));
            let guards = if self.flags.no_guards {
                Vec::new()
            } else {
                or_warn(guards::edits(host, &settings))
            };
            let agent = Connected {
                host,
                prompt: self.flags.prompt,
                guards: !guards.is_empty(),
                takes_all: Some(self.shares_all == Some(true)),
            };
            self.ledger.write_all(host, guards)?;
            self.ledger.note_agent(agent)?;
        }
        output::note(match host {
            _ if host == Host::Gemini || reach == Reach::Blocks => format!(
                "Blocks now hold for the built-in tools of {host}, from its next start. It still asks by itself."
            ),
            _ => format!(
                "The built-in tools of {host} now ask in the inbox and obey blocks, from its next start."
            ),
        });
        if let Some((cause, fix)) = or_warn(hooks::obstacle(host, &self.folders)) {
            output::warn(&format!("{host} will not run them yet, since {cause}; {fix}"));
        }
        Ok(())
    }
}
