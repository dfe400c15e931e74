//! What a newcomer reads: the walk-through, the recipes, the help and the completions.

use std::{fs, path::Path};

use crate::harness::*;

/// A block of commands, with the text that the manual says they print.
struct Step {
    commands: Vec<String>,
    printed: Vec<String>,
}

fn steps(text: &str) -> Vec<Step> {
    let mut steps: Vec<Step> = Vec::new();
    for block in text.split("```").skip(1).step_by(2) {
        let (language, lines) = block.split_once('\n').unwrap();
        let lines = lines.replace("\\\n", "").lines().map(str::to_owned).collect();
        match language {
            "sh" => steps.push(Step { commands: lines, printed: Vec::new() }),
            "text" => steps.last_mut().unwrap().printed = lines,
            _ => {}
        }
    }
    steps
}

fn page(name: &str) -> String {
    fs::read_to_string(source_file(&format!("docs/{name}"))).unwrap()
}

pub fn commands_under(name: &str, heading: &str) -> Vec<String> {
    let text = page(name);
    let section = text.split_once(heading).unwrap().1.split("\n## ").next().unwrap();
    steps(section).into_iter().flat_map(|step| step.commands).collect()
}

/// A home in which npx finds the official filesystem server without a registry.
fn with_server() -> Home {
    let home = Home::new().with("npm_config_offline", "true");
    home.make_directory("node_modules/.bin");
    home.make_directory("node_modules/@modelcontextprotocol");
    let package = "@modelcontextprotocol/server-filesystem";
    std::os::unix::fs::symlink(node_module(package), home.path(&format!("node_modules/{package}")))
        .unwrap();
    std::os::unix::fs::symlink(
        official_server("server-filesystem"),
        home.path("node_modules/.bin/mcp-server-filesystem"),
    )
    .unwrap();
    home
}

fn shell(home: &Home, command: &str) -> Running {
    Running::start(home.program("bash").args(["-c", command]))
}

#[test]
#[cfg_attr(not(feature = "_components"), ignore = "needs an official server and bubblewrap")]
fn the_walk_through_goes_as_it_is_written() {
    let home = with_server();
    home.write(".cursor/mcp.json", "{}");
    let (mut waiting, mut count) = (None, 0);
    for Step { commands, printed } in steps(&page("walk-through.md")) {
        let mut said = String::new();
        for command in &commands {
            count += 1;
            if command.ends_with("# This waits for your answer.") {
                waiting = Some(shell(&home, command));
                home.approval();
                continue;
            }
            let command = match command.contains(" ID") {
                true => command.replace(" ID", &format!(" {}", home.approval())),
                false => command.clone(),
            };
            let finished = shell(&home, &command).finish();
            said.extend([&*finished.stdout, &finished.stderr]);
            if command.ends_with("# This fails.") {
                assert_eq!(finished.code, Some(1), "{said}");
                continue;
            }
            match command.ends_with("# This is refused.") {
                true => finished.fails(4),
                false => finished.ok(),
            };
            if command.starts_with("gatepost approve") {
                waiting.take().unwrap().finish().ok();
            } else if command.starts_with("gatepost deny") {
                waiting.take().unwrap().finish().fails(4);
            }
        }
        let words = |text: &str| Vec::from_iter(text.split_whitespace()).join(" ");
        printed
            .iter()
            .flat_map(|line| line.split('…'))
            .for_each(|part| assert_has(words(&said), &words(part)));
    }
    assert!(count > 12 && waiting.is_none());
    assert_eq!(home.read("notes/drafts/second.txt"), "again");
    assert!(!fs::exists(home.path("notes/other")).unwrap());
    assert!(fs::exists(home.path("trial/made-inside.txt")).unwrap());
    assert_eq!(home.read(".cursor/mcp.json"), "{}");
}

#[test]
#[cfg_attr(not(feature = "_components"), ignore = "needs an official server")]
fn the_recipe_for_an_unattended_run_refuses_at_once_and_says_what_was_missed() {
    let home = with_server();
    ["reports", "project"].iter().for_each(|it| home.make_directory(it));
    let server = ["node", &official_server("server-filesystem"), &home.path("reports")];
    home.ok(&[&["add", "files", "--"], &server[..]].concat());
    let commands = commands_under("recipes.md", "## An unattended run");
    let [first @ .., change, run, last] = &commands[..] else { panic!("{commands:?}") };
    first.iter().for_each(|it| drop(shell(&home, it).finish().ok()));
    // Other tests run the real agents inside. A call stands for the agent's work here.
    let flags = run.split_once(" -- ").unwrap().0;
    let write = |path: &str| {
        let call = format!("gatepost call files/write_file content=x path={}", home.path(path));
        shell(&home, &format!("{change} && {flags} -- {call}")).finish()
    };
    let written = write("reports/a");
    assert_eq!((written.code, &*home.read("reports/a")), (Some(0), "x"));
    assert_has(&written.stderr, "1 call: 1 ran");
    write("elsewhere/a").fails(4);
    assert_has(shell(&home, last).finish().ok(), "gatepost allow");
}

