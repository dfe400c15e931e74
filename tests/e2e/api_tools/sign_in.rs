use super::*;

fn opens_urls(home: &Home, era: Era) -> Agent {
    Agent::start(home.command(&["mcp"]), era, json!({ "elicitation": { "url": {} } }))
}

#[test]
fn the_list_offers_a_sign_in_while_the_api_is_known_to_be_signed_out() {
    let (_mock, home) = with_api();
    let mut agent = Agent::with_flags(&home, &[]);
    let signed_out = [&TOOLS[..], &["erp_sign_in"]].concat();
    agent.tools();
    assert_has(error_of(&agent.call("erp_read", json!({ "path": "Books" }))), "gatepost login erp");
    agent.next("notifications/tools/list_changed");
    assert_eq!(agent.tools(), signed_out);
    assert_eq!(home.server("erp")["state"], "skipped");
    for tool in ["erp_sign_in", "erp_describe"] {
        assert_has(error_of(&agent.call(tool, json!({}))), "gatepost login erp");
    }

    home.login(&["erp"]);
    assert_eq!(agent.tools(), TOOLS);
    assert_eq!(home.server("erp")["state"], "attached");
    assert_has(text_of(&agent.call("erp_sign_in", json!({}))), "Signed in to erp");
    home.ok(&["logout", "erp"]);
    assert_eq!(agent.tools(), signed_out);
}

#[test]
fn a_host_that_can_open_a_url_is_given_the_sign_in_and_its_read_goes_on() {
    for era in Era::BOTH {
        let (mock, home) = with_api();
        let mut agent = opens_urls(&home, era);
        let (question, call) = accept_question(&mut agent, "erp_read", json!({ "path": "Books" }));
        Browser::default().sign_in(&string(&question["url"]));
        assert_eq!(agent.response(call)["result"]["isError"], false);
        assert!(mock.seen("/api/Books").pop().unwrap().header("authorization").is_some());
    }
}

#[test]
fn a_write_signs_in_before_it_asks_so_that_one_yes_is_enough() {
    let (mock, home) = Mock::signed_in(Home::new());
    home.ok(&["logout", "crm"]);
    let mut agent = opens_urls(&home, Era::Legacy);
    agent.tools();
    let write = json!({ "method": "POST", "path": "Books" });
    let (question, call) = accept_question(&mut agent, "crm_write", write);
    Browser::default().sign_in(&string(&question["url"]));
    home.approve();
    assert_eq!(agent.response(call)["result"]["isError"], false);
    assert_eq!(mock.seen("/api/Books").len(), 1);
}
