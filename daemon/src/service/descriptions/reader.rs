//! Turning a document into a description. That takes millions of small allocations, which glibc
//! would keep for good, so on Linux a process of its own does it.

use std::{
    io::{self, BufRead, Read, Write},
    process::{ExitCode, Stdio},
    time::Duration,
};

use tokio::{
    io::AsyncWriteExt,
    process::Command,
    sync::{Semaphore, SemaphorePermit},
};

use crate::domain::{
    Root,
    description::{Refusal, read_metadata, read_openapi},
};
use crate::runtime::on_another_thread;

/// Makes `gatepostd` such a process.
pub const READER_OPTION: &str = "--read-description";
/// It stays the daemon's own code, even after an upgrade has replaced the file.
const OWN_PROGRAM: &str = "/proc/self/exe";

/// It covers the wait for a turn too. A process that is still reading then is killed.
const READ_DEADLINE: Duration = Duration::from_secs(120);

static READERS: Semaphore = Semaphore::const_new(4);

#[derive(Clone, Copy)]
pub enum Reader {
    /// For a daemon that another program embeds, and for other systems.
    Thread,
    Process,
}

impl Reader {
    pub fn for_daemon(is_gatepostd: bool) -> Self {
        if is_gatepostd && cfg!(target_os = "linux") { Self::Process } else { Self::Thread }
    }

    /// The document is `$metadata` if there is no `root`, and otherwise OpenAPI.
    pub async fn read(
        self,
        document: Vec<u8>,
        root: Option<Root>,
    ) -> io::Result<Result<Vec<u8>, Refusal>> {
        let reading = async |turn| match self {
            // A small document can stand for much work, so its size does not count.
            Self::Thread => Ok(read_in_thread(turn, move || read(&document, root.as_ref())).await),
            Self::Process => {
                let mut command = Command::from(crate::platform::process::command(OWN_PROGRAM));
                command.arg(READER_OPTION);
                read_in_process(turn, command, &document, root.as_ref()).await
            }
        };
        in_turn(&READERS, READ_DEADLINE, reading).await
    }
}

fn read(document: &[u8], root: Option<&Root>) -> Result<Vec<u8>, Refusal> {
    match root {
        Some(root) => read_openapi(document, root),
        None => read_metadata(document),
    }
}

type Turn = SemaphorePermit<'static>;

async fn in_turn<T, F: Future<Output = io::Result<T>>>(
    turns: &'static Semaphore,
    deadline: Duration,
    reading: impl FnOnce(Turn) -> F,
) -> io::Result<T> {
    let waiting_and_reading =
        async { reading(turns.acquire().await.map_err(io::Error::other)?).await };
    let late = |_| io::Error::new(io::ErrorKind::TimedOut, "it could not be read in time");
    tokio::time::timeout(deadline, waiting_and_reading).await.map_err(late)?
}

/// A thread cannot be killed, so it keeps its turn until it ends.
async fn read_in_thread<T: Send + 'static>(
    turn: Turn,
    read: impl FnOnce() -> T + Send + 'static,
) -> T {
    on_another_thread(move || (read(), turn).0).await
}

/// The process gets the root on one line, and then the document. It prints the description, or
/// else the refusal as JSON on stderr.
async fn read_in_process(
    _turn: Turn,
    mut command: Command,
    document: &[u8],
    root: Option<&Root>,
) -> io::Result<Result<Vec<u8>, Refusal>> {
    command.env_clear().kill_on_drop(true);
    let mut child =
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
    let mut input = child.stdin.take().ok_or_else(|| io::Error::other("it has no input"))?;
    let root = root.map_or("", |root| root.url().as_str());
    input.write_all(format!("{root}\n").as_bytes()).await?;
    input.write_all(document).await?;
    drop(input);
    let output = child.wait_with_output().await?;
    if output.status.success() {
        return Ok(Ok(output.stdout));
    }
    let refusal = serde_json::from_slice(&output.stderr);
    refusal
        .map(Err)
        .map_err(|_| io::Error::other(format!("its reader ended with {}", output.status)))
}

/// The whole of that process.
pub fn read_description() -> ExitCode {
    let run = || -> io::Result<bool> {
        let mut root = String::new();
        let mut document = Vec::new();
        let mut input = io::stdin().lock();
        input.read_line(&mut root)?;
        input.read_to_end(&mut document)?;
        let root = Some(root.trim_end()).filter(|it| !it.is_empty()).map(Root::parse);
        let mut output = io::stdout().lock();
        match read(&document, root.transpose().map_err(io::Error::other)?.as_ref()) {
            Ok(description) => {
                output.write_all(&description).and_then(|()| output.flush()).map(|()| true)
            }
            Err(refusal) => Ok(serde_json::to_writer(io::stderr(), &refusal).map(|()| false)?),
        }
    };
    if run().unwrap_or(false) { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[tokio::test]
    async fn neither_a_turn_nor_a_reader_is_awaited_for_ever() {
        for free_turns in [0, 1] {
            let turns = Box::leak(Box::new(Semaphore::new(free_turns)));
            let mut stuck = Command::from(crate::platform::process::command("/bin/sleep"));
            stuck.arg("60");
            let reading = |turn| read_in_process(turn, stuck, b"", None);
            let read = in_turn(turns, Duration::from_millis(10), reading).await;
            assert_eq!(read.err().map(|it| it.kind()), Some(io::ErrorKind::TimedOut));
            assert_eq!(turns.available_permits(), free_turns);
        }
    }

    #[tokio::test]
    async fn a_thread_that_is_given_up_keeps_its_turn_until_it_ends() {
        static TURNS: Semaphore = Semaphore::const_new(1);
        let (finish, finished) = std::sync::mpsc::channel::<()>();
        let (start, started) = tokio::sync::oneshot::channel();
        let stuck = move || (start.send(()), finished.recv());
        tokio::select! {
            _ = read_in_thread(TURNS.acquire().await.unwrap(), stuck) => panic!("it ended"),
            _ = started => {}
        }
        assert_eq!(TURNS.available_permits(), 0);
        drop(finish);
        drop(TURNS.acquire().await.unwrap());
    }
}
