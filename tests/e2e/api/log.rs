//! The daemon's own log of a call.

use crate::harness::*;

#[test]
fn a_call_has_a_span_with_its_profile_label_and_method_and_nothing_that_it_sent() {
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
