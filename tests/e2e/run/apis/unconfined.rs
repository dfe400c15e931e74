//! The main cases under `run --no-sandbox`, where only the proxy variables lead to Gatepost.

use super::{clients::proxy_clients, gh::GH, *};

const UNCONFINED: [&str; 3] = ["--no-sandbox", "--profile", "night"];

#[test]
fn curl_wget_python_and_node_are_signed_in() {
    let (home, _https) = with_shop();
    for client in proxy_clients() {
        let script = format!("{client} https://api.test/v1/me");
        assert_eq!(inside(&home, &UNCONFINED, &script).ok(), "signed in", "{client}");
    }
}

#[test]
fn git_and_gh_read_freely_and_write_by_the_profiles_rules() {
    let (home, https, forge) = with_forge();
    let rule = ["allow", "forge/PUSH:/acme/site", "--where", "ref is refs/heads/fix"];
    home.ok(&[&rule[..], &NIGHT].concat());
    let script = format!(
        "git clone -q git@forge.test:acme/site.git && cd site && git commit -q --allow-empty -m Work && \
         git push -q origin main:fix && {GH} api user --jq .login"
    );
    assert_eq!(inside(&home, &UNCONFINED, &script).ok(), "ada");

    let push = inside(&home, &UNCONFINED, "git -C site push origin main");
    assert_has(failure(push), "forge/PUSH:/acme/site");
    let issue = inside(&home, &UNCONFINED, &format!("{GH} issue create --title A --body B"));
    assert_has(failure(issue), "createIssue");
    assert_eq!(forge.branches(&home), ["fix: Work", "main: First"]);
    assert_eq!(https.mutations(), [Value::Null; 0]);
}
