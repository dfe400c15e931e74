//! Working out a plan. Nothing here changes a file or the daemon.

use std::{
    collections::{HashMap, HashSet},
    rc::Rc,
};

use gatepost_proto::{Name, ProfileStatus, Result, Rule};
use indexmap::IndexSet;

use super::{
    AgentPlan, Choices, Plan, Remark, Topic,
    connection::{AgentContext, Connection, Namesakes},
};
use crate::{
    Control,
    adopt::{
        additions::Additions,
        hooks::{self, Installation},
        import::Import,
        ledger::{Connected, Ledger},
        link::Link,
        repair::Inspection,
        restriction::Restriction,
        shell_rules::ShellRules,
        survey::Survey,
    },
    agents::{Host, Reach, Settings},
    failure::with_hint,
};

pub struct Planner<'a> {
    pub control: &'a Control,
    pub ledger: &'a Ledger,
    pub survey: &'a Survey,
    /// The files as the person has them.
    pub settings: &'a Settings<'a>,
}

impl Planner<'_> {
    /// For `setup` and `connect`.
    pub fn plan(
        &self,
        hosts: &[Host],
        import: Import,
        api_tools: Vec<Name>,
        choices: Choices,
    ) -> Result<Plan> {
        let offered = self.offered(&import, &api_tools)?;
        let mut remarks = Vec::new();
        let mut warnings = self.left_alone(hosts, &import, &choices, &mut remarks);
        let mut links = Vec::new();
        let mut repairs = Vec::new();
        let Self { survey, ledger, settings, control } = *self;
        for &host in hosts {
            links.extend(Link::replacements(host, &import));
            if survey.fault_of(host).is_none() && choices.shares_all != Some(false) {
                links.extend(self.additions(&import).for_agent(
                    host,
                    &offered,
                    choices.shares_all == Some(true),
                )?);
            }
            let found = Inspection { survey, ledger, settings, control }.repairs(host);
            repairs.extend(or_warn(found, &mut warnings));
        }
        links.retain(|link| choices.project_files || !link.is_shared());
        let rules = control.rules()?.rules;
        let shell_rules = match choices.shares_shell_rules {
            true => self.shell_rules(hosts, &rules, &mut warnings),
            false => ShellRules::default(),
        };
        let mut shell_asks = HashMap::new();
        for &host in hosts.iter().filter(|&&host| self.can_have_hook(host)) {
            shell_asks.insert(host, shell_rules.asks_for(host, ledger)?);
        }
        let has_blocks = !shell_rules.blocks.is_empty();
        let gets_rules = |host: Host| {
            shell_asks
                .get(&host)
                .is_some_and(|asks| choices.careful || has_blocks || !asks.is_empty())
        };
        let reach = |host: Host| match choices.built_in_tools
            || hooks::were_chosen(host, ledger, &rules)
        {
            true => Some(Reach::Questions),
            false => (gets_rules(host) || hooks::are_needed(&rules, host)).then_some(Reach::Blocks),
        };
        let start = Plan {
            choices,
            import,
            api_tools,
            repairs,
            agents: Vec::new(),
            shell_rules,
            warnings,
            remarks,
        };
        let mut plan = self.complete(start, hosts, links, &offered, reach)?;
        for agent in &mut plan.agents {
            agent.shell_asks = shell_asks.remove(&agent.host()).unwrap_or_default();
            if !agent.connections.is_empty() || ledger.agent(agent.host()).is_some() {
                let protections = Restriction::protections(agent.host(), ledger, settings);
                agent.protections = or_warn(protections, &mut plan.warnings);
            }
        }
        Ok(plan)
    }

    /// Only an entry for a new server, in each agent that takes all servers. `import` says which
    /// servers an agent has switched off, and is not applied.
    pub fn plan_new_server(&self, label: &Name, import: &Import) -> Result<Plan> {
        let mut start = empty_plan();
        let hosts = self.ledger.hosts();
        let mut links = Vec::new();
        for &host in &hosts {
            if let Some(fault) = self.survey.fault_of(host) {
                start.warnings.push(with_hint(fault));
            } else if self.ledger.agent(host).is_some_and(|agent| agent.takes_all == Some(true)) {
                let lacking = self.additions(import).lacking(host, std::slice::from_ref(label));
                links.extend(or_warn(lacking, &mut start.warnings));
            }
        }
        self.complete(start, &hosts, links, &[], |_| None)
    }

    pub fn additions<'a>(&'a self, import: &'a Import) -> Additions<'a> {
        Additions { survey: self.survey, import, ledger: self.ledger, settings: self.settings }
    }

    fn shell_rules(
        &self,
        hosts: &[Host],
        existing: &[Rule],
        warnings: &mut Vec<String>,
    ) -> ShellRules {
        let mut found = Vec::new();
        if hosts.iter().any(|&host| self.can_have_hook(host)) {
            for &host in hosts {
                let own = or_warn(host.shell_rules(self.settings), warnings);
                found.extend(own.into_iter().map(|rule| (host, rule)));
            }
        }
        ShellRules::of(found, existing, self.ledger)
    }

    fn can_have_hook(&self, host: Host) -> bool {
        host.hooks().is_some() && self.survey.fault_of(host).is_none()
    }

    /// Adds what happens to each agent. `reach` says which hooks one is to have.
    fn complete(
        &self,
        mut plan: Plan,
        hosts: &[Host],
        mut links: Vec<Link>,
        offered: &[Name],
        reach: impl Fn(Host) -> Option<Reach>,
    ) -> Result<Plan> {
        let profiles = self.control.profiles()?.profiles;
        links.retain(|link| {
            let obstacle = obstacle(link, &profiles);
            let named = obstacle.as_ref().filter(|_| !link.is_extra());
            plan.warnings
                .extend(named.map(|reason| link.why_not_made(reason, self.settings.folders)));
            obstacle.is_none()
        });
        let known = self.control.status()?.servers.into_iter().filter(|it| it.api);
        let apis = Vec::from_iter(known.map(|it| it.label).chain(plan.api_tools.clone()));
        for &host in hosts {
            let own = Vec::from_iter(links.extract_if(.., |link| link.host == host));
            let agent = self.agent_plan(host, own, offered, &apis, reach(host), &mut plan);
            plan.agents.push(agent);
        }
        let lifted = refusals_that_others_lack(&plan);
        let warnings = IndexSet::<_>::from_iter(plan.warnings).into_iter().collect();
        let remarks = IndexSet::<_>::from_iter(plan.remarks.into_iter().chain(lifted));
        Ok(Plan { warnings, remarks: remarks.into_iter().collect(), ..plan })
    }

    /// Its warnings go into `plan`.
    fn agent_plan(
        &self,
        host: Host,
        links: Vec<Link>,
        offered: &[Name],
        apis: &[Name],
        reach: Option<Reach>,
        plan: &mut Plan,
    ) -> AgentPlan {
        let Self { ledger, settings, .. } = *self;
        let Plan { choices, warnings, remarks, import, .. } = plan;
        let earlier = ledger.agent(host);
        let prompt =
            choices.prompt.or(earlier.and_then(|agent| agent.prompt)).or(choices.usual_prompt);
        let namesakes = self.namesakes(host, &links);
        let context = AgentContext { prompt, choices, namesakes, offered, apis, settings };
        let connect = |link| Connection::of(link, &context, remarks);
        let connections = Vec::from_iter(links.into_iter().map(connect));
        let are_hooks_chosen = reach == Some(Reach::Questions) && host.hooks().is_some();
        let careful_rules = match are_hooks_chosen || choices.careful && self.can_have_hook(host) {
            true => or_warn(Restriction::careful_set(host, ledger), warnings),
            false => Vec::new(),
        };
        let hooks = reach.map(|reach| Installation::lacking(host, reach, ledger, settings));
        let hooks = or_warn(hooks.transpose(), warnings).flatten();

        let is_connecting = !connections.is_empty();
        let is_guarded = choices.guards && (is_connecting || hooks.is_some() && earlier.is_none());
        let was_empty = is_connecting && self.additions(import).is_empty(host);
        let record = Connected {
            host,
            prompt: if is_connecting { prompt } else { choices.prompt },
            guards: is_guarded || earlier.is_some_and(|agent| agent.guards),
            takes_all: match earlier {
                Some(agent) => choices.shares_all.or(agent.takes_all),
                None => Some(was_empty || choices.shares_all == Some(true)),
            },
        };
        let first_edits = if is_connecting { host.first_edits(settings) } else { Vec::new() };
        let guards = if is_guarded { or_warn(host.guards(settings), warnings) } else { Vec::new() };
        AgentPlan {
            record,
            first_edits,
            connections,
            guards,
            hooks,
            are_hooks_chosen,
            careful_rules,
            protections: Vec::new(),
            shell_asks: Vec::new(),
        }
    }

    /// An agent's lists go by name, so they would also cover an entry that stays outside the gate.
    fn namesakes(&self, host: Host, links: &[Link]) -> Namesakes {
        let replaced = HashSet::<_>::from_iter(links.iter().map(Link::place));
        let mut namesakes = Namesakes::new();
        for Link { name, .. } in links {
            namesakes.entry(name.clone()).or_insert_with(|| {
                let entries = self.survey.namesakes(host, name);
                let places = Rc::<[_]>::from_iter(entries.map(|entry| entry.place()));
                places.iter().all(|place| replaced.contains(place)).then_some(places)
            });
        }
        namesakes
    }

    /// The labels that are, or will be, offered in every project.
    fn offered(&self, import: &Import, api_tools: &[Name]) -> Result<Vec<Name>> {
        let known = self.control.status()?.servers.into_iter().filter(|it| it.projects.is_empty());
        let new = import.servers.iter().filter(|it| it.is_changed() && it.projects().is_empty());
        let mut offered =
            Vec::from_iter(known.map(|it| it.label).chain(new.map(|it| it.label.clone())));
        if !api_tools.is_empty() {
            let apis = self.control.settings()?.apis;
            let is_everywhere =
                |label: &&Name| apis.get(*label).is_some_and(|it| it.projects.is_empty());
            offered.extend(api_tools.iter().filter(is_everywhere).cloned());
        }
        offered.sort();
        offered.dedup();
        Ok(offered)
    }

    /// Warnings about what the plan does not take over or mend.
    fn left_alone(
        &self,
        hosts: &[Host],
        import: &Import,
        choices: &Choices,
        remarks: &mut Vec<Remark>,
    ) -> Vec<String> {
        let folders = self.settings.folders;
        let entries = import.servers.iter().flat_map(|server| &server.entries);
        let of_team = entries.filter(|entry| entry.is_shared() && !choices.project_files);
        let mut warnings = Vec::from_iter(of_team.map(|entry| {
            format!(
                "{} is left alone, since a team may share it; --project-files rewrites it",
                folders.shown(&entry.file.path)
            )
        }));
        for &host in hosts {
            if self.ledger.made.unchecked_agents.contains(&host) {
                warnings.push(format!("{host} {UNCHECKED}; run {UNCHECKED_FIX}"));
            }
            // An entry that the import takes is named with its own agent.
            let is_imported = |name: &str, file| {
                let mut entries = import.servers.iter().flat_map(|server| &server.entries);
                choices.project_files && entries.any(|it| it.name == name && it.file.path == file)
            };
            for server in or_warn(self.survey.out_of_reach(host, self.settings), &mut warnings) {
                if !is_imported(&server.name, server.file.clone()) {
                    let detail = format!(
                        "{host} runs {} from {} outside the gate; {OUT_OF_REACH_FIX}",
                        server.name,
                        folders.shown(&server.file)
                    );
                    remarks.push(Remark {
                        topic: Topic::Outside,
                        host,
                        subject: server.name,
                        detail,
                    });
                }
            }
        }
        warnings
    }
}

