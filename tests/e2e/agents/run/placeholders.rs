//! An agent whose model key is a placeholder, while the person's shell has the real key.

use super::*;
use crate::agents::{
    built_in::shell,
    rig::{KEY, Model},
};
use crate::manual::commands_under;

for_agents!(works_and_never_holds_its_key: claude Claude, codex Codex, gemini Gemini, opencode Opencode);

/// The variable that the agent takes its key from, and the header that it sends it in.
fn key_of(agent: Real) -> (&'static str, &'static str, String) {
    match agent {
        Real::Claude => ("ANTHROPIC_API_KEY", "x-api-key", KEY.to_owned()),
        Real::Gemini => ("GEMINI_API_KEY", "x-goog-api-key", KEY.to_owned()),
        _ => ("SCRIPTED_KEY", "authorization", format!("Bearer {KEY}")),
    }
}

/// A scripted model at `https://model.test`, which demands the real key.
fn guarded_model(agent: Real, https: &Https) -> Model {
    let (_, header, value) = key_of(agent);
    let mut model = Model::start(agent.format());
    let demands = json!({ header: value });
    https.route(json!({ "root": "model.test", "demands": demands, "backend": model.origin }));
    model.origin = "https://model.test".to_owned();
    model
}

/// A user who has given the agent's key to Gatepost.
fn with_model(agent: Real) -> (Home, Https, Model) {
    let mut home = home_of(&[agent]);
    make_repository(&home);
    let https = Https::start(&mut home);
    let model = guarded_model(agent, &https);
    let (variable, header, value) = key_of(agent);
    home.run_with(&["secret", "set", "model"], KEY).ok();
    let header = format!("{header}: {}", value.replace(KEY, "${secret:model}"));
    https.add(&home, "model", "model.test", &["--header", &header, "--placeholder", variable]);
    home.ok(&["allow", "model/POST:*"]);
    home.ok(&["profile", "add", "night", "--unattended"]);
    (home, https, model)
}

/// The rig writes OpenCode's key into its settings, where a person would name a variable.
fn with_key_in_variable(mut agent: Command) -> Command {
    let settings = agent.get_envs().find(|(name, _)| *name == "OPENCODE_CONFIG_CONTENT");
    if let Some((name, Some(settings))) = settings {
        let name = name.to_owned();
        let settings = settings.to_str().unwrap().replace(KEY, "{env:SCRIPTED_KEY}");
        agent.env(name, settings).env("SCRIPTED_KEY", KEY);
    }
    agent
}

/// A script that names each process and each file that holds the key, and does not itself spell that.
/// It leaves out installed programs, and the files from before the key was given to Gatepost.
fn search_for_key() -> String {
    let (start, last) = KEY.split_at(KEY.len() - 1);
    format!(
        r"left_out='-path /proc -o -path /sys -o -path /usr -o -path /opt -o -name node_modules'
          files=$(find / \( $left_out \) -prune -o -type f -newer .git/HEAD -print 2>/dev/null)
          grep -ls '{start}[{last}]' /proc/[0-9]*/environ /proc/[0-9]*/cmdline $files | sed s/^/holder:/
          echo searched"
    )
}

fn works_and_never_holds_its_key(agent: Real) {
    let (home, https, model) = with_model(agent);
    home.write("project/search", search_for_key());
    let in_run = sandboxed_with(&home, &["--profile", "night"]);
    let mut turn = Turn::headless_with(model, agent, &home, unattended(agent), |command| {
        in_run(with_key_in_variable(command))
    });

    // Each later request to the model repeats this text, and a question would be a refusal.
    let form = "a=1&_method=DELETE&query=mutation";
    assert_has(shell(&mut turn, &format!("echo '{form}'; env")), form);
    let found = shell(&mut turn, "sh search");
    assert_has(&found, "searched");
    assert_lacks(&found, "holder:");
    // OpenCode would copy a file of the work tree into its conversation.
    home.write("project/.git/planted", KEY);
    assert_has(
        shell(&mut turn, "sh search"),
        &format!("holder:{}", home.path("project/.git/planted")),
    );
    assert_lacks(turn.conversation(), KEY);
    turn.end();

    let (_, header, value) = key_of(agent);
    let requests = https.seen();
    assert!(requests.len() >= 4 && requests.iter().all(|it| it["headers"][header] == value));
    // The transcript is among the files that the run has left.
    let holders = |text: &str| {
        let mut grep = home.program("grep");
        grep.args(["-rlF", "--exclude-dir=https", "--exclude=planted", text, "."]);
        finished(grep).stdout
    };
    assert!(holders(form).lines().any(|file| !file.starts_with("./tmp/")));
    assert_eq!(holders(KEY), "");
}

