//! From a label's settings to the program that is started, in its install and its sandbox.

use std::io;
use std::path::{Path, PathBuf};

use gatepost_proto::{
    Error, ErrorCode, Name, Pin, Result, Secret, Selection, Share, environment, text,
};

use super::deps::ServerDeps;
use crate::domain::{Account, Caller, Config, Definition, Installer, Package, ProgramKeys};
use crate::platform::{
    descriptors, files,
    installs::{ServerFiles, registries},
    process::{self, Launch},
    sandbox::{Description, Plan},
};
use crate::runtime::{PATH_DEADLINE, use_path};
use crate::store::KeySource;

/// A program that is ready to start.
pub struct Prepared {
    pub launch: Launch,
    /// If this is there, the program may be started by it alone.
    pub sandbox: Option<Plan>,
}

impl ServerDeps {
    /// The command as it is written, with its secrets filled in. Each of those is added to `used`.
    pub async fn launch_of(
        &self,
        definition: &Definition,
        workspace: Option<&Path>,
        used: &mut Vec<Secret>,
    ) -> Result<Launch> {
        self.launch_in(definition, workspace, None, used, &mut ProgramKeys::default()).await
    }

    /// The same in an agent's account. The keys that the program is given are added to `keys`.
    pub async fn launch_in(
        &self,
        definition: &Definition,
        workspace: Option<&Path>,
        account: Option<&Account>,
        used: &mut Vec<Secret>,
        keys: &mut ProgramKeys,
    ) -> Result<Launch> {
        let settings = &definition.settings;
        let cwd = directory_of(definition, workspace);
        let mut env = process::recorded_variables(settings);
        if let Some(account) = account {
            env.retain(|(name, _)| !environment::chooses_account(name));
            env.extend(account.variables().map(|(name, value)| (name.into(), Secret::new(value))));
        }
        let mut launch = Launch { command: definition.shown_target(), args: Vec::new(), env, cwd };
        let mut option = "";
        for argument in &settings.args {
            // A value is named by what stands before its `=`, or by the option before it.
            let written = argument.expose();
            let name = written.split_once('=').map_or(option, |(name, _)| name);
            launch.args.push(self.fill(name, argument, used, keys).await?);
            option = if written.starts_with('-') && !written.contains('=') { written } else { "" };
        }
        for (name, value) in &settings.env {
            let filled = self.fill(name, value, used, keys).await?;
            keys.add_written(name, filled.expose());
            launch.env.push((name.clone(), filled));
        }
        Ok(launch)
    }

    async fn fill(
        &self,
        name: &str,
        setting: &Secret,
        used: &mut Vec<Secret>,
        keys: &mut ProgramKeys,
    ) -> Result<Secret> {
        let known = used.len();
        let filled = self.secrets.fill_noting(setting, used).await?;
        let whole = filled.expose().strip_prefix(&format!("{name}=")).unwrap_or(filled.expose());
        for value in used[known..].iter().map(Secret::expose) {
            // The name of `URL=https://host/?k=${secret:k}` says nothing about the part that is secret.
            keys.add_referenced(if value == whole { name } else { "" }, value);
        }
        keys.add_written("", whole);
        Ok(filled)
    }

