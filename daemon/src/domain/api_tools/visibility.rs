//! What a caller is shown of an API. Rules name requests, so a tool is judged by those that it makes.

use gatepost_proto::Class;

use crate::domain::{
    call::{Caller, Subject},
    config::Definition,
    mcp::ApiTool,
    policy::{Policy, Ruling},
};

/// Only a rule about every path covers this one, which no service has.
const ANY_PATH: &str = "/\u{fffd}";

/// The tool's class, or nothing if every request that it could make would be refused.
pub fn class_if_shown(
    policy: &Policy,
    caller: &Caller,
    api: &Definition,
    tool: ApiTool,
) -> Option<Class> {
    let (methods, paths): (&[&str], &[&str]) = match tool {
        ApiTool::Describe => (&["GET"], &["/$metadata"]),
        ApiTool::Read => (&["GET"], &[ANY_PATH, "/"]),
        ApiTool::Write => (&["POST", "PATCH", "PUT", "DELETE"], &[ANY_PATH, "/"]),
    };
    let mut requests = methods.iter().flat_map(|method| paths.iter().map(move |it| (method, it)));
    requests.find_map(|(method, path)| class_unless_refused(policy, caller, api, method, path))
}

/// Whether the caller is refused the request with a name such as `GET:/Books`.
pub fn is_refused(policy: &Policy, caller: &Caller, api: &Definition, name: &str) -> bool {
    let (method, path) = name.split_once(':').unwrap_or(("GET", name));
    class_unless_refused(policy, caller, api, method, path).is_none()
}

fn class_unless_refused(
    policy: &Policy,
    caller: &Caller,
    api: &Definition,
    method: &str,
    path: &str,
) -> Option<Class> {
    let root = percent_encoding::percent_decode_str(api.root()?.url().path()).decode_utf8_lossy();
    let whole = format!("{}{path}", root.trim_end_matches('/'));
    let names = [path, &whole].map(|path| format!("{method}:{path}"));
    let class = if matches!(method, "GET" | "HEAD") { Class::Read } else { Class::Unknown };
    let subject = Subject {
        aliases: &names[..1],
        block_aliases: &names,
        ..Subject::named(&api.label, api.identity, &names[1], class)
    };
    let (class, ruling) = policy.judge(caller, &subject);
    (!matches!(ruling, Ruling::Refuse(_))).then_some(class)
}
