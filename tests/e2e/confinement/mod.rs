//! Pinned installs and the sandbox.

mod connections;
mod data;
mod failures;
mod files;
mod network;
mod npm;
mod real_servers;
mod runners;
mod uv;
mod workspace;

use crate::harness::*;

/// Adds `fixtures/probe.js`, with a rule that lets its tools run.
#[track_caller]
fn add_probe(home: &Home, label: &str, flags: &[&str]) {
    home.ok(&[&["add", label], flags, &["--", "node", &fixture_file("probe.js")]].concat());
    home.ok(&["allow", &format!("{label}/*")]);
}

fn begin(home: &Home, tool: &str, arguments: Value) -> Running {
    home.start(&["call", tool, &arguments.to_string()])
}

#[track_caller]
fn call(home: &Home, tool: &str, arguments: Value) -> String {
    begin(home, tool, arguments).finish().ok()
}

#[track_caller]
fn on_path(home: &Home, tool: &str, path: &str) -> String {
    call(home, tool, json!({ "path": path }))
}

#[track_caller]
fn confinement(home: &Home, label: &str) -> Value {
    home.server(label)["confinement"].take()
}

fn installs(home: &Home, label: &str) -> usize {
    std::fs::read_dir(home.path(&format!("gatepost/servers/{label}/installs")))
        .map_or(0, Iterator::count)
}

/// `fixtures/site.js`. Its certificate is `cert.pem` in the home, for 127.0.0.1 and `site.test`.
struct Site {
    running: Running,
    plain: String,
    secure: String,
    proxy: String,
}

impl Site {
    fn start(home: &Home) -> Self {
        let request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem -out cert.pem \
                       -subj /CN=site -addext subjectAltName=IP:127.0.0.1,DNS:site.test";
        Running::start(home.program("openssl").args(request.split_whitespace())).finish().ok();
        let mut running = Running::start(home.program("node").arg(fixture_file("site.js")));
        let ports = parse(&running.first_line());
        let [plain, secure, proxy] = [0, 1, 2].map(|at| format!("127.0.0.1:{}", ports[at]));
        Self { running, plain, secure, proxy }
    }

    fn requests(&self) -> usize {
        self.running.stdout().lines().count() - 1
    }
}
