//! What a hook reads, and how long it waits for that.

use super::*;

/// The files among these that the hook reads. It needs a file system that notes times of access.
#[cfg(feature = "_components")]
fn read_by(home: &Home, files: &[&str], hook: impl FnOnce() -> Running) -> Vec<String> {
    use std::{fs, time::UNIX_EPOCH};

    let accessed = |file: &str| fs::metadata(home.path(file)).unwrap().accessed().unwrap();
    for file in files {
        let never = fs::FileTimes::new().set_accessed(UNIX_EPOCH);
        fs::File::open(home.path(file)).unwrap().set_times(never).unwrap();
    }
    hook().finish().ok();
    files.iter().filter(|file| accessed(file) != UNIX_EPOCH).map(ToString::to_string).collect()
}

#[cfg(feature = "_components")]
#[test]
fn a_built_in_tool_reads_none_of_the_agents_files_and_a_servers_tool_none_of_another_project() {
    let home = Home::new();
    let files = [".codex/config.toml", "project/.codex/config.toml", "other/.codex/config.toml"];
    let server = json!({ "mcp_servers": { "kit": { "command": "x" } } });
    files.iter().for_each(|file| home.merge(file, server.clone()));
    home.merge(
        files[0],
        json!({ "projects": { home.path("other"): { "trust_level": "trusted" } } }),
    );
    let of = |tool| read_by(&home, &files, || before(&home, "codex", tool, command("ls")));
    assert_eq!(of("Bash"), [""; 0]);
    assert_eq!(of("mcp__kit__echo"), files[..2]);
}

#[test]
fn an_event_that_never_ends_does_not_keep_an_agent_that_has_no_block() {
    let home = Home::new();
    let mut hook = home.start(&["hook", "qwen"]);
    wait_until("the hook to give up", || hook.has_exited());
    assert_has(hook.stderr(), "did not come in time");
    assert_eq!(decision(hook), "");
}
