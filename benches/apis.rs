//! What it costs a program in a run that Gatepost opens its requests to an API and signs them in.

use std::process::Command;

use crate::{figures::*, harness::*};

const KEY: &str = "the-key-of-the-benchmark";
const ROUNDS: usize = 15;
const REQUESTS: usize = 300;
const TRANSFER_ROUNDS: usize = 3;
const TRANSFER_MIB: [u64; 2] = [64, 1024];

pub fn measure() {
    let mut home = Home::new();
    home.make_directory("project");
    let https = Https::start(&mut home);
    let root = format!("localhost:{}/v1", https.port);
    let demands = json!({ "authorization": format!("Bearer {KEY}") });
    https.route(json!({ "root": root, "demands": demands, "mock": "api" }));
    https.add(&home, "shop", &root, &["--bearer", KEY]);
    home.ok(&["allow", "shop/POST:*"]);
    home.ok(&["allow", "shop/PUT:*"]);
    let bench = Bench { root: format!("https://{root}"), home, https };
    bench.requests("A GET", &[]);
    bench
        .requests("A POST of 1 KiB", &["--json", &json!({ "text": "x".repeat(1024) }).to_string()]);
    bench.transfers();
}

#[derive(Clone, Copy)]
enum Way {
    /// The client holds the key, and no Gatepost is involved.
    Direct,
    ProxyVariables,
    NoSetting,
}

struct Bench {
    home: Home,
    https: Https,
    root: String,
}

impl Bench {
    fn curl(&self, way: Way) -> Command {
        let mut command = match way {
            Way::Direct => self.home.program("curl"),
            Way::ProxyVariables => self.home.command(&["run", "--", "curl"]),
            Way::NoSetting => self.home.command(&["run", "--", "curl", "--noproxy", "*"]),
        };
        if let Way::Direct = way {
            command.args(["--cacert", &self.https.authority, "--oauth2-bearer", KEY]);
        }
        command.arg("-sSf").current_dir(self.home.path("project"));
        command
    }

    /// The median of many requests on one connection, as curl times them.
    fn request_ms(&self, way: Way, flags: &[&str]) -> f64 {
        let mut curl = self.curl(way);
        curl.args(flags).args(["-w", "\t%{num_connects}\t%{time_total}\n"]);
        curl.arg(format!("{}/me?number=[0-{REQUESTS}]", self.root));
        let said = Running::start(&mut curl).finish().ok();
        median(said.lines().skip(1).map(|line| {
            let seconds = line.strip_prefix("signed in\t0\t").expect("a kept connection");
            seconds.parse::<f64>().unwrap() * 1000.0
        }))
    }

    fn requests(&self, what: &str, flags: &[&str]) {
        let mut ways = [Way::Direct, Way::ProxyVariables, Way::NoSetting];
        let samples = interleave(ROUNDS, &mut ways, |way| self.request_ms(*way, flags));
        show(&format!("{what} on a kept connection, directly"), &samples[0], "ms");
        for (way, times) in ["by the proxy variables", "with no setting"].iter().zip(&samples[1..])
        {
            let added = times.iter().zip(&samples[0]).map(|(ours, direct)| ours - direct);
            show(&format!("  What Gatepost adds {way}"), &Vec::from_iter(added), "ms");
        }
    }

    /// The speed in MiB a second. `direction` is curl's word, `download` or `upload`.
    fn transfer(&self, way: Way, direction: &str, mib: u64) -> f64 {
        let mut curl = self.curl(way);
        curl.args(["-w", &format!("\n%{{size_{direction}}} %{{speed_{direction}}}")]);
        match direction {
            "upload" => curl.args(["-T", "zeros", &format!("{}/upload", self.root)]),
            _ => curl.args(["-o", "/dev/null", &format!("{}/zeros?mib={mib}", self.root)]),
        };
        let said = Running::start(&mut curl).finish().ok();
        let (answer, figures) = said.split_once('\n').unwrap();
        let (size, speed) = figures.split_once(' ').unwrap();
        assert_eq!(size.parse(), Ok(mib << 20));
        assert!(direction != "upload" || answer == format!("{size} bytes"), "{answer}");
        speed.parse::<f64>().unwrap() / f64::from(1 << 20)
    }

    fn transfers(&self) {
        let daemon = Usage(self.home.daemon_pid());
        show("The daemon's peak before any large body", &[daemon.mib("VmHWM")], "MiB");
        for mib in TRANSFER_MIB {
            // The file is sparse, so no disk is measured.
            let zeros = std::fs::File::create(self.home.path("project/zeros")).unwrap();
            zeros.set_len(mib << 20).unwrap();
            for direction in ["download", "upload"] {
                let mut ways = [Way::Direct, Way::ProxyVariables];
                let speeds = interleave(TRANSFER_ROUNDS, &mut ways, |way| {
                    self.transfer(*way, direction, mib)
                });
                show(&format!("One {direction} of {mib} MiB, directly"), &speeds[0], "MiB/s");
                show("  The same in a run", &speeds[1], "MiB/s");
                show("  The daemon's peak so far", &[daemon.mib("VmHWM")], "MiB");
            }
        }
    }
}
