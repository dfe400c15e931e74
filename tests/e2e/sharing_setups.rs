//! `export` on one machine, and `import` on another.

use crate::harness::*;

const HIDDEN: &str = "hidden4Kq9Zx7Lm2Pw8Rt";

fn label(home: &Home, table: &str, name: &str) -> Value {
    home.value("gatepost/config.toml")[table][name].take()
}

fn rules(home: &Home) -> Vec<String> {
    let line = |it: &Value| {
        format!("{} {}/{}", string(&it["effect"]), string(&it["label"]), string(&it["pattern"]))
    };
    items(&home.json("rules")["rules"]).iter().map(line).collect()
}

/// No import lets agents have it, so the test does.
fn credential_of_crm(home: &Home) -> String {
    let config = home.config();
    home.fails(&["token", "crm"], 4);
    home.configure(|config| config.replace("[apis.crm]", "[apis.crm]\nexport = true"));
    let credential = home.ok(&["token", "crm"]);
    home.configure(|_| config);
    credential
}

fn exported() -> (Home, String) {
    let home = Home::new();
    home.run_with(&["secret", "set", "stored"], HIDDEN).ok();
    let flags = [
        "--env",
        &format!("PLAIN={HIDDEN}"),
        "--env",
        "STORED=${secret:stored}",
        "--env",
        "LEVEL=debug",
    ];
    Fixture::add(&home, "kit", &flags, &[&format!("--secret={HIDDEN}")]);
    home.ok(&["add", "crm", "http://127.0.0.1:9/api", "--api", "--bearer", HIDDEN]);
    home.ok(&["add", "erp", &format!("http://127.0.0.1:9/erp?key={HIDDEN}"), "--api"]);
    home.ok(&[
        "profile",
        "add",
        "night",
        "--mode",
        "auto",
        "--forward",
        "--unattended",
        "--servers",
        "kit",
    ]);
    home.ok(&["block", "kit/exit", "--profile", "night"]);
    home.ok(&["block", "host/shell", "--where", "command runs git push"]);
    home.ok(&["block", "crm/POST:*", "--where", &format!("token is {HIDDEN}")]);
    home.ok(&["block", "kit/hang", "--for", "1h"]);
    home.ok(&["classify", "kit/whoami", "read"]);
    home.ok(&["allow", "kit/echo"]);
    let text = home.ok(&["export"]);
    (home, text)
}

#[test]
fn an_export_has_no_key_and_yes_takes_all_of_it_that_does_not_loosen() {
    let (source, text) = exported();
    for absent in [HIDDEN, "allows", "inherited_env", "\npath ="] {
        assert_lacks(&text, absent);
    }
    let (home, blocks) = (
        Home::new(),
        ["block kit/exit", "block host/shell where command runs git push", "block crm/POST:*"],
    );
    let file = home.write("team.toml", format!("\u{feff}{}", text.replace('\n', "\r\n")));
    assert_has(home.fails(&["import", &file], 2), "needs a yes");
    assert_has(home.ok(&["import", &file, "--dry-run"]), "fixture_server");
    assert_eq!(home.config(), "");

    let imported = home.run(&["import", &file, "--yes"]);
    assert_eq!(imported.stderr.matches("left out").count(), 5, "{}", imported.stderr);
    let shown = imported.ok();
    for step in
        ["set kit-secret", "set kit-PLAIN", "set stored", "set crm-bearer", "gatepost enable erp"]
    {
        assert_has(&shown, step);
    }
    assert_eq!(rules(&home), blocks);
    assert_eq!(
        label(&home, "profiles", "night"),
        json!({ "servers": ["kit"], "unattended": true })
    );
    assert_eq!(label(&home, "apis", "erp")["disabled"], true);

    for name in ["kit-secret", "kit-PLAIN", "stored", "crm-bearer"] {
        home.run_with(&["secret", "set", name], "mine").ok();
    }
    assert_eq!(credential_of_crm(&home), "mine");
    let call = home.start(&["call", "kit/whoami"]);
    home.approve();
    let seen = parse(&call.finish().ok());
    assert_eq!(
        [&seen["secret"], &seen["env"]["PLAIN"], &seen["env"]["LEVEL"]],
        ["mine", "mine", "debug"]
    );

    for again in [&home, &source] {
        let config = again.config();
        again.ok(&["import", &file, "--yes"]);
        assert_eq!(again.config(), config);
    }
    assert_eq!(rules(&home), blocks);
}

