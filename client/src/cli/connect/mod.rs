//! Pointing agents at Gatepost: `connect`, and the larger part of `setup`.

mod attach;
mod choices;
mod preview;
mod rewrite;

use choices::{Choices, Prompt};
use clap::Args;
use gatepost_proto::{Error, Name, Places, Result};

use super::{import, output, terminal};
use crate::{
    Control,
    adopt::{Edits, Folders, Host, Ledger, Link, Plan, Server, Survey, guards, permissions},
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
    /// Also rewrite this project's own files, which a team may share
    #[arg(long)]
    pub project_files: bool,
    /// Make no rules from the agent's allow-list
    #[arg(long)]
    no_allow_list: bool,
    /// Add no rules that keep the agent's shell from the owner's commands
    #[arg(long)]
    no_guards: bool,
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
    /// Whether each agent also gets the servers that it did not have.
    shares_all: bool,
    pub flags: Flags,
}

impl Connect {
    pub fn run(self) -> Result<()> {
        let folders = Folders::from_env()?;
        let survey = Survey::of_hosts(&[self.agent], &folders);
        if let Some(failure) = import::report_faults(&survey, true) {
            return Err(failure);
        }
        Adoption::new(vec![self.agent], survey, folders, self.flags, self.all_servers)?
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
        shares_all: bool,
    ) -> Result<Self> {
        let (control, ledger) = (Control::from_env()?, Ledger::open(&Places::from_env()?)?);
        let plan = Plan::make(&survey, &folders, &control, &ledger)?;
        Ok(Self { control, folders, ledger, survey, plan, hosts, shares_all, flags })
    }

    /// Says whether the person went along with it.
    pub fn run(&mut self, by_setup: bool) -> Result<bool> {
        import::show(&self.plan, &self.folders)?;
        let (links, blocked) = self.links()?;
        blocked.iter().for_each(|(link, reason)| self.leave(link, reason));
        self.note_team_files();
        if links.is_empty() && !self.plan.servers.iter().any(Server::is_changed) {
            output::note("There is nothing to change.");
            if self.flags.prompt.is_some() {
                output::warn(
                    "--prompt holds only for new entries; for the others, first run gatepost disconnect",
                );
            }
            return Ok(!self.flags.dry_run);
        }
        if self.flags.dry_run {
            return self.show_changes(&links, &self.choose(&links, false)).map(|()| false);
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
            self.shares_all =
                terminal::agrees("Give each agent the servers marked +, which it did not have?");
        }
        let choices = self.choose(&links, !self.flags.yes);
        let Self { control, folders, ledger, plan, flags, .. } = self;
        import::Importer { control, folders, ledger, yes: flags.yes, by_setup }.apply(plan)?;
        let attached = self.attach(self.links()?.0);
        self.rewrite(attached, &choices).map(|()| true)
    }

    /// Those that can work, and those that cannot.
    fn links(&self) -> Result<(Vec<Link>, Vec<Blocked>)> {
        let mut offered: Vec<Name> = Vec::new();
        if self.shares_all {
            let servers = self.control.status()?.servers.into_iter();
            let (known, new) =
                (servers.filter(|it| it.projects.is_empty()), self.plan.servers.iter());
            let new = new.filter(|server| server.is_changed() && server.projects().is_empty());
            offered = known.map(|it| it.label).chain(new.map(|it| it.label.clone())).collect();
            offered.sort();
            offered.dedup();
        }
        let mut links = Vec::new();
        for &host in &self.hosts {
            links.extend(Link::replacements(host, &self.plan));
            if !self.survey.faults.iter().any(|(whose, _)| *whose == Some(host)) {
                links.extend(Link::additions(
                    host,
                    &self.survey,
                    &self.plan,
                    &offered,
                    &self.folders,
                    &self.ledger,
                )?);
            }
        }
        links.retain(|link| self.flags.project_files || !link.is_shared());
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

    fn allow_list(&self, link: &Link) -> Result<Vec<String>> {
        permissions::allow_list(link, &self.folders, &self.ledger)
    }

    fn guards(&self, host: Host) -> Result<Edits> {
        guards::edits(host, &self.folders)
    }

    /// An entry's own edit, and what keeps its agent from asking as well.
    fn edits(&self, link: &Link, all: &[Link], tools: &[String], choices: &Choices) -> Edits {
        // The agent's lists go by name, so they would also cover an entry that stays outside the gate.
        let is_ambiguous = link.has_ungated_namesake(&self.survey, all);
        let mut edits = vec![(link.file.clone(), link.edit())];
        if choices.prompt == Prompt::Inbox && !is_ambiguous {
            edits.extend(or_warn(permissions::stop_asking(link, tools, &self.folders)));
        }
        edits
    }
}

/// A settings file that is broken costs only what would have come from it or gone into it.
fn or_warn<T: Default>(result: Result<T>) -> T {
    result.inspect_err(|error| output::report("warning", error)).unwrap_or_default()
}
