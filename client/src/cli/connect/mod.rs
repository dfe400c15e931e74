//! Pointing agents at Gatepost: `connect`, and the larger part of `setup`.

mod attach;
mod preview;
mod rewrite;

use clap::{Args, ValueEnum};
use gatepost_proto::{Error, Name, Places, Result};

use super::{import, output, terminal};
use crate::{
    Control,
    adopt::{
        Edits, Folders, Host, Ledger, Link, MadeLabel, Plan, Server, Survey, guards, permissions,
    },
};

#[derive(Args)]
pub struct Connect {
    #[arg(ignore_case = true)]
    agent: Host,
    #[command(flatten)]
    flags: Flags,
}

#[derive(Args)]
pub struct Flags {
    /// Who asks before a tool runs [default: inbox]
    #[arg(long)]
    prompt: Option<Prompt>,
    /// Also give the agent the servers that it did not have
    #[arg(long)]
    all_servers: bool,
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

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Prompt {
    /// Gatepost asks, and the agent is told not to
    Inbox,
    /// The agent asks as before, and Gatepost allows it the tools as they are now
    Host,
}

/// The answers, by flag or by question.
struct Choices {
    prompt: Prompt,
    makes_rules: bool,
    guards: bool,
}

type Blocked = (Link, String);

pub struct Adoption {
    control: Control,
    folders: Folders,
    pub ledger: Ledger,
    survey: Survey,
    plan: Plan,
    hosts: Vec<Host>,
    pub flags: Flags,
}

impl Connect {
    pub fn run(self) -> Result<()> {
        let folders = Folders::from_env()?;
        let mut survey = Survey::of_hosts(&[self.agent], &folders);
        if let Some(failure) = import::report_faults(&mut survey, true) {
            return Err(failure);
        }
        Adoption::new(vec![self.agent], survey, folders, self.flags)?.run(false).map(drop)
    }
}

impl Adoption {
    pub fn new(hosts: Vec<Host>, survey: Survey, folders: Folders, flags: Flags) -> Result<Self> {
        let control = Control::from_env()?;
        let plan = Plan::make(&survey, &folders, &control)?;
        let ledger = Ledger::open(&Places::from_env()?)?;
        Ok(Self { control, folders, ledger, survey, plan, hosts, flags })
    }

    /// Says whether the person went along with it.
    pub fn run(&mut self, owns_labels: bool) -> Result<bool> {
        import::show(&self.plan, &self.folders)?;
        let (links, blocked) = self.links()?;
        blocked.iter().for_each(|(link, reason)| self.leave(link, reason));
        self.note_team_files();
        if links.is_empty() && !self.plan.servers.iter().any(Server::is_changed) {
            output::note("There is nothing to change.");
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
        let choices = self.choose(&links, !self.flags.yes);
        let imported = import::apply(&mut self.plan, &self.control, &self.folders, self.flags.yes);
        if owns_labels {
            self.record(imported)?;
        }
        let attached = self.attach(self.links()?.0);
        self.rewrite(attached, &choices).map(|()| true)
    }

    /// Those that can work, and those that cannot.
    fn links(&self) -> Result<(Vec<Link>, Vec<Blocked>)> {
        let mut offered: Vec<Name> = Vec::new();
        if self.flags.all_servers {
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
                )?);
            }
        }
        links.retain(|link| self.flags.project_files || !link.is_shared());
        let (profiles, mut usable, mut blocked) =
            (self.control.profiles()?.profiles, Vec::new(), Vec::new());
        for link in links {
            match Self::obstacle(&link, &profiles) {
                Some(reason) => blocked.push((link, reason)),
                None => usable.push(link),
            }
        }
        Ok((usable, blocked))
    }

    fn choose(&self, links: &[Link], asks: bool) -> Choices {
        let agrees =
            |is_open: bool, question: &str| !(asks && is_open) || terminal::agrees(question);
        let question = "Should Gatepost's inbox ask before a tool runs? Otherwise each agent asks, as it does now.";
        let prompt = self.flags.prompt.unwrap_or_else(|| {
            if agrees(!links.is_empty(), question) { Prompt::Inbox } else { Prompt::Host }
        });

        let listed: Vec<String> = links
            .iter()
            .flat_map(|link| {
                self.allow_list(link)
                    .unwrap_or_default()
                    .into_iter()
                    .map(|tool| format!("{}/{tool}", link.name))
            })
            .collect();
        let question = format!(
            "Let these run unasked, as they do now, until their definitions change: {}?",
            listed.join(", ")
        );
        let makes_rules = !self.flags.no_allow_list
            && prompt == Prompt::Inbox
            && agrees(!listed.is_empty(), &question);

        let has_shell =
            links.iter().any(|link| !self.guards(link.host).unwrap_or_default().is_empty());
        let guards = !self.flags.no_guards
            && agrees(has_shell, "Keep the agents' shells from gatepost approve and the like?");
        Choices { prompt, makes_rules, guards }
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

    fn record(&mut self, imported: Vec<(Name, Vec<Name>)>) -> Result<()> {
        let servers = self.control.status()?.servers;
        for (label, secrets) in imported {
            let target = servers
                .iter()
                .find(|server| server.label == label)
                .map(|server| server.target.clone());
            self.ledger.made.labels.push(MadeLabel {
                label,
                target: target.unwrap_or_default(),
                secrets,
            });
        }
        self.ledger.save()
    }
}

/// A settings file that is broken costs only what would have come from it or gone into it.
fn or_warn<T: Default>(result: Result<T>) -> T {
    result.inspect_err(|error| output::report("warning", error)).unwrap_or_default()
}
