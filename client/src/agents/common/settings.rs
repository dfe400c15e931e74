//! The files beside an agent's servers that bear on them, each read once.

use std::{
    cell::RefCell,
    collections::{BTreeMap, HashMap},
    env,
    path::{Path, PathBuf},
    rc::Rc,
};

use gatepost_proto::{Result, RunApi};
use indexmap::IndexMap;
use serde_json::Value;

use super::folders::{Folders, moved};
use crate::{
    agents::Host,
    documents::{Document, at, files_in},
};

/// Each project that an agent's files name, with the ways in which they spell it.
pub type NamedProjects = BTreeMap<PathBuf, Vec<String>>;
/// Files of settings, each with the project that it is for.
pub type Layers = Vec<(PathBuf, Option<PathBuf>)>;
type Reader<'a> = Box<dyn Fn(&Path) -> Result<Document> + 'a>;

/// It keeps all that it has read and worked out, since an agent may name thousands of projects.
pub struct Settings<'a> {
    pub folders: &'a Folders,
    /// The variables that the person gives an agent beside those of this process.
    pub given_variables: BTreeMap<String, String>,
    /// The APIs of the run that an agent is started in.
    pub run_apis: Vec<RunApi>,
    read: Reader<'a>,
    documents: RefCell<HashMap<PathBuf, Result<Rc<Document>>>>,
    named_projects: RefCell<HashMap<Host, Rc<NamedProjects>>>,
    layers_of_all: RefCell<HashMap<Host, Layers>>,
}

impl<'a> Settings<'a> {
    /// The files as they are.
    pub fn new(folders: &'a Folders) -> Self {
        Self::read_by(folders, Box::new(Document::open))
    }

    pub fn read_by(folders: &'a Folders, read: Reader<'a>) -> Self {
        Self {
            folders,
            given_variables: BTreeMap::new(),
            run_apis: Vec::new(),
            read,
            documents: RefCell::default(),
            named_projects: RefCell::default(),
            layers_of_all: RefCell::default(),
        }
    }

    pub fn in_run(self, given_variables: BTreeMap<String, String>, run_apis: Vec<RunApi>) -> Self {
        Self { given_variables, run_apis, ..self }
    }

    pub fn document(&self, path: &Path) -> Result<Rc<Document>> {
        let mut documents = self.documents.borrow_mut();
        documents.entry(path.to_owned()).or_insert_with(|| (self.read)(path).map(Rc::new)).clone()
    }

    pub fn get(&self, path: &Path, keys: &[&str]) -> Result<Value> {
        Ok(self.document(path)?.get(&at(keys)))
    }

    pub fn named_projects(&self, host: Host) -> Rc<NamedProjects> {
        let find = || {
            let mut projects = NamedProjects::new();
            let Some((file, table)) = host.table_of_projects(self.folders) else { return projects };
            for name in self.document(&file).map(|it| it.keys(&table)).unwrap_or_default() {
                if let Ok(project) = dunce::canonicalize(&name) {
                    projects.entry(project).or_default().push(name);
                }
            }
            projects
        };
        self.named_projects.borrow_mut().entry(host).or_insert_with(|| Rc::new(find())).clone()
    }

    /// The project that this command runs in, and the others that the agent's own files name.
    pub fn projects(&self, host: Host) -> Vec<PathBuf> {
        let mut projects = projects_here();
        projects.extend(self.named_projects(host).keys().cloned());
        projects.sort();
        projects.dedup();
        projects
    }

    /// The files of settings that may apply to a server of this project, or of any project.
    pub fn layers(&self, host: Host, project: Option<&PathBuf>) -> Layers {
        if let Some(project) = project {
            return self.layers_in(host, std::slice::from_ref(project));
        }
        let mut known = self.layers_of_all.borrow_mut();
        known.entry(host).or_insert_with(|| self.layers_in(host, &self.projects(host))).clone()
    }

    /// Those that apply in these projects. A project's file that is broken is one that its agent skips.
    pub fn layers_in(&self, host: Host, projects: &[PathBuf]) -> Layers {
        let facts = host.facts();
        let directory = host.directory(self.folders);
        let (mut general, of_team) = match facts.has_settings_beside_servers {
            true => (host.user_files(self.folders), facts.project_files),
            false => (Vec::new(), &[][..]),
        };
        general.extend(facts.settings.iter().map(|name| directory.join(name)));
        general.extend(host.further_settings(self.folders));
        general.extend(system_files(host));
        general.retain(|file| file.exists());
        let mut layers = IndexMap::<_, _>::from_iter(general.into_iter().map(|file| (file, None)));
        for project in projects {
            let files = of_team.iter().chain(facts.project_settings).map(|name| project.join(name));
            for file in files.filter(|file| file.exists() && self.document(file).is_ok()) {
                layers.entry(file).or_insert_with(|| Some(project.clone()));
            }
        }
        layers.into_iter().collect()
    }
}

/// An administrator's files of settings for an agent.
fn system_files(host: Host) -> Vec<PathBuf> {
    let Some(system) = host.system_directory() else { return Vec::new() };
    let facts = host.facts();
    let files = facts.system_settings.iter().enumerate().map(|(index, name)| {
        let variable = facts.system_variables.get(index);
        variable.and_then(|variable| moved(variable)).unwrap_or_else(|| system.join(name))
    });
    files.chain(files_in(&system.join("managed-settings.d"), ".json")).collect()
}

/// This directory, and the top of the repository that it is in.
pub fn projects_here() -> Vec<PathBuf> {
    let Ok(here) = env::current_dir().and_then(dunce::canonicalize) else { return Vec::new() };
    let top =
        here.ancestors().find(|directory| directory.join(".git").exists()).map(Path::to_owned);
    let top = top.filter(|top| *top != here);
    [here].into_iter().chain(top).collect()
}

/// A directory, and each above it up to the top of its repository.
pub fn projects_at(directory: &Path) -> Vec<PathBuf> {
    let top = directory.ancestors().find(|it| it.join(".git").exists()).unwrap_or(directory);
    directory.ancestors().take_while(|it| it.starts_with(top)).map(Path::to_owned).collect()
}
