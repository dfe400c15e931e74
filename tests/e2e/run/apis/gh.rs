//! Debian's gh against a mock of GitHub's API.

use super::*;

pub const GH: &str = "GH_HOST=forge.test gh";

#[test]
fn a_get_and_a_query_are_reads() {
    let (home, _https, _forge) = with_forge();
    let script = format!(
        "{GH} api user --jq .login
         {GH} api graphql -f query='query {{ viewer {{ login }} }}' --jq .data.viewer.login
         {GH} repo view --json name --jq .name"
    );
    assert_eq!(unasked(&home, &script), "ada\nada\nsite");
}

#[test]
fn a_mutation_asks_by_its_name_and_gh_shows_why_it_was_refused() {
    let (home, https, _forge) = with_forge();
    let create = format!("{GH} issue create --title 'The gate creaks' --body 'Oil it.'");
    let mut running = start_inside(&home, &[], &create);
    let asked = question(&home, &mut running);
    assert_eq!(rule_name(&asked), "forge-api/MUTATION:createIssue");
    assert_has(home.ok(&["pending"]), "The gate creaks");
    home.ok(&["deny", &string(&asked["id"]), "--reason", "there is one already"]);
    assert_has(failure(running.finish()), "there is one already");
    assert_eq!(https.mutations(), [Value::Null; 0]);

    home.ok(&["allow", "forge-api/MUTATION:createIssue"]);
    assert_eq!(unasked(&home, &create), "https://forge.test/acme/site/issues/1");
    let other = format!("{GH} pr create --head fix --base main --title Oil --body Done.");
    assert_has(failure(inside(&home, &NIGHT, &other)), "createPullRequest");
    assert_eq!(https.mutations().len(), 1);
    assert_eq!(https.mutations()[0]["title"], "The gate creaks");
}