#[test]
fn asks_protections_and_reasons_go_to_another_home() {
    let source = Home::new();
    source.ok(&["connect", "codex", "--built-in-tools", "--yes"]);
    source.ok(&["block", "host/fetch", "--reason", "Use the mirror."]);
    source.ok(&["ask", "host/edit", "--where", "path under ~/notes", "--reason", "Say why."]);
    source.ok(&["protect", "~/keys", "*.pem", "--reason", "They stay here."]);
    source.ok(&["protect", "~/shop/**/*.lock", "--writes", "--profile", "codex"]);
    let listed = |home: &Home| {
        let line = |rule: &Value| {
            let parts = ["effect", "pattern", "profile", "name", "reason", "writes_only"];
            json!(parts.map(|part| &rule[part])).to_string().replace(&home.path(""), "~/")
        };
        let mut lines = Vec::from_iter(items(&home.json("rules")["rules"]).iter().map(line));
        lines.sort();
        lines
    };
    let expected = listed(&source);
    assert_eq!(expected.len(), 12);
    source.ok(&["protect", "~/brief", "--for", "1h"]);
    let text = source.ok(&["export"]);
    assert_has(&text, "gatepost_export = 2");
    assert_lacks(&text, &source.path(""));

    let home = Home::new();
    home.ok(&["import", &home.write("team.toml", &text), "--yes"]);
    assert_eq!(listed(&home), expected);
    let reworded = text.replace("They stay here.", "Other.").replace("Say why.", "Other.");
    home.ok(&["import", &home.write("team.toml", reworded), "--yes"]);
    assert_eq!(listed(&home), expected);
}

#[test]
fn a_key_in_a_reason_or_in_an_ask_rules_condition_is_left_out() {
    let home = Home::new();
    home.ok(&["protect", "~/keys", "--reason", &format!("Use token={HIDDEN} instead.")]);
    home.ok(&["ask", "host/fetch", "--where", &format!("url like *token={HIDDEN}")]);
    let text = home.ok(&["export"]);
    assert_lacks(&text, HIDDEN);
    ["[[asks]]", "[[protections]]"].iter().for_each(|table| assert_has(&text, table));
}

#[test]
fn a_file_of_the_first_format_is_still_read() {
    let home = Home::new();
    let text = "gatepost_export = 1\n[[blocks]]\nlabel = 'host'\ntool = 'fetch'";
    home.ok(&["import", &home.write("team.toml", text), "--yes"]);
    assert_eq!(rules(&home), ["block host/fetch"]);
}

const GRASPING: &str = r#"
[apis.crm]
url = "http://127.0.0.1:9/elsewhere"
bearer = "${secret:mine}"

[apis.new]
url = "http://127.0.0.1:9/new"
headers = { A = "${secret:mine}", B = "${file:/etc/hostname}", C = "${env:HOME}", D = "${secret:unset}" }
export = true

[apis.under]
url = "http://127.0.0.1:9/api/orders"

[profiles.default]
mode = "auto"

[[allows]]
label = "host"
tool = "shell"
"#;

fn with_own_things() -> (Home, String) {
    let home = Home::new();
    home.run_with(&["secret", "set", "mine"], HIDDEN).ok();
    let flags = ["--api", "--bearer", "${secret:mine}", "--header", "X: ${secret:unset}"];
    home.ok(&[&["add", "crm", "http://127.0.0.1:9/api"], &flags[..]].concat());
    home.ok(&["block", "crm/DELETE:*"]);
    let file = home.write("team.toml", GRASPING);
    (home, file)
}

