//! Pointing agents at Gatepost: `connect`, and the larger part of `setup`.

mod attach;
mod closing;
mod later;
mod preview;
mod questions;
mod sign_in;
mod summary;
mod wording;

use std::mem;

use clap::Args;
use gatepost_proto::{Error, Name, Places, Result};
pub use later::{give_to_agents, take_from_agents};

use super::{console::Printing, daemon, import, output, pin, store::WithoutKeyring, terminal};
use crate::{
    Control,
    adopt::{
        Applied, Choices, Import, Ledger, Plan, Planner, Prompt, Restriction, Storing, Survey,
        Target, Trial, Tried,
    },
    agents::{Folders, Host},
    failure::with_hint,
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
        let mut adoption = Adoption::open(vec![self.agent], survey, folders)?;
        adoption
            .run(choices, &self.flags)?
            .map_or(Ok(()), |applied| adoption.say_next_step(&applied))
    }
}

impl Flags {
    /// What they choose, with a yes to each question.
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
            ..Choices::NONE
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
    /// Whether its plan pins the new servers that fetch their package at each start.
    pub pins: bool,
}

impl Adoption {
    pub fn open(hosts: Vec<Host>, survey: Survey, folders: Folders) -> Result<Self> {
        let control = Control::from_env()?;
        let ledger = Ledger::open(&Places::from_env()?)?;
        Ok(Self { control, folders, ledger, survey, hosts, api_tools: Vec::new(), pins: false })
    }

    /// Makes the plan, shows it and applies it. Nothing after a dry run or a no.
    pub fn run(&mut self, choices: Choices, flags: &Flags) -> Result<Option<Applied>> {
        if !flags.dry_run {
            daemon::keep_programs()?;
        }
        let (mut plan, pins) = self.show_plan(choices, flags)?;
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
            return Ok((!flags.dry_run).then(Applied::default));
        }
        if flags.dry_run {
            return preview::show_edits(&plan, &self.folders).map(|()| None);
        }
        if !flags.yes {
            if !terminal::is_attended() {
                return Err(Error::invalid(
                    "nothing was changed, since that needs a yes",
                    "run this at a terminal, or add --yes",
                ));
            }
            let undo = if choices.storing.by_setup { "--undo" } else { "gatepost disconnect" };
            if !terminal::confirm(&format!(
                "--dry-run has the details, and {undo} reverses this. Go ahead?"
            )) {
                output::note("Nothing was changed.");
                return Ok(None);
            }
            questions::ask(&mut plan, &self.ledger);
        } else {
            questions::name_allow_lists(&plan);
        }
        let mut applied = self.apply(plan, attach::try_servers)?;
        // The pins take longest, so a person who interrupts them has read this already.
        closing::report(&applied, &self.ledger, &Places::from_env()?, &self.folders);
        for label in pins.iter().filter(|pin| applied.servers.iter().any(|(it, _)| it == *pin)) {
            if let Err(error) = pin::pin_as_planned(&self.control, label) {
                output::warn(&format!("{label} is not pinned: {}", with_hint(&error)));
            }
        }
        output::fail_with_last(mem::take(&mut applied.failures))?;
        Ok(Some(applied))
    }

    pub fn say_next_step(&self, applied: &Applied) -> Result<()> {
        let has_servers = !self.control.status()?.servers.is_empty();
        output::note(closing::next_step(applied, has_servers, &self.ledger));
        Ok(())
    }

    /// Also gives the servers that are to be pinned.
    fn show_plan(&mut self, choices: Choices, flags: &Flags) -> Result<(Plan, Vec<Name>)> {
        Restriction::forget_lost(&self.control, &mut self.ledger)?;
        let mut import = self.import()?;
        if flags.dry_run {
            import::show(&import, &self.folders)?;
        }
        let mut warnings =
            if flags.dry_run { Vec::new() } else { import::warnings(&import, &self.folders) };
        if !flags.project_files {
            warnings.extend(import.leave_untrusted(&import.untrusted(), &self.folders));
        }
        let pins = import
            .servers
            .iter()
            .filter(|it| self.pins && it.is_new() && it.fetches_its_package(&self.folders.home));
        let pins = Vec::from_iter(pins.map(|server| server.label.clone()));
        let plan = self.with_planner(|planner| {
            planner.plan(&self.hosts, import, self.api_tools.clone(), choices)
        })?;
        match flags.dry_run {
            true => preview::show(&plan, &pins, &self.folders)?,
            false => summary::show(&plan, &pins, &self.folders)?,
        }
        warnings.iter().chain(&plan.warnings).for_each(|warning| output::warn(warning));
        // A log has room for each remark, and nobody who could ask for more.
        match flags.dry_run || !terminal::is_attended() {
            true => plan.remarks.iter().for_each(|remark| output::warn(&remark.detail)),
            false => summary::warn(&plan.remarks),
        }
        Ok((plan, pins))
    }

    fn import(&self) -> Result<Import> {
        Import::make(&self.survey, &self.folders, &self.control, &self.ledger)
    }

    fn with_planner<T>(&self, work: impl FnOnce(&Planner) -> T) -> T {
        let Self { control, ledger, survey, .. } = self;
        work(&Planner { control, ledger, survey, settings: &ledger.settings(&self.folders) })
    }

    fn apply(
        &mut self,
        plan: Plan,
        try_servers: impl FnOnce(&Control, Vec<Trial>) -> Tried,
    ) -> Result<Applied> {
        let Self { control, folders, ledger, .. } = self;
        let console = Printing { control, without_keyring: WithoutKeyring::UseFile };
        let mut target = Target { control, ledger, folders, console: &console };
        plan.apply(&mut target, |trials| try_servers(control, trials))
    }
}

fn listed(hosts: &[Host]) -> String {
    Vec::from_iter(hosts.iter().map(|host| host.name())).join(", ")
}