    /// Does `work` with the launch as its pin and sandbox make it, on a thread that may hang.
    pub async fn with_prepared<T: Send + 'static>(
        &self,
        definition: &Definition,
        workspace: Option<&Path>,
        mut launch: Launch,
        work: impl FnOnce(Prepared) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let label = &definition.label;
        let files = ServerFiles::of(&self.places, &definition.label);
        let pin = definition
            .settings
            .pin
            .clone()
            .map(|pin| Ok::<_, Error>((pin, Package::of(&definition.settings)?)))
            .transpose()?;
        let sandbox = self.describe_sandbox(definition, workspace, &files).await;
        let workspace = workspace.map(Path::to_owned);
        let directory = launch.first_path();
        let prepare = move |_: &Path| {
            check_workspace(workspace)?;
            if let Some((Pin { install, .. }, package)) = pin {
                files.redirect(&mut launch, &package, install.as_ref())?;
            }
            let sandbox =
                sandbox.map(|description| Plan::new(&description, &launch)).transpose()?;
            work(Prepared { launch, sandbox })
        };
        use_path(&directory, PATH_DEADLINE, prepare).await.map_err(|cause| {
            let message = format!("cannot start {label} in {}: {cause}", directory.display());
            error!(ServerUnavailable, message, "mend its mount, then try again").retryable()
        })?
    }

    /// A hint for a server that did not start, if npm's settings name a variable that it does not get.
    pub async fn hint_at_lacking_variable(
        &self,
        definition: &Definition,
        workspace: Option<&Path>,
    ) -> Option<String> {
        let (label, settings) = (&definition.label, &definition.settings);
        let package = Package::of(settings).ok().filter(|it| it.installer == Installer::Npm)?;
        if settings.pin.is_some() || settings.sandbox.is_some() {
            return None;
        }
        // Only the names of its variables count, so no secret's command is run again.
        let mut env = process::recorded_variables(settings);
        env.extend(settings.env.clone());
        let cwd = directory_of(definition, workspace);
        let launch = Launch { command: definition.shown_target(), args: Vec::new(), env, cwd };
        let directory = launch.first_path();
        let look = move |_: &Path| registries::lacking_variable(&package, &launch);
        let (file, name) = use_path(&directory, PATH_DEADLINE, look).await.ok()??;
        Some(format!(
            "{} uses the variable {name}, which {label} does not get. Run gatepost pin {label} in a shell \
             that has it, or give {label} {name} = \"${{secret:NAME}}\" in its env; see also gatepost logs {label}",
            file.display()
        ))
    }

    /// Gatepost's files and directories beside its config, which no sandbox may show.
    pub async fn own_files(&self) -> Vec<PathBuf> {
        let places = &self.places;
        let mut own =
            vec![places.state_dir(), places.run_dir(), places.servers_dir(), places.homes_dir()];
        // Only what is there can be hidden. What cannot be made now is not there later either.
        let _ = files::private_dir(&places.homes_dir());
        if let source @ KeySource::File(key) = &self.config.key_source() {
            let _ = self.store.try_key_source(source).await;
            own.push(key.clone());
        }
        own.extend(self.config.get().key_file.clone());
        own
    }

    async fn describe_sandbox(
        &self,
        definition: &Definition,
        workspace: Option<&Path>,
        files: &ServerFiles,
    ) -> Option<Description> {
        let grants = definition.settings.sandbox.clone()?;
        let hidden = self.own_files().await;
        let install = definition.settings.pin.as_ref().and_then(|pin| pin.install.as_ref());
        Some(Description {
            label: definition.label.clone(),
            grants,
            workspace: workspace.map(Path::to_owned),
            files: files.clone(),
            own_variables: definition.settings.env.keys().cloned().collect(),
            install: install.cloned(),
            config_file: self.config.path().to_owned(),
            hidden,
            daemon: self.spawner.daemon.clone(),
            protections: self.gate.policy().protections_of_servers(),
        })
    }
}

/// `npx` prefers a package, and takes settings, from its directory. So an agent that is kept to a
/// workspace, and can write there, could have its own code run outside with no approval.
pub fn check_code_is_not_the_agents(
    definition: &Definition,
    caller: &Caller,
    config: &Config,
) -> Result<()> {
    let (label, settings) = (&definition.label, &definition.settings);
    let starts_in_workspace = caller.workspace.is_some()
        && match definition.share() {
            Share::Workspace => true,
            Share::Session => settings.cwd.is_none(),
            _ => false,
        };
    if starts_in_workspace
        && settings.sandbox.is_none()
        && caller.peer().rights(config).is_ok_and(|it| it.workspaces != Selection::All)
        && Package::is_sought_in_directory(settings)
    {
        let message = format!(
            "{label} would load its code from the workspace, which profile {} is kept to and may write",
            caller.profile
        );
        let fix = if settings.pin.is_none() { "pin" } else { "take mise out of the command of" };
        bail!(Forbidden, message, "ask the user to {fix} {label}, or to give it a sandbox");
    }
    Ok(())
}

fn directory_of(definition: &Definition, workspace: Option<&Path>) -> Option<PathBuf> {
    let own = definition.settings.cwd.clone();
    let workspace = workspace.map(Path::to_owned);
    if definition.share() == Share::Workspace { workspace.or(own) } else { own.or(workspace) }
}

/// An agent can put a link in the place of a directory that it was granted.
fn check_workspace(workspace: Option<PathBuf>) -> Result<()> {
    if workspace.is_some_and(|path| dunce::canonicalize(&path).is_ok_and(|real| real != path)) {
        let message = "the workspace has become a link to another directory";
        bail!(Forbidden, message, "start the agent again in its project");
    }
    Ok(())
}

/// Words the failure of a request that changes nothing, which leaves no outcome to be unsure of.
pub fn without_call(label: &Name, doing: &str, error: Error) -> Error {
    if error.code != ErrorCode::OutcomeUnknown {
        return error;
    }
    let cause = error.message.trim_start_matches("outcome unknown: ");
    let hint = format!("the fault is the server's; see gatepost logs {label}, or its operator");
    error!(ServerUnavailable, "{label} failed while {doing}: {cause}", hint)
}

pub fn cannot_start(label: &Name, launch: &Launch, cause: &io::Error) -> Error {
    let command = text::excerpt(&launch.command, 200);
    let (cause, hint) = match launch.cwd.as_deref().filter(|cwd| !Path::is_dir(cwd)) {
        Some(cwd) => (
            format!("its directory {} does not exist", cwd.display()),
            "make it, or change cwd in the config",
        ),
        None if cause.kind() == io::ErrorKind::NotFound => {
            (format!("{command} was not found"), "install it, or give its whole path")
        }
        None if descriptors::ran_out(cause) => (cause.to_string(), descriptors::HINT),
        None => (format!("{command}: {cause}"), "check that it is a program that you may run"),
    };
    error!(ServerUnavailable, "cannot start {label}: {cause}", hint)
}
