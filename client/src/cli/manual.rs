//! Shell completions and man pages, made from the command line's own definition.

use std::{fs, path::PathBuf};

use clap::{Args, CommandFactory};
use clap_complete::Shell;
use gatepost_proto::{Error, ErrorCode, Result};

use super::{Cli, output};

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
    pub fn run(self) -> Result<()> {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Cli::command(), "gatepost", &mut script);
        output::write(&script)
    }
}

impl Man {
    pub fn run(self) -> Result<()> {
        let directory = &self.directory;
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
