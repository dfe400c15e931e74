//! Hooks under a home whose name has a space, with Gatepost installed in that home.

use std::fs;

use super::{
    built_in::{exists, shell, trust_codex_hooks},
    *,
};

for_agents!(a_block_holds: claude Claude, codex Codex, gemini Gemini, opencode Opencode, opencode_2 Opencode2, copilot Copilot, qwen Qwen);
// Qwen Code is told to use PowerShell, which the tests do not have. The others run the line in bash here.
for_agents!(a_block_holds_in_the_form_for_windows: claude Claude, codex Codex, gemini Gemini, copilot Copilot);

const NAME: &str = "Ann O'Lee ";

fn a_block_holds(agent: Real) {
    check_block(agent, &Home::named(NAME));
}

fn a_block_holds_in_the_form_for_windows(agent: Real) {
    let home = Home::named(NAME).pretending("windows");
    check_block(agent, &home);
    if agent == Real::Claude {
        let groups = home.value(".claude/settings.json")["hooks"]["PreToolUse"].take();
        let hook = &items(&groups).iter().find(|it| it["matcher"] == "*").unwrap()["hooks"][0];
        assert_eq!(hook["command"], home.path("bin/gatepost"));
        assert_eq!(hook["args"], json!(["hook", "claude-code"]));
    }
}

fn check_block(agent: Real, home: &Home) {
    agent.install(home);
    home.make_directory("bin");
    for program in [env!("CARGO_BIN_EXE_gatepost"), env!("CARGO_BIN_EXE_gatepostd")] {
        let mut copy = home.program("cp");
        Running::start(copy.args([program, &home.path("bin")])).finish().ok();
    }
    let mut connect = home.program(&home.path("bin/gatepost"));
    connect.args(["connect", agent.profile(), "--built-in-tools", "--yes"]);
    Running::start(connect.current_dir(home.path("project"))).finish().ok();
    assert_has(
        fs::read_to_string(home.path("gatepost/state/adoption.json")).unwrap(),
        "/bin/gatepost",
    );
    if agent == Real::Codex {
        trust_codex_hooks(home);
    }
    home.ok(&["block", "host/shell", "--where", "command runs touch no"]);
    let mut turn = Turn::with_flags(agent, home, agent.never_asking());
    assert_has(shell(&mut turn, "touch no"), "blocked host/shell");
    shell(&mut turn, "touch yes");
    assert_eq!([exists(home, "no"), exists(home, "yes")], [false, true]);
}
