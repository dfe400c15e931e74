use std::{
    collections::BTreeMap,
    env, fs,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    process::Command,
    sync::Mutex,
    thread,
};

use rustix::process::Signal;
use tempfile::TempDir;

use super::*;

/// A user with a daemon of their own, which is stopped when this is dropped.
pub struct Home {
    directory: TempDir,
    pub env: BTreeMap<String, String>,
    /// Those that the test runs itself, which end after the daemon.
    pub servers: Mutex<Vec<Running>>,
}

impl Home {
    pub fn new() -> Self {
        Self::named("gp")
    }

    /// The name of its directory starts with `prefix`.
    pub fn named(prefix: &str) -> Self {
        let directory = tempfile::Builder::new().prefix(prefix).tempdir().unwrap();
        let root = directory.path().to_str().unwrap().to_owned();
        let programs = programs();
        let path = format!("{}:{}", programs.display(), *SYSTEM_PATH);
        let env = [
            ("PATH", path),
            ("GATEPOST_HOME", format!("{root}/gatepost")),
            ("GATEPOST_KEY_FILE", format!("{root}/store.key")),
            ("HOME", root.clone()),
            ("BROWSER", "true".to_owned()),
            ("NODE_COMPILE_CACHE", concat!(env!("CARGO_TARGET_TMPDIR"), "/node").to_owned()),
            // No test may reach the keyring of whoever runs it.
            ("DBUS_SESSION_BUS_ADDRESS", format!("unix:path={root}/bus")),
        ];
        let env = env.map(|(name, value)| (name.to_owned(), value)).into();
        Self { directory, env, servers: Mutex::default() }
    }

    pub fn with(mut self, name: &str, value: &str) -> Self {
        self.env.insert(name.to_owned(), value.to_owned());
        self
    }

    /// Its programs make the decisions that they would make on `macos` or `windows`.
    pub fn pretending(self, system: &str) -> Self {
        self.with("GATEPOST_TEST_SYSTEM", system)
    }

    pub fn without(mut self, name: &str) -> Self {
        self.env.remove(name);
        self
    }

    /// Gives its programs a wall clock that [`Self::set_clock`] moves. The monotonic clock stays true.
    pub fn with_clock(self) -> Self {
        components::require_components("libfaketime");
        let library =
            format!("/usr/lib/{}-linux-gnu/faketime/libfaketimeMT.so.1", env::consts::ARCH);
        assert!(Path::new(&library).exists(), "{library} is missing; tests/run installs it");
        let file = self.write("clock", "+0");
        self.with("LD_PRELOAD", &library)
            .with("FAKETIME_TIMESTAMP_FILE", &file)
            .with("FAKETIME_NO_CACHE", "1")
            .with("FAKETIME_DONT_FAKE_MONOTONIC", "1")
            .with("FAKETIME_FORCE_MONOTONIC_FIX", "0")
    }

    pub fn set_clock(&self, seconds_ahead: u64) {
        fs::rename(self.write("clock.new", format!("+{seconds_ahead}")), self.path("clock"))
            .unwrap();
    }

    pub fn path(&self, name: &str) -> String {
        self.directory.path().join(name).to_str().unwrap().to_owned()
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> String {
        let path = PathBuf::from(self.path(name));
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        self.path(name)
    }

    /// Writes a file that can be run.
    pub fn write_program(&self, name: &str, content: impl AsRef<[u8]>) -> String {
        let path = self.write(name, content);
        fs::set_permissions(&path, fs::Permissions::from_mode(0o755)).unwrap();
        path
    }

    /// A link counts even if it leads nowhere.
    pub fn has(&self, name: &str) -> bool {
        fs::symlink_metadata(self.path(name)).is_ok()
    }

    #[track_caller]
    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_else(|cause| panic!("{name}: {cause}"))
    }

    pub fn make_directory(&self, name: &str) {
        fs::create_dir_all(self.path(name)).unwrap();
    }

    /// A JSON or TOML file's content, as an agent that allows comments reads it.
    #[track_caller]
    pub fn value(&self, name: &str) -> Value {
        let text = self.read(name);
        let text = text.trim_start_matches('\u{feff}');
        match name.ends_with(".toml") {
            true => toml_edit::de::from_str(text).unwrap(),
            false => jsonc_parser::parse_to_serde_value(text, &Default::default()).unwrap(),
        }
    }

    /// Adds settings to a JSON or TOML file, at any depth. Its keys are then in the alphabet's order.
    pub fn merge(&self, name: &str, more: Value) {
        fn merge(old: &mut Value, more: Value) {
            match more {
                Value::Object(more) if old.is_object() => {
                    more.into_iter().for_each(|(key, value)| merge(&mut old[key], value))
                }
                more => *old = more,
            }
        }
        let exists = Path::new(&self.path(name)).exists();
        let mut value = if exists { self.value(name) } else { Value::Null };
        merge(&mut value, more);
        match name.ends_with(".toml") {
            true => self.write(name, toml_edit::ser::to_string_pretty(&value).unwrap()),
            false => self.write(name, format!("{value:#}\n")),
        };
    }

    pub fn config(&self) -> String {
        fs::read_to_string(self.path("gatepost/config.toml")).unwrap_or_default()
    }

    /// Edits the config by hand, and reloads it.
    pub fn configure(&self, edit: impl FnOnce(String) -> String) {
        self.write("gatepost/config.toml", edit(self.config()));
        self.ok(&["reload"]);
    }

    pub fn log(&self) -> String {
        fs::read_to_string(self.path("gatepost/state/daemon.log")).unwrap_or_default()
    }

