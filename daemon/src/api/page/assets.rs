//! The page's files, built into the program.

use axum::{Router, routing::get};
use http::header;

macro_rules! assets {
    ($kind:literal: $($name:literal),*) => {
        [$((concat!("/", $name), $kind, include_str!(concat!("../../../page/", $name)))),*]
    };
}

pub fn routes<S: Clone + Send + Sync + 'static>() -> Router<S> {
    let index = ("/", "text/html; charset=utf-8", include_str!("../../../page/index.html"));
    let scripts = assets!("text/javascript; charset=utf-8":
        "activity.js", "answers.js", "yes-dialog.js", "call.js", "chart.js", "daemon.js", "dom.js", "inbox.js", "main.js",
        "rules.js", "servers.js", "sign-ins.js", "address.js", "agents.js", "entry.js", "timeline.js", "tools.js",
        "report.js", "report-session.js", "runs.js", "stopping.js");
    let styles =
        assets!("text/css; charset=utf-8": "base.css", "inbox.css", "report.css", "views.css");
    let files = scripts.into_iter().chain(styles).chain(assets!("image/svg+xml": "icon.svg"));
    files.chain([index]).fold(Router::new(), |router, (path, kind, content)| {
        router.route(path, get(async move || ([(header::CONTENT_TYPE, kind)], content)))
    })
}
