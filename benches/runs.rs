//! What `gatepost run` costs: its start beside that of sandbox-runtime, and a large download.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::process::Command;
use std::thread;

use crate::{figures::*, harness::*};

const ROUNDS: usize = 15;
const DOWNLOAD_ROUNDS: usize = 5;
const DOWNLOAD_MIB: [u64; 2] = [64, 2048];

pub fn measure() {
    let home = Home::new();
    let clone = ["clone", "--quiet", &source_file(""), "project"];
    Running::start(home.program("git").args(clone)).finish().ok();
    home.ok(&["daemon", "start"]);
    starts(&home);
    downloads(&home);
}

fn in_project(home: &Home, mut command: Command) -> f64 {
    command.current_dir(home.path("project"));
    microseconds(|| {
        let output = command.output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    })
}

fn starts(home: &Home) {
    let settings = json!({
        "network": { "allowedDomains": ["example.com"], "deniedDomains": [] },
        "filesystem": { "denyRead": [], "allowWrite": ["."], "denyWrite": [] },
    });
    let settings = home.write("peer.json", settings.to_string());
    let peer = component("peers/node/node_modules/@anthropic-ai/sandbox-runtime/dist/cli.js");
    let mut lines = [
        ["gatepost", "run", "--net", "example.com", "--"],
        ["node", &peer, "--settings", &settings, "-c"],
    ];
    let samples = interleave(ROUNDS, &mut lines, |line| {
        let mut command = home.program(line[0]);
        command.args(&line[1..]).arg("true");
        in_project(home, command) / 1000.0
    });
    show("gatepost run -- true", &samples[0], "ms");
    show("The same under sandbox-runtime", &samples[1], "ms");
    show_ratio("Gatepost to sandbox-runtime", &samples[0], &samples[1]);

    home.ok(&["protect", ".env", "*.pem"]);
    home.write("project/.env", "KEY=1");
    let protected =
        (0..ROUNDS).map(|_| in_project(home, home.command(&["run", "--", "true"])) / 1000.0);
    show("gatepost run -- true, with two protections", &Vec::from_iter(protected), "ms");
}

/// It answers `GET /N` with N MiB.
fn serve_zeros() -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let host = listener.local_addr().unwrap().to_string();
    thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let head = BufReader::new(&stream).lines().map_while(Result::ok);
            let head = Vec::from_iter(head.take_while(|line| !line.is_empty()));
            let mib: u64 = head[0].split([' ', '/']).nth(2).unwrap().parse().unwrap();
            write!(stream, "HTTP/1.1 200 OK\r\ncontent-length: {}\r\n\r\n", mib << 20).unwrap();
            let mut body = BufReader::with_capacity(1 << 20, io::repeat(0).take(mib << 20));
            io::copy(&mut body, &mut stream).unwrap();
        }
    });
    host
}

fn downloads(home: &Home) {
    let (host, daemon) = (serve_zeros(), Usage(home.daemon_pid()));
    let ways = [
        ("with no setting", "--noproxy '*'"),
        ("by the proxy variables", ""),
        ("through a tunnel", "--proxytunnel"),
    ];
    for (way, flag) in ways {
        for mib in DOWNLOAD_MIB {
            let script = format!(
                "curl -sSf {flag} -o /dev/null -w '%{{speed_download}} ' http://{host}/{mib} && grep VmHWM /proc/1/status"
            );
            let (mut speeds, mut peaks) = (Vec::new(), Vec::new());
            for _ in 0..DOWNLOAD_ROUNDS {
                let mut command = home.command(&["run", "--net", &host, "--", "sh", "-c", &script]);
                let said = Running::start(command.current_dir(home.path("project"))).finish().ok();
                let mut numbers =
                    said.split_whitespace().filter_map(|word| word.parse::<f64>().ok());
                speeds.push(numbers.next().unwrap() / f64::from(1 << 20));
                peaks.push(numbers.next().unwrap() / 1024.0);
            }
            show(&format!("Download of {mib} MiB {way}"), &speeds, "MiB/s");
            show("  The relay's peak", &peaks, "MiB");
            show("  The daemon's peak so far", &[daemon.mib("VmHWM")], "MiB");
        }
    }
}
