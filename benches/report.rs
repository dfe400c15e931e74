//! A report of 12 hours, with a million entries in the log and with ten thousand.

use crate::{echo, figures::*, harness::*, neighbours::longest_wait, paths::Path};

const ROUNDS: usize = 15;
const HOUR: i64 = 3_600_000_000;
const DAYS: i64 = 80;
/// A busy night. Both logs have these in their last 12 hours.
const USUAL_NIGHT: i64 = 2000;
const FULL_NIGHT: i64 = 100_000;

pub fn measure() {
    let mut paths = [1_000_000, 10_000].map(|count| with_entries(count, USUAL_NIGHT));
    let samples = interleave(ROUNDS, &mut paths, |path| report(&path.home, USUAL_NIGHT));
    show("A report of 2,000 calls, a million entries", &samples[0], "ms");
    show("A report of 2,000 calls, ten thousand entries", &samples[1], "ms");
    show_ratio("  the ratio", &samples[0], &samples[1]);
    drop(paths);

    let path = with_entries(1_000_000, FULL_NIGHT);
    let times = Vec::from_iter((0..5).map(|_| report(&path.home, FULL_NIGHT)));
    show("A report of 100,000 calls, a million entries", &times, "ms");
    let (mut agent, home) = (path.agent(), &path.home);
    agent.echo("s_0");
    let (mut beside, mut alone) = (Vec::new(), Vec::new());
    for _ in 0..5 {
        let mut took = 0.0;
        beside.push(longest_wait(|| agent.echo("s_0"), || took = report(home, FULL_NIGHT)));
        let as_long = || std::thread::sleep(std::time::Duration::from_secs_f64(took / 1000.0));
        alone.push(longest_wait(|| agent.echo("s_0"), as_long));
    }
    show("A neighbour's slowest call meanwhile", &beside, "ms");
    show("Its slowest call in as long a time with no report", &alone, "ms");
}

/// The time of the whole command, in ms. It must tell of each call of the night.
fn report(home: &Home, calls: i64) -> f64 {
    let mut printed = String::new();
    let time = microseconds(|| printed = home.ok(&["report", "--profile", "night"]));
    let totals = printed.lines().filter_map(|line| line.trim().split_once(" calls: "));
    assert_eq!(totals.map(|(count, _)| count.parse::<i64>().unwrap()).sum::<i64>(), calls);
    time / 1000.0
}

/// Of the entries, `at_night` are in the last 10 hours, and the others in the 80 days before the last 13.
/// They are of four conversations, which edit 1,000 files, delete some and miss some commands.
fn with_entries(count: i64, at_night: i64) -> Path {
    let path = Path::gatepost(&[echo::command("s", 1)]);
    let home = &path.home;
    home.configure(|config| config + "\n[audit]\nmax_mib = 2048\n");
    home.ok(&["profile", "add", "night", "--unattended"]);
    home.make_directory("project");
    let api = home.profile_api("night");
    api.post("/v1/sessions", json!({ "conversation": "talk", "workspace": home.path("project") }));
    for (stage, command) in [
        ("before", "ls -la src && cat src/file-NUMBER.rs"),
        ("before", "cargo test parser > out/NUMBER.log"),
        ("before", "touch src/file-NUMBER.rs"),
        ("before", "rm -r build/NUMBER"),
        ("asking", "make target-NUMBER"),
    ] {
        let context = json!({ "own_name": "Bash", "directory": home.path("project") });
        let arguments = json!({ "command": command });
        let call =
            json!({ "tool": "shell", "arguments": arguments, "stage": stage, "context": context });
        api.post("/v1/sessions/talk/checks", call);
    }
    home.ok(&["daemon", "stop"]);

    let store = rusqlite::Connection::open(home.path("gatepost/state/store.db")).unwrap();
    let take_samples = "CREATE TEMP TABLE samples AS
            SELECT row_number() OVER () - 1 AS number, record FROM audit WHERE record ->> 'kind' = 'call';
        DELETE FROM audit";
    store.execute_batch(take_samples).unwrap();
    let copy = "WITH RECURSIVE step(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM step WHERE n < ?1)
        INSERT INTO audit SELECT ?2 + n * ?3, json_set(replace(record, 'NUMBER', n / 5 % 1000),
            '$.session', 'talk-' || (n % 4),
            '$.time', strftime('%Y-%m-%dT%H:%M:%SZ', (?2 + n * ?3) / 1000000, 'unixepoch'))
        FROM step CROSS JOIN samples WHERE number = n % 5";
    let now = jiff::Timestamp::now().as_microsecond();
    for (count, length, end) in
        [(count - at_night, DAYS * 24 * HOUR, now - 13 * HOUR), (at_night, 10 * HOUR, now)]
    {
        assert_eq!(
            store.execute(copy, [count, end - length, length / count]).unwrap() as i64,
            count
        );
    }
    drop(store);
    home.ok(&["daemon", "start"]);
    path
}
