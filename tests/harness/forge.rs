use base64::{Engine, prelude::BASE64_STANDARD};

use super::*;

const MAKE_REPOSITORY: &str = "git init -q --bare -b main served/acme/site.git
    git init -q -b main project
    cd project
    git commit -q --allow-empty -m First
    git push -q ../served/acme/site.git main
    git remote add origin https://forge.test/acme/site.git";

/// `forge.test`, which is laid out as a company's own GitHub is. Git's own backend serves `acme/site`
/// to a password, and the API under `/api` takes the same token as a bearer.
pub struct Forge {
    _running: Running,
}

impl Forge {
    pub const TOKEN: &str = "the-real-token-of-the-forge";

    /// The home's `project` becomes a clone of `acme/site`, whose branch `main` has one commit.
    pub fn start(home: &Home, https: &Https) -> Self {
        home.write(".gitconfig", "[user]\nname = Ada\nemail = ada@site.test\n");
        Running::start(home.program("sh").args(["-ec", MAKE_REPOSITORY])).finish().ok();
        let mut node = home.program("node");
        node.arg(fixture_file("repositories.js")).current_dir(home.path("served"));
        let mut running = Running::start(&mut node);
        let backend = format!("http://{}", running.first_line());
        let password = BASE64_STANDARD.encode(format!("x-access-token:{}", Self::TOKEN));
        let demands = json!({ "authorization": format!("Basic {password}") });
        https.route(json!({ "root": "forge.test", "demands": demands, "backend": backend }));
        let demands = json!({ "authorization": format!("Bearer {}", Self::TOKEN) });
        https.route(json!({ "root": "forge.test/api", "demands": demands, "mock": "github" }));
        Self { _running: running }
    }

    /// Each branch of `acme/site` with the subject of its last commit, as in `main: First`.
    pub fn branches(&self, home: &Home) -> Vec<String> {
        let list =
            ["-C", "served/acme/site.git", "branch", "--format=%(refname:short): %(subject)"];
        let listed = Running::start(home.program("git").args(list)).finish().ok();
        listed.lines().map(str::to_owned).collect()
    }
}
