//! Shell completions and man pages, made from the command line's own definition.

use std::{fs, path::PathBuf};

use clap::{Args, CommandFactory};
use clap_complete::{CompleteEnv, Shell, env::Shells};
use gatepost_proto::{Error, ErrorCode, Result};

use super::{Cli, output, values::in_home};

/// The scripts set this to their shell's name when they ask for completions.
const VARIABLE: &str = "GATEPOST_COMPLETE";

#[derive(Args)]
pub struct Completions {
    shell: Shell,
}

#[derive(Args)]
pub struct Man {
    /// Made if it is missing, such as ~/.local/share/man/man1
    directory: PathBuf,
}

impl Completions {
    /// The script asks this program for each word, which can then offer labels, tools and ids.
    pub fn run(self) -> Result<()> {
        let name = self.shell.to_string();
        let mut script = Vec::new();
        let shells = Shells::builtins();
        let shell = shells.completer(&name).ok_or_else(|| Error::internal("no such shell"))?;
        shell
            .write_registration(VARIABLE, "gatepost", "gatepost", "gatepost", &mut script)
            .map_err(Error::internal)?;
        // Startup files name the function as it is conventionally named, and zsh loads it by that name.
        let mut script = String::from_utf8_lossy(&script)
            .replace("_clap_complete_gatepost", "_gatepost")
            .replace("_clap_dynamic_completer_gatepost", "_gatepost");
        if self.shell == Shell::Zsh {
            script += "if [[ $funcstack[1] == _gatepost ]]; then _gatepost \"$@\"; fi\n";
        }
        output::write(script.as_bytes())
    }
}

/// Answers a shell's request for completions, and then ends the program.
pub fn complete_if_asked(command: fn() -> clap::Command) {
    CompleteEnv::with_factory(command).var(VARIABLE).complete();
}

impl Man {
    pub fn run(self) -> Result<()> {
        let directory = &in_home(&self.directory)?;
        fs::create_dir_all(directory)
            .and_then(|()| clap_mangen::generate_to(Cli::command(), directory))
            .map_err(|cause| {
                let message = format!("cannot write to {}: {cause}", directory.display());
                Error::new(
                    ErrorCode::InvalidConfig,
                    message,
                    "name a directory that is yours to change",
                )
            })
    }
}
