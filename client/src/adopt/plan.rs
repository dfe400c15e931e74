//! Which labels the entries become.

use std::path::PathBuf;

use gatepost_proto::{AddLabel, LabelSettings, Name, Projects, Result, Secret, Share};

use super::{
    entry::{Context, Draft, Entry, Reason, gatepost_command},
    host::Folders,
    names,
    survey::Survey,
};
use crate::Control;

#[derive(Default)]
pub struct Plan {
    pub servers: Vec<Server>,
    /// What stays in the agents' files.
    pub left: Vec<(Entry, Reason)>,
}

/// One label, and all the entries that describe it.
pub struct Server {
    pub label: Name,
    pub draft: Draft,
    pub entries: Vec<Entry>,
    /// The projects that the label has now, if it exists.
    known: Option<Vec<PathBuf>>,
}

impl Plan {
    pub fn make(survey: &Survey, folders: &Folders, control: &Control) -> Result<Self> {
        let (status, secrets) = (control.status()?, control.secrets()?.secrets);
        let labels = status
            .servers
            .iter()
            .map(|it| &it.label)
            .chain(status.slots.iter().map(|it| &it.label));
        let mut taken: Vec<String> = labels.chain([&Name::host()]).map(Name::to_string).collect();
        let mut entries: Vec<&Entry> = survey.entries.iter().collect();
        entries.retain(|entry| gatepost_command(&entry.value).is_none());
        // The person's own servers have the first pick of names.
        entries.sort_by_key(|entry| (entry.is_shared(), entry.project.is_some()));

        let (mut plan, context) = (Self::default(), Context { folders, secrets: &secrets });
        for entry in entries {
            let placed = entry
                .draft(&context)
                .and_then(|draft| plan.place(entry, draft, control, &mut taken));
            plan.left.extend(placed.err().map(|reason| (entry.clone(), reason)));
        }
        Ok(plan)
    }

    fn place(
        &mut self,
        entry: &Entry,
        draft: Draft,
        control: &Control,
        taken: &mut Vec<String>,
    ) -> Result<(), Reason> {
        let settings = draft.in_clear();
        let found =
            control.find_match(&settings).map_err(|error| format!("{error}; {}", error.hint))?;
        if found.is_gatepost {
            return Ok(());
        }
        let is_it = |server: &&mut Server| match &found.label {
            Some(label) => server.label == *label,
            None => essence(server.draft.in_clear()) == essence(settings.clone()),
        };
        if let Some(server) = self.servers.iter_mut().find(is_it) {
            if draft.base.share == Some(Share::Session) {
                (server.draft.base.share, server.draft.share_reason) =
                    (draft.base.share, draft.share_reason);
            }
            server.entries.push(entry.clone());
            return Ok(());
        }
        let known = found.label.is_some().then_some(found.projects);
        let label = found.label.unwrap_or_else(|| label_for(entry, taken));
        self.servers.push(Server { label, draft, entries: vec![entry.clone()], known });
        Ok(())
    }

    /// Takes these entries out of the plan.
    pub fn leave(&mut self, reason: &str, is_left: impl Fn(&Name, &Entry) -> bool) {
        for Server { label, entries, .. } in &mut self.servers {
            let left = entries.extract_if(.., |entry| is_left(label, entry));
            self.left.extend(left.map(|entry| (entry, reason.to_owned())));
        }
        self.servers.retain(|server| !server.entries.is_empty());
    }
}

impl Server {
    pub fn is_new(&self) -> bool {
        self.known.is_none()
    }

    pub fn is_changed(&self) -> bool {
        self.known != Some(self.projects())
    }

    /// Whether a project's own file would add it, or have it offered somewhere new.
    pub fn needs_trust(&self) -> bool {
        let own = self.entries.iter().filter(|entry| !entry.is_shared());
        let is_vouched_for = !self.is_new() || own.clone().next().is_some();
        !is_vouched_for || self.projects_with(own) != self.projects()
    }

    /// Where it is offered. Everywhere if empty.
    pub fn projects(&self) -> Vec<PathBuf> {
        self.projects_with(self.entries.iter())
    }

    fn projects_with<'a>(&self, entries: impl Iterator<Item = &'a Entry>) -> Vec<PathBuf> {
        let wanted: Option<Vec<&PathBuf>> = entries.map(|entry| entry.project.as_ref()).collect();
        let Some(wanted) = wanted.filter(|_| self.known != Some(Vec::new())) else {
            return Vec::new();
        };
        let mut projects = self.known.clone().unwrap_or_default();
        for project in wanted {
            if !projects.contains(project) {
                projects.push(project.clone());
            }
        }
        projects
    }

    /// The names of the values that were read from variables, or else of those found in clear.
    pub fn held(&self, in_clear: bool) -> Vec<String> {
        let mut names = Vec::new();
        self.draft.settings(|held| {
            if self.is_new() && held.was_in_clear == in_clear {
                names.push(held.name.to_owned());
            }
            String::new()
        });
        names.dedup();
        names
    }

    /// Starts nothing. Gives the names of the secrets that it stored; after a failure there are none.
    pub fn import(&self, control: &Control, stores_keys: bool) -> Result<Vec<Name>> {
        let projects = self.projects();
        if !self.is_new() {
            return control.set_projects(&self.label, &Projects { projects }).map(|()| Vec::new());
        }
        let (mut taken, mut secrets) = (control.secrets()?.secrets, Vec::<(Name, Secret)>::new());
        let mut settings = self.draft.settings(|held| {
            if held.was_in_clear && !stores_keys {
                return held.value.expose().to_owned();
            }
            let name = names::claim(&format!("{}-{}", self.label, held.name), &mut taken);
            secrets.push((name.clone(), held.value.clone()));
            format!("${{secret:{name}}}")
        });
        settings.projects = projects;
        let request = AddLabel {
            label: self.label.clone(),
            api: false,
            settings,
            workspace: None,
            unattached: true,
        };
        let stored =
            secrets.iter().try_for_each(|(name, value)| control.set_secret(name, value.clone()));
        let names: Vec<Name> = secrets.into_iter().map(|(name, _)| name).collect();
        match stored.and_then(|()| control.add(&request)) {
            Ok(_) => Ok(names),
            Err(error) => {
                names.iter().for_each(|name| drop(control.remove_secret(name)));
                Err(error)
            }
        }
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
fn essence(settings: LabelSettings) -> impl PartialEq {
    let LabelSettings { command, args, env, cwd, url, headers, oauth, .. } = settings;
    let headers = headers.into_iter().map(|(name, value)| (name.to_ascii_lowercase(), value));
    let url = url.map(|url| Secret::new(url.expose().trim_end_matches('/')));
    (
        command,
        args,
        env,
        cwd,
        url,
        indexmap::IndexMap::<_, _>::from_iter(headers),
        oauth.client_id,
        oauth.client_secret,
    )
}
