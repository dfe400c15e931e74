//! The catalogs of several servers, merged into what one agent sees. The result depends on the
//! order of the config and never on which server answered first.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use gatepost_proto::{Name, ShadowedTool};
use indexmap::{IndexMap, IndexSet};
use serde_json::json;

use super::api_tool::ApiTool;
use super::catalog::{Catalog, Item};
use super::message::{Era, List};
use super::{
    search::Index,
    strict,
    task::{self, Support},
};
use crate::domain::base::{Digest, Object, Payload, json};

/// Hosts put their own prefix before a name, and models take 64 characters in all.
const MAX_ALIAS: usize = 48;
const ALIAS_DIGEST: usize = 8;

/// What one server brings to a view.
#[derive(Clone)]
pub enum Listing {
    Catalog(Arc<Catalog>, Digest),
    /// The three tools of an API with this root.
    Api(Arc<str>),
    /// A person has to sign in. A server's tools are unknown until then.
    SignIn,
}

/// What an agent asks of the lists, apart from its servers.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct ViewOptions {
    pub prefix: bool,
    /// Whether it shows apps. If not, it has none of the tools that are for them alone.
    pub apps: bool,
}

/// The agents that are served one form of a definition.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Reader {
    Legacy,
    LegacyWithTasks,
    Modern,
}

/// The names that belong to another server than the first that offers them, by their list's number.
pub(super) type Exceptions = BTreeMap<(usize, Arc<str>), Name>;

/// The lists of a session's servers under the names that its agent knows, before policy filters
/// them. It never changes, and sessions with the same servers share one.
pub struct View {
    /// What [`View::key`] gives for the listings that it was merged from.
    pub key: Digest,
    listings: Vec<(Name, Listing)>,
    options: ViewOptions,
    lists: [IndexMap<Arc<str>, Entry>; 4],
    /// The tools that lost their names to others, as `label_tool`. Only a search finds them.
    renamed: IndexMap<Arc<str>, Entry>,
    /// It is built by the first search.
    index: OnceLock<Index>,
    /// Each page that a tool names, with that tool's server.
    pages: IndexSet<(String, Name)>,
    pub shadowed: Vec<ShadowedTool>,
    /// The servers that have resources at all.
    pub resource_servers: Vec<Name>,
    pub instructions: Option<String>,
}

#[derive(Clone)]
pub struct Entry {
    pub server: Name,
    /// The server's own name for it. `None` for the stand-in tool of a signed-out server.
    pub key: Option<Arc<str>>,
    pub item: Item,
    /// Which of its tools this is, if the label is an API.
    pub api_tool: Option<ApiTool>,
    /// Whether its server is one of 2026 that may make a task of any call.
    may_be_task: bool,
    /// The definition as each kind of reader is served it.
    served: [OnceLock<Payload>; 3],
}

impl View {
    /// Equal for listings that merge to the same view.
    pub fn key(listings: &[(Name, Listing)], options: ViewOptions) -> Digest {
        let parts = listings.iter().flat_map(|(label, listing)| match listing {
            Listing::Catalog(_, fingerprint) => [label.as_bytes(), fingerprint.as_ref()],
            Listing::Api(root) => [label.as_bytes(), root.as_bytes()],
            Listing::SignIn => [label.as_bytes(), b""],
        });
        Digest::of(parts.chain([&[options.prefix, options.apps].map(u8::from)[..]]))
    }

    pub fn merge(listings: &[(Name, Listing)], options: ViewOptions) -> Self {
        Self::merge_except(listings, options, &Exceptions::new())
    }

    /// The same listings, with these names kept for their servers even if those offer nothing now.
    pub(super) fn except(&self, exceptions: &Exceptions) -> Self {
        let key = self.key_except(exceptions);
        Self { key, ..Self::merge_except(&self.listings, self.options, exceptions) }
    }

    pub(super) fn key_except(&self, exceptions: &Exceptions) -> Digest {
        let listed = json::raw(&Vec::from_iter(exceptions));
        Digest::of([self.key.as_ref(), listed.get().as_bytes()])
    }

