//! What it costs to judge a shell command under the careful set, a block and a protection.

use std::{fs::File, process::Command};

use crate::{figures::*, harness::*};

const ROUNDS: usize = 15;
const HOOK_RUNS: usize = 100;
const CHECK_RUNS: usize = 10;
const LARGE_BYTES: usize = 64 * 1024;

const TYPICAL: &str =
    "cd api && go test ./... -run Orders 2>&1 | tail -20; grep -rn retry internal --include='*.go'";

pub fn measure() {
    let (_mock, home) = Mock::signed_in(Home::new());
    home.write("project/api/internal/orders.go", "package internal\n");
    home.ok(&["connect", "claude-code", "--built-in-tools", "--yes"]);
    home.ok(&["block", "host/shell", "--where", "command runs git push"]);
    let protection = json!({ "effect": "protect", "label": "host", "pattern": "*.pem" });
    assert_eq!(home.control_api().post("/v1/rules", protection).status, 201);
    assert_has(home.json("rules"), "careful/deletion");
    // A command that would ask then fails the measurement, and does not hold it up.
    home.ok(&["profile", "set", "claude-code", "--unattended"]);
    measure_hook(&home);
    measure_large_commands(&home);
}

fn measure_hook(home: &Home) {
    let event = json!({ "hook_event_name": "PreToolUse", "session_id": "bench", "cwd": home.path("project"), "tool_name": "Bash", "tool_input": { "command": TYPICAL } });
    let mut commands = [
        (home.command(&["hook", "claude-code"]), home.write("event", event.to_string())),
        (home.command(&["token", "crm"]), home.write("empty", "")),
    ];
    let run = |(command, input): &mut (Command, String)| {
        command.stdin(File::open(input).unwrap());
        microseconds(|| {
            assert!(command.output().is_ok_and(|it| it.status.success() && it.stderr.is_empty()))
        })
    };
    let samples = interleave(ROUNDS, &mut commands, |it| median((0..HOOK_RUNS).map(|_| run(it))));
    assert_eq!(home.audit(&["--tool", "shell", "-n", "1"])[0]["by"], "host");
    show_ratio("hook before a typical command, to gatepost token", &samples[0], &samples[1]);
}

/// Each time is of a whole request, so the short command shows how much of it is not judging.
fn measure_large_commands(home: &Home) {
    let (api, project) = (home.profile_api("claude-code"), home.path("project"));
    let session =
        api.post("/v1/sessions", json!({ "conversation": "large", "workspace": project }));
    let route = format!("/v1/sessions/{}/checks", string(&session.json()["id"]));
    let body = |command: &str| {
        json!({ "tool": "shell", "arguments": { "command": command }, "stage": "before", "context": { "directory": project } }).to_string()
    };
    let check =
        |body: &str| api.send("POST", &route, &[("content-type", "application/json")], body);

    let commands = [
        ("a short command", "ls".to_owned()),
        (
            "64 KiB in a here-document",
            large("cat > notes.md <<'EOF'\n", "This is line # of a note.\n", "EOF"),
        ),
        ("64 KiB in one list of words", large("echo", " word#", "")),
        ("64 KiB in short parts", large("", "go test ./... -run Test# 2>&1 | tail -5\n", "true")),
        (
            "64 KiB of long paths",
            large("gofmt -l", &format!(" api/internal/{}_#.go", "a".repeat(48)), ""),
        ),
    ];
    for (_, command) in &commands {
        let ending_in_a_push = body(&format!("{command}\ngit push"));
        assert_eq!(check(&ending_in_a_push).error_code(), "forbidden", "it is not read to its end");
    }
    let mut bodies = commands.each_ref().map(|(_, command)| body(command));
    let run = |body: &str| microseconds(|| assert!(check(body).status < 300)) / 1000.0;
    let samples = interleave(ROUNDS, &mut bodies, |it| median((0..CHECK_RUNS).map(|_| run(it))));
    for ((name, _), samples) in commands.iter().zip(&samples) {
        show(&format!("judging {name}"), samples, "ms");
    }
}

/// `#` in the repeated piece stands for its number, so that no two pieces are the same.
fn large(start: &str, piece: &str, end: &str) -> String {
    let mut command = start.to_owned();
    for piece in (0..).map(|number| piece.replace('#', &number.to_string())) {
        if command.len() + piece.len() + end.len() > LARGE_BYTES {
            break;
        }
        command += &piece;
    }
    command + end
}
