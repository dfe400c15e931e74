//! A huge or deeply nested command gets an answer, and hides nothing by its size.

use gatepost_client::proto::Concern;

use super::project::{Stage::*, *};

fn with_restrictions() -> Project {
    let project = Project::new();
    project.block("git push");
    project.protect("*.pem");
    project.ask_about(&Concern::ALL);
    project
}

#[test]
fn a_command_of_64_kib_is_judged_to_its_end() {
    let project = with_restrictions();
    let commands = [
        format!("cat > notes.md <<'EOF'\n{}EOF", "A line of a note.\n".repeat(3600)),
        format!("echo {}", "word ".repeat(13_000)),
        ["go vet ./src && ls"; 2000].join("; "),
    ];
    for command in commands {
        project.commands(Before, RUNS, &[&command]);
        project.commands(Before, REFUSED, &[&format!("{command}\ngit push")]);
        project.commands(Before, REFUSED, &[&format!("{command}\ncat site.pem")]);
    }
}

#[test]
fn a_push_is_stopped_at_any_depth_and_the_daemon_lives() {
    let project = with_restrictions();
    project.rule("allow", "host/shell", &[]);
    let daemon = project.home.daemon_pid();
    let nestings = [
        ("( ", " )"),
        ("{ ", "; }"),
        ("echo $(", ")"),
        ("echo \"$(", ")\""),
        ("cat <(", ")"),
        ("echo ${a:-$(", ")}"),
        ("echo $(( $(", ") ))"),
        ("if true; then ", "; fi"),
        ("env ", ""),
        ("eval ", ""),
        ("! ", ""),
        ("true | ", ""),
        ("$(", ""),
        ("((", ""),
    ];
    for (open, close) in nestings {
        for depth in [30, 20_000] {
            let command = format!("{}git push{}", open.repeat(depth), close.repeat(depth));
            project.commands(Before, STOPPED, &[&command]);
        }
    }
    assert_eq!(project.home.daemon_pid(), daemon);
}

#[test]
fn a_command_that_expands_without_bound_gets_an_answer() {
    let project = with_restrictions();
    let commands = [
        format!("echo {}; git push", "{a,b}".repeat(200)),
        "echo {1..999999999999}; git push".to_owned(),
        format!("a=xx; {}git push", "a=$a$a; ".repeat(200)),
        format!("{}git push{}", "for a in 1 2 3 4; do ".repeat(40), "; done".repeat(40)),
        format!("{}git push", "cd a || cd b; ".repeat(200)),
        format!("cat {}b; git push", "*a".repeat(200)),
        format!("cat /{}; git push", "*/".repeat(40)),
        "again() { again | again; }; again; git push".to_owned(),
        format!("echo {}; git push", "a".repeat(2 << 20)),
    ];
    commands.iter().for_each(|command| project.commands(Before, STOPPED, &[command]));
}