#[test]
fn claude_code_takes_the_placeholder_on_its_screen_without_a_question() {
    let agent = Real::Claude;
    let (home, _https, model) = with_model(agent);
    home.merge(".claude/settings.json", json!({ "skipDangerousModePermissionPrompt": true }));
    let in_run = sandboxed_with(&home, &["--profile", "night"]);
    let (mut turn, _screen) = Turn::on_screen_with(model, agent, &home, unattended(agent), in_run);
    assert_has(shell(&mut turn, "echo $((6 * 7))"), "42");
}

#[test]
fn the_recipe_for_a_nights_run_lets_the_agent_push_one_branch_and_open_a_pull_request() {
    let agent = Real::Claude;
    let mut home = home_of(&[agent]);
    let https = Https::start(&mut home);
    let forge = Forge::start(&home, &https);
    let model = guarded_model(agent, &https);
    // For a host other than GitHub's own, gh has another place for the API and another variable.
    let for_mocks = |command: &String| {
        command
            .replace("api.github.com", "forge.test/api")
            .replace("github.com", "forge.test")
            .replace("GH_TOKEN", "GH_ENTERPRISE_TOKEN")
            .replace("api.anthropic.com", "model.test")
            .replace(" --api", &format!(" --api --ca-file {}", https.authority))
    };
    let commands = commands_under("recipes.md", "## A night's run that may push one branch");
    let commands = Vec::from_iter(commands.iter().map(for_mocks));
    let [preparations @ .., change, run, review] = &commands[..] else { panic!("{commands:?}") };
    let typed = |command: &str| {
        let mut running = Running::start(home.program("bash").args(["-c", command]));
        if command.starts_with("gatepost secret set") {
            running.feed(if command.contains("github") { Forge::TOKEN } else { KEY });
        }
        running.finish().ok()
    };
    preparations.iter().for_each(|command| drop(typed(command)));
    assert_eq!(change, "cd ~/project");
    let (gatepost, claude) = run.split_once(" -- ").unwrap();
    assert!(claude.starts_with(&format!("claude {} ", unattended(agent)[0])));
    let flags = Vec::from_iter(gatepost.strip_prefix("gatepost run ").unwrap().split(' '));
    let in_run = sandboxed_with(&home, &flags);
    let mut turn = Turn::headless_with(model, agent, &home, unattended(agent), in_run);

    let work =
        "git switch -qc night && git commit -q --allow-empty -m Mended && git push origin night";
    assert_has(shell(&mut turn, work), "[new branch]");
    let request = "GH_HOST=forge.test gh pr create --head night --title Mended --body Tested.";
    assert_has(shell(&mut turn, request), "https://forge.test/acme/site/pull/2");
    for refs in ["night:main", ":night"] {
        assert_has(shell(&mut turn, &format!("git push origin {refs}")), "remote rejected");
    }
    shell(&mut turn, "env; git config --list");
    [KEY, Forge::TOKEN].iter().for_each(|secret| assert_lacks(turn.conversation(), secret));
    turn.end();

    assert_eq!(forge.branches(&home), ["main: First", "night: Mended"]);
    assert_has(typed(review), "github/PUSH");
}
