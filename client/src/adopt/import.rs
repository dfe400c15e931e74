//! Which labels the entries become.

use std::path::PathBuf;

use gatepost_proto::{LabelSettings, Name, Result, Secret, Settings, Status, system::System};
use indexmap::{IndexMap, IndexSet};

use super::{
    console::Target,
    entry::{Context, Draft, Entry, Source},
    imported::{Imported, Origin, sharing_of},
    ledger::Ledger,
    names,
    privacy::Privacy,
    server::{Known, Server},
    survey::Survey,
};
use crate::{
    Control,
    agents::{Folders, Host},
    documents::{members::Reason, transport::gatepost_command},
    failure::with_hint,
};

/// The labels that are to be added or changed, and the entries that stay where they are.
#[derive(Default)]
pub struct Import {
    pub servers: Vec<Server>,
    /// What stays in the agents' files.
    pub left: Vec<(Entry, Reason)>,
    /// The labels that are the same as an entry which its agent has switched off or restricted.
    pub(super) withheld: Vec<(Host, Name)>,
}

#[derive(Clone, Copy, PartialEq)]
pub struct Storing {
    /// Whether a key that an entry has in clear goes into the store.
    pub stores_keys: bool,
    /// Only the labels that `setup` made are removed by its undo.
    pub by_setup: bool,
}

struct Placer<'a> {
    control: &'a Control,
    ledger: &'a Ledger,
    survey: &'a Survey,
    status: Status,
    written: Settings,
    context: Context<'a>,
    privacy: Option<Privacy<'a>>,
    taken: Vec<String>,
    servers: Vec<Server>,
}

impl Import {
    pub fn make(
        survey: &Survey,
        folders: &Folders,
        control: &Control,
        ledger: &Ledger,
    ) -> Result<Self> {
        Self::make_taking(survey, folders, control, ledger, false)
    }

    /// With `takes_protected`, it also takes the servers that may need a permission of macOS.
    pub fn make_taking(
        survey: &Survey,
        folders: &Folders,
        control: &Control,
        ledger: &Ledger,
        takes_protected: bool,
    ) -> Result<Self> {
        let minds_privacy = System::current() == System::MacOs && !takes_protected;
        let status = control.status()?;
        let secrets = control.secrets()?.secrets;
        let labels = status
            .servers
            .iter()
            .map(|it| &it.label)
            .chain(status.slots.iter().map(|it| &it.label));
        let taken = labels.chain([&Name::host()]).map(Name::to_string).collect();
        let context = Context { folders, secrets: &secrets };
        let mut placer = Placer {
            control,
            ledger,
            survey,
            status,
            written: control.settings()?,
            context,
            privacy: minds_privacy.then(|| Privacy::of_machine(folders)),
            taken,
            servers: Vec::new(),
        };

        let mut entries: Vec<&Entry> = survey.entries.iter().collect();
        entries.retain(|entry| gatepost_command(&entry.value).is_none() && !entry.only_adjusts());
        // The person's own servers have the first pick of names.
        entries.sort_by_key(|entry| (entry.is_shared(), entry.project.is_some()));
        let left: Vec<(Entry, Reason)> = entries
            .into_iter()
            .filter_map(|entry| Some((entry.clone(), placer.place(entry).err()?)))
            .collect();
        let withheld = left
            .iter()
            .filter_map(|(entry, _)| Some((entry.file.host?, placer.twin_of(entry)?)))
            .collect();
        Ok(Self { servers: placer.servers, left, withheld })
    }

    /// The labels of the servers that only a project's own files vouch for.
    pub fn untrusted(&self) -> Vec<Name> {
        self.servers.iter().filter(|it| it.needs_trust()).map(|it| it.label.clone()).collect()
    }

    /// Leaves these labels' entries in the project's files, and gives the warnings that name them.
    #[must_use]
    pub fn leave_untrusted(&mut self, labels: &[Name], folders: &Folders) -> Vec<String> {
        let reason = "anyone may have written it; --project-files takes it";
        self.leave(reason, folders, |label, entry| labels.contains(label) && entry.is_shared())
    }

