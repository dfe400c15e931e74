//! What a browser is started with, which every user of the machine can read.

use std::{fs, os::unix::fs::PermissionsExt};

use super::*;

/// The desktop's browser only notes what it was started with.
pub(super) fn with_browser() -> Home {
    let home = Home::new().without("BROWSER").with("DISPLAY", ":99");
    let script = format!("#!/bin/sh\necho \"$1\" >{}\n", home.path("opened"));
    for (name, script) in [("x-www-browser", &*script), ("xdg-settings", "#!/bin/sh\nexit 1\n")] {
        home.write_program(&format!("bin/{name}"), script);
    }
    let path = format!("{}:{}", home.path("bin"), home.env["PATH"]);
    home.with("PATH", &path)
}

/// The private file that the browser was given.
#[track_caller]
pub(super) fn opened(home: &Home) -> String {
    let read = || fs::read_to_string(home.path("opened")).ok().filter(|it| it.ends_with('\n'));
    let given = wait_for("the browser", read);
    fs::remove_file(home.path("opened")).unwrap();
    let path = given.trim().strip_prefix("file://").unwrap_or_else(|| panic!("it got {given}"));
    assert_eq!(fs::metadata(path).unwrap().permissions().mode() & 0o077, 0);
    path.to_owned()
}

#[test]
#[cfg_attr(not(feature = "_components"), ignore = "needs Chromium")]
fn the_browser_gets_a_private_file_that_leads_to_the_page() {
    let home = with_browser();
    Fixture::add(&home, "kit", &[], &[]);
    let _call = home.start(&["call", "kit/echo"]);
    let link = home.ok(&["ui"]);
    let file = opened(&home);
    assert_lacks(&file, link.split_once('#').unwrap().1);
    Chromium::at(&home, &format!("file://{file}")).sees("body", "kit/echo");
}

#[test]
fn a_sign_in_goes_by_a_file_too_and_a_snap_gets_one_that_it_can_read() {
    let (_mock, home) = Mock::added(with_browser(), &[]);
    home.make_directory("snap/firefox");
    let (_login, consent) = home.begin_login(&["crm"]);
    let file = opened(&home);
    assert!(file.starts_with(&home.path("gatepost-links/")), "{file}");
    assert_has(fs::read_to_string(file).unwrap(), &string(&consent["url"]).replace('&', "&amp;"));
}
