//! Real clients in a run, each with a control that lacks the grant.

use std::path::Path;

use super::*;

/// A user whose runs are refused at once what they were not granted.
fn unattended() -> Home {
    let home = with_project(Home::new());
    home.ok(&["profile", "add", "night", "--unattended"]);
    home
}

/// Gives what the script printed with the grant, after it has failed without.
#[track_caller]
fn only_if_granted(home: &Home, host: &str, flags: &[&str], script: &str) -> String {
    let flags = [&["--profile", "night"], flags].concat();
    let refused = inside(home, &flags, script);
    assert_ne!(refused.code, Some(0), "{script}");
    assert_has(refused.stderr, &format!("--net {host}"));
    inside(home, &[&flags[..], &["--net", host]].concat(), script).ok()
}

/// `fixtures/repositories.js` on the directory `served`, with its `HOST:PORT`.
fn repositories(home: &Home) -> (Running, String) {
    home.make_directory("served");
    let mut node = home.program("node");
    node.arg(fixture_file("repositories.js")).current_dir(home.path("served"));
    let mut running = Running::start(&mut node);
    let host = running.first_line();
    (running, host)
}

#[track_caller]
fn outside(home: &Home, script: &str) -> String {
    Running::start(home.program("sh").args(["-ec", script])).finish().ok()
}

#[test]
fn curl_aiohttp_undici_axios_and_java_get_a_page() {
    let (home, (_site, host)) = (unattended(), site());
    let shown = [source_file("tests"), node_module(""), component("python")];
    let flags = Vec::from_iter(shown.iter().flat_map(|path| ["--read", path]));
    for client in [
        "curl -sSf".to_owned(),
        "curl -sSf --noproxy '*'".to_owned(),
        format!("{} {}", component("python/bin/python"), fixture_file("aiohttp_client.py")),
        format!("node {} undici", fixture_file("clients.js")),
        format!("node {} axios", fixture_file("clients.js")),
        format!("java {}", fixture_file("Client.java")),
    ] {
        let script = format!("{client} http://{host}/");
        assert_eq!(only_if_granted(&home, &host, &flags, &script), "reached", "{client}");
    }
}

#[test]
fn ws_gets_a_message() {
    let home = unattended();
    let serve = "const server = new (require(process.argv[1]).Server)({ host: '127.0.0.1', port: 0 }); \
                 server.on('connection', (it) => it.send('reached')); \
                 server.on('listening', () => console.log(`127.0.0.1:${server.address().port}`))";
    let mut server = Running::start(home.program("node").args(["-e", serve, &node_module("ws")]));
    let host = server.first_line();
    let flags = ["--read", &source_file("tests"), "--read", &node_module("")];
    let script = format!("node {} ws http://{host}/", fixture_file("clients.js"));
    assert_eq!(only_if_granted(&home, &host, &flags, &script), "reached");
}

#[test]
fn git_clones_and_pushes() {
    let home = unattended();
    let (_server, host) = repositories(&home);
    home.write(".gitconfig", "[user]\nname = Ada\nemail = ada@site.test\n");
    outside(&home, "git init -q --bare -b main served/git/kit");
    let script = format!(
        "git clone -q http://{host}/git/kit && cd kit && git commit -q --allow-empty -m pushed && \
         git push -qu origin HEAD:main"
    );
    only_if_granted(&home, &host, &[], &script);
    assert_eq!(outside(&home, "git -C served/git/kit log --format='%an %s' main"), "Ada pushed");
}

#[test]
fn npm_installs_a_package() {
    let home = unattended();
    let Registry { running: _running, url } = Registry::start(&home);
    let script = format!(
        "npm install --silent --registry {url} --fetch-retries 0 --no-audit agentkeepalive && \
         ls node_modules"
    );
    assert_has(only_if_granted(&home, &url.replace("http://", ""), &[], &script), "humanize-ms");
}

#[test]
fn uv_installs_a_package() {
    let home = unattended();
    let (_server, host) = repositories(&home);
    outside(&home, &format!("cp {}/idna-*.whl served", component("wheels")));
    let wheel = outside(&home, "ls served");
    let script = format!(
        "UV_HTTP_RETRIES=0 {} pip install -q --python /usr/bin/python3 --target . http://{host}/{wheel} && ls",
        component("python/bin/uv")
    );
    assert_has(only_if_granted(&home, &host, &["--read", &component("python")], &script), "idna");
}

#[test]
fn cargo_fetches_a_crate() {
    let home = unattended();
    let (_server, host) = repositories(&home);
    let package =
        |name| format!("[package]\nname = '{name}'\nversion = '1.0.0'\nedition = '2021'\n");
    home.write("kit-1.0.0/Cargo.toml", package("kit"));
    home.write("kit-1.0.0/src/lib.rs", "");
    let sum = outside(&home, "tar -czf served/kit kit-1.0.0; sha256sum served/kit | cut -c -64");
    home.write(
        "served/config.json",
        json!({ "dl": format!("http://{host}/{{crate}}") }).to_string(),
    );
    let listed =
        json!({ "name": "kit", "vers": "1.0.0", "deps": [], "features": {}, "cksum": sum });
    home.write("served/3/k/kit", listed.to_string());
    let dependency = "[dependencies]\nkit = { version = '1', registry = 'own' }\n";
    home.write("project/Cargo.toml", package("user") + dependency);
    home.write("project/src/lib.rs", "");

    let programs = Path::new(env!("CARGO")).parent().unwrap();
    let script = format!(
        "export PATH={}:$PATH CARGO_NET_RETRY=0 CARGO_REGISTRIES_OWN_INDEX=sparse+http://{host}/; \
         cargo fetch -q && ls ~/.cargo/registry/cache/*",
        programs.display()
    );
    let flags = ["--read", programs.parent().unwrap().to_str().unwrap()];
    assert_eq!(only_if_granted(&home, &host, &flags, &script), "kit-1.0.0.crate");
}

#[test]
fn a_database_client_stores_and_reads_and_its_last_words_arrive_after_it_has_ended() {
    let home = unattended();
    let port = free_port().to_string();
    let options = ["--bind", "127.0.0.1", "--port", &port, "--save", ""];
    let server = Running::start(home.program("redis-server").args(options));
    wait_until("the database", || server.stdout().contains("Ready to accept"));
    let client = format!("{} -h localhost -p {port}", component("redis-server/bin/redis-cli"));
    let script = format!(
        "{client} set first kept && bash -c \"echo set last sent >/dev/tcp/127.0.0.1/{port}\""
    );
    let flags = ["--read", &component("redis-server")];
    assert_eq!(only_if_granted(&home, &format!("127.0.0.1:{port}"), &flags, &script), "OK");
    wait_until("both values", || {
        outside(&home, &format!("{client} mget first last")) == "kept\nsent"
    });
}

#[test]
fn a_run_holds_more_connections_than_a_server_may() {
    let (home, (_site, host)) = (unattended(), site());
    let script = format!(
        "import socket; print(len([socket.create_connection('{host}'.split(':')) for _ in range(300)]))"
    );
    home.write("project/many.py", script);
    assert_eq!(only_if_granted(&home, &host, &[], "/usr/bin/python3 many.py"), "300");
}
