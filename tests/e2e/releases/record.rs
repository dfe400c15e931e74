//! Using a release once, to keep what it stores.

use super::*;

/// Written into the config, so that a recording depends on no file that may change.
const SERVER: &str = r#"require("readline").createInterface(process.stdin).on("line", (line) => {
  const { id, method, params } = JSON.parse(line);
  const tool = (name) => ({ name, inputSchema: { type: "object" } });
  const result = {
    initialize: { protocolVersion: "2025-11-25", capabilities: { tools: {} }, serverInfo: { name: "kit", version: "1" } },
    "tools/list": { tools: ["look", "count", "change", "erase"].map(tool) },
    "tools/call": { content: [{ type: "text", text: params?.name }] },
  }[method];
  const error = result ? undefined : { code: -32601, message: "Method not found" };
  if (id !== undefined) console.log(JSON.stringify({ jsonrpc: "2.0", id, result, error }));
});"#;

/// No session works in its project, so it is never started.
const CONFINED: &str = r#"
[servers.confined]
command = "npx"
args = ["-y", "confined"]
projects = ["/nowhere"]
pin = { install = "second", previous = "first" }
sandbox = { read = ["/usr/share"], write = ["/nowhere"], net = ["*.example.test:443"] }
"#;

pub fn agents_own() -> Value {
    json!({ "mcpServers": { "kit": { "command": "node", "args": ["-e", SERVER] } } })
}

pub fn files(release: &Path, mock: &Mock) {
    let home = Home::new();
    home.write(AGENTS_FILE, format!("{:#}\n", agents_own()));
    home.ok(&["setup", "--yes", "--prompt", "inbox", "--no-guards"]);
    home.ok(&["allow", "kit/look"]);
    home.ok(&["block", "kit/er*"]);
    home.ok(&["allow", "kit/change", "--where", "branch is topic"]);
    home.ok(&["block", "kit/count", "--where", r#"args are ["all"]"#]);
    home.ok(&["classify", "kit/count", "read"]);
    home.ok(&["profile", "add", "host", "--forward"]);
    home.configure(|config| config + CONFINED + "\n[audit]\nkeep = \"3650d\"\n");
    // The directory goes into the audit log.
    Running::start(home.command(&["call", "kit/look"]).current_dir("/")).finish().ok();

    home.run_with(&["secret", "set", "word"], "stored-secret").ok();
    home.ok(&["add", "fixed", &mock.url("/fixed"), "--api", "--bearer", "${secret:word}"]);
    // The command line would record this machine's PATH with the command.
    let command = json!({ "command": ["echo", "managed-secret"] }).to_string();
    assert_eq!(
        home.control_api().send("PUT", "/v1/secrets/managed/command", &[], &command).status,
        204
    );
    let tokens = json!({ "access_token": "stored-access", "refresh_token": "stored-refresh", "expires_in": null });
    mock.always("/token", Act::Patch(tokens));
    mock.always("/register", Act::Patch(json!({ "client_id": "stored-client" })));
    home.ok(&["add", "crm", &mock.url("/api"), "--api"]);
    home.login(&["crm"]);
    for path in ["/token", "/register"] {
        mock.always(path, Act::Pass);
    }
    home.ok(&["endpoint"]);
    home.ok(&["endpoint", "--off"]);
    home.ok(&["daemon", "stop"]);

    let programs = Path::new(env!("CARGO_BIN_EXE_gatepost")).with_file_name("");
    for (name, place) in places(&home.read(ADOPTION_FILE)) {
        let bytes = fs::read(home.path(&place)).unwrap();
        let portable = |text: &str| {
            let text =
                text.replace(&home.path(""), "{home}/").replace(programs.to_str().unwrap(), "");
            let lines = text.lines().filter(|line| !line.starts_with("path = "));
            String::from_iter(lines.flat_map(|line| [line, "\n"])).into_bytes()
        };
        fs::write(release.join(name), str::from_utf8(&bytes).map_or(bytes.clone(), portable))
            .unwrap();
    }
}
