mod api;
mod flags;

use std::{
    env,
    path::{self, Path},
};

use api::ApiFlags;
use clap::Args;
use flags::{OAuthFlags, WebFlags};
use gatepost_proto::{
    AddLabel, Error, ErrorCode, LabelSettings, Name, Period, Result, Roots, Secret, ServerStatus,
    Share, text,
};

use super::{
    classify::{self, Reviewed},
    connect, login, logs, output,
    pin::{self, InstallFlags},
    sandbox::Grants,
    terminal,
    usage::ADD_HINT,
    values::{absolute, resolved, split_pair, word},
};
use crate::{Control, adopt::holds_state, agents::Folders, api::workspace, environment};

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Add {
    /// A short name for it
    label: Name,
    /// The URL of a server or API, or unix:PATH
    #[arg(conflicts_with = "command")]
    url: Option<String>,
    /// The program of a server, and its arguments
    #[arg(last = true)]
    command: Vec<String>,
    /// The URL is the root of a plain HTTP service, not an MCP server. Agents get three tools for it
    #[arg(long, requires = "url")]
    api: bool,
    #[command(flatten)]
    api_flags: ApiFlags,
    /// Who shares one process: user, workspace or session [default: user, or session for a browser and the like]
    #[arg(long, value_parser = word::<Share>)]
    share: Option<Share>,
    /// Whose roots it gets: agent, or none [default: by --share]
    #[arg(long, value_parser = word::<Roots>)]
    roots: Option<Roots>,
    /// The MCP revision to speak to it, such as 2025-11-25 [default: found out]
    #[arg(long, value_name = "DATE")]
    revision: Option<String>,
    /// Offer it only to agents and commands that work under this directory; may be repeated
    #[arg(long = "project", value_name = "DIR")]
    projects: Vec<path::PathBuf>,
    /// A variable for the program; the value may be '${secret:NAME}'
    #[arg(long, value_name = "NAME=VALUE")]
    env: Vec<String>,
    /// The program's working directory
    #[arg(long, value_name = "DIR")]
    cwd: Option<path::PathBuf>,
    /// How long it may take to start and list its tools [default: 30s]
    #[arg(long, value_name = "TIME")]
    connect_timeout: Option<Period>,
    /// How long one call may take [default: 30m]
    #[arg(long, value_name = "TIME")]
    call_timeout: Option<Period>,
    /// How long it runs unused [default: 10m]
    #[arg(long, value_name = "TIME")]
    idle_timeout: Option<Period>,
    /// Install its npx or uvx package now, and start it from there [default: asked at a terminal]
    #[arg(long, conflicts_with = "url")]
    pin: bool,
    /// Do not offer to pin it
    #[arg(long, conflicts_with = "pin")]
    no_pin: bool,
    /// With --pin, let the packages' install scripts and builds run
    #[arg(long, requires = "pin")]
    allow_scripts: bool,
    /// Keep the program from all files and hosts but those that you grant
    #[arg(long, conflicts_with = "url", help_heading = "Sandbox")]
    sandbox: bool,
    #[command(flatten, next_help_heading = "Sandbox")]
    grants: Grants,
    #[command(flatten, next_help_heading = "URLs")]
    web: WebFlags,
    #[command(flatten, next_help_heading = "OAuth")]
    oauth: OAuthFlags,
}

const EXAMPLES: &str = "Examples:
  gatepost add files -- npx -y @modelcontextprotocol/server-filesystem ~/notes
  gatepost add tracker https://mcp.example.com/mcp
  gatepost add crm https://api.example.com/odata --api --client-id my-client";

impl Add {
    pub fn run(self) -> Result<()> {
        let label = self.label.clone();
        let api = self.api;
        let control = Control::from_env()?;
        let install = InstallFlags { allow_scripts: self.allow_scripts, ..InstallFlags::default() };
        let offers_pin = !self.pin && !self.no_pin && terminal::is_attended();
        let target = self.url.clone().unwrap_or_else(|| self.command.join(" "));
        let mut settings = self.settings()?;
        if !api && !settings.placeholders.is_empty() {
            let message = "--placeholder is for an API, whose credential the programs of a run use";
            return Err(Error::invalid(message, "give a URL with --api, or leave it out"));
        }
        if !api && settings.share.is_none() && holds_state(&label, &target) {
            settings.share = Some(Share::Session);
            output::note(format!(
                "{label} holds state, so each agent's session gets one of its own. --share chooses otherwise."
            ));
        }
        if offers_pin
            && settings.command.as_deref().is_some_and(pin::is_runner)
            && terminal::agrees("Pin it, to start faster and change only when you upgrade?")
        {
            settings.pin = Some(Default::default());
        }
        if settings.command.is_some() {
            settings.inherited_env = environment::to_record();
        }
        let request = AddLabel::new(label, settings).with_api(api).with_workspace(workspace());
        let label = &request.label;
        let is_pinned = request.settings.pin.is_some();
        if is_pinned {
            add_pinned(&control, &request, &install)?;
        }
        let add = || {
            if is_pinned { attached(&control, label) } else { Ok(control.add(&request)?.server) }
        };
        let (server, shown) = terminal::waiting(&format!("Attaching {label}"), || {
            logs::relaying(&control, label, add)
        });
        let Some(mut server) = server? else {
            return api::conclude(&control, label, &request.settings);
        };
        if server.error.as_ref().is_some_and(login::can_mend) {
            output::note(format!("Added {label}. It needs you to sign in."));
            login::sign_in(label)?;
            server = terminal::waiting("Listing its tools", || attached(&control, label))?
                .unwrap_or(server);
        }
        let reported = report(&server);
        if reported.is_err() {
            logs::show_last(&control, label, &shown);
            return reported;
        }
        connect::give_to_agents(label, &server.tools)
            .unwrap_or_else(|error| output::report("warning", &error));
        match server.error {
            None if terminal::is_attended() => classify::offer_read_only(
                &control,
                &[Reviewed::of(&control, label.clone(), workspace())?],
            ),
            _ => server.tools.iter().try_for_each(|tool| output::say(text::visible(tool))),
        }
    }

