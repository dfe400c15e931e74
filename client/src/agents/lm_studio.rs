//! LM Studio.

use std::{fs, path::PathBuf};

use super::*;

pub const HOST: Host = Host(&LmStudio);

static FACTS: Facts = Facts {
    name: "lm-studio",
    aliases: &["lmstudio"],
    directory,
    files: &["mcp.json"],
    timeout: Timeout::CallMilliseconds,
    gives_roots: None,
    starts_in_project: false,
    ..USUAL
};

struct LmStudio;

impl Conventions for LmStudio {
    fn facts(&self) -> &'static Facts {
        &FACTS
    }
}

fn directory(folders: &Folders) -> PathBuf {
    let pointer = fs::read_to_string(folders.home.join(".lmstudio-home-pointer"));
    let named = pointer.ok().map(|path| PathBuf::from(path.trim())).filter(|it| it.is_absolute());
    let earlier = Some(folders.home.join(".cache").join("lm-studio")).filter(|it| it.is_dir());
    named.or(earlier).unwrap_or_else(|| folders.home.join(".lmstudio"))
}
