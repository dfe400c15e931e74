//! A conversation goes on from one side of the sandbox to the other.

use std::cell::Cell;

use rustix::process::Signal;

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
    let home = home_of(&[agent]);
    make_repository(&home);
    let flags = unattended(agent);
    let mut inside = Turn::headless(agent, &home, flags, sandboxed(&home));
    shell(&mut inside, "echo said-inside");
    inside.end();

    let mut outside = Turn::headless(agent, &home, &[], resuming(agent));
    assert_has(outside.conversation(), "said-inside");
    // It has not kept the leave that it had inside.
    if agent != Real::Codex {
        shell(&mut outside, "node -e 'fs.mkdirSync(`made`)'");
        assert!(!fs::exists(home.path("project/made")).unwrap());
    }
    shell(&mut outside, "echo said-outside");
    outside.end();

    let mut again = Turn::headless(agent, &home, flags, |it| sandboxed(&home)(resuming(agent)(it)));
    assert_has(again.conversation(), "said-outside");
}

/// On its screen, it resumes a conversation with the permissions that this last had.
#[test]
fn codex_has_its_own_sandbox_again_when_it_resumes_outside_and_none_inside() {
    let agent = Real::Codex;
    let home = home_of(&[agent]);
    make_repository(&home);
    let starts = Cell::new(1);
    let mode = |turn: &mut Turn| {
        let conversation = turn.conversation();
        let (_, last) = conversation.rsplit_once("`sandbox_mode` is `").unwrap();
        last.split('`').next().unwrap().to_owned()
    };
    let end = |(mut turn, screen): (Turn, Terminal), expected: &str| {
        assert_eq!(mode(&mut turn), expected);
        assert_eq!(
            turn.conversation().matches(r#""text":"Go.""#).count(),
            starts.replace(starts.get() + 1)
        );
        signal(screen.pid(), Signal::TERM);
        wait_until("the agent to end", || !is_alive(screen.pid()));
    };
    end(Turn::on_screen_as(agent, &home, &[], sandboxed(&home)), "danger-full-access");
    end(Turn::on_screen_as(agent, &home, &["--no-daemon"], resuming(agent)), "workspace-write");
    let inside = |it| sandboxed(&home)(resuming(agent)(it));
    end(Turn::on_screen_as(agent, &home, &[], inside), "danger-full-access");
}
