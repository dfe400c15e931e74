use std::{fs, sync::Mutex};

use super::*;

const MAKE_CERTIFICATES: &str = "new='req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes'
    openssl $new -subj '/CN=Test authority' -keyout authority.key -out authority.pem
    openssl $new -subj /CN=services -CA authority.pem -CAkey authority.key -keyout key.pem -out cert.pem \
        -addext basicConstraints=CA:FALSE \
        -addext subjectAltName=DNS:localhost,DNS:api.test,DNS:forge.test,DNS:model.test,DNS:other.test,DNS:packages.test";

/// `fixtures/https`: services that demand a credential, under a certificate of a test's own authority.
///
/// The daemon's own proxy leads every name to them, and `localhost` reaches them by `port`. A place
/// that no route covers answers `open to all`.
pub struct Https {
    pub port: u64,
    /// The file for a label's `--ca-file`.
    pub authority: String,
    directory: String,
    routes: Mutex<Vec<Value>>,
    _running: Running,
}

impl Https {
    /// Call it before the daemon starts, which learns its proxy from the home's variables.
    pub fn start(home: &mut Home) -> Self {
        home.write("https/routes.json", "[]");
        let directory = home.path("https");
        let mut openssl = home.program("sh");
        Running::start(openssl.args(["-ec", MAKE_CERTIFICATES]).current_dir(&directory))
            .finish()
            .ok();
        let mut node = home.program("node");
        let mut running =
            Running::start(node.arg(fixture_file("https/main.js")).current_dir(&directory));
        let ports = parse(&running.first_line());
        home.env.insert("HTTPS_PROXY".to_owned(), format!("http://127.0.0.1:{}", ports[1]));
        home.env.insert("NO_PROXY".to_owned(), "localhost".to_owned());
        Self {
            port: ports[0].as_u64().unwrap(),
            authority: home.path("https/authority.pem"),
            directory,
            routes: Mutex::default(),
            _running: running,
        }
    }

    /// Serves the `root` of a route, such as `api.test/v1`, to requests with the headers in `demands`.
    /// The answer is that of a `mock` or a `backend`, or says where it has `moved`. A later route wins.
    pub fn route(&self, route: Value) {
        let mut routes = self.routes.lock().unwrap();
        routes.push(route);
        fs::write(format!("{}/routes.json", self.directory), json!(*routes).to_string()).unwrap();
    }

    /// Adds an API that trusts the authority.
    #[track_caller]
    pub fn add(&self, home: &Home, label: &str, root: &str, flags: &[&str]) {
        let root = format!("https://{root}");
        home.ok(&[&["add", label, &root, "--api", "--ca-file", &self.authority], flags].concat());
    }

    /// Each request so far. Its `name` is that of the handshake, and its `place` is its `Host` with
    /// its path as a lenient service reads that.
    pub fn seen(&self) -> Vec<Value> {
        self.lines("seen.jsonl")
    }

    /// The input of each mutation that the mock of GitHub has run.
    pub fn mutations(&self) -> Vec<Value> {
        self.lines("mutations.jsonl")
    }

    fn lines(&self, file: &str) -> Vec<Value> {
        let text = fs::read_to_string(format!("{}/{file}", self.directory)).unwrap_or_default();
        text.lines().map(parse).collect()
    }
}
