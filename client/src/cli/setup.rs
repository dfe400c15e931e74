use clap::Args;
use gatepost_proto::{Name, Places, Result};

use super::{
    candidates,
    connect::{Adoption, Flags},
    daemon,
    disconnect::{restore_files, retire_profile},
    import, output, terminal,
};
use crate::{
    Control,
    adopt::{Choices, Context, Hookup, Ledger, Survey, api_tools, hooks, shell_rules},
    agents::{Folders, Host, Reach},
    service::Manager,
};

#[derive(Args)]
pub struct Setup {
    /// Give every agent its entries back, and remove what setup added
    #[arg(long, conflicts_with_all = ["service", "prompt", "own_servers", "no_allow_list", "no_guards", "built_in_tools", "api_tools", "safeguards", "no_careful", "no_shell_rules", "no_pin"])]
    undo: bool,
    /// Also run the daemon as a service
    #[arg(long)]
    service: bool,
    /// Leave each agent with the servers that it had
    #[arg(long)]
    own_servers: bool,
    /// Give tools to the APIs that have never been offered them, or to those that you name
    #[arg(long, value_name = "LABEL", num_args = 0..)]
    #[arg(add = candidates::labels())]
    api_tools: Option<Vec<Name>>,
    /// With --yes, also give the careful set, share the agents' shell rules and pin servers
    #[arg(long)]
    safeguards: bool,
    /// Add no rules that ask before an agent deletes widely, forces a push, uses sudo or the like
    #[arg(long, conflicts_with = "built_in_tools")]
    no_careful: bool,
    /// Leave each agent's denies and asks of shell commands to that agent
    #[arg(long)]
    no_shell_rules: bool,
    /// Pin no server
    #[arg(long)]
    no_pin: bool,
    #[command(flatten)]
    flags: Flags,
}

impl Setup {
    pub fn run(self) -> Result<()> {
        let folders = Folders::from_env()?;
        let places = Places::from_env()?;
        if self.undo {
            return undo(&self.flags, &folders, &places);
        }
        let survey = Survey::of_hosts(Host::all(), &folders);
        import::report_faults(&survey, false);
        for (host, first) in &survey.followers {
            output::warn(&format!(
                "{host} has the same file as {first}, and so acts as profile {first}"
            ));
        }
        // A project's file says what the team uses, not what is installed here.
        let is_found = |host: &Host| {
            let has_file = survey.files.iter().any(|file| {
                file.host == Some(*host) && (file.project.is_none() || self.flags.project_files)
            });
            (has_file || host.directory(&folders).is_dir())
                && !survey.followers.iter().any(|(follower, _)| follower == host)
        };
        let hosts: Vec<Host> = Host::all().iter().copied().filter(is_found).collect();
        if hosts.is_empty() {
            output::note("No agent was found. gatepost connect AGENT makes an agent's file.");
        }
        let has_safeguards = self.has_safeguards();
        let choices = Choices {
            careful: has_safeguards && !self.no_careful,
            shares_shell_rules: has_safeguards && !self.no_shell_rules,
            ..self.flags.choices(Some(!self.own_servers), true)
        };
        let mut adoption = Adoption::open(hosts, survey, folders)?;
        let control = Control::from_env()?;
        adoption.api_tools = match self.api_tools.as_deref() {
            None => Vec::new(),
            Some([]) => api_tools::undecided(&control)?,
            Some(named) => api_tools::lacking(named, &control)?,
        };
        adoption.pins = has_safeguards && !self.no_pin;
        let applied = adoption.run(choices, &self.flags)?;
        if applied.is_some() || self.flags.dry_run && self.api_tools.is_none() {
            note_apis_without_tools(&control);
        }
        let Some(applied) = applied else { return Ok(()) };
        if self.service && Manager::installed(&places).is_none() {
            adoption.ledger.made.service = true;
            adoption.ledger.save()?;
            daemon::install(&places)?;
        }
        note_further_commands(&adoption.ledger);
        adoption.say_next_step(&applied)
    }

    /// They put questions to a person, so a script that passes `--yes` gets them only by the flag.
    fn has_safeguards(&self) -> bool {
        self.safeguards || self.flags.asks() || self.flags.dry_run && !self.flags.yes
    }
}