    fn settings(self) -> Result<LabelSettings> {
        let mut settings = LabelSettings::default();
        match (self.url, self.command.split_first()) {
            (Some(url), _) => match url.strip_prefix("unix:") {
                Some(socket) => settings.socket = Some(absolute(Path::new(socket))?),
                None if url.contains("://") => settings.url = Some(Secret::new(url)),
                None => return Err(Error::invalid("that is not a valid URL", ADD_HINT)),
            },
            (None, Some((command, args))) => set_program(&mut settings, command, args)?,
            (None, None) => {
                let message = "there is nothing to add: give a URL or a command";
                return Err(Error::invalid(message, ADD_HINT));
            }
        }
        for pair in &self.env {
            let (name, value) = split_pair("--env", pair)?;
            settings.env.insert(name.to_owned(), Secret::new(value));
        }
        settings.cwd = self.cwd.as_deref().map(absolute).transpose()?.or(settings.cwd);
        settings.share = self.share;
        settings.roots = self.roots;
        settings.revision = self.revision;
        settings.projects = self.projects.iter().map(resolved).collect::<Result<_>>()?;
        if !self.sandbox && !self.grants.is_empty() {
            return Err(Error::invalid(
                "--read, --write and --net are grants of a sandbox",
                "add --sandbox",
            ));
        }
        settings.sandbox =
            self.sandbox.then(|| self.grants.added_to(Default::default())).transpose()?;
        settings.pin = self.pin.then(Default::default);
        settings.connect_timeout = self.connect_timeout;
        settings.call_timeout = self.call_timeout;
        settings.idle_timeout = self.idle_timeout;
        settings.oauth = self.oauth.settings()?;
        self.web.apply(&mut settings)?;
        self.api_flags.apply(&mut settings)?;
        settings.read_as_typed(&Folders::from_env()?.home);
        Ok(settings)
    }
}

/// The daemon has another `PATH` and directory than this shell, so what the command line meant
/// here is written down.
fn set_program(settings: &mut LabelSettings, command: &str, args: &[String]) -> Result<()> {
    let program = if command.contains(path::is_separator) {
        absolute(Path::new(command))?.to_string_lossy().into_owned()
    } else {
        command.to_owned()
    };
    let is_near = |arg: &String| {
        let path = Path::new(arg.rsplit_once('=').map_or(&**arg, |(_, value)| value));
        path.is_relative() && path.exists()
    };
    settings.command = Some(program);
    settings.args = args.iter().map(Secret::new).collect();
    settings.cwd = workspace().filter(|_| args.iter().any(is_near));
    settings.path = env::var("PATH").ok();
    Ok(())
}

/// A pin with no install keeps the server from starting by its command in the meantime.
fn add_pinned(control: &Control, request: &AddLabel, flags: &InstallFlags) -> Result<()> {
    let label = &request.label;
    control.add(&request.clone().with_unattached(true))?;
    let installed = pin::install(control, label, flags).map_err(|mut error| {
        if control.remove(label).is_ok() {
            error.message = format!("{label} was not added: {error}");
        }
        error
    })?;
    // If it does not start, it is reported as any other new server is.
    pin::switch(control, label, &installed.install)
}

fn attached(control: &Control, label: &Name) -> Result<Option<ServerStatus>> {
    // The status carries the failure.
    let _ = control.review(label, workspace().as_deref());
    Ok(control.status()?.servers.into_iter().find(|server| server.label == *label))
}

fn report(server: &ServerStatus) -> Result<()> {
    let label = &server.label;
    match &server.error {
        None => {
            output::note(format!(
                "Added {label} with {}.",
                output::counted(server.tools.len(), "tool")
            ));
            Ok(())
        }
        Some(error) if error.needs_sign_in() => {
            output::note(format!(
                "Added {label}. It needs you to sign in.\n  hint: {}",
                error.hint
            ));
            Ok(())
        }
        Some(error) => Err(Error::new(
            ErrorCode::ServerUnavailable,
            format!("{label} was added, but is skipped: {error}"),
            format!("{}; gatepost remove {label} takes it out again", error.hint),
        )),
    }
}
