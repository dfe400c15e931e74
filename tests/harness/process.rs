use std::{
    fs::{self, File},
    io::{Read, Write},
    process::{Child, Command, Stdio},
    sync::{Arc, Mutex},
    thread::{self, JoinHandle},
};

use rustix::{
    process::{Pid, Signal, kill_process},
    pty::{self, OpenptFlags},
    termios,
};

use super::{assert_has, wait_for, wait_until};

/// A process that is killed when it is dropped.
pub struct Running {
    child: Child,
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
struct Capture {
    bytes: Arc<Mutex<Vec<u8>>>,
    reader: Option<JoinHandle<()>>,
}

impl Capture {
    fn of(mut source: impl Read + Send + 'static) -> Self {
        let (bytes, mut buffer) = (Arc::<Mutex<Vec<u8>>>::default(), vec![0; 1 << 16]);
        let sink = bytes.clone();
        let reader = thread::spawn(move || {
            while let Ok(read @ 1..) = source.read(&mut buffer) {
                sink.lock().unwrap().extend(&buffer[..read]);
            }
        });
        Self { bytes, reader: Some(reader) }
    }

    fn text(&self) -> String {
        String::from_utf8_lossy(&self.bytes.lock().unwrap()).into_owned()
    }

    fn is_done(&self) -> bool {
        self.reader.as_ref().is_none_or(JoinHandle::is_finished)
    }
}

impl Running {
    pub fn start(command: &mut Command) -> Self {
        Self::as_set_up(command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()))
    }

    fn as_set_up(command: &mut Command) -> Self {
        let name =
            format!("{:?} {:?}", command.get_program(), command.get_args().collect::<Vec<_>>());
        let mut child = command.spawn().unwrap_or_else(|cause| {
            panic!("cannot start {name}: {cause}; tests/run installs what the tests need")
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

/// A command whose input and output are a pseudo-terminal.
pub struct Terminal {
    keys: File,
    screen: Capture,
    running: Running,
}

impl Terminal {
    pub fn start(mut command: Command) -> Self {
        let master = pty::openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC);
        let keys = File::from(master.unwrap());
        pty::unlockpt(&keys).unwrap();
        let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
        let far_end = || pty::ioctl_tiocgptpeer(&keys, flags).unwrap();
        command.env("TERM", "xterm").stdin(far_end()).stdout(far_end()).stderr(far_end());
        let running = Running::as_set_up(&mut command);
        Self { screen: Capture::of(keys.try_clone().unwrap()), keys, running }
    }

    /// All that was written, once it holds `text`.
    #[track_caller]
    pub fn shows(&self, text: &str) -> String {
        wait_for(text, || Some(self.screen.text()).filter(|screen| screen.contains(text)))
    }

    pub fn echoes(&self) -> bool {
        termios::tcgetattr(&self.keys).unwrap().local_modes.contains(termios::LocalModes::ECHO)
    }

    pub fn enter(&mut self, line: &str) {
        writeln!(self.keys, "{line}").unwrap();
    }

    #[track_caller]
    pub fn exits(mut self, code: i32) -> String {
        wait_until("the command to exit", || self.running.has_exited() && self.screen.is_done());
        assert_eq!(self.running.child.wait().unwrap().code(), Some(code), "{}", self.screen.text());
        self.screen.text()
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        if thread::panicking() {
            eprintln!("--- the terminal\n{}", self.screen.text().escape_debug());
        }
    }
}

pub fn is_alive(pid: u64) -> bool {
    let stat = fs::read_to_string(format!("/proc/{pid}/stat")).unwrap_or_default();
    stat.rsplit_once(") ").is_some_and(|(_, rest)| !rest.starts_with(['Z', 'X']))
}

pub fn signal(pid: u64, signal: Signal) {
    kill_process(Pid::from_raw(pid.try_into().unwrap()).unwrap(), signal).unwrap();
}
