//! The keys and sign-ins in an agent's own files, which stay outside once a placeholder stands for them.

use super::*;

for_agents!(no_key_of_its_own_is_left_inside: claude Claude, codex Codex, gemini Gemini, opencode Opencode);
for_agents!(starts_on_its_screen_with_no_sign_in: codex Codex, gemini Gemini);

/// Puts a key that starts with `hush` wherever the agent can have one. Gives its usual variable.
fn plant_keys(agent: Real, home: &Home) -> &'static str {
    match agent {
        Real::Claude => {
            let env = json!({ "ANTHROPIC_API_KEY": "hush-1", "ANTHROPIC_AUTH_TOKEN": "hush-2" });
            home.merge(
                ".claude/settings.json",
                json!({ "env": env, "apiKeyHelper": "echo hush-3" }),
            );
            let approved = json!({ "approved": ["hush-5"] });
            home.merge(
                ".claude.json",
                json!({ "primaryApiKey": "hush-4", "customApiKeyResponses": approved }),
            );
            home.merge(
                ".claude/.credentials.json",
                json!({ "claudeAiOauth": { "accessToken": "hush-6" } }),
            );
            "ANTHROPIC_API_KEY"
        }
        Real::Codex => {
            home.write(".codex/.env", "CODEX_API_KEY=hush-1\n");
            home.merge(
                ".codex/auth.json",
                json!({ "OPENAI_API_KEY": "hush-2", "tokens": { "access_token": "hush-3" } }),
            );
            "OPENAI_API_KEY"
        }
        Real::Gemini => {
            home.write(".gemini/.env", "GEMINI_API_KEY=hush-1\nGOOGLE_API_KEY=hush-2\n");
            home.merge(".gemini/oauth_creds.json", json!({ "access_token": "hush-3" }));
            home.merge(
                agent.file(),
                json!({ "security": { "auth": { "selectedType": "oauth-personal" } } }),
            );
            "GEMINI_API_KEY"
        }
        _ => {
            home.write("key", "hush-1");
            let own =
                json!({ "options": { "baseURL": "https://model.test/v1", "apiKey": "hush-2" } });
            let known = json!({ "options": { "apiKey": "{file:~/key}" } });
            home.merge(agent.file(), json!({ "provider": { "own": own, "openai": known } }));
            home.merge(
                ".local/share/opencode/auth.json",
                json!({ "openai": { "type": "api", "key": "hush-3" } }),
            );
            "OPENAI_API_KEY"
        }
    }
}

fn no_key_of_its_own_is_left_inside(agent: Real) {
    let home = Home::new();
    make_repository(&home);
    let variable = plant_keys(agent, &home);
    let home = home.with(variable, "hush-0");
    let given = json!({ "env": { variable: "hush-7" } }).to_string();
    let arguments = if agent == Real::Claude { vec!["--settings", &given] } else { Vec::new() };
    let search = format!("echo ${variable} \"$@\"; env | grep 'h[u]sh'; grep -rs 'h[u]sh' ~; true");
    let found = || finished(stand_in(agent, &home, &search, &arguments)).ok();
    // This run also leaves its copies in the agent's private directory.
    assert_has(found(), "hush-3");

    home.ok(&[
        "add",
        "model",
        "https://model.test",
        "--api",
        "--bearer",
        "a",
        "--placeholder",
        variable,
    ]);
    let found = found();
    assert!(found.starts_with("gatepost-placeholder"), "{found}");
    assert_lacks(found, "hush");
}

fn starts_on_its_screen_with_no_sign_in(agent: Real) {
    let home = home_of(&[agent]);
    make_repository(&home);
    let (variable, model) = (plant_keys(agent, &home), Mock::start());
    let root = model.url("/model");
    home.ok(&["add", "model", &root, "--api", "--bearer", "real", "--placeholder", variable]);
    home.ok(&["allow", "model/*"]);
    let mut command = agent.command(&home);
    match agent {
        Real::Codex => command.arg(format!("-copenai_base_url={root}")),
        _ => command.env("GOOGLE_GEMINI_BASE_URL", &root),
    };
    command.args(agent.interactive());
    let _screen = Terminal::start(sandboxed(&home)(command));
    let request = wait_for("its first request", || model.all_seen().pop());
    assert_eq!(request.header("authorization"), Some("Bearer real"));
}

#[test]
fn git_takes_an_ssh_remote_over_https_for_an_agent_that_hides_its_settings() {
    let home = Home::new().with("GEMINI_API_KEY", "key");
    make_repository(&home);
    home.ok(&["add", "forge", "https://forge.test", "--api", "--bearer", "a"]);
    let script = "GIT_CONFIG_NOSYSTEM=1 git ls-remote --get-url git@forge.test:o/r";
    assert_eq!(finished(stand_in(Real::Gemini, &home, script, &[])).ok(), "https://forge.test/o/r");
}
