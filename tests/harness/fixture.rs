use std::fs;

use super::*;

/// The program of `tests/fixtures/server`. Its `options.rs` says how it can misbehave.
pub const FIXTURE_SERVER: &str = env!("CARGO_BIN_EXE_fixture_server");

/// [`FIXTURE_SERVER`], under a label.
pub struct Fixture {
    pub command: Vec<String>,
    journal: String,
}

impl Fixture {
    pub fn new(home: &Home, label: &str, options: &[&str]) -> Self {
        let journal = home.path(&format!("{label}.journal"));
        let command = [FIXTURE_SERVER.to_owned(), format!("--journal={journal}")];
        let command = command.into_iter().chain(options.iter().map(|&option| option.to_owned()));
        Self { command: command.collect(), journal }
    }

    pub fn try_add(&self, home: &Home, label: &str, flags: &[&str]) -> Finished {
        let command: Vec<&str> = self.command.iter().map(String::as_str).collect();
        home.run(&[&["add", label], flags, &["--"], &command].concat())
    }

    /// `flags` are those of `gatepost add`, and `options` the server's own. With `--listen` the
    /// test runs the server, and otherwise the daemon does.
    #[track_caller]
    pub fn add(home: &Home, label: &str, flags: &[&str], options: &[&str]) -> Self {
        let fixture = Self::new(home, label, options);
        if options.iter().any(|option| option.starts_with("--listen")) {
            let mut server =
                Running::start(home.program(FIXTURE_SERVER).args(&fixture.command[1..]));
            home.ok(&[&["add", label, &server.first_line()], flags].concat());
            home.servers.lock().unwrap().push(server);
        } else {
            fixture.try_add(home, label, flags).ok();
        }
        fixture
    }

    /// The same, with a rule that lets all its tools run.
    #[track_caller]
    pub fn allowed(home: &Home, label: &str, flags: &[&str], options: &[&str]) -> Self {
        let fixture = Self::add(home, label, flags, options);
        home.ok(&["allow", &format!("{label}/*")]);
        fixture
    }

    /// Each line with this method that any of its processes has heard, with the process's id.
    fn journal(&self, method: &str) -> Vec<(u64, String)> {
        let journal = fs::read_to_string(&self.journal).unwrap_or_default();
        let lines =
            journal.lines().filter(|line| line.contains(&format!("\"method\":\"{method}\"")));
        let split = lines.filter_map(|line| line.split_once(' '));
        split.map(|(pid, line)| (pid.parse().unwrap(), line.to_owned())).collect()
    }

    pub fn heard(&self, method: &str) -> Vec<String> {
        self.journal(method).into_iter().map(|(_, line)| line).collect()
    }

    pub fn calls(&self) -> usize {
        self.heard("tools/call").len()
    }

    /// Every process that it has had.
    pub fn pids(&self) -> Vec<u64> {
        self.journal("started").into_iter().map(|(pid, _)| pid).collect()
    }

    pub fn living(&self) -> usize {
        self.living_pids().len()
    }

    /// In a long run the system gives the ids of ended servers to other processes and threads.
    pub fn living_pids(&self) -> Vec<u64> {
        let is_ours = |pid: u64| {
            fs::read_to_string(format!("/proc/{pid}/cmdline"))
                .is_ok_and(|command| command.contains(&self.journal))
        };
        self.pids().into_iter().filter(|&pid| is_alive(pid) && is_ours(pid)).collect()
    }
}
