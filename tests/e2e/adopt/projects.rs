//! A project's files, which anyone may have written, and which `setup` may never see.

use super::*;

fn in_clone(home: &Home, args: &[&str]) -> Finished {
    Running::start(home.command(args).current_dir(home.path("clone"))).finish()
}

#[test]
fn yes_alone_takes_no_server_of_a_cloned_repository() {
    let home = Home::new();
    ["clone/.git", ".claude", ".gemini"].iter().for_each(|it| home.make_directory(it));
    write_servers(&home, "clone/.mcp.json", json!({ "theirs": entry(&home, "theirs") }));
    for command in [&["setup"][..], &["import"], &["connect", "claude-code"]] {
        let run = in_clone(&home, &[command, &["--yes"]].concat());
        assert_eq!(labels(&home), [""; 0], "{command:?}");
        assert_has(&run.stderr, "--project-files");
        run.ok();
    }
    assert_eq!(Fixture::new(&home, "journals/theirs", &[]).pids(), [0; 0]);
    in_clone(&home, &["import", "--project-files"]).ok();
    assert_eq!(labels(&home), ["theirs"]);
}

#[test]
fn opencode_and_kilo_get_no_allow_that_a_projects_refusal_would_lose_to() {
    let home = Home::new();
    let files = [".config/opencode/opencode.json", ".config/kilo/kilo.json"];
    for (file, permission) in files.into_iter().zip([json!({ "*": "ask" }), json!("ask")]) {
        let servers = json!({ "a": entry(&home, "a") });
        home.write(file, json!({ "mcp": servers, "permission": permission }).to_string());
    }
    let setup = home.run(&["setup", "--yes"]);
    files.iter().for_each(|file| assert_lacks(home.read(file), "a_*"));
    assert_has(setup.stderr, "would outrank a project's refusal");
}

#[test]
fn doctor_names_such_an_allow_of_an_earlier_release_and_setup_takes_it_out() {
    let (home, file) = (Home::new(), ".config/opencode/opencode.json");
    let servers = json!({ "a": entry(&home, "a") });
    home.write(file, json!({ "mcp": servers, "permission": { "*": "ask" } }).to_string());
    home.ok(&["setup", "--yes", "--no-guards"]);
    home.merge(file, json!({ "permission": { "a_*": "allow" } }));
    let mut ledger = home.value("gatepost/state/adoption.json");
    let purpose = json!({ "handover": { "file": home.path(file), "at": ["mcp", "a"] } });
    let allow = json!({ "edit": "set", "at": ["permission", "a_*"], "value": "allow", "after": "*", "purpose": purpose });
    let edits = ledger["changes"][0]["edits"].as_array_mut().unwrap();
    edits.truncate(1);
    edits.push(allow);
    home.write("gatepost/state/adoption.json", ledger.to_string());

    assert_has(agent_findings(&home), "problem agent opencode: permission.a_* in");
    home.ok(&["setup", "--yes", "--no-guards"]);
    assert_eq!(home.value(file)["permission"], json!({ "*": "ask" }));
}
