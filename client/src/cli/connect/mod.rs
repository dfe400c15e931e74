//! Pointing agents at Gatepost: `connect`, and the larger part of `setup`.

mod attach;
mod later;
mod preview;
mod questions;

use std::{collections::BTreeMap, path::PathBuf};

use clap::Args;
use gatepost_proto::{Error, Name, Places, Result};
pub use later::{give_to_agents, take_from_agents};

use super::{
    classify::{self, Reviewed},
    console::Printing,
    daemon, import, output, terminal,
};
use crate::{
    Control,
    adopt::{
        Applied, Choices, Import, Ledger, Plan, Planner, Prompt, Restriction, Storing, Survey,
        Target, Trial, Tried,
    },
    agents::{Folders, Host, Reach},
};

#[derive(Args)]
pub struct Connect {
    #[arg(ignore_case = true)]
    agent: Host,
    /// Also give the agent the servers that it did not have
    #[arg(long)]
    all_servers: bool,

    #[command(flatten)]
    flags: Flags,
}

#[derive(Args)]
pub struct Flags {
    /// Who asks before a tool runs [default: inbox]
    #[arg(long)]
    prompt: Option<Prompt>,
    /// Also take the servers in this project's own files, and rewrite those files, which a team may share
    #[arg(long)]
    pub project_files: bool,
    /// Make no rules from the agent's allow-list
    #[arg(long)]
    no_allow_list: bool,
    /// Add no rules that keep the agent's shell from the owner's commands
    #[arg(long)]
    no_guards: bool,
    /// Also bring the agent's own shell, edits and other tools to the inbox and the rules, and give it the careful set
    #[arg(long)]
    built_in_tools: bool,
    /// Show the plan and the changes to each file, and change nothing
    #[arg(long)]
    pub dry_run: bool,
    /// Ask nothing
    #[arg(long, short)]
    pub yes: bool,
}

impl Connect {
    pub fn run(self) -> Result<()> {
        if self.flags.built_in_tools {
            self.agent.required_hooks()?;
        }
        let folders = Folders::from_env()?;
        let survey = Survey::of_hosts(&[self.agent], &folders);
        if let Some(failure) = import::report_faults(&survey, true) {
            return Err(failure);
        }
        let choices = self.flags.choices(self.all_servers.then_some(true), false);
        Adoption::open(vec![self.agent], survey, folders)?.run(choices, &self.flags).map(drop)
    }
}

impl Flags {
    /// What they choose, with the usual answer to each question.
    pub fn choices(&self, shares_all: Option<bool>, by_setup: bool) -> Choices {
        Choices {
            prompt: self.prompt,
            usual_prompt: Some(Prompt::Inbox),
            makes_rules: !self.no_allow_list,
            guards: !self.no_guards,
            shares_all,
            project_files: self.project_files,
            built_in_tools: self.built_in_tools,
            storing: Storing { stores_keys: true, by_setup },
        }
    }

    pub fn asks(&self) -> bool {
        !self.yes && terminal::is_attended()
    }
}

/// The agents that a command works on, with the ledger, which it holds locked.
pub struct Adoption {
    control: Control,
    folders: Folders,
    pub ledger: Ledger,
    survey: Survey,
    hosts: Vec<Host>,
    /// The APIs that its plan is to give tools.
    pub api_tools: Vec<Name>,
}

impl Adoption {
    pub fn open(hosts: Vec<Host>, survey: Survey, folders: Folders) -> Result<Self> {
        let control = Control::from_env()?;
        let ledger = Ledger::open(&Places::from_env()?)?;
        Ok(Self { control, folders, ledger, survey, hosts, api_tools: Vec::new() })
    }

    /// Makes the plan, shows it and applies it. Says whether the person went along with it.
    pub fn run(&mut self, choices: Choices, flags: &Flags) -> Result<bool> {
        if !flags.dry_run {
            daemon::keep_programs()?;
        }
        Restriction::forget_lost(&self.control, &mut self.ledger)?;
        let mut import = self.import()?;
        import::show(&import, &self.folders)?;
        if flags.yes && !flags.project_files {
            import.leave_strangers(&import.strangers(), &self.folders, &Printing(&self.control));
        }
        let mut plan = self.with_planner(|planner| {
            planner.plan(&self.hosts, import, self.api_tools.clone(), choices)
        })?;
        preview::show(&plan, &[], &self.folders)?;
        if plan.is_empty() {
            // The ledger still notes whether each agent takes the servers that are added later.
            if flags.yes && !flags.dry_run {
                self.apply(plan, |_, _| Tried::new())?;
            }
            output::note("There is nothing to change.");
            if flags.prompt.is_some() {
                output::warn(
                    "--prompt holds only for new entries; for the others, first run gatepost disconnect",
                );
            }
            return Ok(!flags.dry_run);
        }
        if flags.dry_run {
            return preview::show_edits(&plan, &self.folders).map(|()| false);
        }
        if !flags.yes {
            if !terminal::is_attended() {
                return Err(Error::invalid(
                    "nothing was changed, since that needs a yes",
                    "run this at a terminal, or add --yes",
                ));
            }
            if !terminal::confirm("Go ahead?") {
                output::note("Nothing was changed.");
                return Ok(false);
            }
            plan = self.ask(plan)?;
        }
        let servers = self.apply_and_conclude(plan, flags.yes)?;
        if !flags.yes {
            let reviews = servers
                .into_iter()
                .filter_map(|(label, place)| Reviewed::of(&self.control, label, place).ok());
            classify::offer_read_only(&self.control, &Vec::from_iter(reviews))?;
        }
        Ok(true)
    }

