//! A conversation goes on from one side of the sandbox to the other.

use super::*;
use crate::agents::built_in::shell;

for_agents!(a_conversation_is_resumed_on_either_side: claude Claude, codex Codex, gemini Gemini);

/// The command that goes on with the last conversation, in place of one that begins a new one.
fn resuming(agent: Real) -> impl Fn(Command) -> Command {
    move |begun| {
        let mut command = Command::new(begun.get_program());
        command.env_clear().envs(begun.get_envs().filter_map(|(name, value)| Some((name, value?))));
        command.current_dir(begun.get_current_dir().unwrap());
        for word in begun.get_args() {
            if word == "Go." && agent == Real::Codex {
                command.args(["resume", "--last"]);
            }
            command.arg(word);
        }
        match agent {
            Real::Claude => command.arg("--continue"),
            Real::Gemini => command.args(["--resume", "latest"]),
            _ => &mut command,
        };
        command
    }
}

fn a_conversation_is_resumed_on_either_side(agent: Real) {
    let home = home_of(&[agent]).with("IS_SANDBOX", "1");
    make_repository(&home);
    let flags = unattended(agent);
    let mut inside = Turn::headless(agent, &home, flags, sandboxed(&home));
    shell(&mut inside, "echo said-inside");
    inside.end();

    let mut outside = Turn::headless(agent, &home, flags, resuming(agent));
    assert_has(outside.conversation(), "said-inside");
    shell(&mut outside, &format!("echo said-outside; touch {}", home.path("beyond")));
    outside.end();

    let mut again = Turn::headless(agent, &home, flags, |it| sandboxed(&home)(resuming(agent)(it)));
    assert_has(again.conversation(), "said-outside");
}
