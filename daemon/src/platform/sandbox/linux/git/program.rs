//! Asking the person's git a question, with a deadline.

use std::ffi::OsString;
use std::io::{self, Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::process::{ChildStdout, Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, fs::File};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{MemfdFlags, memfd_create};
use serde::{Deserialize, Serialize};

use crate::platform::sandbox::linux::{directory, layout::Layout};

/// Git waits for ever on a pipe that stands in the place of one of its files.
const DEADLINE: Duration = Duration::from_secs(1);
const MAX_ANSWER_BYTES: usize = 16 << 20;

#[derive(Clone, Serialize, Deserialize)]
pub struct Git(PathBuf);

impl Git {
    /// The first on these paths that the sandbox could not have put there.
    pub fn find(search_paths: impl Iterator<Item = OsString>, layout: &Layout) -> Option<Self> {
        let directories = search_paths.flat_map(|it| Vec::from_iter(env::split_paths(&it)));
        // Packages put their programs there, and an earlier run may have installed one.
        let directories = directories
            .filter(|it| it.is_absolute() && !it.iter().any(directory::holds_dependencies));
        let mut found = directories.filter_map(|it| which::which(it.join("git")).ok());
        found.find(|it| layout.resolve(it).is_some()).map(Self)
    }

    /// A command that takes this for its repository, and has no other variable.
    pub fn command(&self, git_directory: &Path) -> Command {
        let mut command = Command::new(&self.0);
        command.env_clear().env("GIT_DIR", git_directory).current_dir("/");
        command
    }
}

/// What a command prints for this input, if it succeeds in time.
pub fn answer(command: &mut Command, input: &[u8]) -> io::Result<Vec<u8>> {
    let mut stdin = File::from(memfd_create("input", MemfdFlags::CLOEXEC)?);
    stdin.write_all(input)?;
    stdin.rewind()?;
    let mut child = command.stdin(stdin).stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?;
    let output = child.stdout.take().ok_or(io::ErrorKind::BrokenPipe.into()).and_then(read_in_time);
    if output.is_err() {
        let _ = child.kill();
    }
    let status = child.wait()?;
    output.and_then(|it| status.success().then_some(it).ok_or(io::Error::other("git failed")))
}

fn read_in_time(mut pipe: ChildStdout) -> io::Result<Vec<u8>> {
    let end = Instant::now() + DEADLINE;
    let mut output = Vec::new();
    let mut buffer = [0; 16 * 1024];
    while output.len() <= MAX_ANSWER_BYTES {
        let left = Timespec::try_from(end.saturating_duration_since(Instant::now()));
        let left = left.map_err(io::Error::other)?;
        match poll(&mut [PollFd::new(&pipe, PollFlags::IN)], Some(&left)) {
            Ok(0) => return Err(io::Error::other("git did not answer in time")),
            Err(rustix::io::Errno::INTR) => continue,
            ready => drop(ready?),
        }
        match pipe.read(&mut buffer)? {
            0 => return Ok(output),
            count => output.extend(&buffer[..count]),
        }
    }
    Err(io::Error::other("git's answer is too long"))
}