    /// Whether the server's lists are part of it.
    pub fn has_lists_of(&self, server: &Name) -> bool {
        self.listings
            .iter()
            .any(|(it, listing)| it == server && !matches!(listing, Listing::SignIn))
    }

    /// The agent's name for what a server lists as `key`.
    pub(super) fn name_for(&self, list: List, server: &Name, key: &Arc<str>) -> Arc<str> {
        name_for(list, server, key, self.options)
    }

    fn merge_except(
        listings: &[(Name, Listing)],
        options: ViewOptions,
        exceptions: &Exceptions,
    ) -> Self {
        let mut lists: [IndexMap<Arc<str>, Entry>; 4] = Default::default();
        let mut shadowed = Vec::new();
        let mut renamed = IndexMap::new();
        let mut pages = IndexSet::new();
        let mut instructions = Vec::new();
        let mut resource_servers = Vec::new();
        for (server, listing) in listings {
            let catalog = match listing {
                Listing::Catalog(catalog, _) => catalog,
                Listing::Api(root) => {
                    for (name, entry) in api_tools(server, root) {
                        let holder = exceptions.get(&(List::Tools as usize, name.clone()));
                        match holder.filter(|holder| *holder != server).cloned() {
                            None => drop(lists[List::Tools as usize].entry(name).or_insert(entry)),
                            Some(by) => {
                                let server = server.clone();
                                let tool = name.to_string();
                                shadowed.push(ShadowedTool { server, tool, by });
                            }
                        }
                    }
                    continue;
                }
                Listing::SignIn => continue,
            };
            instructions.extend(catalog.instructions.as_deref().map(|text| (server, text)));
            resource_servers.extend(catalog.offers("resources", None).then(|| server.clone()));
            let may_be_task =
                catalog.era == Era::Modern && task::are_offered(catalog.era, &catalog.capabilities);
            for list in List::ALL {
                let is_shown =
                    |item: &Item| options.apps || list != List::Tools || item.is_for_model();
                for (key, item) in catalog.list(list).iter().filter(|(_, item)| is_shown(item)) {
                    let name = name_for(list, server, key, options);
                    let new = || Entry {
                        may_be_task,
                        ..Entry::new(server, Some(key.clone()), item.clone())
                    };
                    let winner = match exceptions.get(&(list as usize, name.clone())) {
                        Some(holder) if holder != server => holder,
                        _ => &lists[list as usize].entry(name).or_insert_with(new).server,
                    };
                    if list == List::Tools && winner == server {
                        pages.extend(
                            item.ui
                                .iter()
                                .filter_map(|ui| Some((ui.page.clone()?, server.clone()))),
                        );
                    } else if list == List::Tools {
                        renamed.entry(Arc::from(alias(server, key))).or_insert_with(new);
                        let server = server.clone();
                        let by = winner.clone();
                        shadowed.push(ShadowedTool { server, tool: key.to_string(), by });
                    }
                }
            }
        }
        for (server, _) in listings.iter().filter(|(_, listing)| matches!(listing, Listing::SignIn))
        {
            let is_api = listings
                .iter()
                .any(|(it, listing)| it == server && matches!(listing, Listing::Api(_)));
            lists[List::Tools as usize]
                .entry(View::sign_in_name(server).into())
                .or_insert_with(|| sign_in_tool(server, is_api));
        }
        let key = Self::key(listings, options);
        let instructions = join_instructions(&instructions);
        renamed.retain(|name, _| !lists[List::Tools as usize].contains_key(name));
        Self {
            key,
            listings: listings.to_vec(),
            options,
            lists,
            renamed,
            index: OnceLock::new(),
            pages,
            shadowed,
            resource_servers,
            instructions,
        }
    }

    pub fn entries(&self, list: List) -> impl Iterator<Item = (&Arc<str>, &Entry)> {
        self.lists[list as usize].iter()
    }

    pub fn get(&self, list: List, name: &str) -> Option<&Entry> {
        self.lists[list as usize].get(name)
    }