#[test]
fn every_link_in_the_manual_leads_to_a_file_and_a_heading() {
    let pages = fs::read_dir(source_file("docs")).unwrap().map(|entry| entry.unwrap().path());
    let pages = pages.filter(|path| path.extension().is_some_and(|it| it == "md"));
    let anchor = |heading: &str| {
        let kept = heading
            .trim_start_matches(['#', ' '])
            .chars()
            .filter(|c| c.is_alphanumeric() || " -_".contains(*c));
        String::from_iter(kept).to_lowercase().replace(' ', "-")
    };
    let mut broken = Vec::new();
    for path in pages.chain([Path::new(&source_file("README.md")).to_owned()]) {
        let text = fs::read_to_string(&path).unwrap();
        for link in text
            .split("](")
            .skip(1)
            .filter_map(|rest| rest.split(')').next())
            .filter(|it| !it.contains("://"))
        {
            let (file, part) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { path.clone() } else { path.with_file_name(file) };
            let has_part = || {
                fs::read_to_string(&target)
                    .unwrap()
                    .lines()
                    .any(|it| it.starts_with('#') && anchor(it) == part)
            };
            if !(target.exists() && (part.is_empty() || has_part())) {
                broken.push(format!("{}: {link}", path.display()));
            }
        }
    }
    assert_eq!(broken, [""; 0]);
}

#[test]
fn gatepost_by_itself_names_the_next_step_and_at_first_starts_nothing() {
    let home = Home::new();
    assert_has(home.ok(&[]), "Next: gatepost setup");
    assert!(!fs::exists(home.path("gatepost")).unwrap());
    home.ok(&["connect", "cursor", "--yes"]);
    assert_has(home.ok(&[]), "Next: gatepost add");
    Fixture::add(&home, "kit", &[], &[]);
    assert_has(home.ok(&[]), "Nothing waits");
    home.fails(&["add", "gone", "--", "no-such-program"], 1);
    assert_has(home.ok(&[]), "gone does not work");
    home.ok(&["add", "crm", "http://127.0.0.1:9/api", "--api"]);
    assert_has(home.ok(&[]), "Next: gatepost login crm");
    let _call = home.start(&["call", "kit/echo"]);
    home.approval();
    assert_has(home.ok(&[]), "1 call waits for your answer.\n\nNext: gatepost watch");
}

#[test]
fn the_help_is_grouped_and_each_command_shows_an_example() {
    let home = Home::new();
    let help = home.ok(&["--help"]);
    assert_has(&help, "Answer calls:\n  watch ");
    assert_has(&help, "gatepost approve k3f9x2a --similar");
    assert_lacks(home.ok(&["-h"]), "gatepost approve");
    for command in ["add", "export", "secret", "token"] {
        assert_has(home.ok(&[command, "--help"]), &format!(":\n  gatepost {command}"));
    }
}

#[test]
#[cfg_attr(not(feature = "_components"), ignore = "needs Bash")]
fn bash_completes_commands_labels_tools_and_ids_and_starts_nothing() {
    let home = Home::new();
    let complete = |line: &str| {
        let words = Vec::from_iter(line.split(' ').map(|word| format!("'{word}'")));
        let (all, last) = (words.join(" "), words.len());
        let script = format!(
            "source <(gatepost completions bash); COMP_WORDS=(gatepost {all}); COMP_CWORD={last}; _gatepost gatepost {}; echo \"${{COMPREPLY[*]}}\"",
            words[last - 1]
        );
        shell(&home, &script).finish().ok()
    };
    assert_eq!(complete("connect cla"), "claude-code claude-desktop");
    assert_eq!(complete("remove k"), "");
    assert!(!fs::exists(home.path("gatepost")).unwrap());

    Fixture::add(&home, "kit", &[], &[]);
    home.ok(&["block", "kit/exit"]);
    let (_call, rule) =
        (home.start(&["call", "kit/echo"]), string(&home.json("rules")["rules"][0]["id"]));
    let id = home.approval();
    assert_eq!(complete("allow kit/who"), "kit/whoami");
    home.ok(&["add", "erp", "http://127.0.0.1:9/erp", "--api"]);
    assert_eq!(
        ["call erp/erp_r", "fetch e", "block e"].map(complete),
        ["erp/erp_read", "erp/", "erp/"]
    );
    assert_eq!(complete("call kit/echo --profile d"), "default");
    assert_eq!(complete(&format!("approve {}", &id[..1])), id);
    assert_eq!(complete(&format!("rules revoke {}", &rule[..1])), rule);
    home.ok(&["daemon", "stop"]);
    assert_eq!(complete("remove k"), "kit");
    assert_has(home.run(&["daemon", "stop"]).stderr, "not running");
}
