//! What a run has on the disk, so that a daemon that starts again can go on with it or finish it.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{io, thread};

use gatepost_proto::{AgentNeeds, Name, Places, Result, entry::AGENT_SOCKET, text};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use tokio::sync::oneshot;

use super::{apis::Apis, port::ProxyPort, siblings::Siblings};
use crate::platform::files;

const FORMAT: u32 = 1;
const MAX_PROGRAM_CHARS: usize = 64;
const MAX_SUBCOMMAND_BYTES: usize = 12;
const RECORD: &str = "run.json";
/// What the person has not been told yet, since the run was killed.
const UNTOLD: &str = "untold.txt";
/// These stay when the run has ended.
const KEPT: [&str; 2] = ["set-aside", UNTOLD];
/// A command makes a run's directory a moment before it locks it.
const TIME_TO_LOCK: Duration = Duration::from_secs(60);

/// It holds no secret. Fields are only ever added.
#[derive(Clone, Serialize, Deserialize)]
pub struct Record {
    pub id: Name,
    pub profile: Name,
    pub workspace: PathBuf,
    pub directory: PathBuf,
    pub net: Vec<String>,
    pub ports: Vec<u16>,
    pub agent: Option<AgentNeeds>,
    pub private_home: PathBuf,
    pub siblings: Option<Siblings>,
    #[serde(default)]
    pub apis: Apis,
    /// Only a run without a sandbox has one.
    pub proxy_port: Option<ProxyPort>,
    /// As [`command_in_words`] gives it.
    pub command: Option<String>,
    pub since: Option<Timestamp>,
}

/// The program's name, and its first argument if that looks like a subcommand. Any other word may be
/// a secret, and so may the rest of a line that was given as the program.
pub fn command_in_words(command: &[String]) -> Option<String> {
    let (program, arguments) = command.split_first()?;
    let name = Path::new(program.split('=').next()?).file_name()?.to_str()?.split(' ').next()?;
    let is_subcommand = |word: &&String| {
        (1..=MAX_SUBCOMMAND_BYTES).contains(&word.len())
            && word.bytes().all(|it| it.is_ascii_lowercase())
    };
    let name = text::excerpt(name, MAX_PROGRAM_CHARS);
    Some(match arguments.first().filter(is_subcommand) {
        Some(subcommand) => format!("{name} {subcommand}"),
        None => name,
    })
}

#[derive(Serialize, Deserialize)]
struct Stored {
    format: u32,
    run: Record,
}

/// The files of one run. Each method may block.
#[derive(Clone)]
pub struct RunFiles {
    pub directory: PathBuf,
    pub sockets: PathBuf,
    lock: PathBuf,
}

/// The locks of the runs that last now.
pub fn open_runs(places: &Places) -> Vec<PathBuf> {
    RunFiles::all(places).filter(RunFiles::is_locked).map(|run| run.lock).collect()
}

impl RunFiles {
    pub fn of(places: &Places, id: &Name) -> Result<Self> {
        let lock = places.run_lock_file(id);
        // A path that is too long for a socket is refused before anything is made.
        places.run_socket(id, AGENT_SOCKET)?;
        let sockets = places.run_sockets_dir(id);
        Ok(Self { directory: lock.with_file_name(""), sockets, lock })
    }

    pub fn all(places: &Places) -> impl Iterator<Item = Self> {
        let entries = fs::read_dir(places.runs_dir()).into_iter().flatten().flatten();
        entries.filter_map(|it| Self::of(places, &it.file_name().to_str()?.parse().ok()?).ok())
    }

    pub fn is_locked(&self) -> bool {
        File::open(&self.lock).is_ok_and(|file| file.try_lock_shared().is_err())
    }

    /// The answer comes when neither the command nor its sandbox holds the lock any more.
    pub fn unlocked(&self) -> io::Result<oneshot::Receiver<()>> {
        let (tell, unlocked) = oneshot::channel();
        let lock = self.lock.clone();
        thread::Builder::new().spawn(move || {
            // A lock that cannot be read is held by nobody whom the daemon could wait for.
            let _ = File::open(lock).and_then(|it| it.lock_shared());
            let _ = tell.send(());
        })?;
        Ok(unlocked)
    }

