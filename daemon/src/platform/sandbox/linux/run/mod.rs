//! The sandbox of a run: which files it holds, and what it may not leave behind.

mod agent;
mod authorities;
mod java_store;
mod project;
mod search_path;
mod toolchains;
mod variables;
mod workspace;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::{env, io, iter, thread};

pub use agent::{finish_agent, keep_sign_ins_alike};
use gatepost_proto::{NewRun, Result, Run, Secret, entry::RUN_SOCKETS, text};
use project::GuardedFiles;
pub use project::ProjectWatch;
use workspace::Workspace;

use super::bubblewrap::Bubblewrap;
use super::git::{branches::Branches, inside::Settings, program::Git};
use super::layout::{Layout, Mount, Outline};
use super::{private_home, protected_files, runtime, system};
use crate::platform::{files, process::Launch, sandbox::RunDescription};

/// Where the sandbox has `gatepost`, wherever that lies outside.
const OWN_PROGRAMS: &str = "/dev/gatepost/bin";

/// Each is a look at the disk, and a command may have thousands of arguments.
const MAX_ARGUMENTS_LOOKED_UP: usize = 200;

/// Works out a run's sandbox from the disk as it is now. Any step may hang with its file system.
pub fn plan_run(description: &RunDescription) -> Result<(Run, ProjectWatch)> {
    let request = &description.request;
    let Some(program) = request.command.first() else {
        bail!(InvalidRequest, "the run has no command", "write it after --");
    };
    let home = request.variables.get("HOME").map(PathBuf::from).filter(|it| it.is_absolute());
    let home = home.or_else(env::home_dir);
    let mut notes = Vec::new();
    let workspace = Workspace::find(description, home.as_deref(), &mut notes)?;
    let mut layout = Layout::new(&Outline {
        what: program,
        hint: "leave that path out of --read and --write",
        grants: &request.grants,
        workspace: Some(&workspace.top),
        home: home.clone(),
        private_home: &description.private_home,
        config_file: &description.config_file,
        hidden: &description.hidden,
    })?;
    workspace.show_git_directory(&mut layout);
    if layout.is_writable(layout.real_home()) {
        notes.push("your home is writable, so the command can change what your shell runs".into());
    }

    let launch = launch_of(request, program, &workspace.directory);
    let variable = |name: &str| request.variables.get(name).map(String::as_str);
    let git = Git::find(launch.search_path().into_iter().chain(env::var_os("PATH")), &layout);
    let git_directory = workspace.git.as_ref().map(|it| &*it.own);
    // Git's answer takes as long as all the rest.
    let (settings, mut guarded, toolchains) = thread::scope(|threads| {
        let read = || git.as_ref().map(|git| Settings::read(git, git_directory, variable));
        let reading = thread::Builder::new().spawn_scoped(threads, read);
        let guarded = GuardedFiles::find(description, &layout);
        system::show(&mut layout, variable);
        let toolchains = toolchains::show(&mut layout, &launch, &request.variables);
        show_programs(&mut layout, &launch, description);
        (reading.ok().and_then(|it| it.join().ok()).unwrap_or_else(read), guarded, toolchains)
    });
    let settings = usable_settings(settings, &mut notes);
    let named = request.variables.values().chain(&request.command).map(Path::new);
    for path in named.chain(home.as_deref()).filter(|it| it.is_absolute()) {
        layout.show_way_to(path);
    }
    let sockets = Mount::Bound { source: description.sockets.clone(), is_writable: false };
    layout.insert(RUN_SOCKETS.into(), sockets);
    if let Some(needs) = &request.agent {
        agent::show(&mut layout, needs, &description.private_home)?;
    }
    layout.hide_own_files();
    toolchains.hide_settings(&mut layout);

    let record = &description.record;
    let unwritable = |cause| files::unwritable(record, &cause);
    let branches = git.zip(workspace.git.as_ref());
    let branches = branches.and_then(|(git, it)| Branches::read(git, it, record.join("reader")));
    guarded.guard(&mut layout, &workspace, &settings, branches);
    let covered =
        protected_files::cover(&mut layout, &description.protections, &[], &record.join("hidden"))?;
    if !layout.shows(&workspace.directory) {
        let message =
            format!("{} is protected, so no run can start in it", workspace.directory.display());
        bail!(Forbidden, message, "see gatepost rules, or change to another directory");
    }
    notes.extend(covered.notes);
    let may_be_skipped = request.agent.as_ref().is_some_and(|it| it.hides_git_settings);
    let of_git = settings
        .show(
            &mut layout,
            &record.join("git"),
            &covered.in_repositories,
            may_be_skipped,
            &description.api_origins,
        )
        .map_err(unwritable)?;
    let binding_variables =
        authorities::show(&mut layout, description, &settings).map_err(unwritable)?;
    if !layout.mounts().any(|(path, _)| path.starts_with("/var")) {
        layout.insert("/var/tmp".into(), Mount::Link("/tmp".into()));
    }
    layout.finish(&workspace.directory);

    let search_paths = [env::var_os("PATH"), launch.search_path()];
    let daemon = description.daemon.as_deref();
    let bubblewrap = Bubblewrap::find(program, daemon, &search_paths, &layout)?;
    private_home::prepare(&layout)
        .map_err(|cause| files::unwritable(&description.private_home, &cause))?;
    let mut variables = variables::inside(&request.variables, &layout, OWN_PROGRAMS);
    variables.extend(toolchains.variables.into_iter().chain(of_git));
    let run = Run {
        sandbox: command_line(&bubblewrap, &layout)?,
        variables,
        binding_variables,
        sockets: layout.granted_sockets(),
        missing: missing(&request.command, &workspace.directory, &layout),
        workspace: workspace.top,
        // A note may name a file, and an earlier run may have chosen that name.
        notes: notes.iter().map(|it| text::visible(it)).collect(),
        ..Run::default()
    };
    Ok((run, ProjectWatch::start(guarded, covered.paths, record).map_err(unwritable)?))
}

