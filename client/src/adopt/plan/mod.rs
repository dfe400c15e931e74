//! All that `setup` or `connect` will do, as one value.
//!
//! A [`Planner`] makes it and changes nothing. The command shows it, and [`Plan::apply`] carries out
//! that same value. Applying can only leave parts out: an entry whose server fails or whose file has
//! changed meanwhile, and the tools that turn out to be refused by their agent.

mod apply;
mod connection;
mod planner;
mod remark;

pub use apply::{Applied, Trial, Tried};
use connection::Connection;
use gatepost_proto::Name;
pub use planner::{OUT_OF_REACH_FIX, Planner, UNCHECKED, UNCHECKED_FIX};
pub use remark::{Remark, Topic};

use super::{
    hooks::Installation,
    import::{Import, Storing},
    ledger::{Connected, Ledger, Prompt},
    repair::Repair,
    restriction::Restriction,
    server::Server,
    shell_rules::ShellRules,
};
use crate::{agents::Host, documents::Edits};

/// What the person has chosen, by flag or by answer.
#[derive(Clone, Copy, PartialEq)]
pub struct Choices {
    /// It also holds for an agent that was connected with another.
    pub prompt: Option<Prompt>,
    /// For an agent that has no earlier choice. With none, both it and Gatepost ask.
    pub usual_prompt: Option<Prompt>,
    /// Whether an agent's allow-list becomes rules.
    pub makes_rules: bool,
    pub guards: bool,
    /// Whether each agent also gets the servers that it did not have. Nothing leaves that as it is.
    pub shares_all: Option<bool>,
    pub project_files: bool,
    pub built_in_tools: bool,
    /// Whether each agent gets the careful set, with the hook that refuses.
    pub careful: bool,
    /// Whether one agent's denies and asks of shell commands come to hold for all.
    pub shares_shell_rules: bool,
    pub storing: Storing,
}

pub struct Plan {
    pub choices: Choices,
    pub import: Import,
    /// The APIs that are to give agents their tools from now on.
    pub api_tools: Vec<Name>,
    pub repairs: Vec<Repair>,
    pub agents: Vec<AgentPlan>,
    pub shell_rules: ShellRules,
    /// What the person should know before they say yes.
    pub warnings: Vec<String>,
    pub remarks: Vec<Remark>,
}

/// What happens to one agent's files and profile.
pub struct AgentPlan {
    /// What the ledger has once something has been written for the agent.
    record: Connected,
    pub first_edits: Edits,
    pub connections: Vec<Connection>,
    pub guards: Edits,
    pub hooks: Option<Installation>,
    /// Whether the person chose the hooks. Otherwise a rule needs them.
    are_hooks_chosen: bool,
    /// Those of the careful set that it has not been given.
    pub careful_rules: Vec<Restriction>,
    /// Those for its own denies of files that it has not been given.
    pub protections: Vec<Restriction>,
    /// Those for the commands that other agents ask about.
    pub shell_asks: Vec<Restriction>,
}

impl Choices {
    /// Those that add nothing to an agent's permissions, and leave each earlier choice as it is.
    pub const NONE: Self = Self {
        prompt: None,
        usual_prompt: None,
        makes_rules: false,
        guards: false,
        shares_all: None,
        project_files: false,
        built_in_tools: false,
        careful: false,
        shares_shell_rules: false,
        storing: Storing { stores_keys: true, by_setup: false },
    };
}

impl Plan {
    pub fn connections(&self) -> impl Iterator<Item = &Connection> {
        self.agents.iter().flat_map(|agent| &agent.connections)
    }

    pub fn hooks(&self) -> impl Iterator<Item = &Installation> {
        self.agents.iter().filter_map(|agent| agent.hooks.as_ref())
    }

    pub fn is_empty(&self) -> bool {
        self.connections().next().is_none()
            && self.hooks().next().is_none()
            && !self.agents.iter().any(AgentPlan::has_rules)
            && self.shell_rules.blocks.is_empty()
            && self.repairs.is_empty()
            && self.api_tools.is_empty()
            && !self.import.servers.iter().any(Server::is_changed)
    }

    /// Whether it gives an agent a server that it did not have.
    pub fn has_additions(&self) -> bool {
        self.connections().any(|connection| connection.link.replaces.is_none())
    }

    /// Whether an agent comes to get the servers that are added later.
    pub fn starts_sharing(&self, ledger: &Ledger) -> bool {
        self.agents.iter().filter(|agent| agent.record.takes_all == Some(true)).any(|agent| {
            match ledger.agent(agent.host()) {
                Some(earlier) => earlier.takes_all != Some(true),
                None => !agent.connections.is_empty() || agent.hooks.is_some(),
            }
        })
    }

    /// Leaves each agent with the servers that it had, now and when more are added.
    pub fn drop_additions(&mut self) {
        for agent in &mut self.agents {
            agent.connections.retain(|connection| connection.link.replaces.is_some());
            agent.record.takes_all = Some(false);
        }
    }

    pub fn drop_allow_lists(&mut self) {
        let connections = self.agents.iter_mut().flat_map(|agent| &mut agent.connections);
        connections.for_each(Connection::drop_allow_list);
    }

    /// Every edit, with `tool` for the name of each tool that an agent must be told singly.
    pub fn edits(&self, tool: &str) -> Edits {
        let mut edits = Edits::from_iter(self.repairs.iter().flat_map(Repair::edits).cloned());
        for agent in &self.agents {
            edits.extend(agent.first_edits.clone());
            for connection in &agent.connections {
                edits.push(connection.entry.clone());
                edits.extend(connection.handover(&[tool.to_owned()]));
            }
            edits.extend(agent.guards.clone());
            edits.extend(agent.hooks.iter().flat_map(|hooks| hooks.edits.clone()));
        }
        edits
    }
}

impl AgentPlan {
    pub fn host(&self) -> Host {
        self.record.host
    }

    pub fn prompt(&self) -> Option<Prompt> {
        self.record.prompt
    }

    fn has_rules(&self) -> bool {
        [&self.careful_rules, &self.protections, &self.shell_asks].iter().any(|it| !it.is_empty())
    }
}
