//! Reading what an agent writes to its hook.

use std::io::{BufReader, Read};

use encoding_rs_io::DecodeReaderBytes;
use gatepost_proto::{Error, MAX_MESSAGE_BYTES, Result};
use regex_lite::Captures;
use serde::Deserialize;
use serde_json::value::RawValue;

use crate::{
    agents::{Event, Hooks},
    keys::pattern,
};

/// Nothing if the event is not the hook's to judge.
pub fn read(hooks: &dyn Hooks, input: impl Read) -> Result<Option<Event>> {
    let unreadable = |cause: serde_json::Error| {
        Error::invalid(
            format!("cannot read the agent's event: {cause}"),
            "give it on stdin as JSON of at most 64 MiB; if an agent sent this, upgrade Gatepost",
        )
    };
    // It does not wait for the end of the input, since a hook that times out lets the call run.
    let input = BufReader::new(DecodeReaderBytes::new(input).take(MAX_MESSAGE_BYTES as u64));
    let text = Box::<RawValue>::deserialize(&mut serde_json::Deserializer::from_reader(input));
    let text = with_whole_characters(text.map_err(unreadable)?.get());
    serde_json::from_str(&text).and_then(|members| hooks.event(members)).map_err(unreadable)
}

/// A model may cut an emoji in half. The agents write such a half as U+FFFD, so it is read as that.
fn with_whole_characters(json: &str) -> String {
    if !json.contains(r"\ud") && !json.contains(r"\uD") {
        return json.to_owned();
    }
    let escapes = pattern(r"(?i)\\\\|\\ud[89ab]..\\ud[c-f]..|(\\ud[89a-f]..)");
    let mend = |escape: &Captures| escape.get(1).map_or(&escape[0], |_| r"\ufffd").to_owned();
    escapes.replace_all(json, mend).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::agents::Host;

    #[test]
    fn half_an_emoji_is_read_and_a_whole_one_or_an_escaped_backslash_stays() {
        let json = r#"{"hook_event_name":"PreToolUse","session_id":"","cwd":"/","tool_input":"\ud83d \ude00\ud83d\ude00\\ud83d"}"#;
        let event = read(Host::named("codex").hooks().unwrap(), json.as_bytes()).unwrap().unwrap();
        assert_eq!(event.input, "\u{fffd} \u{fffd}\u{1f600}\\ud83d");
    }
}