    pub fn has_keys_in_clear(&self) -> bool {
        self.servers.iter().any(|server| !server.held(Source::Key).is_empty())
    }

    /// Gives the labels that failed, which are named and taken out.
    pub fn apply(&mut self, how: Storing, target: &mut Target) -> Result<Vec<Name>> {
        let Target { control, folders, console, .. } = *target;
        let mut failed = Vec::new();
        for server in &self.servers {
            let import = || server.import(control, target.ledger, how.stores_keys);
            let imported = match server.is_changed() {
                true if server.needs_store(how.stores_keys) => console.with_store_key(&import),
                true => import(),
                false => Ok(Vec::new()),
            };
            match imported {
                Ok(secrets) => server.record(secrets, how.by_setup, control, target.ledger)?,
                Err(error) => failed.push((server.label.clone(), with_hint(&error))),
            }
        }
        for (label, reason) in &failed {
            let warnings = self.leave(reason, folders, |its, _| its == label);
            warnings.iter().for_each(|warning| console.warn(warning));
        }
        Ok(failed.into_iter().map(|(label, _)| label).collect())
    }

    /// Takes these entries out, and gives a warning for each of their files.
    fn leave(
        &mut self,
        reason: &str,
        folders: &Folders,
        is_left: impl Fn(&Name, &Entry) -> bool,
    ) -> Vec<String> {
        let mut names = IndexMap::<PathBuf, IndexSet<String>>::new();
        for Server { label, entries, .. } in &mut self.servers {
            for entry in entries.extract_if(.., |entry| is_left(label, entry)) {
                names.entry(entry.file.path.clone()).or_default().insert(entry.name.clone());
                self.left.push((entry, reason.to_owned()));
            }
        }
        self.servers.retain(|server| !server.entries.is_empty());
        let warning = |(file, names): (PathBuf, IndexSet<String>)| {
            let verb = if names.len() == 1 { "stays" } else { "stay" };
            let names = Vec::from_iter(names).join(", ");
            format!("{names} in {} {verb} there: {reason}", folders.shown(&file))
        };
        names.into_iter().map(warning).collect()
    }
}

