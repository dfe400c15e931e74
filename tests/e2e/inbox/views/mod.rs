//! The page's views beside the inbox.

mod activity;
mod agents;
mod bookmarks;
mod looks;
mod manual;
mod rules;
mod servers;
mod sign_ins;

use super::*;

fn at_view(home: &Home, view: &str) -> Chromium {
    let mut page = open(home);
    page.go_to(view);
    page.sees(".view h2", view);
    page
}

/// Reaches a control with Tab, and presses it.
#[track_caller]
fn by_keys(page: &mut Chromium, control: &str) {
    page.tab_to(control);
    page.press("Enter");
}