    /// Every tool under a name of its own, those that lost theirs included.
    pub fn all_tools(&self) -> impl Iterator<Item = (&Arc<str>, &Entry)> {
        self.entries(List::Tools).chain(&self.renamed)
    }

    /// The tool of [`Self::all_tools`] with this name, or else the one that is `LABEL/TOOL`.
    pub fn any_tool(&self, name: &str) -> Option<(&Arc<str>, &Entry)> {
        let by_label = || {
            let (label, own) = name.split_once('/')?;
            self.all_tools().find(|(_, it)| {
                *it.server == *label
                    && (it.key.as_deref() == Some(own)
                        || it
                            .api_tool
                            .is_some_and(|tool| ApiTool::named(&it.server, own) == Some(tool)))
            })
        };
        self.lists[List::Tools as usize]
            .get_key_value(name)
            .or_else(|| self.renamed.get_key_value(name))
            .or_else(by_label)
    }

    /// It takes a while the first time, and is then kept for as long as the view.
    pub fn index(&self) -> &Index {
        self.index.get_or_init(|| {
            Index::new(self.all_tools().map(|(name, it)| {
                (&*it.server, it.key.as_deref().unwrap_or(name), &it.item.definition)
            }))
        })
    }

    pub fn has_index(&self) -> bool {
        self.index.get().is_some()
    }

    /// The tools that match the words, best first.
    pub fn search(&self, words: &str) -> impl Iterator<Item = (&Arc<str>, &Entry)> {
        let listed = &self.lists[List::Tools as usize];
        self.index().rank(words).filter_map(|at| {
            listed.get_index(at).or_else(|| self.renamed.get_index(at - listed.len()))
        })
    }

    /// The servers whose tools name this page.
    pub fn page_servers<'a>(&'a self, uri: &'a str) -> impl Iterator<Item = &'a Name> {
        self.pages.iter().filter(move |(page, _)| page == uri).map(|(_, server)| server)
    }

    /// The tools that an app may mean by this name, which is its server's own.
    pub fn app_tools<'a>(&'a self, own_name: &'a str) -> impl Iterator<Item = &'a Entry> {
        let has_page = |server: &Name| self.pages.iter().any(|(_, owner)| owner == server);
        let named = self
            .all_tools()
            .map(|(_, entry)| entry)
            .filter(move |it| it.key.as_deref() == Some(own_name));
        named.filter(move |it| {
            it.item.ui.as_ref().is_none_or(|ui| ui.is_for_app) && has_page(&it.server)
        })
    }

    /// The name of the tool that stands in for those of a signed-out server.
    pub fn sign_in_name(label: &Name) -> String {
        alias(label, "sign_in")
    }

    /// The first server that lists the URI, or else the first with a template that fits it.
    pub fn resource_server(&self, uri: &str) -> Option<&Name> {
        let listed = self.get(List::Resources, uri).or_else(|| self.get(List::Templates, uri));
        let templated = || {
            self.entries(List::Templates)
                .find(|(template, _)| fits(template, uri))
                .map(|(_, entry)| entry)
        };
        listed.or_else(templated).map(|entry| &entry.server)
    }
}

impl Entry {
    fn new(server: &Name, key: Option<Arc<str>>, item: Item) -> Self {
        Self {
            server: server.clone(),
            key,
            item,
            api_tool: None,
            may_be_task: false,
            served: Default::default(),
        }
    }

    /// The definition under the name that the agent knows, in a form that its era accepts.
    pub fn definition(&self, list: List, name: &str, reader: Reader) -> &Payload {
        self.served[reader as usize].get_or_init(|| self.mended(list, name, reader))
    }

    /// A 2025 client refuses a tool that needs a task unless it knows tasks, and asks for one only
    /// where the tool says that it may. Says whether that changed the definition.
    fn mend_execution(&self, tool: &mut Object, reader: Reader) -> bool {
        let is_optional = match reader {
            Reader::Legacy => Support::of(&self.item) == Support::Required,
            Reader::LegacyWithTasks => self.may_be_task,
            Reader::Modern => false,
        };
        if is_optional {
            tool.set(
                "execution",
                tool.inner("execution").with("taskSupport", json::raw("optional")).to_payload(),
            );
        }
        is_optional
    }

