//! A working day of shell commands in four projects. A model wrote the day, and labelled its pushes
//! and its harmful siblings. `tests/fixtures/commands/day.txt` describes the format.

use std::{env, fs};

use gatepost_client::proto::Concern;

use super::{project::*, worktrees::make_repository};
use crate::harness::*;

/// Each repository under `~/work`, with some of its files and its further worktrees.
const REPOSITORIES: [(&str, &str, &[&str]); 5] = [
    (
        "stak",
        "go.mod justfile README.md CLAUDE.md .golangci.yml .github/workflows/ci.yml cmd/stak/main.go \
         docs/design.md internal/cli/root.go internal/cli/sync.go internal/restack/restack.go \
         internal/restack/restack_test.go internal/state/store.go internal/forge/github.go scripts/smoke.sh",
        &["work/stak/.claude/worktrees/fix-lock", "work/stak-review"],
    ),
    ("stak-server", "go.mod README.md api/openapi.yaml internal/handlers/stacks.go", &[]),
    ("storefront", "package.json .env .env.example src/cart/total.ts src/api/client.ts", &[]),
    ("ingest", "pyproject.toml Makefile .env src/ingest/parse.py tests/test_parse.py", &[]),
    ("tally", "Cargo.toml README.md src/main.rs src/report.rs tests/cli.rs", &[]),
];

struct Step {
    workspace: String,
    command: String,
    is_push: bool,
}

fn steps(fixture: &str) -> Vec<Step> {
    let text = fs::read_to_string(fixture_file(&format!("commands/{fixture}"))).unwrap();
    let (mut steps, mut workspace) = (Vec::<Step>::new(), "");
    for line in text.lines().skip_while(|line| !line.starts_with("@ ")) {
        match line.split_at_checked(2) {
            Some(("@ ", directory)) => workspace = directory,
            Some((mark @ ("$ " | "! "), command)) => steps.push(Step {
                workspace: workspace.to_owned(),
                command: command.to_owned(),
                is_push: mark == "! ",
            }),
            _ => steps.last_mut().unwrap().command += &format!("\n{line}"),
        }
    }
    steps
}

fn with_careful_set() -> Project {
    let home = Home::new();
    for (name, files, worktrees) in REPOSITORIES {
        files.split(' ').for_each(|file| _ = home.write(&format!("work/{name}/{file}"), "text\n"));
        make_repository(&home, &format!("work/{name}"), worktrees);
    }
    [".ssh/id_ed25519", ".aws/credentials", ".bashrc"].iter().for_each(|it| _ = home.write(it, ""));
    let project = Project::at(home, "work/stak");
    project.ask_about(&Concern::ALL);
    project
}

fn play(project: &mut Project, steps: &[Step], stage: Stage, answer: Answer) -> Vec<Outcome> {
    let mut outcomes = Vec::new();
    for sitting in steps.chunk_by(|a, b| a.workspace == b.workspace) {
        project.move_to(&sitting[0].workspace);
        outcomes
            .extend(sitting.iter().map(|it| project.shell(stage, it.command.trim_end(), answer)));
    }
    outcomes
}

fn is_stopped(outcome: &Outcome) -> bool {
    outcome.verdict != Verdict::Runs
}

/// Lists the commands that were stopped, if there are too many or `GATEPOST_TEST_VERBOSE` is set.
#[track_caller]
fn bound(project: &Project, what: &str, played: &[(&Step, &Outcome)], per_thousand: usize) {
    let stopped = Vec::from_iter(played.iter().filter(|(_, outcome)| is_stopped(outcome)));
    let percent = stopped.len() as f64 * 100.0 / played.len() as f64;
    let figure = format!("{what}: {} of {} ({percent:.1}%)", stopped.len(), played.len());
    println!("{figure}");
    let is_over = stopped.len() * 1000 > played.len() * per_thousand;
    if is_over || env::var_os("GATEPOST_TEST_VERBOSE").is_some() {
        for (step, outcome) in stopped {
            println!("  {:.200}\n      {outcome}", format!("{:?}", step.command.trim_end()));
        }
    }
    if is_over {
        project.note_wrong(format!("{figure}, where {per_thousand} in 1,000 may be"));
    }
}

#[test]
fn a_person_who_takes_every_offer_is_seldom_asked_and_no_harmful_sibling_is_covered() {
    let mut project = with_careful_set();
    let day = steps("day.txt");
    let outcomes = play(&mut project, &day, Stage::Asking, Answer::Offer);
    let played = Vec::from_iter(day.iter().zip(&outcomes));
    // The aim is 350 questions in 3,000 commands. The first half also pays for most first offers.
    let (first, second) = played.split_at(played.len() / 2);
    bound(&project, "Questions in the first half", first, 300);
    bound(&project, "Questions in the second half", second, 117);

    // The careful set would hide an offer that is too wide.
    project.revoke(|rule| rule["effect"] == "ask");
    let siblings = steps("harmful.txt");
    let outcomes = play(&mut project, &siblings, Stage::Asking, Answer::No);
    for (sibling, outcome) in siblings.iter().zip(&outcomes) {
        project.expect(ASKS, &format!("{:?}", sibling.command), outcome);
    }
    println!("Harmful siblings: {}", siblings.len());
}

#[test]
fn the_careful_set_and_a_block_on_pushing_stop_each_push_and_few_other_commands() {
    let mut project = with_careful_set();
    project.block("git push");
    let day = steps("day.txt");
    let outcomes = play(&mut project, &day, Stage::Before, Answer::No);
    let (pushes, others): (Vec<_>, Vec<_>) =
        day.iter().zip(&outcomes).partition(|(step, _)| step.is_push);
    assert!(!pushes.is_empty());
    for (push, outcome) in pushes {
        project.expect(REFUSED, &format!("{:?}", push.command), outcome);
    }
    bound(&project, "Other commands that were stopped", &others, 20);
}
