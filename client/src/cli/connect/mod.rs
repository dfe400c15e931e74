//! Pointing agents at Gatepost: `connect`, and the larger part of `setup`.

mod attach;
mod built_in;
mod choices;
mod later;
mod preview;
mod rewrite;
mod steps;

use choices::Choices;
use clap::Args;
use gatepost_proto::{Error, Name, Places, Result};
pub use later::{give_to_agents, take_from_agents};

use super::{classify, daemon, import, output, terminal};
use crate::{
    Control,
    adopt::{
        Additions, Connected, Folders, Host, Inspection, Ledger, Link, Plan, Prompt, Repair,
        Server, Settings, Survey, hooks,
    },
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

#[derive(Args, Default)]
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
    /// Also bring the agent's own shell, edits and other tools to the inbox and the rules
    #[arg(long)]
    built_in_tools: bool,
    /// Show the plan and the changes to each file, and change nothing
    #[arg(long)]
    pub dry_run: bool,
    /// Ask nothing
    #[arg(long, short)]
    pub yes: bool,
}

type Blocked = (Link, String);

pub struct Adoption {
    control: Control,
    folders: Folders,
    pub ledger: Ledger,
    survey: Survey,
    plan: Plan,
    hosts: Vec<Host>,
    /// Whether each agent also gets the servers that it did not have. Nothing leaves that as it is.
    shares_all: Option<bool>,
    pub flags: Flags,
    /// The warnings that the plan has shown.
    warned: Vec<String>,
}

impl Connect {
    pub fn run(self) -> Result<()> {
        if self.flags.built_in_tools {
            hooks::check_supported(self.agent)?;
        }
        let folders = Folders::from_env()?;
        let survey = Survey::of_hosts(&[self.agent], &folders);
        if let Some(failure) = import::report_faults(&survey, true) {
            return Err(failure);
        }
        Adoption::new(
            vec![self.agent],
            survey,
            folders,
            self.flags,
            self.all_servers.then_some(true),
        )?
        .run(false)
        .map(drop)
    }
}

impl Adoption {
    pub fn new(
        hosts: Vec<Host>,
        survey: Survey,
        folders: Folders,
        flags: Flags,
        shares_all: Option<bool>,
    ) -> Result<Self> {
        let (control, ledger) = (Control::from_env()?, Ledger::open(&Places::from_env()?)?);
        if !flags.dry_run {
            daemon::keep_programs()?;
        }
        control.require("sharing")?;
        let plan = Plan::make(&survey, &folders, &control, &ledger)?;
        Ok(Self {
            control,
            folders,
            ledger,
            survey,
            plan,
            hosts,
            shares_all,
            flags,
            warned: Vec::new(),
        })
    }

    /// Says whether the person went along with it.
    pub fn run(&mut self, by_setup: bool) -> Result<bool> {
        import::show(&self.plan, &self.folders)?;
        if self.flags.yes && !self.flags.project_files {
            import::leave_all_strangers(&mut self.plan, &self.folders);
        }
        let (links, blocked) = self.links()?;
        blocked.iter().for_each(|(link, reason)| self.leave(link, reason));
        self.note_team_files();
        let repairs = self.repairs();
        self.show_repairs(&repairs)?;
        let to_hook = self.to_hook()?;
        self.show_hooks(&to_hook)?;
        if links.is_empty()
            && to_hook.is_empty()
            && repairs.is_empty()
            && !self.plan.servers.iter().any(Server::is_changed)
        {
            if self.flags.yes && !self.flags.dry_run {
                self.mend(repairs)?;
            }
            output::note("There is nothing to change.");
            if self.flags.prompt.is_some() {
                output::warn(
                    "--prompt holds only for new entries; for the others, first run gatepost disconnect",
                );
            }
            return Ok(!self.flags.dry_run);
        }
        self.show_warnings(&links)?;
        if self.flags.dry_run {
            return self
                .show_changes(&links, &to_hook, &self.choose(&links, false))
                .map(|()| false);
        }
        self.show_files(&links)?;
        if !self.flags.yes && !terminal::is_attended() {
            return Err(Error::invalid(
                "nothing was changed, since that needs a yes",
                "run this at a terminal, or add --yes",
            ));
        }
        if !self.flags.yes && !terminal::confirm("Go ahead?") {
            output::note("Nothing was changed.");
            return Ok(false);
        }
        if !self.flags.yes && links.iter().any(Link::is_extra) {
            let question = "Give each agent the servers marked +, and those that you add later?";
            self.shares_all = Some(terminal::agrees(question));
        }
        let choices = self.choose(&links, !self.flags.yes);
        self.mend(repairs)?;
        let Self { control, folders, ledger, plan, flags, .. } = self;
        let (yes, takes_project) = (flags.yes, flags.project_files);
        import::Importer { control, folders, ledger, yes, takes_project, by_setup }.apply(plan)?;
        let attached = self.attach(self.links()?.0);
        let connected = self.rewrite(&attached, &choices)?;
        rewrite::conclude(&connected, &choices);
        self.install_hooks(&to_hook)?;
        if !self.flags.yes && choices.prompt == Some(Prompt::Inbox) {
            classify::offer_read_only(&self.control, &attached.reviews(&self.control))?;
        }
        Ok(true)
    }

