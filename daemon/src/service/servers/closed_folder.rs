//! Explaining the failure of a program that macOS keeps from a folder.
//!
//! A server has the daemon's permissions. So after a failure the daemon tries the protected folders
//! that were in play, and need not read the server's words.

use std::{
    env, io,
    path::{Path, PathBuf},
};

use futures::future::join_all;
use gatepost_proto::{
    Error, Name, Secret, Share,
    privacy::{folders_named, is_refusal},
    system::System,
    text,
};

use super::Servers;
use crate::domain::{Call, Definition, Payload, Reply, Target, describe_error, json};
use crate::platform::links;
use crate::runtime::{PATH_DEADLINE, use_path};

const MAX_FOLDERS: usize = 8;
/// So much of a call's arguments is searched for paths.
const MAX_SEARCHED_BYTES: usize = 32 * 1024;

/// A protected folder that the daemon could not list.
#[derive(Debug, PartialEq)]
pub struct ClosedFolder {
    path: PathBuf,
    /// A look at a folder waits for as long as macOS is asking the person.
    is_unanswered: bool,
}

impl ClosedFolder {
    /// The first among those that a program's settings, its workspace and `more` name.
    pub async fn find(server: &Definition, workspace: Option<&Path>, more: &str) -> Option<Self> {
        if System::current() != System::MacOs || !matches!(server.target, Target::Program(_)) {
            return None;
        }
        let folders = folders_in_play(server, workspace, more, links::home());
        join_all(folders.into_iter().map(Self::try_out)).await.into_iter().flatten().next()
    }

    async fn try_out(path: PathBuf) -> Option<Self> {
        let listed = use_path(&path, PATH_DEADLINE, |it| it.read_dir().map(drop)).await;
        Self::after(path, listed.flatten().err()?)
    }

    fn after(path: PathBuf, failure: io::Error) -> Option<Self> {
        let is_unanswered = failure.kind() == io::ErrorKind::TimedOut;
        (is_unanswered || is_refusal(&failure)).then_some(Self { path, is_unanswered })
    }

    pub fn error(&self, label: &Name) -> Error {
        // launchd gives each job its label in this variable.
        let is_service = env::var_os("XPC_SERVICE_NAME").is_some_and(|name| name == "gatepost");
        self.error_in(is_service, label)
    }

    fn error_in(&self, is_service: bool, label: &Name) -> Error {
        let folder = text::excerpt(&self.path.to_string_lossy(), 200);
        if self.is_unanswered {
            let message = format!("{folder} does not answer, and macOS may be asking about it");
            let hint = "answer the dialog of macOS if there is one, then try again";
            return error!(ServerUnavailable, message, hint).retryable();
        }
        let message =
            format!("macOS does not let Gatepost's daemon, and so {label}, read {folder}");
        let hint = match is_service {
            true => format!(
                "turn on gatepostd in System Settings > Privacy & Security > Files & Folders, then run gatepost restart {label}"
            ),
            false => "the daemon has the permissions of the application that started it; run gatepost daemon install, and say yes when macOS asks about gatepostd".to_owned(),
        };
        error!(ServerUnavailable, message, hint)
    }
}

impl Servers {
    /// Adds the cause and the fix to a failed call's reply, if macOS keeps its server from a folder.
    pub async fn explain_failure(&self, server: &Definition, call: &Call, reply: Reply) -> Reply {
        if matches!(&reply, Reply::Result(result) if result.read("isError") != Some(true)) {
            return reply;
        }
        let given = call.params.get("arguments").or(call.params.get("uri"));
        let given = given.map_or("", Payload::get);
        let given = &given[..given.floor_char_boundary(MAX_SEARCHED_BYTES)];
        let workspace = call.caller.workspace.as_deref();
        let Some(closed) = ClosedFolder::find(server, workspace, given).await else { return reply };
        let Error { message, hint, .. } = closed.error(&server.label);
        *self.log(&server.label).closed_folder.lock() = Some(closed.path);
        with_note(reply, &format!("Gatepost: {message}.\nWhat the user can do: {hint}."))
    }

    /// The folder that a call found closed, while it still is. It tries no other, since macOS would ask.
    pub async fn still_closed(&self, label: &Name) -> Option<ClosedFolder> {
        let folder = self.log(label).closed_folder.lock().clone()?;
        ClosedFolder::try_out(folder).await
    }
}

fn folders_in_play(
    server: &Definition,
    workspace: Option<&Path>,
    more: &str,
    home: &Path,
) -> Vec<PathBuf> {
    let settings = &server.settings;
    let workspace = server.place_for(workspace).filter(|_| server.share() != Share::User);
    let directories = settings.cwd.as_deref().into_iter().chain(workspace).filter_map(Path::to_str);
    let values = settings.args.iter().chain(settings.env.values()).map(Secret::expose);
    let texts = [more].into_iter().chain(settings.command.as_deref()).chain(directories);
    let mut folders = Vec::new();
    for folder in texts.chain(values).flat_map(|text| folders_named(text, home)) {
        if folders.len() < MAX_FOLDERS && !folders.contains(&folder) {
            folders.push(folder);
        }
    }
    folders
}

/// All that the server said stays as it wrote it.
fn with_note(reply: Reply, note: &str) -> Reply {
    match reply {
        Reply::Result(result) => {
            let mut content = result.items("content");
            content.push(json::raw(&serde_json::json!({ "type": "text", "text": note })));
            let content = Vec::from_iter(content.iter().map(Payload::get)).join(",");
            Reply::Result(result.with("content", Payload::unchecked(format!("[{content}]"))))
        }
        Reply::Error(error) => {
            let message = format!("{}\n{note}", describe_error(&error).1);
            Reply::Error(error.with("message", json::raw(&message)))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::service::testing::name;

    #[test]
    fn only_eperm_and_a_wait_are_put_down_to_macos_and_each_way_to_run_has_its_fix() {
        let after = |failure| ClosedFolder::after("/Users/ann/Desktop".into(), failure);
        let [not_found, by_mode, refused] = [2, 13, 1].map(io::Error::from_raw_os_error);
        assert_eq!((after(not_found), after(by_mode)), (None, None));

        let refused = after(refused).unwrap();
        let label = name("files");
        assert!(refused.error_in(true, &label).hint.contains("Files & Folders"));
        assert!(refused.error_in(false, &label).hint.contains("gatepost daemon install"));
        let waiting = after(io::ErrorKind::TimedOut.into()).unwrap().error_in(true, &label);
        assert!(waiting.retryable && waiting.hint.contains("dialog"));
    }

    #[test]
    fn a_protocol_error_keeps_its_code_and_its_words_before_the_note() {
        let Reply::Error(error) = with_note(Reply::error(-1, "no"), "why") else { panic!() };
        assert_eq!(describe_error(&error), (-1, "no\nwhy".to_owned()));
    }
}