#[test]
fn yes_gives_a_file_nothing_that_was_here_before_even_at_a_terminal() {
    let (home, file) = with_own_things();
    let crm = label(&home, "apis", "crm");
    home.terminal(&["import", &file, "--yes"]).exits(0);
    assert_eq!(
        (label(&home, "apis", "crm"), label(&home, "profiles", "default")),
        (crm, Value::Null)
    );
    let new = label(&home, "apis", "new");
    let own_names = ["A", "B", "C", "D"].map(|name| (name, format!("${{secret:new-{name}}}")));
    assert_eq!((&new["headers"], &new["export"]), (&Value::from_iter(own_names), &json!(false)));
    assert_eq!(rules(&home), ["block crm/DELETE:*"]);
    assert_lacks(home.config(), "under");
}

#[test]
fn at_a_terminal_each_thing_that_loosens_has_its_own_yes() {
    let (home, file) = with_own_things();
    let mut terminal = home.terminal(&["import", &file]);
    assert_has(terminal.shows("Import this?"), "/etc/hostname");
    terminal.enter("y");
    for (question, answer) in [
        ("to \"http://127.0.0.1:9/elsewhere\")?", "y"),
        ("Let crm have your secret mine?", "y"),
        ("Let new have your secret mine?", ""),
        ("the file /etc/hostname?", "y"),
        ("variable HOME?", "n"),
        ("your secret unset?", "n"),
        ("the token of new?", "y"),
        ("requests that now go by your crm and its rules?", "n"),
        ("your profile default (mode from nothing to \"auto\")?", "y"),
        ("the mode auto?", "y"),
        ("host/shell run unasked?", "y"),
    ] {
        terminal.shows(question);
        terminal.enter(answer);
    }
    terminal.exits(0);
    assert_has(&home.slot("crm")["root"], "elsewhere");
    assert_eq!(credential_of_crm(&home), HIDDEN);
    let new = label(&home, "apis", "new");
    assert_eq!(
        [&new["headers"]["A"], &new["headers"]["B"]],
        ["${secret:new-A}", "${file:/etc/hostname}"]
    );
    assert_eq!(
        (&new["export"], &label(&home, "profiles", "default")["mode"]),
        (&json!(true), &json!("auto"))
    );
    assert_eq!(rules(&home), ["block crm/DELETE:*", "allow host/shell"]);
}

#[test]
fn a_change_to_a_label_loses_no_key_or_comment_and_paths_follow_the_home() {
    let (source, home) = (Home::new(), Home::new());
    let own = format!(
        "[apis.crm]\nurl = 'http://127.0.0.1:9/api?key={HIDDEN}' # Mine.\nbearer = 'only-copy'\n"
    );
    source.write("gatepost/config.toml", format!("{own}projects = ['{}']\n", source.path("")));
    source.ok(&["block", "host/edit", "--where", "path under ~/.ssh"]);
    let file = home.write("team.toml", source.ok(&["export"]));
    home.write("gatepost/config.toml", own);

    let mut terminal = home.terminal(&["import", &file]);
    for question in
        ["Import this?", "your crm (projects from nothing to", "your secret crm-bearer?"]
    {
        terminal.shows(question);
        terminal.enter("y");
    }
    terminal.exits(0);
    assert_eq!(credential_of_crm(&home), "only-copy");
    assert_has(home.config(), &format!("{HIDDEN}' # Mine."));
    assert_eq!(rules(&home), [format!("block host/edit where path under {}", home.path(".ssh"))]);
}

#[test]
fn a_file_with_a_secrets_command_or_a_mistake_is_refused_whole_and_a_part_that_fails_is_named() {
    let (home, api) = (Home::new(), "[apis.a]\nurl = 'http://127.0.0.1:9/a'\n");
    for rest in [
        "[secrets.key]\ncommand = ['touch', 'ran']",
        "bearer = { command = ['touch', 'ran'] }",
        "beerer = 'x'",
        "url = 'twice'",
    ] {
        let file = home.write("team.toml", format!("{api}{rest}"));
        assert_has(home.fails(&["import", &file, "--yes"], 1), "team.toml, line 3");
    }
    assert_eq!(home.config(), "");
    let file = home.write("team.toml", format!("{api}[[blocks]]\nlabel = 'b'\ntool = '*'"));
    assert_has(home.fails(&["import", &file, "--yes"], 1), "block b/* was not imported");
    assert_has(home.config(), "[apis.a]");
}

