use std::path::Path;

use super::*;

/// Fails a test of a plain `cargo test` even on a machine that has the component.
#[track_caller]
pub(super) fn require_components(what: &str) {
    if !cfg!(feature = "_components") {
        panic!("a test that needs {what} belongs behind the feature _components");
    }
}

#[track_caller]
fn installed(path: &str) -> String {
    require_components(path);
    let path = format!("{}/tests/{path}", env!("CARGO_MANIFEST_DIR"));
    assert!(Path::new(&path).exists(), "{path} is missing; tests/run installs it");
    path
}

#[track_caller]
pub fn component(path: &str) -> String {
    installed(&format!("components/installed/{path}"))
}

pub fn source_file(path: &str) -> String {
    format!("{}/{path}", env!("CARGO_MANIFEST_DIR"))
}

pub fn fixture_file(name: &str) -> String {
    source_file(&format!("tests/fixtures/{name}"))
}

#[track_caller]
pub fn node_module(path: &str) -> String {
    installed(&format!("node_modules/{path}"))
}

/// The script of an npm package of the MCP project, such as `server-memory`.
#[track_caller]
pub fn official_server(package: &str) -> String {
    node_module(&format!("@modelcontextprotocol/{package}/dist/index.js"))
}

/// oidc-provider and the services of `fixtures/provider.js`.
pub struct Oidc {
    origin: String,
    _running: Running,
}

impl Oidc {
    pub fn start(home: &Home, options: &[&str]) -> Self {
        let mut running =
            Running::start(home.program("node").arg(fixture_file("provider.js")).args(options));
        Self { origin: running.first_line(), _running: running }
    }

    pub fn url(&self, path: &str) -> String {
        format!("{}{path}", self.origin)
    }

    pub fn accepts(&self, token: &str) -> bool {
        Web::default().status_with(&self.url("/odata/Orders"), token) == 200
    }

    /// The grants, refusals, tokens and orders that it has seen.
    pub fn seen(&self) -> Value {
        Web::default().get(&self.url("/seen")).json()
    }
}
