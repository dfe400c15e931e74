//! The files that describe the service, filled in from the ones under `packaging`.

use std::{
    env,
    path::{self, Path, PathBuf},
};

use gatepost_proto::{Error, Name, Places, Result};

use super::{Manager, user_id};
use crate::programs;

const SYSTEMD_SOCKET: &str = include_str!("../../../packaging/systemd/gatepost.socket");
const SYSTEMD_SERVICE: &str = include_str!("../../../packaging/systemd/gatepost.service");
const LAUNCHD_AGENT: &str = include_str!("../../../packaging/launchd/gatepost.plist");
const LOGON_TASK: &str = include_str!("../../../packaging/windows/gatepost.xml");

/// A manager starts the daemon with none of the person's variables, so these are recorded.
const RECORDED: [&str; 10] = [
    "ALL_PROXY",
    "HTTPS_PROXY",
    "HTTP_PROXY",
    "NO_PROXY",
    "all_proxy",
    "https_proxy",
    "http_proxy",
    "no_proxy",
    "GATEPOST_LOG",
    "PATH",
];
const RECORDED_PATHS: [&str; 8] = [
    "GATEPOST_HOME",
    "GATEPOST_KEY_FILE",
    "GATEPOST_POLICY",
    "NODE_EXTRA_CA_CERTS",
    "REQUESTS_CA_BUNDLE",
    "SSL_CERT_DIR",
    "SSL_CERT_FILE",
    "XDG_CONFIG_HOME",
];

pub struct Unit {
    pub path: PathBuf,
    pub text: String,
}

impl Manager {
    pub fn units(self, places: &Places) -> Result<Vec<Unit>> {
        let (program, variables) = (spelled(&programs::daemon())?, variables()?);
        if !Path::new(&program).is_absolute() {
            let message = "gatepostd is neither beside gatepost nor on the PATH";
            return Err(Error::invalid(message, "install both programs in one directory"));
        }
        let listed = |entry: &dyn Fn(&str, &str) -> String| -> String {
            variables.iter().map(|(name, value)| entry(name, value)).collect()
        };
        let texts = match self {
            Self::Systemd => {
                let agent = spelled(&places.agent_socket(&Name::default_profile())?)?;
                let socket = SYSTEMD_SOCKET
                    .replace(
                        "%h/.local/state/gatepost/run/default/agent.sock",
                        &agent.replace('%', "%%"),
                    )
                    .replace(
                        "ListenStream=%h/.local/state/gatepost/run/control.sock",
                        &self.mark(places)?,
                    );
                let environment = listed(&|name, value| {
                    format!("\nEnvironment={}", systemd_word(&format!("{name}={value}")))
                });
                vec![
                    socket,
                    SYSTEMD_SERVICE
                        .replace("/usr/bin/gatepostd", &(systemd_word(&program) + &environment)),
                ]
            }
            Self::Launchd => {
                let entries = listed(&|name, value| {
                    format!("\n    <key>{name}</key>\n    <string>{}</string>", xml(value))
                });
                let agent = LAUNCHD_AGENT
                    .replace("{variables}", &entries)
                    .replace("{program}", &xml(&program));
                vec![agent + &self.mark(places)? + "\n"]
            }
            Self::LogonTask => {
                // A task has the user's own PATH already.
                let flags = listed(&|name, value| match name {
                    "PATH" => String::new(),
                    _ => xml(&format!(" --env {}", windows_word(&format!("{name}={value}")))),
                });
                let task =
                    LOGON_TASK.replace("{variables}", &flags).replace("{user}", &xml(&user_id()));
                vec![task.replace("{program}", &xml(&program))]
            }
        };
        Ok(self
            .paths(places)?
            .into_iter()
            .zip(texts)
            .map(|(path, text)| Unit { path, text })
            .collect())
    }

    /// The words by which the first unit says whose daemon it starts.
    pub(super) fn mark(self, places: &Places) -> Result<String> {
        let control = spelled(&places.control_socket()?)?;
        Ok(match self {
            Self::Systemd => format!("ListenStream={}", control.replace('%', "%%")),
            Self::Launchd | Self::LogonTask => {
                format!("<!-- For {} -->", xml(&control).replace("--", "- -"))
            }
        })
    }
}

fn variables() -> Result<Vec<(&'static str, String)>> {
    let mut found = Vec::new();
    for name in RECORDED.into_iter().chain(RECORDED_PATHS) {
        let Some(value) = env::var_os(name).filter(|value| !value.is_empty()) else { continue };
        let value = match RECORDED_PATHS.contains(&name) {
            true => path::absolute(value).map_err(Error::internal)?,
            false => value.into(),
        };
        let unfit =
            |_| Error::invalid(format!("{name} is not one line of UTF-8"), "mend or unset it");
        found.push((name, spelled(&value).map_err(unfit)?));
    }
    Ok(found)
}

fn spelled(path: &Path) -> Result<String> {
    path.to_str().filter(|text| !text.contains(char::is_control)).map(str::to_owned).ok_or_else(
        || {
            let message =
                format!("a service cannot name {}, which is not one line of UTF-8", path.display());
            Error::invalid(message, "move it to a plainer path")
        },
    )
}

fn systemd_word(text: &str) -> String {
    format!("\"{}\"", text.replace('\\', r"\\").replace('"', "\\\"").replace('%', "%%"))
}

/// Backslashes count only before a quote.
fn windows_word(text: &str) -> String {
    let doubled = |part: &str| format!("{part}{}", &part[part.trim_end_matches('\\').len()..]);
    format!("\"{}\"", text.split('"').map(doubled).collect::<Vec<_>>().join("\\\""))
}

/// A brace is escaped too, so that no value is taken for a placeholder.
fn xml(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('{', "&#123;")
}
