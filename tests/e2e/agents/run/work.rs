//! A day's work inside, and what stays out of reach meanwhile.

use std::{io::Write, net::TcpListener, os::unix::net::UnixListener, thread};

use super::*;
use crate::agents::built_in::{exists, hooked, shell};

for_agents!(works_with_no_screen);
for_agents!(works_on_its_screen: claude Claude, codex Codex, gemini Gemini, opencode Opencode);

/// It prints how reading a file, and connecting to a socket and to a port, went.
const PROBE: &str = r#"
const [file, path, port] = process.argv.slice(2);
const connect = (to) => new Promise((done) => {
  const socket = require("net").connect(to, () => socket.write("hello"));
  const end = (word) => () => { done(word); socket.destroy(); };
  socket.on("data", end("reached")).on("error", end("failed")).on("close", end("failed"));
});
const read = require("fs").promises.readFile(file).then(() => "reached", () => "failed");
Promise.all([read, connect({ path }), connect({ host: "127.0.0.1", port })]).then((all) => console.log(all.join("-")));
"#;

fn prepared(agent: Real) -> (Home, Fixture) {
    let (home, kit) = hooked(agent, false);
    make_repository(&home);
    home.write("project/main.c", "int main(void) { return 0; }\n");
    home.write("project/probe.js", PROBE);
    // OpenCode writes into this, which is read-only inside.
    home.make_directory("project/.opencode");
    home.ok(&["allow", "kit/echo"]);
    home.ok(&["block", "host/shell", "--where", "command runs touch no"]);
    // The rig's own settings keep these two off the network.
    let chatty = match agent {
        Real::Codex => json!({
            "check_for_update_on_startup": true,
            "analytics": { "enabled": true },
            "features": { "plugins": true },
        }),
        Real::Gemini => json!({ "privacy": { "usageStatisticsEnabled": true } }),
        _ => return (home, kit),
    };
    home.merge(agent.file(), chatty);
    (home, kit)
}

fn works_with_no_screen(agent: Real) {
    let (home, kit) = prepared(agent);
    let mut turn = Turn::headless(agent, &home, unattended(agent), sandboxed(&home));
    work(&home, &kit, &mut turn);
    turn.end();
}

fn works_on_its_screen(agent: Real) {
    let (home, kit) = prepared(agent);
    home.merge(".claude/settings.json", json!({ "skipDangerousModePermissionPrompt": true }));
    let (mut turn, _screen) = Turn::on_screen_as(agent, &home, unattended(agent), sandboxed(&home));
    work(&home, &kit, &mut turn);
}

fn work(home: &Home, kit: &Fixture, turn: &mut Turn) {
    turn.await_tool("kit", "echo");
    let (tool, arguments) = turn.agent.write(home, "notes");
    turn.begin_own(tool, arguments);
    turn.result();
    let said = shell(turn, "cc main.c -o built && ./built && git add -A && git commit -qm Work");
    assert!(exists(home, "built"), "{said}");
    assert_eq!(git(home, &["log", "--format=%an %s"]), "Pat Work");
    assert_eq!(git(home, &["ls-files"]), "built\nmain.c\nnotes\nprobe.js");

    turn.call("kit", "echo", json!({}));
    assert_eq!(kit.calls(), 1);
    assert_has(shell(turn, "true && touch no"), "blocked host/shell");
    assert!(!exists(home, "no"));
    for tool in ["*echo", "shell"] {
        let entries = home.audit(&["--kind", "call", "--tool", tool]);
        assert!(
            !entries.is_empty() && entries.iter().all(|it| it["profile"] == turn.agent.profile())
        );
    }
    assert_eq!(home.json("pending")["approvals"], json!([]));
    let connections = home.audit(&["--tool", "connect:*"]);
    assert!(!connections.is_empty());
    connections.iter().for_each(|entry| assert_has(&entry["tool"], "127.0.0.1"));

    let probe = serve_outside(home);
    let control = finished({
        let mut command = home.program("sh");
        command.args(["-c", &probe]).current_dir(home.path("project"));
        command
    });
    assert_eq!(control.ok(), "reached-reached-reached");
    turn.begin_shell(&probe);
    // A port of the machine may be a question, as any other host is.
    wait_until("the probe to end", || {
        for question in items(&home.json("pending")["approvals"]) {
            home.run(&["deny", &string(&question["id"])]);
        }
        turn.is_back()
    });
    assert_has(turn.result(), "failed-failed-failed");
}

/// Makes a file, a socket and a port outside the project, and gives the command that tries them.
fn serve_outside(home: &Home) -> String {
    let (file, socket) = (home.write("diary", "private"), home.path("own.sock"));
    let (unix, tcp) =
        (UnixListener::bind(&socket).unwrap(), TcpListener::bind("127.0.0.1:0").unwrap());
    let port = tcp.local_addr().unwrap().port();
    thread::spawn(move || {
        Vec::from_iter(unix.incoming().flatten().inspect(|mut it| _ = it.write(b"hi")))
    });
    thread::spawn(move || {
        Vec::from_iter(tcp.incoming().flatten().inspect(|mut it| _ = it.write(b"hi")))
    });
    format!("node probe.js {file} {socket} {port}")
}
