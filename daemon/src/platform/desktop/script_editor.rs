//! Notifications on macOS. `osascript` posts them in Script Editor's name. Until the person has allowed
//! that application's notifications, it shows nothing, asks nothing and reports success.

use std::{io, process::Stdio, time::Duration};

use gatepost_proto::Finding;
use tokio::{process::Command, time::timeout};

use crate::platform::process::command;

const BUNDLE: &str = "com.apple.ScriptEditor2";
/// The flag of "Allow notifications". Apple does not document it, so it decides only a sound and advice.
const ALLOWED: u64 = 1 << 25;
const PATIENCE: Duration = Duration::from_secs(2);
const FIX: &str = "open Script Editor, run display notification \"test\" there once, and allow it in System Settings > Notifications";

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Permission {
    Given,
    Refused,
    NeverAsked,
    Unknown,
}

impl Permission {
    pub async fn read() -> Self {
        let mut defaults = Command::from(command("/usr/bin/defaults"));
        defaults.args(["read", "com.apple.ncprefs", "apps"]).stdin(Stdio::null());
        match timeout(PATIENCE, defaults.kill_on_drop(true).output()).await {
            Ok(Ok(output)) => Self::in_settings(&String::from_utf8_lossy(&output.stdout)),
            _ => Self::Unknown,
        }
    }

    /// The settings have each application's keys in the order of the alphabet, one on a line.
    fn in_settings(settings: &str) -> Self {
        let mut applications = settings.split("\"bundle-id\" = ").skip(1).peekable();
        if applications.peek().is_none() {
            return Self::Unknown;
        }
        let own = applications.find(|it| it.starts_with(&format!("\"{BUNDLE}\"")));
        let Some(own) = own else { return Self::NeverAsked };
        let flags = own.lines().find_map(|line| line.trim().strip_prefix("flags = "));
        match flags.and_then(|flags| flags.trim_end_matches(';').parse::<u64>().ok()) {
            Some(flags) if flags & ALLOWED != 0 => Self::Given,
            Some(_) => Self::Refused,
            None => Self::Unknown,
        }
    }

    pub fn finding(self) -> Finding {
        const SUBJECT: &str = "notifications";
        match self {
            Self::Given => Finding::ok(SUBJECT, "they come in Script Editor's name"),
            Self::Unknown => Finding::ok(SUBJECT, format!("if you see none, {FIX}")),
            Self::Refused | Self::NeverAsked => {
                Finding::warning(SUBJECT, "macOS shows none until Script Editor may post them", FIX)
            }
        }
    }

    /// A sound needs no permission, so a person who was never asked still learns that a call waits.
    fn script(self) -> String {
        let sound = if matches!(self, Self::NeverAsked | Self::Unknown) { "beep\n" } else { "" };
        format!(
            "on run texts\n{sound}display notification (item 2 of texts) with title (item 1 of texts)\nend run"
        )
    }
}

/// The texts are arguments, and never part of the script.
#[cfg_attr(not(target_os = "macos"), expect(dead_code, reason = "only macOS posts so"))]
pub async fn post(title: String, body: String) -> io::Result<()> {
    let script = Permission::read().await.script();
    let mut osascript = Command::from(command("/usr/bin/osascript"));
    osascript.args(["-e", &script, "--", &title, &body]).stdin(Stdio::null()).kill_on_drop(true);
    match osascript.output().await?.status {
        status if status.success() => Ok(()),
        status => Err(io::Error::other(format!("osascript ended with {status}"))),
    }
}

#[cfg(test)]
mod tests {
    use gatepost_proto::Verdict;

    use super::*;

    fn settings(applications: &[(&str, u64)]) -> String {
        let entry = |(bundle, flags): &(&str, u64)| {
            format!(
                "  {{\n    auth = 7;\n    \"bundle-id\" = \"{bundle}\";\n    flags = {flags};\n    src = ({{\n      flags = 6;\n    }});\n  }},\n"
            )
        };
        format!("(\n{})", String::from_iter(applications.iter().map(entry)))
    }

    #[test]
    fn only_script_editors_own_flag_decides_the_sound_and_the_advice() {
        let mail = ("com.apple.mail", ALLOWED);
        for (settings, permission, sounds, verdict) in [
            (settings(&[mail, (BUNDLE, ALLOWED | 14)]), Permission::Given, false, Verdict::Ok),
            (settings(&[(BUNDLE, 14), mail]), Permission::Refused, false, Verdict::Warning),
            (settings(&[mail]), Permission::NeverAsked, true, Verdict::Warning),
            (String::new(), Permission::Unknown, true, Verdict::Ok),
        ] {
            assert_eq!(Permission::in_settings(&settings), permission);
            assert_eq!(permission.script().contains("beep"), sounds, "{permission:?}");
            assert_eq!(permission.finding().verdict, verdict, "{permission:?}");
        }
    }
}