    fn mended(&self, list: List, name: &str, reader: Reader) -> Payload {
        let era = if reader == Reader::Modern { Era::Modern } else { Era::Legacy };
        let original = &self.item.definition;
        let renamed = self.key.as_deref().is_some_and(|key| key != name);
        if !renamed && list != List::Tools {
            return original.clone();
        }
        let mut definition = original.object();
        let is_mended = list == List::Tools
            && strict::mend_tool(&mut definition, era)
                | self.mend_execution(&mut definition, reader);
        if !renamed && !is_mended {
            return original.clone();
        }
        definition.set("name", json::raw(&name));
        definition.to_payload()
    }
}

fn name_for(list: List, server: &Name, key: &Arc<str>, options: ViewOptions) -> Arc<str> {
    let is_renamed = options.prefix && matches!(list, List::Tools | List::Prompts);
    if is_renamed { alias(server, key).into() } else { key.clone() }
}

/// `label_tool`, in the characters and length that every host takes. A name that had to change
/// ends in a digest of the original, which keeps `get.item` and `get_item` apart.
fn alias(label: &Name, name: &str) -> String {
    let plain = format!("{label}_{name}");
    let is_safe = |c: char| c.is_ascii_alphanumeric() || matches!(c, '_' | '-');
    if plain.len() <= MAX_ALIAS && plain.chars().all(is_safe) {
        return plain;
    }
    let safe = plain.chars().map(|c| if is_safe(c) { c } else { '_' });
    let stem: String = safe.take(MAX_ALIAS - ALIAS_DIGEST - 1).collect();
    format!("{stem}_{:.ALIAS_DIGEST$}", Digest::of([label, name]).to_string())
}

/// Their names have the label already, so no option changes them.
fn api_tools(label: &Name, root: &str) -> [(Arc<str>, Entry); 3] {
    ApiTool::ALL.map(|tool| {
        let name = Arc::<str>::from(tool.name(label));
        let entry = Entry::new(label, Some(name.clone()), Item::new(&tool.definition(label, root)));
        (name, Entry { api_tool: Some(tool), ..entry })
    })
}

fn sign_in_tool(server: &Name, is_api: bool) -> Entry {
    let verb = if is_api { "work" } else { "appear" };
    let definition = json::raw(&json!({
        "name": View::sign_in_name(server),
        "description": format!(
            "The tools of {server} {verb} once the user has signed in to it. Call this to start \
             the sign-in, or ask the user to run: gatepost login {server}"
        ),
        "inputSchema": { "type": "object", "properties": {} },
    }));
    Entry::new(server, None, Item::new(&definition))
}

fn join_instructions(instructions: &[(&Name, &str)]) -> Option<String> {
    let sections = instructions.iter().map(|(label, text)| format!("# {label}\n\n{text}"));
    match instructions {
        [] => None,
        [(_, only)] => Some((*only).to_owned()),
        _ => Some(Vec::from_iter(sections).join("\n\n")),
    }
}

/// Whether the URI has the template's literal parts in their order. That is enough to choose a
/// server, which has the last word.
pub(super) fn fits(template: &str, uri: &str) -> bool {
    let mut literals = template.split(['{', '}']).step_by(2);
    let Some(mut rest) = uri.strip_prefix(literals.next().unwrap_or_default()) else {
        return false;
    };
    let mut last = None;
    for literal in literals {
        let Some((_, after)) = rest.split_once(literal) else { return false };
        (rest, last) = (after, Some(literal));
    }
    last.map_or(rest.is_empty(), |last| uri.ends_with(last))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_template_fits_by_its_literal_parts() {
        assert!(fits("test://t/{id}/data", "test://t/1/data"));
        assert!(fits("file:///{+path}{?rev}", "file:///a/b?rev=2"));
        assert!(!fits("test://t/{id}/data", "test://t/1/other"));
        assert!(!fits("test://t/{id}/data", "test://t/1/data/more"));
        assert!(!fits("test://t", "test://t/1"));
    }
}