impl Placer<'_> {
    fn place(&mut self, entry: &Entry) -> Result<(), Reason> {
        if let Some(reason) =
            entry.obstacle().or_else(|| self.survey.merge_of(entry, self.context.folders))
        {
            return Err(reason);
        }
        let draft = entry.draft(&self.context);
        let origin = Origin::of(entry);
        // An entry that is as it was imported has its label, whatever this shell's variables are.
        let mut imports = self.ledger.made.labels.iter().filter(|it| it.origins.contains(&origin));
        let (draft, known) = match imports.find_map(|imported| imported.server(&self.status)) {
            Some(server) => {
                let draft =
                    draft.unwrap_or_else(|_| Draft::needing(entry.need().unwrap_or_default()));
                (draft, Some(self.known(server.label.clone(), server.projects.clone())?))
            }
            None => {
                let draft = draft?;
                let found = self
                    .control
                    .find_match(&draft.in_clear())
                    .map_err(|error| with_hint(&error))?;
                if found.is_gatepost {
                    return Ok(());
                }
                // The daemon does not know from where an entry takes its account.
                let label = found.label.filter(|_| entry.account().own_sources().is_empty());
                let known = label.map(|label| self.known(label, found.projects)).transpose()?;
                // The person's own label is not changed, so a server that it would not suit gets another.
                let suits = |known: &Known| {
                    known.is_as_imported
                        || !draft.need.is_certain
                        || draft.need.is_met_by(known.sharing)
                };
                let known = known.filter(|(_, known)| suits(known));
                // A server that the person added or edited is one that they chose to have the daemon run.
                let is_chosen = known.as_ref().is_some_and(|(_, known)| !known.is_as_imported);
                let privacy = self.privacy.as_ref().filter(|_| !is_chosen);
                if let Some(reason) = privacy.and_then(|it| it.obstacle(entry, &draft)) {
                    return Err(reason);
                }
                (draft, known)
            }
        };
        let is_it = |server: &&mut Server| match &known {
            Some((label, _)) => server.label == *label,
            None => {
                server.is_new()
                    && identity(server.draft.in_clear()) == identity(draft.in_clear())
                    && server.entries[0].account().own_sources() == entry.account().own_sources()
            }
        };
        if let Some(server) = self.servers.iter_mut().find(is_it) {
            server.draft.need = server.draft.need.and(draft.need);
            server.draft.passed_over.extend(draft.passed_over);
            server.entries.push(entry.clone());
            return Ok(());
        }
        let (label, known) = known.unzip();
        let supersedes = if known.is_none() {
            self.outdated_by(entry).map_err(|error| error.message)?
        } else {
            None
        };
        let label = label.or(supersedes.as_ref().map(|earlier| earlier.label.clone()));
        let label = label.unwrap_or_else(|| label_for(entry, &mut self.taken));
        self.servers.push(Server { label, draft, entries: vec![entry.clone()], known, supersedes });
        Ok(())
    }

    fn known(&self, label: Name, projects: Vec<PathBuf>) -> Result<(Name, Known), Reason> {
        let sharing = sharing_of(&label, &self.written);
        let imported = self.ledger.made.labels.iter().find(|imported| imported.label == label);
        let is_unedited = imported.map(|imported| imported.is_unedited(&self.written)).transpose();
        let is_as_imported = is_unedited.map_err(|error| with_hint(&error))? == Some(true);
        Ok((label, Known { projects, sharing, is_as_imported }))
    }

    /// The label that runs the same as an entry which stays where it is.
    fn twin_of(&self, entry: &Entry) -> Option<Name> {
        let settings = entry.draft_anyway(&self.context).ok()?.in_clear();
        let is_same =
            |server: &&Server| identity(server.draft.in_clear()) == identity(settings.clone());
        let planned = self.servers.iter().find(is_same).map(|server| server.label.clone());
        planned.or_else(|| self.control.find_match(&settings).ok()?.label)
    }

    /// The label that was made of this entry before it was edited, if nothing would be lost with it.
    fn outdated_by(&self, entry: &Entry) -> Result<Option<Imported>> {
        let is_its_alone =
            |imported: &&Imported| matches!(&imported.origins[..], [origin] if origin.is_at(entry));
        let Some(earlier) = self.ledger.made.labels.iter().find(is_its_alone) else {
            return Ok(None);
        };
        let label = &earlier.label;
        let is_used = self.ledger.has_written(&entry.place())
            || self.servers.iter().any(|server| server.label == *label)
            || self.control.rules()?.rules.iter().any(|rule| rule.label == *label);
        let is_spare = !is_used
            && earlier.is_unedited(&self.written)?
            && earlier.reason_to_keep(None, self.control)?.is_none();
        Ok(is_spare.then(|| earlier.clone()))
    }
}

/// Its own name, or failing that one that says where it came from.
fn label_for(entry: &Entry, taken: &mut Vec<String>) -> Name {
    let own = names::fit(&entry.name);
    let project = entry.project.as_ref().and_then(|project| project.file_name());
    let origin = project
        .map(|name| name.to_string_lossy().into_owned())
        .or(entry.file.host.map(|host| host.to_string()));
    match origin.filter(|_| taken.iter().any(|other| other.eq_ignore_ascii_case(&own))) {
        Some(origin) => names::claim(&format!("{own}-{origin}"), taken),
        None => names::claim(&own, taken),
    }
}

/// What makes it that server, as the daemon tells them apart.
fn identity(settings: LabelSettings) -> impl PartialEq {
    let LabelSettings { command, args, env, cwd, url, headers, oauth, .. } = settings;
    let headers = headers.into_iter().map(|(name, value)| (name.to_ascii_lowercase(), value));
    let url = url.map(|url| Secret::new(url.expose().trim_end_matches('/')));
    (
        command,
        args,
        env,
        cwd,
        url,
        IndexMap::<_, _>::from_iter(headers),
        oauth.client_id,
        oauth.client_secret,
    )
}