    /// Offers the hooks that answer to the agents that lack them.
    pub fn offer_hooks(&mut self, flags: &Flags) -> Result<()> {
        let plan = self.with_planner(|planner| planner.plan_hooks(&self.hosts))?;
        let names = listed(&Vec::from_iter(plan.hooks().map(|hooks| hooks.host)));
        // A hook that only refuses comes with the first rule that needs it, and needs no offer of its own.
        if !plan.hooks().any(|hooks| hooks.reach == Reach::Questions) {
            return Ok(());
        }
        let question = format!(
            "Also bring the built-in tools of {names}, such as the shell and edits, to the inbox?"
        );
        if !(flags.asks() && terminal::confirm(&question)) {
            output::note(format!(
                "The built-in tools of {names} do not ask in Gatepost. --built-in-tools brings them to the inbox."
            ));
            return Ok(());
        }
        preview::show(&plan, &[], &self.folders)?;
        output::fail_with_last(self.apply(plan, |_, _| Tried::new())?.failures)
    }

    fn import(&self) -> Result<Import> {
        Import::make(&self.survey, &self.folders, &self.control, &self.ledger)
    }

    fn with_planner<T>(&self, work: impl FnOnce(&Planner) -> T) -> T {
        let Self { control, ledger, survey, .. } = self;
        work(&Planner { control, ledger, survey, settings: &ledger.settings(&self.folders) })
    }

    /// An answer other than the usual one makes another plan, which is shown before it is applied.
    fn ask(&self, mut plan: Plan) -> Result<Plan> {
        let left = plan.import.left.len();
        let mut choices = questions::ask(&plan, &self.ledger);
        choices.storing.stores_keys =
            import::ask(&mut plan.import, &self.folders, &Printing(&self.control));
        if choices == plan.choices && plan.import.left.len() == left {
            return Ok(plan);
        }
        let answered = self.with_planner(|planner| {
            planner.plan(&self.hosts, plan.import, plan.api_tools, choices)
        })?;
        output::say("\nWith your answers, this is the plan.")?;
        preview::show(&answered, &plan.warnings, &self.folders)?;
        Ok(answered)
    }

    fn apply(
        &mut self,
        plan: Plan,
        try_servers: impl FnOnce(&Control, Vec<Trial>) -> Tried,
    ) -> Result<Applied> {
        let Self { control, folders, ledger, .. } = self;
        let mut target = Target { control, ledger, folders, console: &Printing(control) };
        plan.apply(&mut target, |trials| try_servers(control, trials))
    }

    /// Gives the servers about which Gatepost now asks, each once.
    fn apply_and_conclude(
        &mut self,
        plan: Plan,
        signs_in: bool,
    ) -> Result<BTreeMap<Name, Option<PathBuf>>> {
        let applied =
            self.apply(plan, |control, trials| attach::try_servers(control, trials, signs_in))?;
        let connected = applied.connected;
        let asks_itself = |host: &Host| {
            self.ledger.agent(*host).is_some_and(|it| it.prompt == Some(Prompt::Host))
        };
        let is_inbox = !connected.iter().all(asks_itself);
        if connected.is_empty() {
            output::note("No agent was given a new entry.");
        } else {
            output::note(format!(
                "Connected {}. An agent that is running needs a restart.",
                listed(&connected)
            ));
            output::note(match is_inbox {
                true => "Calls wait for your answer in gatepost watch or gatepost ui.",
                false => {
                    "Each agent asks as before. Gatepost asks where the agent would not, and when a tool is new or has changed."
                }
            });
        }
        let asking = Vec::from_iter(connected.into_iter().filter(|host| !host.can_stop_asking()));
        if is_inbox && !asking.is_empty() {
            output::note(format!(
                "These go on asking as well, so choose to always allow there: {}.",
                listed(&asking)
            ));
        }
        output::fail_with_last(applied.failures)?;
        Ok(applied.servers.into_iter().filter(|_| is_inbox).collect())
    }
}

fn listed(hosts: &[Host]) -> String {
    Vec::from_iter(hosts.iter().map(|host| host.name())).join(", ")
}
