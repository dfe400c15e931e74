//! The readers of git's and of GraphQL's requests.

use std::sync::LazyLock;

use gatepost_proto::{Class, Name};
use http::{HeaderValue, Method, header::CONTENT_TYPE};

use crate::domain::{Caller, Config, Outbound, json};

static CONFIG: LazyLock<Config> =
    LazyLock::new(|| Config::parse("[apis.a]\nurl = 'https://a.test'\nbearer = 'key'").unwrap());

/// The input is a body, in which `~` stands for a zero byte.
pub fn requests(input: &[u8]) {
    let body = Vec::from_iter(input.iter().map(|&byte| if byte == b'~' { 0 } else { byte }));
    let (api, text) = (&CONFIG.labels[0], String::from_utf8_lossy(&body));
    for (path, kind) in [
        ("graphql", "application/graphql"),
        ("graphql", "application/json"),
        ("r.git/git-upload-pack", "application/x-git-upload-pack-request"),
        ("r.git/git-receive-pack", "application/x-git-receive-pack-request"),
    ] {
        let url = format!("https://a.test/{path}").parse().unwrap();
        let headers = [(CONTENT_TYPE, HeaderValue::from_static(kind))].into_iter().collect();
        let request = Outbound::new(Method::POST, url, headers, body.clone().into());
        let caller = Caller::of_profile(&Name::default_profile());
        let call = request.as_call(caller.into(), api, api.root().unwrap());

        let shown = call.params.arguments();
        assert!(shown.read::<serde::de::IgnoredAny>().is_some(), "{shown:?} is no JSON");
        assert!(!matches!(
            json::check_unambiguous(shown.get()),
            Err(json::Ambiguity::DuplicateKey(_))
        ));
        if call.class == Class::Read && kind == "application/graphql" {
            assert!(!text.trim_start().starts_with("mutation"), "{text} is a read");
        }
        if call.class == Class::Read && path.ends_with("receive-pack") {
            assert_eq!(text, "0000");
        }
        let report = request.refusal_report("no");
        assert!(report.is_none() || call.push().is_some());
        for name in call.push().iter().flat_map(|push| push.refs()) {
            assert!(text.contains(&format!(" {name}")) && shown.get().contains("refs/"));
        }
    }
}
