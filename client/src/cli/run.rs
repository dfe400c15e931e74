use std::{ffi::OsString, path::PathBuf, process::ExitCode};

use clap::Args;
use gatepost_proto::{self as proto, Error, Name, Result, RunReport};
use jiff::Timestamp;

use super::{candidates, output, report, sandbox::Grants};
use crate::{
    Control,
    run::{Ending, OpenRun, Request},
};

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Run {
    /// The profile that acts inside [default: the agent's own, or default]
    #[arg(long, env = "GATEPOST_PROFILE", hide_env = true)]
    #[arg(add = candidates::profiles())]
    profile: Option<Name>,
    #[command(flatten)]
    grants: Grants,
    /// A variable of yours that it gets, or NAME=VALUE; may be repeated
    #[arg(long = "env", value_name = "NAME")]
    variables: Vec<String>,
    /// A port on which it listens, and that you can then open on localhost; may be repeated
    #[arg(long = "port", value_name = "N", value_parser = clap::value_parser!(u16).range(1..))]
    ports: Vec<u16>,
    /// Confine nothing: give it only its profile and the APIs' credentials, by proxy variables
    #[arg(long)]
    no_sandbox: bool,
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
}

const EXAMPLES: &str = "Examples:
  gatepost run -- make test
  gatepost run --net example.com:443 --read ~/data --port 3000 -- npm run dev
  gatepost run --no-sandbox -- gh pr list

The exit code is the command's own.";

const AFTER_SET_ASIDE: &str = "If you want such a change, as after a pull, a clone or an install of \
    hooks, read the kept file and copy it back. Until then, git may show its file as changed or deleted.";

/// Shells have these for a program that is missing, and for one that cannot be run.
const NOT_FOUND: u8 = 127;
const NOT_RUNNABLE: u8 = 126;

impl Run {
    pub fn run(self) -> Result<ExitCode> {
        let Self { profile, grants, variables, ports, no_sandbox, command } = self;
        let grants = grants.added_to(proto::Sandbox::default())?;
        let program = command.first().cloned().unwrap_or_default();
        let request = Request { profile, grants, variables, ports, command, no_sandbox };
        let control = Control::from_env()?;
        let began = Timestamp::now();
        let mut run = OpenRun::prepare(control.clone(), request)?;
        run.plan.notes.iter().for_each(|note| say(note));
        warn_of_servers(&run.plan.open_servers);

        let ending = run.run(say);
        if !matches!(ending, Ok(Ending::Exited(0))) {
            name_missing(&run.plan.missing);
        }
        match run.finish() {
            Ok(ended) => {
                match report::of_run(&control, &run.id, began) {
                    Ok(lines) => lines.iter().for_each(output::note),
                    Err(error) => say(&format!("This run has no report, since {error}.")),
                }
                describe(&ended, no_sandbox).iter().for_each(|line| say(line));
            }
            // Nothing is checked after such a run, and the daemon clears up when its lock is free.
            Err(_) if no_sandbox => {}
            Err(mut error) => {
                error.message = format!("the project has not been checked yet: {error}");
                error.hint =
                    "run gatepost daemon start before you use git or an agent there".to_owned();
                output::report("warning", &error);
            }
        }
        Ok(match ending? {
            Ending::Exited(code) => code.into(),
            Ending::Killed(signal) => run.pass_on(signal).into(),
            Ending::NotStarted { is_missing, cause } => {
                let hint = hint_for_program(&program.to_string_lossy(), no_sandbox);
                output::report("error", &Error::invalid(format!("cannot start {cause}"), hint));
                if is_missing { NOT_FOUND } else { NOT_RUNNABLE }.into()
            }
        })
    }
}

/// The name tells these lines from the command's own.
fn say(line: &str) {
    output::note(format!("gatepost: {}", proto::text::visible(line)));
}

fn hint_for_program(program: &str, no_sandbox: bool) -> &'static str {
    match program {
        _ if program.contains('/') && no_sandbox => "check its path and its mode",
        _ if program.contains('/') => {
            "check its path and its mode, or grant its directory with --read"
        }
        _ if program.contains('=') => "set a variable with --env NAME=VALUE, before the --",
        _ if program.contains(' ') => {
            "give the program and each argument as a word of its own, or use sh -c"
        }
        _ => "check its name; an alias or a function of your shell is not known inside",
    }
}

fn warn_of_servers(servers: &[Name]) {
    for label in servers {
        output::warn(&format!(
            "the server {label} runs outside with no sandbox, and could write files or run \
             commands unasked; gatepost sandbox {label} confines it"
        ));
    }
}

fn name_missing(paths: &[PathBuf]) {
    for path in paths.iter().map(|path| path.to_string_lossy()) {
        say(&format!("{path} is not in the sandbox. To grant it, add {}", flag("--read", &path)));
    }
}

fn describe(report: &RunReport, no_sandbox: bool) -> Vec<String> {
    let of_host = |host: &String| match report.blocked.contains(host) {
        true => format!("A block refused the connection to {host}; gatepost rules lists it."),
        false if no_sandbox => format!("The connection to {host} was not allowed."),
        false => {
            format!(
                "The connection to {host} was not allowed. To grant it, add {}",
                flag("--net", host)
            )
        }
    };
    let set_aside = report.set_aside.iter().map(ToString::to_string);
    let advice = (!report.set_aside.is_empty()).then(|| AFTER_SET_ASIDE.to_owned());
    let of_project = set_aside.chain(advice).chain(report.notes.clone());
    let requests = Some(report.refused_requests.join(", ")).filter(|it| !it.is_empty());
    let of_requests = requests.map(|it| format!("Refused: {it}. gatepost audit has each request."));
    report.refused.iter().map(of_host).chain(of_requests).chain(of_project).collect()
}

fn flag(name: &str, value: &str) -> String {
    format!("{name} {}", shlex::try_quote(value).unwrap_or_default())
}
