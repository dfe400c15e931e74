//! `gatepostd`.

use std::ffi::OsString;
use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;
use std::{env, io, path};

use clap::Parser;
use gatepost_proto::uninstall::{LIST_OPTION, REMOVE_OPTION};
use gatepost_proto::{Error, ErrorBody, Places, Result, text};

use super::uninstall::{self, Installation};
use super::{Builder, Daemon};
use crate::platform::{
    Signal, descriptors,
    detach::{self, report},
    files, logging,
    manager::{self, Manager},
    sandbox,
    signals::Signals,
};
use crate::service::{READER_OPTION, read_description};

/// The Gatepost daemon. It runs in the foreground and logs to stderr; any `gatepost` command
/// starts it in the background.
#[derive(Parser)]
#[command(name = "gatepostd", version)]
struct Options {
    /// Start in the background, logging to a file. Prints `ready`, or an error as JSON.
    #[arg(long)]
    background: bool,
    /// With --background, a variable for the daemon; may be repeated
    #[arg(long, value_name = "NAME=VALUE", requires = "background")]
    env: Vec<String>,
    /// Stay in the foreground, but log to the file that `gatepost logs` reads
    #[arg(long)]
    log_to_file: bool,
    #[arg(long, hide = true)]
    detached: bool,
}

const READY: &str = "ready";

/// The whole of the `gatepostd` program.
pub fn main() -> ExitCode {
    match env::args_os().nth(1) {
        Some(first) if first == sandbox::ENTRY_OPTION => return sandbox::enter(),
        Some(first) if first == READER_OPTION => return read_description(),
        Some(first) if first == LIST_OPTION => {
            return uninstall::print(installation().map(Installation::inventory));
        }
        Some(first) if first == REMOVE_OPTION => {
            return uninstall::print(installation().and_then(Installation::remove));
        }
        _ => {}
    }
    let options = Options::parse();
    let result = if options.background { launch(&options.env) } else { run(&options) };
    let Err(error) = result else { return ExitCode::SUCCESS };
    if options.background || options.detached {
        report(&serde_json::to_string(&ErrorBody { error }).unwrap_or_default());
    } else {
        let (message, hint) = (text::visible(&error.message), text::visible(&error.hint));
        let _ = writeln!(io::stderr(), "error: {message}\n  hint: {hint}");
    }
    ExitCode::FAILURE
}

fn launch(given: &[String]) -> Result<()> {
    // Left to adapt this, glibc keeps the memory of large messages for good.
    let mut variables: Vec<(String, OsString)> =
        vec![("MALLOC_MMAP_THRESHOLD_".into(), "1048576".into())];
    // The daemon runs in another directory.
    for name in ["GATEPOST_HOME", "GATEPOST_KEY_FILE", "GATEPOST_POLICY"] {
        variables.extend(path_in(name)?.map(|path| (name.to_owned(), path.into())));
    }
    for pair in given {
        let (name, value) = pair.split_once('=').ok_or_else(|| {
            error!(InvalidRequest, "a value of --env has no =", "write it as NAME=VALUE")
        })?;
        variables.push((name.to_owned(), value.into()));
    }
    let said = detach::relaunch("--detached", variables)
        .map_err(|cause| Error::internal(format!("cannot start gatepostd: {cause}")))?;
    if said.trim() != READY {
        return Err(serde_json::from_str::<ErrorBody>(&said)
            .map_or_else(|_| Error::internal("gatepostd exited at once"), |body| body.error));
    }
    report(READY);
    Ok(())
}

fn installation() -> Result<Installation> {
    Installation::find(Places::from_env()?, path_in("GATEPOST_KEY_FILE")?)
}

fn path_in(variable: &str) -> Result<Option<PathBuf>> {
    let given = env::var_os(variable).filter(|path| !path.is_empty());
    given.map(path::absolute).transpose().map_err(Error::internal)
}

fn run(options: &Options) -> Result<()> {
    let (places, manager) = (Places::from_env()?, Manager::from_env());
    if options.detached {
        detach::leave_session();
    }
    let log_file = (options.detached || options.log_to_file).then(|| places.log_file());
    if log_file.is_some() {
        files::private_dir(&places.state_dir())?;
    }
    logging::start(log_file)?;
    descriptors::raise_limit();
    std::panic::set_hook(Box::new(
        |panic| tracing::error!(at = ?panic.location(), "panicked, which is a bug in Gatepost"),
    ));
    let builder = Builder {
        key_file: path_in("GATEPOST_KEY_FILE")?,
        policy_files: Vec::from_iter(path_in("GATEPOST_POLICY")?),
        manager,
        program: env::current_exe().ok(),
        ..Builder::new(places)
    };
    // One thread relays as fast as several, in less memory.
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .map_err(Error::internal)?;
    let daemon = runtime.block_on(async {
        let signals = Signals::catch()?;
        let daemon = builder.start().await?;
        if options.detached {
            report(READY);
        } else {
            manager::report_ready();
        }
        serve(&daemon, signals).await;
        Result::<Daemon>::Ok(daemon)
    });
    runtime.shutdown_background();
    // `gatepost daemon stop` takes a free lock to mean that the process is gone.
    daemon.map(std::mem::forget)
}

async fn serve(daemon: &Daemon, mut signals: Signals) {
    loop {
        tokio::select! {
            () = daemon.stop_requested() => break,
            signal = signals.next() => match signal {
                Signal::Stop => break,
                Signal::Reload => match daemon.reload().await {
                    Ok(()) => tracing::info!("reloaded the config"),
                    Err(error) => tracing::warn!(%error, "the last good config stays"),
                },
            },
        }
    }
    daemon.shut_down().await;
}
