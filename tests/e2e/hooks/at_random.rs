//! Hooks under random changes of the rules, while the daemon is stopped, killed, frozen and kept from starting.
//!
//! A frozen daemon is thawed, killed or stopped while the hooks wait for it. `failures` has one that stays frozen.

use fastrand::Rng;
use rustix::process::Signal;

use super::*;

const PROGRAMS: [&str; 3] = ["a", "b", "c"];

struct World {
    home: Home,
    rng: Rng,
    /// The id of each program's block, and of its allow.
    blocks: [Option<String>; 3],
    allows: [Option<String>; 3],
    /// Refusals by a block, refusals for lack of a decision, calls that went on without one, and yeses.
    counts: [usize; 4],
}

/// A hook that is under way.
struct Hook {
    program: usize,
    is_question: bool,
    running: Running,
}

#[derive(Clone, Copy, PartialEq)]
enum Daemon {
    Answers,
    MayFail,
    Fails,
}

#[test]
fn no_blocked_call_goes_on_and_no_agent_without_a_block_is_refused_whatever_befalls_the_daemon() {
    let (blocks, allows, counts) = Default::default();
    let mut world = World { home: Home::new(), rng: seeded(), blocks, allows, counts };
    // What would ask is then refused, so no hook waits for a person.
    world.home.ok(&["profile", "set", "default", "--unattended"]);
    for _ in 0..rounds(120, 3000) {
        match world.rng.u8(..12) {
            0..4 => world.toggle(),
            4 | 5 => world.hooks(Daemon::Answers, || {}),
            6 => {
                world.home.ok(&["daemon", "stop"]);
                world.hooks(Daemon::Answers, || {});
            }
            7 => {
                world.home.kill_daemon();
                world.hooks(Daemon::Answers, || {});
            }
            8 | 9 => world.freeze(),
            _ => world.keep_from_starting(),
        }
    }
    println!(
        "blocked, refused for lack of a decision, went on without one, allowed: {:?}",
        world.counts
    );
    assert!(world.counts.iter().all(|&count| count > 0));
}

impl World {
    /// A block is more often revoked than made, so that there often is none.
    fn toggle(&mut self) {
        let (at, is_block) = (self.rng.usize(..PROGRAMS.len()), self.rng.bool());
        let (effect, rules) =
            if is_block { ("block", &mut self.blocks) } else { ("allow", &mut self.allows) };
        let at = rules
            .iter()
            .position(Option::is_some)
            .filter(|_| is_block && self.rng.u8(..3) > 0)
            .unwrap_or(at);
        match rules[at].take() {
            Some(id) => drop(self.home.ok(&["rules", "revoke", &id])),
            None => {
                let condition = format!("command runs {}", PROGRAMS[at]);
                rules[at] = Some(
                    self.home.ok(&[effect, "host/shell", "--where", &condition])[..7].to_owned(),
                );
            }
        }
    }

    fn freeze(&mut self) {
        let (pid, end) = (
            self.home.daemon_pid(),
            self.rng.choice([Signal::CONT, Signal::KILL, Signal::TERM]).unwrap(),
        );
        signal(pid, Signal::STOP);
        let daemon = if end == Signal::CONT { Daemon::Answers } else { Daemon::MayFail };
        self.hooks(daemon, || {
            signal(pid, end);
            if end == Signal::TERM {
                signal(pid, Signal::CONT);
            }
        });
        wait_until("the daemon to end", || end == Signal::CONT || !is_alive(pid));
    }

    fn keep_from_starting(&mut self) {
        match self.rng.bool() {
            true => self.home.kill_daemon(),
            false => drop(self.home.ok(&["daemon", "stop"])),
        }
        let config = self.home.config();
        self.home.write("gatepost/config.toml", format!("{config}typo"));
        self.hooks(Daemon::Fails, || {});
        self.home.write("gatepost/config.toml", config);
    }

    /// Runs a few hooks side by side, and does `meanwhile` once they have reached for the daemon.
    fn hooks(&mut self, daemon: Daemon, meanwhile: impl FnOnce()) {
        let mut hooks = [(); 3].map(|()| self.begin());
        for hook in hooks.iter_mut().filter(|_| daemon == Daemon::MayFail) {
            wait_until("the hook to connect", || {
                hook.running.has_exited() || has_socket(hook.running.pid())
            });
        }
        meanwhile();
        hooks.into_iter().for_each(|hook| self.check(hook, daemon));
    }

    fn begin(&mut self) -> Hook {
        let (program, is_question) = (self.rng.usize(..PROGRAMS.len()), self.rng.u8(..3) == 0);
        let (agent, input) = (self.rng.choice(AGENTS).unwrap(), command(PROGRAMS[program]));
        let running = match is_question {
            true => ask(&self.home, "Bash", input),
            false => before(&self.home, agent, shell_of(agent), input),
        };
        Hook { program, is_question, running }
    }

    fn check(&mut self, Hook { program, is_question, running }: Hook, daemon: Daemon) {
        let said = decision(running);
        let (is_blocked, has_block) =
            (self.blocks[program].is_some(), self.blocks.iter().any(Option::is_some));
        let decided = match is_question {
            true if !is_blocked && self.allows[program].is_some() => "allow",
            true => "deny",
            false if is_blocked => "deny",
            false => "",
        };
        let undecided = if has_block && !is_question { "deny" } else { "" };
        let is_right = said == decided && daemon != Daemon::Fails
            || said == undecided && daemon != Daemon::Answers;
        assert!(is_right, "{said:?} for {} with the blocks {:?}", PROGRAMS[program], self.blocks);
        match (daemon, &*said) {
            (Daemon::Answers, "deny") if is_blocked => self.counts[0] += 1,
            (Daemon::Fails, "deny") => self.counts[1] += 1,
            (Daemon::Fails, "") if !is_question => self.counts[2] += 1,
            (_, "allow") => self.counts[3] += 1,
            _ => {}
        }
    }
}

fn has_socket(pid: u64) -> bool {
    let mut open = std::fs::read_dir(format!("/proc/{pid}/fd")).into_iter().flatten().flatten();
    open.any(|it| it.path().read_link().is_ok_and(|to| to.to_string_lossy().starts_with("socket:")))
}
