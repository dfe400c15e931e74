use std::{fs::File, io::Write, os::unix::process::CommandExt, process::Command, thread};

use rustix::{
    process::{Pid, Signal, kill_process_group},
    pty::{self, OpenptFlags},
    termios,
};

use super::{process::Capture, *};

const ROWS: u16 = 30;
const COLUMNS: u16 = 110;

/// A command whose input and output are a pseudo-terminal.
pub struct Terminal {
    keys: File,
    screen: Capture,
    running: Running,
    /// The process group that is killed with the command.
    group: Option<Pid>,
}

impl Terminal {
    pub fn start(command: Command) -> Self {
        Self::of_width(command, COLUMNS)
    }

    /// For a launcher, whose children would go on running after it alone was killed.
    pub fn in_own_group(mut command: Command) -> Self {
        command.process_group(0);
        let mut terminal = Self::start(command);
        terminal.group = Some(Pid::from_child(&terminal.running.child));
        terminal
    }

    pub fn of_width(mut command: Command, columns: u16) -> Self {
        let master = pty::openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC);
        let keys = File::from(master.unwrap());
        pty::unlockpt(&keys).unwrap();
        let size = termios::Winsize { ws_row: ROWS, ws_col: columns, ws_xpixel: 0, ws_ypixel: 0 };
        termios::tcsetwinsize(&keys, size).unwrap();
        let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
        let far_end = || pty::ioctl_tiocgptpeer(&keys, flags).unwrap();
        command.env("TERM", "xterm").stdin(far_end()).stdout(far_end()).stderr(far_end());
        let running = Running::as_set_up(&mut command);
        Self { screen: Capture::of(keys.try_clone().unwrap()), keys, running, group: None }
    }

    /// All that was written, once it holds `text`.
    #[track_caller]
    pub fn shows(&self, text: &str) -> String {
        wait_for(text, || Some(self.screen.text()).filter(|screen| screen.contains(text)))
    }

    /// The screen as a terminal would have it now.
    pub fn emulated(&self) -> vt100::Screen {
        let mut parser = vt100::Parser::new(ROWS, COLUMNS, 0);
        parser.process(&self.screen.bytes());
        parser.screen().clone()
    }

    /// Each row that a terminal of this width would have by now, also those that have scrolled away.
    pub fn rows(&self, columns: u16) -> Vec<String> {
        let mut parser = vt100::Parser::new(1000, columns, 0);
        parser.process(&self.screen.bytes());
        let (count, _) = parser.screen().cursor_position();
        parser.screen().rows(0, columns).take(count.into()).collect()
    }

    /// Waits for each question in turn, and answers it.
    #[track_caller]
    pub fn answers(&mut self, answers: &[(&str, &str)]) {
        for (question, answer) in answers {
            self.shows(question);
            self.enter(answer);
        }
    }

    /// What is on the screen, once it holds `text`.
    #[track_caller]
    pub fn displays(&self, text: &str) -> String {
        wait_for(text, || Some(self.emulated().contents()).filter(|screen| screen.contains(text)))
    }

    pub fn press(&mut self, keys: &str) {
        self.keys.write_all(keys.as_bytes()).unwrap();
    }

    pub fn resize(&self, ws_row: u16, ws_col: u16) {
        let size = termios::Winsize { ws_row, ws_col, ws_xpixel: 0, ws_ypixel: 0 };
        termios::tcsetwinsize(&self.keys, size).unwrap();
    }

    pub fn pid(&self) -> u64 {
        self.running.pid()
    }

    pub fn echoes(&self) -> bool {
        termios::tcgetattr(&self.keys).unwrap().local_modes.contains(termios::LocalModes::ECHO)
    }

    pub fn enter(&mut self, line: &str) {
        writeln!(self.keys, "{line}").unwrap();
    }

    #[track_caller]
    pub fn exits(&mut self, code: i32) -> String {
        wait_until("the command to exit", || self.running.has_exited() && self.screen.is_done());
        assert_eq!(self.running.child.wait().unwrap().code(), Some(code), "{}", self.screen.text());
        self.screen.text()
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        if let Some(group) = self.group {
            let _ = kill_process_group(group, Signal::KILL);
        }
        if thread::panicking() {
            eprintln!("--- the terminal\n{}", self.emulated().contents());
        }
    }
}
