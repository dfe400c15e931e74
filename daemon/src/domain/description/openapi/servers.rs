//! Where the paths of an OpenAPI document lie under a label's root.

use url::{Position, Url};

use super::tree::Node;
use crate::domain::base::Root;

const MAX_SERVERS: usize = 20;
const MAX_VARIABLES: usize = 20;
const MAX_URL_BYTES: usize = 2048;

/// An address before the paths of a document.
#[derive(Clone, PartialEq)]
pub struct Server {
    /// A relative address has none.
    host: Option<String>,
    path: String,
}

/// Turns a document's paths into paths under the root.
pub struct Base<'a> {
    root: &'a Root,
    server: Server,
    /// No server of the document leads under the root, as when a gateway stands before it.
    pub is_assumed: bool,
}

impl<'a> Base<'a> {
    /// Hosts decide only between servers, since one document serves for test and production.
    pub fn choose(document: &Node, paths: &[&str], root: &'a Root) -> Self {
        let mut servers = servers_of(document);
        if servers.is_empty() {
            let host = Some(document.get("host").text().to_owned()).filter(|it| !it.is_empty());
            let path = document.get("basePath").text();
            servers.push(Server {
                host,
                path: path[..path.floor_char_boundary(MAX_URL_BYTES)].into(),
            });
        }
        let own_host = Some(host_of(root.url()));
        servers.sort_by_key(|server| server.host != own_host);
        let reaches_root =
            |server: &&Server| paths.iter().any(|it| under(root, server, it).is_some());
        let is_named =
            |server: &&Server| server.host == own_host && !server.path.trim_matches('/').is_empty();
        match servers.iter().find(reaches_root).or(servers.iter().find(is_named)) {
            Some(server) => Self { root, server: server.clone(), is_assumed: false },
            None => Self { root, server: servers.swap_remove(0), is_assumed: true },
        }
    }

    /// A path or an operation may have servers of its own.
    pub fn path_under_root(&self, own_servers: &[Server], path: &str) -> Option<String> {
        if own_servers.is_empty() || own_servers.contains(&self.server) {
            return match self.is_assumed {
                true => Some(path.trim_start_matches('/').to_owned()),
                false => under(self.root, &self.server, path),
            };
        }
        let hosts = [None, self.server.host.clone(), Some(host_of(self.root.url()))];
        let mut here = own_servers.iter().filter(|server| hosts.contains(&server.host));
        here.find_map(|server| under(self.root, server, path))
    }
}

pub fn servers_of(holder: &Node) -> Vec<Server> {
    holder.get("servers").items().iter().take(MAX_SERVERS).filter_map(server).collect()
}

fn server(node: &Node) -> Option<Server> {
    let mut pieces =
        Some(node.get("url").text()).filter(|it| it.len() <= MAX_URL_BYTES)?.split('{');
    let mut address = pieces.next()?.to_owned();
    for piece in pieces.take(MAX_VARIABLES) {
        let (name, rest) = piece.split_once('}')?;
        let value = node.get("variables").get(name).get("default").text();
        address.extend([&value[..value.floor_char_boundary(MAX_URL_BYTES)], rest]);
    }
    let Some((_scheme, rest)) = address.split_once("//") else {
        return Some(Server { host: None, path: address.trim_start_matches('.').to_owned() });
    };
    let (host, path) = rest.split_once('/').unwrap_or((rest, ""));
    let host = Url::parse(&address).map_or_else(|_| host.to_owned(), |url| host_of(&url));
    Some(Server { host: Some(host), path: path.to_owned() })
}

fn host_of(url: &Url) -> String {
    url[Position::BeforeHost..Position::AfterPort].to_owned()
}

/// The root may fill in parameters, as `/repos/acme` does for `/repos/{owner}`.
fn under(root: &Root, server: &Server, path: &str) -> Option<String> {
    let is_segment = |it: &&str| !it.is_empty();
    let before = server.path.split('/').filter(is_segment);
    let mut segments = before.chain(path.trim_start_matches('/').split('/'));
    let mut has_equal = false;
    for wanted in root.url().path().split('/').filter(is_segment) {
        let segment = segments.next()?;
        has_equal |= segment == wanted;
        if segment != wanted && !(has_equal && segment.starts_with('{')) {
            return None;
        }
    }
    let rest = Vec::from_iter(segments);
    (!rest.contains(&"..")).then(|| rest.join("/"))
}
