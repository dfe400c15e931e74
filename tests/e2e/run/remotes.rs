//! Where git takes an SSH remote on the host of an API.

use super::*;

const OWN_RULES: &str = r#"
[url "git@forge.test:"]
    insteadOf = https://forge.test/
    pushInsteadOf = https://forge.test/
[credential]
    helper = "!f() { echo username=me; echo password=hush; }; f"
"#;

fn with_repository() -> Home {
    let home = with_project(Home::new());
    add_blocked_api(&home, "forge", "https://forge.test", &[]);
    let remotes =
        "git init -q; git remote add a git@forge.test:o/r; git remote add b https://forge.test/o/r
        git remote add c ssh://deploy@forge.test:2200/o/r; git remote add far git@other.test:o/r";
    let mut shell = home.program("sh");
    Running::start(shell.args(["-ec", remotes]).current_dir(home.path("project"))).finish().ok();
    home
}

#[test]
fn an_ssh_remote_goes_over_https_whatever_the_persons_own_rules_say() {
    let script =
        "for it in a b c far; do git remote get-url $it; git remote get-url --push $it; done
        git ls-remote --get-url ssh://git@forge.test:22/o/r";
    let (own, far) = ("https://forge.test/o/r", "git@other.test:o/r");
    for file in [".gitconfig", "project/.git/config"] {
        let home = with_repository();
        let earlier = std::fs::read_to_string(home.path(file)).unwrap_or_default();
        home.write(file, earlier + OWN_RULES);
        let before = home.read("project/.git/config");
        for kind in BOTH_KINDS {
            let expected = [own, own, own, own, own, own, far, far, own].join("\n");
            assert_eq!(inside(&home, kind, script).ok(), expected, "{file} {kind:?}");
            let asked =
                inside(&home, kind, "echo url=https://forge.test/o/r | git credential fill");
            assert_has(asked.ok(), "password=gatepost-placeholder");
        }
        assert_eq!(home.read("project/.git/config"), before);
    }
}

#[test]
fn without_a_sandbox_the_persons_own_settings_and_helper_hold_for_all_else() {
    let home = with_repository()
        .with("GIT_CONFIG_COUNT", "1")
        .with("GIT_CONFIG_KEY_0", "own.one")
        .with("GIT_CONFIG_VALUE_0", "1")
        .with("GIT_CONFIG_PARAMETERS", "'own.two=2'");
    home.write(".gitconfig", OWN_RULES);
    let script = "git config own.one; git config own.two
        echo url=https://other.test | git credential fill | grep password";
    assert_eq!(inside(&home, &["--no-sandbox"], script).ok(), "1\n2\npassword=hush");
}
