//! Each of these scripts ends only if a part of a body arrives before the rest is sent.

use super::*;

#[test]
fn the_first_event_of_an_answer_arrives_before_the_service_sends_the_next() {
    let (home, _https) = with_shop();
    let script = "curl -sSfN https://api.test/v1/events | \
                  { read first; read gap; echo $first; curl -sSf https://api.test/v1/release; cat; }";
    assert_eq!(unasked(&home, script), "data: first\ndata: second");
}

#[test]
fn the_start_of_an_upload_arrives_before_the_program_sends_the_rest() {
    let (home, _https) = with_shop();
    home.ok(&["allow", "shop/PUT:/v1/upload"]);
    let script = "{ printf start; until test $(curl -sSf https://api.test/v1/received) = 5; do sleep 0.05; done; \
                  head -c 3000000 /dev/zero; } | curl -sSf -T - https://api.test/v1/upload";
    assert_eq!(unasked(&home, script), "3000005 bytes");
}