    pub fn program(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.env_clear().envs(&self.env).current_dir(self.directory.path());
        command
    }

    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = self.program(programs().join("gatepost").to_str().unwrap());
        command.args(args);
        command
    }

    pub fn start(&self, args: &[&str]) -> Running {
        Running::start(&mut self.command(args))
    }

    /// Runs the daemon in the foreground, as the last argument of a program such as `bwrap`.
    #[track_caller]
    pub fn daemon_under(&self, wrapper: &[&str]) -> Running {
        let mut daemon =
            Running::start(self.program(wrapper[0]).args(&wrapper[1..]).arg("gatepostd"));
        wait_until("the daemon", || {
            assert!(!daemon.has_exited(), "{}", daemon.stderr());
            daemon.stderr().contains("ready")
        });
        daemon
    }

    /// The same under limits, each given as the options of the shell's `ulimit`.
    #[track_caller]
    pub fn daemon_with_limits(&self, limits: &[&str]) -> Running {
        let limits = String::from_iter(limits.iter().map(|limit| format!("ulimit {limit} && ")));
        self.daemon_under(&["sh", "-c", &format!("{limits}exec \"$0\"")])
    }

    pub fn terminal(&self, args: &[&str]) -> Terminal {
        Terminal::start(self.command(args))
    }

    #[track_caller]
    pub fn run(&self, args: &[&str]) -> Finished {
        self.start(args).finish()
    }

    #[track_caller]
    pub fn run_with(&self, args: &[&str], input: &str) -> Finished {
        let mut running = self.start(args);
        running.feed(input);
        running.finish()
    }

    #[track_caller]
    pub fn ok(&self, args: &[&str]) -> String {
        self.run(args).ok()
    }

    #[track_caller]
    pub fn fails(&self, args: &[&str], code: i32) -> String {
        self.run(args).fails(code)
    }

    #[track_caller]
    pub fn json(&self, command: &str) -> Value {
        parse(&self.ok(&[command, "--json"]))
    }

    #[track_caller]
    pub fn server(&self, label: &str) -> Value {
        self.listed("servers", label)
    }

    #[track_caller]
    pub fn slot(&self, label: &str) -> Value {
        self.listed("slots", label)
    }

    #[track_caller]
    fn listed(&self, list: &str, label: &str) -> Value {
        let status = self.json("status");
        let found = items(&status[list]).iter().find(|item| item["label"] == label);
        found.unwrap_or_else(|| panic!("{label} is not in {status}")).clone()
    }

    /// Waits until exactly this many approvals are pending.
    #[track_caller]
    pub fn approvals(&self, count: usize) -> Vec<Value> {
        wait_for(&format!("{count} approvals"), || {
            Some(items(&self.json("pending")["approvals"]).to_vec())
                .filter(|all| all.len() == count)
        })
    }

    /// Waits for the one pending approval, and gives its id.
    #[track_caller]
    pub fn approval(&self) -> String {
        string(&self.approvals(1)[0]["id"])
    }

    #[track_caller]
    pub fn approve(&self) {
        self.ok(&["approve", &self.approval()]);
    }

    /// Starts a login and waits for its consent.
    #[track_caller]
    pub fn begin_login(&self, args: &[&str]) -> (Running, Value) {
        let mut login = self.start(&[&["login"], args].concat());
        let consent = wait_for("a consent", || {
            let has_exited = login.has_exited();
            let pending = self.json("pending");
            let consent =
                items(&pending["consents"]).iter().find(|found| found["label"] == args[0]);
            assert!(consent.is_some() || !has_exited, "the login failed: {}", login.stderr());
            consent.filter(|_| login.stderr().contains("To sign in")).cloned()
        });
        (login, consent)
    }

    /// Signs in as a person with a browser does, and gives the URL that they opened.
    #[track_caller]
    pub fn login(&self, args: &[&str]) -> String {
        let (login, consent) = self.begin_login(args);
        Browser::default().sign_in(&string(&consent["url"]));
        login.finish().ok();
        string(&consent["url"])
    }

    /// Gets a token in place of one that a service refused.
    pub fn renew(&self, label: &str, rejected: &str) -> Finished {
        self.run_with(&["token", label, "--rejected", "-"], rejected)
    }

    pub fn daemon_pid(&self) -> u64 {
        self.json("status")["daemon"]["pid"].as_u64().unwrap()
    }

    pub fn kill_daemon(&self) {
        let pid = self.daemon_pid();
        signal(pid, Signal::KILL);
        wait_until("the daemon to die", || !is_alive(pid));
    }

    pub fn agent_api(&self) -> Web {
        self.profile_api("default")
    }

    pub fn profile_api(&self, profile: &str) -> Web {
        Web::on_socket(&self.socket_of(profile))
    }

    pub fn socket_of(&self, profile: &str) -> String {
        self.ok(&["profile", "socket", profile])
    }

    #[track_caller]
    pub fn audit(&self, flags: &[&str]) -> Vec<Value> {
        items(&parse(&self.ok(&[&["audit", "--json"], flags].concat()))["entries"]).to_vec()
    }

    pub fn control_api(&self) -> Web {
        Web::on_socket(&string(&self.json("status")["daemon"]["control_socket"]))
    }
}

/// The directory of the two programs. `tests/scripts/packages` names those that it has installed.
fn programs() -> PathBuf {
    let built = || Path::new(env!("CARGO_BIN_EXE_gatepost")).parent().unwrap().to_owned();
    env::var_os("GATEPOST_TEST_PROGRAMS").map_or_else(built, PathBuf::from)
}

impl Drop for Home {
    fn drop(&mut self) {
        let _ = self.command(&["daemon", "stop"]).env_remove("GATEPOST_SOCKET").output();
        if thread::panicking() {
            eprintln!("--- the daemon's log\n{:.6000}", self.log());
        } else {
            assert_lacks(self.log(), "panicked");
        }
    }
}
