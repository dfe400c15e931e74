//! `gatepostd`.

use std::{
    env,
    io::{self, Write},
    path,
    process::ExitCode,
};

use clap::Parser;
use gatepost_proto::{Error, ErrorBody, Places, Result, text};

use super::{Builder, Daemon};
use crate::platform::{
    detach, files, logging,
    signals::{Signal, Signals},
};

/// The Gatepost daemon. It runs in the foreground and logs to stderr; any `gatepost` command
/// starts it in the background.
#[derive(Parser)]
#[command(name = "gatepostd", version)]
struct Options {
    /// Start in the background, logging to a file. Prints `ready`, or an error as JSON.
    #[arg(long)]
    background: bool,
    #[arg(long, hide = true)]
    detached: bool,
}

const READY: &str = "ready";

/// The whole of the `gatepostd` program.
pub fn main() -> ExitCode {
    let options = Options::parse();
    let result = if options.background { launch() } else { run(options.detached) };
    let Err(error) = result else { return ExitCode::SUCCESS };
    if options.background || options.detached {
        report(&serde_json::to_string(&ErrorBody { error }).unwrap_or_default());
    } else {
        let _ = writeln!(
            io::stderr(),
            "error: {}\n  hint: {}",
            text::visible(&error.message),
            text::visible(&error.hint)
        );
    }
    ExitCode::FAILURE
}

/// Whoever started the daemon may have stopped listening.
fn report(line: &str) {
    let _ = writeln!(io::stdout(), "{line}");
}

fn launch() -> Result<()> {
    let said = detach::relaunch("--detached")
        .map_err(|cause| Error::internal(format!("cannot start gatepostd: {cause}")))?;
    if said.trim() != READY {
        return Err(serde_json::from_str::<ErrorBody>(&said)
            .map_or_else(|_| Error::internal("gatepostd exited at once"), |body| body.error));
    }
    report(READY);
    Ok(())
}

fn run(detached: bool) -> Result<()> {
    let places = Places::from_env()?;
    if detached {
        detach::leave_session();
        files::private_dir(&places.state_dir())?;
    }
    logging::start(detached.then(|| places.log_file()))?;
    std::panic::set_hook(Box::new(
        |panic| tracing::error!(at = ?panic.location(), "panicked, which is a bug in Gatepost"),
    ));
    let mut builder = Builder::new(places);
    if let Some(path) = env::var_os("GATEPOST_KEY_FILE").filter(|path| !path.is_empty()) {
        builder = builder.key_file(path::absolute(path).map_err(Error::internal)?);
    }
    if let Some(path) = env::var_os("GATEPOST_POLICY").filter(|path| !path.is_empty()) {
        builder = builder.policy_file(path::absolute(path).map_err(Error::internal)?);
    }
    // One thread relays as fast as several, in less memory.
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .map_err(Error::internal)?;
    let daemon = runtime.block_on(async {
        let signals = Signals::catch()?;
        let daemon = builder.start().await?;
        if detached {
            report(READY);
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
