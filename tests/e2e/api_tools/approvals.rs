use super::*;

fn with_book() -> (Mock, Home) {
    let (mock, home) = with_api();
    mock.always("/api/Books(1)", Act::text(204, ""));
    (mock, home)
}

fn edit() -> Value {
    json!({ "method": "PATCH", "path": "Books(1)", "body": { "stock": 4 } })
}

#[test]
fn a_write_asks_once_under_the_name_of_a_fetch_and_has_one_audit_entry() {
    let (mock, home) = with_book();
    let mut agent = Agent::legacy(&home);
    let params =
        json!({ "name": "erp_write", "arguments": edit(), "_meta": { "progressToken": 1 } });
    let call = agent.send("tools/call", params);
    assert_has(agent.next("notifications/progress"), "Waiting for your approval");
    let approval = home.approvals(1).remove(0);
    assert_eq!(
        (&approval["server"], &approval["tool"]),
        (&json!("erp"), &json!("PATCH:/api/Books(1)"))
    );
    assert!(mock.seen("/api/Books(1)").is_empty());
    home.approve();
    assert_has(text_of(&agent.response(call)), "204");
    let [entry] = &home.audit(&["--kind", "call"])[..] else { panic!("there is not one entry") };
    assert_eq!((&entry["decision"], &entry["client"]), (&json!("approved"), &json!("test agent")));
}

#[test]
fn a_repeated_write_joins_its_approval_and_one_yes_sends_it_once() {
    let (mock, home) = with_book();
    home.ok(&["profile", "set", "default", "--approval-wait", "100ms"]);
    let mut agent = Agent::legacy(&home);
    for _ in 0..2 {
        assert_has(error_of(&agent.call("erp_write", edit())), "repeat the call");
    }
    home.approve();
    assert!(mock.seen("/api/Books(1)").is_empty());
    assert_has(text_of(&agent.call("erp_write", edit())), "204");
    assert_has(error_of(&agent.call("erp_write", edit())), "repeat the call");
    assert_eq!(mock.seen("/api/Books(1)").len(), 1);
}

#[test]
fn a_cancelled_write_withdraws_its_question() {
    let (mock, home) = with_book();
    let mut agent = Agent::legacy(&home);
    let call = agent.begin("erp_write", edit());
    home.approval();
    agent.cancel(call);
    home.approvals(0);
    assert!(mock.seen("/api/Books(1)").is_empty());
}

#[test]
fn the_question_is_forwarded_to_the_host_in_both_eras() {
    for era in Era::BOTH {
        let (mock, home) = with_book();
        home.ok(&["profile", "set", "default", "--forward"]);
        let mut agent = Agent::of(&home, era);
        let (question, call) = accept_question(&mut agent, "erp_write", edit());
        assert_has(&question["message"], "erp/PATCH:/api/Books(1)");
        assert_has(text_of(&agent.response(call)), "204");
        assert_eq!(mock.seen("/api/Books(1)").len(), 1);
    }
}
