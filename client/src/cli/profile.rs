use std::path::PathBuf;

use clap::{Args, Subcommand};
use gatepost_proto::{
    AddProfile, Error, ErrorCode, Mode, Name, Period, ProfileSettings, ProfileStatus, Result,
    Selection,
};

use super::{
    candidates, output,
    values::{either, resolved, word},
};
use crate::Control;

#[derive(Subcommand)]
pub enum Profile {
    /// Make a profile, with a socket of its own. It sees all servers unless told otherwise
    Add(Change),
    /// Change a profile. That reaches its live sessions and waiting calls at once
    Set(Change),
    /// List the profiles
    List {
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Print the path of a profile's socket
    Socket {
        #[arg(add = candidates::profiles())]
        name: Name,
    },
    /// Remove a profile, with its rules, and end its sessions
    Remove {
        #[arg(add = candidates::profiles())]
        name: Name,
    },
}

#[derive(Args)]
pub struct Change {
    #[arg(add = candidates::profiles())]
    name: Name,
    /// off, read-only, ask or auto
    #[arg(long, value_parser = word::<Mode>)]
    mode: Option<Mode>,
    /// The servers and APIs that it sees
    #[arg(long, value_name = "all|none|A,B", value_parser = labels)]
    servers: Option<Selection<Name>>,
    /// For a sandbox: no tokens, sign-in URLs, workspaces or forwarding but those named beside this
    #[arg(long)]
    confined: bool,
    /// The labels whose exported tokens it may have
    #[arg(long, value_name = "all|none|A,B", value_parser = labels)]
    tokens: Option<Selection<Name>>,
    /// A directory under which its workspace may lie; may be repeated
    #[arg(long = "workspace", value_name = "all|none|DIR")]
    workspaces: Vec<PathBuf>,
    /// Give it sign-in URLs
    #[arg(long, conflicts_with = "no_consents")]
    consents: bool,
    /// Keep sign-in URLs from it
    #[arg(long)]
    no_consents: bool,
    /// Let its host ask you, and pass on your answer
    #[arg(long, conflicts_with = "no_forward")]
    forward: bool,
    /// Take answers only from the inbox
    #[arg(long)]
    no_forward: bool,
    /// Refuse at once what would ask; gatepost audit --missed lists it
    #[arg(long, conflicts_with = "attended")]
    unattended: bool,
    /// Wait for your answer
    #[arg(long)]
    attended: bool,
    /// How long an agent's call waits before it is told to come back [default: 50s]
    #[arg(long, value_name = "TIME")]
    approval_wait: Option<Period>,
    /// How long an approval lasts [default: 10m]
    #[arg(long, value_name = "TIME")]
    approval_timeout: Option<Period>,
    /// List find_tools and use_tool to its agents in the place of the tools
    #[arg(long, conflicts_with = "no_search")]
    search: bool,
    /// List all its tools
    #[arg(long)]
    no_search: bool,
    /// The tools that stay listed beside the search; may be repeated
    #[arg(long, value_name = "none|LABEL/GLOB")]
    keep: Vec<String>,
}

impl Profile {
    pub fn run(self) -> Result<()> {
        let control = Control::from_env()?;
        if matches!(&self, Self::Add(change) | Self::Set(change) if change.search) {
            output::warn(
                "an agent's own settings for single tools do not see through use_tool; gatepost block does",
            );
        }
        match self {
            Self::Add(change) => print(&[control.add_profile(
                &AddProfile::new(change.name.clone()).with_settings(change.settings()?),
            )?]),
            Self::Set(change) => {
                print(&[control.change_profile(&change.name, &change.settings()?)?])
            }
            Self::List { json: true } => output::json(&control.profiles()?),
            Self::List { json: false } => print(&control.profiles()?.profiles),
            Self::Socket { name } => {
                let found =
                    control.profiles()?.profiles.into_iter().find(|profile| profile.name == name);
                let missing = || {
                    Error::new(
                        ErrorCode::NotFound,
                        format!("there is no profile named {name}"),
                        format!("gatepost profile add {name}"),
                    )
                };
                output::relay(&found.ok_or_else(missing)?.socket.to_string_lossy())
            }
            Self::Remove { name } => {
                control.remove_profile(&name).map(|()| output::note(format!("Removed {name}.")))
            }
        }
    }
}

impl Change {
    fn settings(&self) -> Result<ProfileSettings> {
        let mut settings = ProfileSettings::default();
        settings.mode = self.mode;
        settings.servers = self.servers.clone();
        settings.tokens = self.tokens.clone().or(self.confined.then(Selection::none));
        settings.workspaces = match &self.workspaces[..] {
            [] => self.confined.then(Selection::none),
            [word] if word.as_os_str().eq_ignore_ascii_case("all") => Some(Selection::All),
            [word] if word.as_os_str().eq_ignore_ascii_case("none") => Some(Selection::none()),
            paths => Some(Selection::Only(paths.iter().map(resolved).collect::<Result<_>>()?)),
        };
        settings.consents = either(self.consents, self.no_consents || self.confined);
        settings.forward = either(self.forward, self.no_forward || self.confined);
        settings.unattended = either(self.unattended, self.attended);
        settings.approval_wait = self.approval_wait;
        settings.approval_timeout = self.approval_timeout;
        settings.search = either(self.search, self.no_search);
        settings.keep = (!self.keep.is_empty()).then(|| {
            self.keep.iter().filter(|it| !it.eq_ignore_ascii_case("none")).cloned().collect()
        });
        Ok(settings)
    }
}

fn labels(text: &str) -> Result<Selection<Name>> {
    match &*text.to_ascii_lowercase() {
        "all" => Ok(Selection::All),
        "none" => Ok(Selection::none()),
        _ => text
            .split(',')
            .map(|label| label.trim().parse())
            .collect::<Result<_>>()
            .map(Selection::Only),
    }
}

fn print(profiles: &[ProfileStatus]) -> Result<()> {
    output::say(output::table(&profiles.iter().map(row).collect::<Vec<_>>(), ""))
}

/// Only what differs from a new profile is spelled out.
pub fn row(profile: &ProfileStatus) -> Vec<String> {
    fn narrowed<T>(
        what: &str,
        selection: &Selection<T>,
        shown: impl Fn(&T) -> String,
    ) -> Option<String> {
        match selection {
            Selection::All => None,
            Selection::Only(none) if none.is_empty() => Some(format!("no {what}")),
            Selection::Only(listed) => {
                Some(format!("{what} {}", listed.iter().map(shown).collect::<Vec<_>>().join(" ")))
            }
        }
    }
    let traits = [
        narrowed("servers", &profile.servers, Name::to_string),
        narrowed("tokens", &profile.tokens, Name::to_string),
        narrowed("workspaces", &profile.workspaces, |path| path.display().to_string()),
        (!profile.consents).then(|| "no sign-in URLs".to_owned()),
        profile.forward.then(|| "forwards".to_owned()),
        profile.unattended.then(|| "unattended".to_owned()),
    ];
    let traits: Vec<String> = traits.into_iter().flatten().collect();
    vec![
        profile.name.to_string(),
        profile.mode.to_string(),
        profile.socket.display().to_string(),
        traits.join(", "),
    ]
}
