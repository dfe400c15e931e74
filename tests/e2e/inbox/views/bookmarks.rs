use super::*;

#[test]
fn a_bookmark_leads_back_to_its_filters_after_a_restart() {
    let home = Home::new();
    Fixture::add(&home, "kit", &[], &[]);
    let mut page = at_view(&home, "Activity");
    page.step(json!(["choose", "result", "refused"]));
    let bookmark = string(&page.read("location.href"));
    home.ok(&["daemon", "stop"]);
    page.sees("main", "Not connected");
    home.ok(&["tools"]);
    page.sees("main", "This tab is signed out");

    page.read("document.cookie = 'gatepost_address=; max-age=0'");
    page.step(json!(["tab", bookmark]));
    page.sees("main", "Open this page from your terminal");
    page.step(json!(["tab", home.ok(&["ui", "--no-browser"])]));
    page.sees("main", "Nothing matches");
    assert_eq!(page.read("location.href"), bookmark);
    assert_eq!(page.read("document.cookie"), "");
}
