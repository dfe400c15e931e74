use clap::Args;
use gatepost_proto::{Name, Places, Result};

use super::{
    candidates,
    connect::{Adoption, Flags, give_to_agents},
    daemon,
    disconnect::{restore_files, retire_profile},
    import, output, pin, terminal,
};
use crate::{
    Control,
    adopt::{Context, Hookup, Ledger, Survey, api_tools},
    agents::{Folders, Host},
    service::Manager,
};

#[derive(Args)]
pub struct Setup {
    /// Give every agent its entries back, and remove what setup added
    #[arg(long, conflicts_with_all = ["service", "prompt", "own_servers", "no_allow_list", "no_guards", "built_in_tools", "api_tools"])]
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
    #[command(flatten)]
    flags: Flags,
}

impl Setup {
    pub fn run(self) -> Result<()> {
        let (folders, places) = (Folders::from_env()?, Places::from_env()?);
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
        let choices = self.flags.choices(Some(!self.own_servers), true);
        let mut adoption = Adoption::open(hosts, survey, folders)?;
        let control = Control::from_env()?;
        adoption.api_tools = match self.api_tools.as_deref() {
            None => Vec::new(),
            Some([]) => api_tools::undecided(&control)?,
            Some(named) => api_tools::lacking(named, &control)?,
        };
        if !adoption.run(choices, &self.flags)? {
            if self.flags.dry_run && self.api_tools.is_none() {
                offer_api_tools(false, &control, &places)?;
            }
            return Ok(());
        }
        if Manager::installed(&places).is_none() {
            offer_service(&mut adoption.ledger, self.service, self.flags.asks(), &places)?;
        }
        adoption.offer_hooks(&self.flags)?;
        if self.flags.asks() {
            let imported = adoption.ledger.made.labels.iter().map(|it| it.label.clone());
            pin::offer(&control, &Vec::from_iter(imported))?;
        }
        // The agents' files have changed since they were surveyed, so the offer reads them anew.
        drop(adoption);
        offer_api_tools(self.flags.asks(), &control, &places)
    }
}

/// Either answer is written into the config, so the question is put once.
fn offer_api_tools(asks: bool, control: &Control, places: &Places) -> Result<()> {
    // A config that is broken now cannot be edited either, and `doctor` reports it.
    let apis = api_tools::undecided(control).unwrap_or_default();
    if apis.is_empty() {
        return Ok(());
    }
    let names = Vec::from_iter(apis.iter().map(|label| &**label)).join(", ");
    if !asks {
        output::note(format!(
            "Agents have no tools for {names}. gatepost setup --api-tools gives them."
        ));
        return Ok(());
    }
    let is_wanted = terminal::confirm(&format!(
        "Give agents tools for {names}? Reads then run unasked, and writes ask."
    ));
    for label in &apis {
        api_tools::switch(label, is_wanted, control, &mut Ledger::open(places)?)?;
    }
    if !is_wanted {
        output::note("gatepost setup --api-tools LABEL gives an API its tools later.");
        return Ok(());
    }
    for api in control.status()?.servers.iter().filter(|it| apis.contains(&it.label)) {
        output::note(format!("{} now has tools.", api.label));
        give_to_agents(&api.label, &api.tools)?;
    }
    Ok(())
}

fn offer_service(ledger: &mut Ledger, is_wanted: bool, asks: bool, places: &Places) -> Result<()> {
    // Not a yes by default: a key pressed during the wait before it would count as one.
    if !(is_wanted || asks && terminal::confirm("Run the daemon as a service, from each login on?"))
    {
        output::note("The daemon starts on demand. gatepost daemon install makes it a service.");
        return Ok(());
    }
    ledger.made.service = true;
    ledger.save()?;
    daemon::install(places)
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
    Host::all()
        .iter()
        .try_for_each(|&host| retire_profile(host, &mut ledger, &control, folders))?;
    if ledger.made.service {
        daemon::uninstall(places)?;
        ledger.made.service = false;
    }
    ledger.save().map(|()| output::note("Undone. An agent that is running needs a restart."))
}

fn steps(ledger: &Ledger) -> Vec<String> {
    let listed = |what: &str, names: Vec<String>| {
        (!names.is_empty()).then(|| format!("{what} {}", names.join(", ")))
    };
    let switched = |is_on: bool| {
        let apis = ledger.made.api_tools.iter().filter(|it| it.is_on == is_on);
        apis.map(|it| it.label.to_string()).collect()
    };
    let steps = [
        listed("Restore the files of", ledger.hosts().iter().map(Host::to_string).collect()),
        listed(
            "Remove, unless you have changed them or signed in:",
            ledger
                .made
                .labels
                .iter()
                .filter(|it| it.by_setup)
                .map(|it| it.label.to_string())
                .collect(),
        ),
        listed("Take back the tools of", switched(true)),
        listed("Forget your no to the tools of", switched(false)),
        listed("Remove the profiles", ledger.made.profiles.iter().map(Host::to_string).collect()),
        ledger.made.service.then(|| "Remove the service".to_owned()),
    ];
    steps.into_iter().flatten().collect()
}

fn remove_labels(ledger: &mut Ledger, control: &Control, folders: &Folders) -> Result<()> {
    let (survey, secrets) = (Survey::of_hosts(Host::all(), folders), control.secrets()?.secrets);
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
