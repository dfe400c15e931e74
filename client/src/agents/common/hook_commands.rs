//! The commands that an agent runs as its hooks, and the lists in which most agents keep them.

use std::path::Path;

use gatepost_proto::{Error, HostStage, Places, Result, system::System};
use serde_json::{Value, json};

use super::{hooks::Reach, windows_hooks};
use crate::{
    agents::Host,
    documents::{Edit, Edits, Purpose, at},
    environment, programs,
};

/// Well past the time after which the hook itself refuses.
pub const CALL_SECONDS: u32 = 90;
/// The daemon ends a question long before this. The agent would then ask by itself.
pub const QUESTION_SECONDS: u32 = 24 * 60 * 60;
/// Well past the time after which the hook gives up a report.
pub const REPORT_SECONDS: u32 = 10;

/// The table `hooks` of an agent that keeps each event's commands in groups with a matcher.
pub struct Groups {
    /// The event at which a hook can refuse.
    pub before: &'static str,
    pub question: Option<&'static str>,
    /// The events that tell what became of a call.
    pub after: &'static [&'static str],
    /// It is 1000 for an agent whose timeouts are in milliseconds.
    pub units_per_second: u32,
}

impl Groups {
    /// Each event with the stage of a call that it stands for.
    pub fn stages(&self) -> Vec<(&'static str, HostStage)> {
        let mut stages = vec![(self.before, HostStage::Before)];
        stages.extend(self.question.map(|event| (event, HostStage::Asking)));
        stages.extend(self.after.iter().map(|&event| (event, HostStage::After)));
        stages
    }

    pub fn edits(&self, host: Host, file: &Path, reach: Reach) -> Result<Edits> {
        let hook = |line: Result<String>, seconds: u32| {
            let mut hook = running(host, &arguments(host), line)?;
            hook["timeout"] = (seconds * self.units_per_second).into();
            Ok::<_, Error>(hook)
        };
        let mut hooks = vec![(self.before, hook(refusing(host), CALL_SECONDS)?)];
        if let Some(event) = self.question.filter(|_| reach == Reach::Questions) {
            let mut asking = hook(plain(host), QUESTION_SECONDS)?;
            asking["statusMessage"] = "Waiting for your answer in gatepost watch".into();
            hooks.push((event, asking));
        }
        for event in self.after {
            hooks.push((event, hook(reporting(host), REPORT_SECONDS)?));
        }
        let edits = hooks.into_iter().map(|(event, hook)| {
            Edit::push(at(&["hooks", event]), json!({ "matcher": "*", "hooks": [hook] }))
        });
        Ok(edits.map(|edit| edit.to(file, Purpose::Structure)).collect())
    }

    /// The hook that looks whether the tools with this prefix still come from Gatepost. An agent
    /// allows tools by name, which would also cover a project's own server of that name.
    pub fn for_connected_server(&self, host: Host, prefix: &str) -> Result<Edit> {
        let arguments = format!("hook --connected-servers {host}");
        let matcher = format!("^{}.*", prefix.replace('.', r"\."));
        let hooks = [running(host, &arguments, command(&arguments))?];
        Ok(Edit::push(at(&["hooks", self.before]), json!({ "matcher": matcher, "hooks": hooks })))
    }
}

/// The reach of an edit that adds to a table `hooks`. `question` is the event that can answer.
pub fn reach_in_table(edit: &Edit, question: Option<&str>) -> Option<Reach> {
    let Edit::Push { at, .. } = edit else { return None };
    match &at[..] {
        [table, event] if table == "hooks" && Some(&**event) == question => Some(Reach::Questions),
        [table, _] if table == "hooks" => Some(Reach::Blocks),
        _ => None,
    }
}

pub fn plain(host: Host) -> Result<String> {
    command(&arguments(host))
}

/// The same, but if the program crashes or is gone, it ends with 0 where there is no block, and
/// otherwise with 2, which every agent takes for a refusal.
pub fn refusing(host: Host) -> Result<String> {
    if System::current() == System::Windows {
        return plain(host);
    }
    let blocks = quoted(&Places::from_env()?.host_blocks_file().to_string_lossy())?;
    Ok(format!("{} || test ! -s {blocks} || exit 2", plain(host)?))
}

/// The same, but it always ends with 0, since an agent may hide a tool's result if its hook fails.
pub fn reporting(host: Host) -> Result<String> {
    Ok(plain(host)? + if System::current() == System::Windows { "" } else { " || true" })
}

fn arguments(host: Host) -> String {
    format!("hook {host}")
}

/// A hook in a group, which runs `line`. On Windows its agent may have a better form for these arguments.
fn running(host: Host, arguments: &str, line: Result<String>) -> Result<Value> {
    match host.hooks().filter(|_| System::current() == System::Windows) {
        Some(hooks) => hooks.windows_form().hook(&programs::client().to_string_lossy(), arguments),
        None => Ok(json!({ "type": "command", "command": line? })),
    }
}

fn command(arguments: &str) -> Result<String> {
    let program = programs::client().display().to_string();
    let home = environment::gatepost_home();
    if System::current() == System::Windows {
        return windows_hooks::line(&program, arguments);
    }
    Ok(format!("{} {arguments}", start_of_command(&program, home.as_deref())?))
}

fn quoted(word: &str) -> Result<String> {
    shlex::try_quote(word).map(String::from).map_err(Error::internal)
}

fn start_of_command(program: &str, home: Option<&str>) -> Result<String> {
    let variable = home.map(quoted).transpose()?.map(|home| format!("GATEPOST_HOME={home} "));
    Ok(variable.unwrap_or_default() + &quoted(program)?)
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn a_path_stays_one_word_in_the_command() {
        let start = start_of_command("/a b/$(c)/gatepost", Some("/it's")).unwrap();
        assert_eq!(shlex::split(&start).unwrap(), ["GATEPOST_HOME=/it's", "/a b/$(c)/gatepost"]);
    }
}