    /// A plain write outlives a kill of the daemon, and no run outlives the machine's stop.
    pub fn write(&self, run: Record) -> Result<()> {
        let path = self.directory.join(RECORD);
        let text = serde_json::to_vec(&Stored { format: FORMAT, run }).map_err(io::Error::from);
        text.and_then(|text| fs::write(&path, text)).map_err(|it| files::unwritable(&path, &it))
    }

    /// Nothing if the run has been finished, or was never begun.
    pub fn read(&self) -> io::Result<Option<Record>> {
        let stored: Stored = match fs::read(self.directory.join(RECORD)) {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => return Ok(None),
            text => serde_json::from_slice(&text?)?,
        };
        match stored.format {
            FORMAT => Ok(Some(stored.run)),
            newer => Err(io::Error::other(format!("it has format {newer}, of a newer Gatepost"))),
        }
    }

    pub fn keep_untold(&self, lines: &[String]) -> io::Result<()> {
        match lines.is_empty() {
            true => Ok(()),
            false => fs::write(self.directory.join(UNTOLD), lines.join("\n")),
        }
    }

    pub fn take_untold(&self) -> Vec<String> {
        let path = self.directory.join(UNTOLD);
        let text = fs::read_to_string(&path).ok().filter(|_| fs::remove_file(&path).is_ok());
        text.iter().flat_map(|text| text.lines()).map(str::to_owned).collect()
    }

    pub fn remove_if_abandoned(&self) {
        let age = self.directory.metadata().and_then(|it| it.modified()).map(|it| it.elapsed());
        if !self.is_locked() && age.is_ok_and(|age| age.is_ok_and(|age| age > TIME_TO_LOCK)) {
            self.remove();
        }
    }

    /// Removes all but what was set aside. What cannot be removed does no harm.
    pub fn remove(&self) {
        let is_kept = |path: &Path| KEPT.iter().any(|name| path.ends_with(name));
        // Without this file nothing will try to finish the run again.
        let _ = fs::remove_file(self.directory.join(RECORD));
        for path in
            fs::read_dir(&self.directory).into_iter().flatten().flatten().map(|it| it.path())
        {
            let _ = match is_kept(&path) {
                true => fs::remove_dir(&path),
                false => fs::remove_file(&path).or_else(|_| fs::remove_dir_all(&path)),
            };
        }
        let _ = fs::remove_dir(&self.directory);
        let _ = fs::remove_dir_all(&self.sockets);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_program_and_its_subcommand_are_kept() {
        for (command, kept) in [
            (&["/usr/bin/make", "test", "KEY=hunter"][..], "make test"),
            (&["mysql", "-phunter"], "mysql"),
            (&["KEY=a/hunter", "Tool"], "KEY"),
            (&["mysql -phunter"], "mysql"),
        ] {
            let command = Vec::from_iter(command.iter().map(ToString::to_string));
            assert_eq!(command_in_words(&command).unwrap(), kept);
        }
    }

    #[tokio::test]
    async fn a_run_lasts_while_its_lock_is_held_and_leaves_only_what_was_set_aside() {
        let home = tempfile::tempdir().unwrap();
        let files = RunFiles::of(&Places::under(home.path()), &"a".parse().unwrap()).unwrap();
        fs::create_dir_all(files.directory.join("set-aside/hooks")).unwrap();
        let held = File::create(&files.lock).unwrap();
        held.lock().unwrap();
        let mut unlocked = files.unlocked().unwrap();
        assert!(files.is_locked() && unlocked.try_recv().is_err());
        drop(held);
        unlocked.await.unwrap();

        files.keep_untold(&["one".to_owned()]).unwrap();
        files.remove();
        assert_eq!([files.take_untold(), files.take_untold()], [vec!["one".to_owned()], vec![]]);
        assert_eq!(fs::read_dir(&files.directory).unwrap().count(), 1);
    }
}