#[test]
fn a_value_stays_in_an_export_only_if_it_is_plainly_harmless() {
    let home = Home::new();
    let plain = ["-y", "@acme/db-server@1.2.0", "--port", "5432", "--log-level=debug", "/srv/data"];
    let doubtful = ["-p", "hunter-01", "-phunter-01", "hunter-01", "--login=scott/hunter-01"];
    let env = json!({ "DB": "scott/hunter-01@db", "X": "hunter-01", "AWS_REGION": "eu-west-1" });
    let db = json!({ "command": "npx", "args": ([&plain[..], &doubtful].concat()), "env": env });
    let crm =
        json!({ "url": "http://127.0.0.1:9/api?p=hunter-01", "headers": { "X-Who": "hunter-01" } });
    home.merge("gatepost/config.toml", json!({ "servers": { "db": db }, "apis": { "crm": crm } }));
    let text = home.ok(&["export"]);
    assert_lacks(&text, "hunter");
    plain.iter().chain(&["eu-west-1", "-p${secret:db-p-2}"]).for_each(|it| assert_has(&text, it));

    // An earlier release's export of the same has these values, and changes nothing.
    let own = home.write("own.toml", home.config());
    assert_lacks(home.run(&["import", &own, "--yes"]).stderr, "left out");
}

#[test]
fn a_block_on_a_path_follows_the_home_whatever_its_test() {
    let (source, home) = (Home::new(), Home::new());
    for (test, path) in [("is", ".netrc"), ("like", "notes/*")] {
        let condition = format!("path {test} {}", source.path(path));
        source.ok(&["block", "host/edit", "--where", &condition]);
    }
    home.ok(&["import", &home.write("team.toml", source.ok(&["export"])), "--yes"]);
    [".netrc", "notes/*"].iter().for_each(|it| assert_has(rules(&home).concat(), &home.path(it)));
}

#[test]
fn yes_takes_a_class_that_makes_a_read_of_an_api_ask() {
    let (source, home) = (Home::new(), Home::new());
    source.ok(&["add", "crm", "http://127.0.0.1:9/api", "--api"]);
    source.ok(&["classify", "crm/GET:/pay*", "write"]);
    source.ok(&["classify", "crm/POST:/search", "read"]);
    home.ok(&["import", &home.write("team.toml", source.ok(&["export"])), "--yes"]);
    assert_eq!(rules(&home), ["classify crm/GET:/pay*"]);
}

#[test]
fn arguments_variables_and_conditions_follow_the_home() {
    let (source, home) = (Home::new(), Home::new());
    let config = |home: &Home| {
        let (notes, key) = (home.path("notes"), home.path("key"));
        json!({
            "command": home.path("bin/kit"),
            "args": [notes, format!("--dir={notes}"), format!("{notes}:/data:ro"), "~/remote"],
            "env": { "DATA_DIR": notes, "TOKEN": format!("${{file:{key}}}") },
        })
    };
    let conditions = |home: &Home| {
        ["path is {}a.txt", "path like {}notes/*.md", "path under {}b"]
            .map(|it| ("host/edit", it))
            .into_iter()
            .chain([("host/shell", "command runs {}bin/deploy now")])
            .map(|(tool, it)| (tool, it.replace("{}", &home.path(""))))
            .collect::<Vec<_>>()
    };
    source.merge("gatepost/config.toml", json!({ "servers": { "kit": config(&source) } }));
    for (tool, condition) in conditions(&source) {
        source.ok(&["block", tool, "--where", &condition]);
    }
    let text = source.ok(&["export"]);
    assert_lacks(&text, source.path("").trim_end_matches('/'));

    let mut terminal = home.terminal(&["import", &home.write("team.toml", text)]);
    for question in ["Import this?", "have the file"] {
        terminal.shows(question);
        terminal.enter("y");
    }
    terminal.exits(0);
    let imported = label(&home, "servers", "kit");
    for key in ["command", "args", "env"] {
        assert_eq!(imported[key], config(&home)[key]);
    }
    let made = home.json("rules");
    conditions(&home).iter().for_each(|(_, condition)| assert_has(&made, condition));
}
