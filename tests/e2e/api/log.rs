//! The daemon's own log of a call.

use crate::harness::*;

#[test]
fn a_request_has_a_span_with_its_profile_label_and_method_and_nothing_that_it_sent() {
    let home = Home::new().with("GATEPOST_LOG", "gatepost_daemon=debug");
    let mock = Mock::start();
    home.ok(&["add", "crm", &mock.url("/fixed"), "--api", "--bearer", "private-key"]);
    home.ok(&["block", "crm/GET:*"]);
    home.fails(&["fetch", &mock.url("/fixed/private-path?private-query")], 4);

    let log = home.ok(&["logs"]);
    assert_has(&log, r#"call{profile=default label=crm what="GET"}"#);
    assert_has(&log, "decision=blocked");
    assert_lacks(&log, "private-");
}

#[test]
fn a_tool_call_has_a_span_with_its_tool_and_none_of_its_arguments() {
    let home = Home::new().with("GATEPOST_LOG", "gatepost_daemon=debug");
    home.configure(|_| "[servers.db]\ncommand = 'db'\n".to_owned());
    home.ok(&["block", "db/drop*"]);
    home.fails(&["call", "db/drop_table", "name=private-table"], 4);

    let log = home.ok(&["logs"]);
    assert_has(&log, r#"call{profile=default label=db what="drop_table"}"#);
    assert_lacks(&log, "private-");
}