/// There are none where git is not installed.
fn usable_settings(read: Option<io::Result<Settings>>, notes: &mut Vec<String>) -> Settings {
    let settings = read.transpose().unwrap_or_else(|cause| {
        notes.push(format!("git's settings could not be read ({cause}), so git lacks your name"));
        None
    });
    let settings = settings.unwrap_or_default();
    if settings.has_secret_in_repository() {
        let note =
            "the repository's git config has a password or a token, which the command can read";
        notes.push(note.to_owned());
    }
    settings
}

fn launch_of(request: &NewRun, program: &str, directory: &Path) -> Launch {
    let search_path = request.variables.get_key_value("PATH");
    Launch {
        command: program.to_owned(),
        args: Vec::new(),
        env: Vec::from_iter(search_path.map(|(name, value)| (name.clone(), Secret::new(value)))),
        cwd: Some(directory.to_owned()),
    }
}

fn show_programs(layout: &mut Layout, launch: &Launch, description: &RunDescription) {
    let programs = &description.request.programs;
    runtime::show_command(layout, launch);
    for program in programs {
        layout.show_program(program);
        runtime::show_runnable(layout, launch, program);
    }
    let beside_daemon = description.daemon.as_ref().map(|it| it.with_file_name("gatepost"));
    let own = programs.iter().chain(&beside_daemon).filter(|it| it.ends_with("gatepost"));
    if let Some(source) = own.filter_map(|it| it.canonicalize().ok()).find(|it| it.is_file()) {
        let mount = Mount::Bound { source, is_writable: false };
        layout.insert(Path::new(OWN_PROGRAMS).join("gatepost"), mount);
    }
}

fn command_line(bubblewrap: &Bubblewrap, layout: &Layout) -> Result<Vec<String>> {
    let words = iter::once(bubblewrap.program.clone().into()).chain(bubblewrap.arguments(layout));
    let words = words.map(|word| word.into_string()).collect::<Result<_, _>>();
    words.map_err(|word| {
        let message =
            format!("the sandbox needs a mount at {}, which is not UTF-8", word.display());
        error!(InvalidRequest, message, "rename that file or directory")
    })
}

/// The paths in the arguments that the machine has and the sandbox does not.
fn missing(command: &[String], directory: &Path, layout: &Layout) -> Vec<PathBuf> {
    let words = command.iter().skip(1).take(MAX_ARGUMENTS_LOOKED_UP);
    let values = words.flat_map(|word| [Some(&**word), word.split_once('=').map(|it| it.1)]);
    let real = values.flatten().filter_map(|value| directory.join(value).canonicalize().ok());
    BTreeSet::from_iter(real.filter(|it| layout.could_grant(it))).into_iter().collect()
}