fn note_apis_without_tools(control: &Control) {
    // A config that is broken has a finding in `doctor`.
    let apis = api_tools::undecided(control).unwrap_or_default();
    if !apis.is_empty() {
        let names = Vec::from_iter(apis.iter().map(|label| &**label)).join(", ");
        output::note(format!(
            "Agents have no tools for {names}. gatepost setup --api-tools gives them."
        ));
    }
}

/// Names the commands for what `setup` does not do unasked, since it loosens.
fn note_further_commands(ledger: &Ledger) {
    let could_answer = |host: &Host| {
        host.hooks().is_some_and(|hooks| hooks.reach() == Reach::Questions)
            && hooks::installed(*host, ledger) < Some(Reach::Questions)
    };
    if !ledger.made.labels.is_empty() {
        output::note("Later, gatepost classify SERVER lets the tools that only read run unasked.");
    }
    if ledger.hosts().iter().any(could_answer) {
        output::note(
            "With setup --built-in-tools, you answer the agents' own questions in gatepost watch too.",
        );
    }
}

fn undo(flags: &Flags, folders: &Folders, places: &Places) -> Result<()> {
    let mut ledger = Ledger::open(places)?;
    let steps = steps(&ledger);
    if steps.is_empty() {
        output::note("There is nothing to undo.");
        return Ok(());
    }
    output::say(steps.join("\n"))?;
    if flags.dry_run || flags.asks() && !terminal::confirm("Go ahead?") {
        return Ok(());
    }
    let failures = ledger
        .hosts()
        .into_iter()
        .filter_map(|host| restore_files(host, &mut ledger, folders).err())
        .collect::<Vec<_>>();
    // An agent that is not restored still needs its servers.
    output::fail_with_last(failures)?;
    let control = Control::from_env()?;
    remove_labels(&mut ledger, &control, folders)?;
    api_tools::undo(&control, &mut ledger)?;
    shell_rules::undo(&control, &mut ledger)?;
    Host::all()
        .iter()
        .try_for_each(|&host| retire_profile(host, &mut ledger, &control, folders))?;
    if ledger.made.service {
        daemon::uninstall(places)?;
        ledger.made.service = false;
    }
    ledger.save()?;
    output::note("Undone. An agent that is running needs a restart.");
    output::note("gatepost uninstall removes the sign-ins, service and data.");
    Ok(())
}

fn steps(ledger: &Ledger) -> Vec<String> {
    let listed = |what: &str, names: Vec<String>| {
        (!names.is_empty()).then(|| format!("{what} {}", names.join(", ")))
    };
    let labels = ledger.made.labels.iter().filter(|it| it.by_setup);
    let blocks = ledger.made.shared_blocks.iter().filter(|it| it.rule.is_some());
    let apis = ledger.made.api_tools.iter().map(|it| it.label.to_string());
    let steps = [
        listed("Restore the files of", ledger.hosts().iter().map(Host::to_string).collect()),
        listed(
            "Remove, unless you have changed them or signed in:",
            labels.map(|it| it.label.to_string()).collect(),
        ),
        listed("Unblock", blocks.map(|it| it.command.clone()).collect()),
        listed("Take back the tools of", apis.collect()),
        listed("Remove the profiles", ledger.made.profiles.iter().map(Host::to_string).collect()),
        ledger.made.service.then(|| "Remove the service".to_owned()),
    ];
    steps.into_iter().flatten().collect()
}

fn remove_labels(ledger: &mut Ledger, control: &Control, folders: &Folders) -> Result<()> {
    let survey = Survey::of_hosts(Host::all(), folders);
    let secrets = control.secrets()?.secrets;
    let context = Context { folders, secrets: &secrets };
    let hookups = Hookup::all_in(&survey);
    let user_of = |label: &Name| {
        hookups.iter().find(|hookup| hookup.labels.iter().any(|named| **named == **label))
    };
    while let Some(index) = ledger.made.labels.iter().position(|imported| imported.by_setup) {
        let imported = ledger.made.labels.remove(index);
        let label = &imported.label;
        let original = imported.original(&survey.entries, &context);
        if let Some(hookup) = user_of(label) {
            output::note(format!("{label} stays, since {} uses it.", hookup.entry.shown(folders)));
        } else if let Some(reason) = imported.reason_to_keep(original.as_ref(), control)? {
            output::note(format!(
                "{label} stays, since {reason}. gatepost remove {label} takes it out."
            ));
        } else {
            imported.remove(control)?.iter().for_each(|warning| output::warn(warning));
        }
        ledger.save()?;
    }
    Ok(())
}
