//! How long an agent waits for a server, in each agent's keys and units.

use gatepost_proto::Period;
use serde_json::Value;

use crate::agents::{FileDefaults, Host, seconds};

/// When the agent gives up on a call, if its settings say or it is soon.
pub fn host_timeout(host: Host, entry: &Value, defaults: &FileDefaults) -> Option<Period> {
    let short = host.facts().short_timeout.map(|seconds| f64::from(seconds) * 1e3);
    period(host.call_timeout(entry).or(defaults.call_timeout).or(short)?)
}

/// How long the agent lets the server take to start, if its settings say.
pub fn startup_timeout(
    host: Option<Host>,
    entry: &Value,
    defaults: &FileDefaults,
) -> Option<Period> {
    let own = seconds(&entry["startup_timeout_sec"]).or(entry["startup_timeout_ms"].as_f64());
    // One number may be for calls as well, so a short one says nothing about the start.
    let general = host.and_then(|host| host.start_timeout(entry).or(defaults.start_timeout));
    period(own.or(general.filter(|&timeout| timeout > 30e3))?)
}

fn period(milliseconds: f64) -> Option<Period> {
    format!("{milliseconds:.0}ms").parse().ok()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::documents::Document;

    #[test]
    fn ten_seconds_are_read_in_each_agents_own_way() {
        let cases = [
            ("codex", json!({ "tool_timeout_sec": 10.0 }), json!({})),
            ("gemini", json!({ "timeout": 10_000 }), json!({})),
            ("roo", json!({ "timeout": 10 }), json!({})),
            ("kiro", json!({ "timeout": 10_000 }), json!({})),
            ("zed", json!({}), json!({ "context_server_timeout": 10 })),
            (
                "opencode",
                json!({ "timeout": { "startup": 1 } }),
                json!({ "mcp": { "timeout": { "execution": 10_000 } } }),
            ),
            ("opencode", json!({}), json!({ "experimental": { "mcp_timeout": 10_000 } })),
        ];
        let timeout = |agent: &str, entry: Value, file: Value| {
            let host = Host::named(agent);
            let document =
                Document::parse("any.json".as_ref(), Some(file.to_string().into())).unwrap();
            host_timeout(host, &entry, &host.file_defaults(&document))
        };
        for (agent, entry, file) in cases {
            assert_eq!(timeout(agent, entry, file), Some(Period::seconds(10)), "{agent}");
        }
        assert_eq!(timeout("gemini", json!({ "timeout": -1 }), json!({})), None);
    }
}