/// What is said of an agent whose record has format 1, in words that follow its name. Such a record
/// still opens, but only an undo and a new setup take back what that release wrote too widely.
pub const UNCHECKED: &str =
    "was connected by release 0.1, which could give it or its servers more than you had";
pub const UNCHECKED_FIX: &str = "gatepost setup --undo, and then gatepost setup";
pub const OUT_OF_REACH_FIX: &str = "bring it in with gatepost add, and switch it off there";

fn empty_plan() -> Plan {
    Plan {
        choices: Choices::NONE,
        import: Import::default(),
        api_tools: Vec::new(),
        repairs: Vec::new(),
        agents: Vec::new(),
        shell_rules: ShellRules::default(),
        warnings: Vec::new(),
        remarks: Vec::new(),
    }
}

/// A settings file that is broken costs only what would have come from it or gone into it.
fn or_warn<T: Default>(result: Result<T>, warnings: &mut Vec<String>) -> T {
    result.inspect_err(|error| warnings.push(with_hint(error))).unwrap_or_default()
}

/// Why a link could not work whatever its server does.
fn obstacle(link: &Link, profiles: &[ProfileStatus]) -> Option<String> {
    if link.project().is_some_and(|project| !project.is_dir()) {
        return Some("its project's directory does not exist".to_owned());
    }
    let host = link.host;
    let label = link.label.as_ref()?;
    let profile = profiles.iter().find(|profile| *profile.name == host.to_string())?;
    (!profile.servers.admits(|seen| seen == label))
        .then(|| format!("profile {host} does not see {label}; change that with gatepost profile set {host} --servers"))
}

fn refusals_that_others_lack(plan: &Plan) -> Vec<Remark> {
    let added =
        Vec::from_iter(plan.connections().map(|it| &it.link).filter(|it| it.replaces.is_none()));
    let refusing =
        plan.connections().filter(|it| it.link.replaces.is_some() && it.refuses_some_tools());
    let warning = |link: &Link| {
        let label = link.label.as_ref()?;
        let is_given = added.iter().any(|other| other.label.as_ref().is_none_or(|it| it == label));
        let detail = format!(
            "{} goes on refusing some tools of {label}, but the agents that are given it will be offered them; \
             gatepost block refuses a tool to all",
            link.host
        );
        is_given.then(|| Remark {
            topic: Topic::RefusalNotShared,
            host: link.host,
            subject: label.to_string(),
            detail,
        })
    };
    refusing.filter_map(|connection| warning(&connection.link)).collect()
}
