use std::{
    fs,
    io::{Read, Write},
    process::{Child, Command, Stdio},
    sync::{Arc, Mutex},
    thread::{self, JoinHandle},
};

use rustix::process::{Pid, Signal, kill_process};

use super::{assert_has, wait_for, wait_until};

/// A process that is killed when it is dropped.
pub struct Running {
    pub(super) child: Child,
    name: String,
    stdout: Capture,
    stderr: Capture,
}

#[derive(Debug)]
pub struct Finished {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

#[derive(Default)]
pub(super) struct Capture {
    bytes: Arc<Mutex<Vec<u8>>>,
    reader: Option<JoinHandle<()>>,
}

impl Capture {
    pub fn of(mut source: impl Read + Send + 'static) -> Self {
        let (bytes, mut buffer) = (Arc::<Mutex<Vec<u8>>>::default(), vec![0; 1 << 16]);
        let sink = bytes.clone();
        let reader = thread::spawn(move || {
            while let Ok(read @ 1..) = source.read(&mut buffer) {
                sink.lock().unwrap().extend(&buffer[..read]);
            }
        });
        Self { bytes, reader: Some(reader) }
    }

    pub fn bytes(&self) -> Vec<u8> {
        self.bytes.lock().unwrap().clone()
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.bytes.lock().unwrap()).into_owned()
    }

    pub fn is_done(&self) -> bool {
        self.reader.as_ref().is_none_or(JoinHandle::is_finished)
    }
}

impl Running {
    pub fn start(command: &mut Command) -> Self {
        Self::as_set_up(command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()))
    }

    pub(super) fn as_set_up(command: &mut Command) -> Self {
        let name =
            format!("{:?} {:?}", command.get_program(), command.get_args().collect::<Vec<_>>());
        let mut child = command.spawn().unwrap_or_else(|cause| {
            panic!("cannot start {name}: {cause}; only tests behind the feature _components have more than POSIX, which tests/run installs")
        });
        let stdout = child.stdout.take().map(Capture::of).unwrap_or_default();
        let stderr = child.stderr.take().map(Capture::of).unwrap_or_default();
        Self { child, name, stdout, stderr }
    }

    pub fn pid(&self) -> u64 {
        self.child.id().into()
    }

    pub fn feed(&mut self, input: &str) {
        self.child.stdin.as_mut().unwrap().write_all(input.as_bytes()).unwrap();
    }

    pub fn stdout(&self) -> String {
        self.stdout.text()
    }

    pub fn stderr(&self) -> String {
        self.stderr.text()
    }

    pub fn has_exited(&mut self) -> bool {
        self.child.try_wait().unwrap().is_some()
    }

    /// What a server prints once it listens.
    #[track_caller]
    pub fn first_line(&mut self) -> String {
        wait_for("a server's first line", || {
            assert!(!self.has_exited(), "{} exited: {}", self.name, self.stderr());
            self.stdout().split_once('\n').map(|(line, _)| line.to_owned())
        })
    }

    /// Closes its input, and waits until it has exited and nothing holds its output open.
    #[track_caller]
    pub fn finish(mut self) -> Finished {
        drop(self.child.stdin.take());
        wait_until(&self.name.clone(), || {
            self.has_exited() && self.stdout.is_done() && self.stderr.is_done()
        });
        let code = self.child.wait().unwrap().code();
        Finished { code, stdout: self.stdout(), stderr: self.stderr() }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
        if thread::panicking() {
            eprintln!("--- stderr of {}\n{:.3000}", self.name, self.stderr());
        }
    }
}

impl Finished {
    /// Its output, without the last line break.
    #[track_caller]
    pub fn ok(self) -> String {
        assert_eq!(self.code, Some(0), "{:.3000}\n{:.3000}", self.stdout, self.stderr);
        self.stdout.trim_end_matches('\n').to_owned()
    }

    /// Its error, which must name a fix.
    #[track_caller]
    pub fn fails(self, code: i32) -> String {
        assert_eq!(self.code, Some(code), "{:.3000}\n{:.3000}", self.stdout, self.stderr);
        if !self.stderr.contains("--help") {
            assert_has(&self.stderr, "\n  hint: ");
        }
        self.stderr
    }
}

pub fn is_alive(pid: u64) -> bool {
    let stat = fs::read_to_string(format!("/proc/{pid}/stat")).unwrap_or_default();
    // Its first thread is a zombie while the others still hold its sockets open.
    let threads = fs::read_dir(format!("/proc/{pid}/task")).map_or(0, Iterator::count);
    stat.rsplit_once(") ").is_some_and(|(_, rest)| !rest.starts_with(['Z', 'X']) || threads > 1)
}

pub fn signal(pid: u64, signal: Signal) {
    kill_process(Pid::from_raw(pid.try_into().unwrap()).unwrap(), signal).unwrap();
}