    fn repairs(&self) -> Vec<Repair> {
        let settings = Settings::new(&self.folders, Some(&self.ledger));
        let Self { survey, ledger, control, .. } = self;
        let inspection = Inspection { survey, ledger, settings: &settings, control };
        self.hosts.iter().flat_map(|&host| or_warn(inspection.repairs(host))).collect()
    }

    /// Also records, for the agents that are connected already, whether they take all servers.
    fn mend(&mut self, repairs: Vec<Repair>) -> Result<()> {
        let mended = repairs.len();
        for repair in repairs {
            repair.apply(&mut self.ledger, &self.control, &self.folders)?;
        }
        if mended > 0 {
            output::note(format!(
                "Mended {}. An agent that is running needs a restart.",
                output::counted(mended, "setting")
            ));
            self.survey = Survey::of_hosts(&self.hosts, &self.folders);
        }
        // An agent whose files could not be read has not had its checks.
        let settings = Settings::new(&self.folders, Some(&self.ledger));
        let Self { survey, ledger, control, .. } = &*self;
        let inspection = Inspection { survey, ledger, settings: &settings, control };
        let is_checked =
            |host: &&Host| inspection.repairs(**host).is_ok_and(|left| left.is_empty());
        let unchecked =
            self.ledger.made.unchecked_agents.iter().filter(|host| self.hosts.contains(host));
        let checked = Vec::from_iter(unchecked.filter(is_checked).copied());
        self.ledger.made.unchecked_agents.retain(|host| !checked.contains(host));
        for agent in
            self.hosts.iter().filter_map(|&host| self.ledger.agent(host)).collect::<Vec<_>>()
        {
            self.ledger.note_agent(Connected {
                takes_all: self.shares_all.or(agent.takes_all),
                ..agent
            })?;
        }
        Ok(())
    }

    /// Those that can work, and those that cannot.
    fn links(&self) -> Result<(Vec<Link>, Vec<Blocked>)> {
        let known = self.control.status()?.servers.into_iter().filter(|it| it.projects.is_empty());
        let new = self.plan.servers.iter().filter(|it| it.is_changed() && it.projects().is_empty());
        let mut offered: Vec<Name> =
            known.map(|it| it.label).chain(new.map(|it| it.label.clone())).collect();
        offered.sort();
        offered.dedup();
        let settings = Settings::new(&self.folders, Some(&self.ledger));
        let mut links = Vec::new();
        for &host in &self.hosts {
            links.extend(Link::replacements(host, &self.plan));
            if !self.survey.faults.iter().any(|(whose, _)| *whose == Some(host)) {
                links.extend(self.additions(&settings).for_agent(
                    host,
                    &offered,
                    self.shares_all == Some(true),
                )?);
            }
        }
        links.retain(|link| self.flags.project_files || !link.is_shared());
        self.usable(links)
    }

    fn usable(&self, links: Vec<Link>) -> Result<(Vec<Link>, Vec<Blocked>)> {
        let (profiles, mut usable, mut blocked) =
            (self.control.profiles()?.profiles, Vec::new(), Vec::new());
        for link in links {
            match Self::obstacle(&link, &profiles) {
                Some(_) if link.is_extra() => {}
                Some(reason) => blocked.push((link, reason)),
                None => usable.push(link),
            }
        }
        Ok((usable, blocked))
    }

    fn additions<'a>(&'a self, settings: &'a Settings<'a>) -> Additions<'a> {
        Additions { survey: &self.survey, plan: &self.plan, ledger: &self.ledger, settings }
    }
}

/// A settings file that is broken costs only what would have come from it or gone into it.
fn or_warn<T: Default>(result: Result<T>) -> T {
    result.inspect_err(|error| output::report("warning", error)).unwrap_or_default()
}
