//! A call as the gate sees it.

mod caller;
mod connection;
mod contents;

use std::{
    collections::BTreeSet,
    path::PathBuf,
    sync::{Arc, LazyLock},
};

pub use caller::{Caller, Limits, Peer, RunScope};
pub use connection::Sandboxed;
pub use contents::{
    Contents, Description, Detour, MUTATION, OVERRIDE, Operation, PUSH, PUSH_DELETE, Part, Push,
    QUERY, RefChange, RefUpdate, Unreadable, UnreadableKind,
};
pub use gatepost_proto::built_in::CONNECT;
use gatepost_proto::{Approval, Class, Name, built_in::Shared, text};
use jiff::Timestamp;
use percent_encoding::percent_decode_str;
use url::Url;

use super::{
    arguments::{Argument, Arguments, words_of},
    base::{Digest, Object, Payload, is_among},
    mcp::{Item, Method, Params},
};

/// Stands where a server's identity would, for the hosts' own tools.
pub static HOST_IDENTITY: LazyLock<Digest> = LazyLock::new(|| Digest::of(["host"]));

/// The name by which a rule covers the start of a label's sign-in.
pub const SIGN_IN: &str = "sign_in";

/// What rules and classes are about: a call without its caller.
pub struct Subject<'a> {
    pub label: &'a Name,
    pub identity: Digest,
    pub tool: &'a str,
    /// Other names that mean the same.
    pub aliases: &'a [String],
    /// What a service may take the call for. These count for blocks only.
    pub block_aliases: &'a [String],
    pub definition: Option<&'a Item>,
    /// Its class unless the owner gives it another.
    pub class: Class,
    /// Why it may do more than its names say, so that further blocks cover it and no allow does.
    pub unreadable: Option<Unreadable>,
    /// Absent where only the name is judged, as for a list. No conditional rule covers that.
    pub arguments: Option<&'a Arguments>,
}

impl<'a> Subject<'a> {
    pub fn named(label: &'a Name, identity: Digest, tool: &'a str, class: Class) -> Self {
        Self {
            label,
            identity,
            tool,
            aliases: &[],
            block_aliases: &[],
            definition: None,
            class,
            unreadable: None,
            arguments: None,
        }
    }

    pub fn tool(label: &'a Name, identity: Digest, tool: &'a str, definition: &'a Item) -> Self {
        Self { definition: Some(definition), ..Self::named(label, identity, tool, Class::Unknown) }
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.aliases.iter().map(String::as_str).chain([self.tool])
    }

    /// For a message.
    pub fn name(&self) -> String {
        format!("{}/{}", self.label, text::excerpt(self.tool, 128))
    }
}

/// The names by which a rule covers the reading of one prompt or resource, and all that goes with that.
pub fn read_names(method: Method, item: &str) -> Vec<String> {
    // A server reads a URI with its escapes decoded and its `..` applied.
    let decoded = percent_decode_str(item).decode_utf8_lossy();
    let parsed = Url::parse(&decoded).ok();
    let plain = parsed.as_ref().map(|url| percent_decode_str(url.as_str()).decode_utf8_lossy());
    let spellings =
        BTreeSet::from_iter([Some(item), parsed.as_ref().map(Url::as_str), plain.as_deref()]);
    let named = spellings.into_iter().flatten().map(|it| format!("{}:{it}", method.name()));
    [method.name().to_owned()].into_iter().chain(named).collect()
}

/// How far a call has come through its host's own permissions.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Stage {
    /// The host has yet to apply them, so only blocks count.
    Before,
    /// The host would ask its person, so all of the policy counts. A call without a host is at this stage.
    #[default]
    Asking,
}

/// What a host says of a call to its own tool. It is empty for any other call.
#[derive(Debug, Clone, Default)]
pub struct Hosted {
    pub stage: Stage,
    /// Which of the tools that all agents share it is to.
    pub shared: Option<Shared>,
    /// Where the tool runs, unless its arguments say otherwise.
    pub directory: Option<PathBuf>,
    /// The person has told the host to ask about it.
    pub needs_person: bool,
    pub key: Option<Digest>,
    pub reason: Option<String>,
    /// The entry in the audit log that its earlier stage began.
    pub entry: Option<i64>,
}

impl Hosted {
    /// A command may do anything, so an answer for the session covers only its very arguments.
    pub fn is_command(&self) -> bool {
        self.shared == Some(Shared::Shell)
    }
}

/// One request for something to be done, whether it came as MCP, as a fetch or from a host. It is
/// built once, and the gate judges, shows and audits the very parameters that are then sent.
#[derive(Debug, Clone)]
pub struct Call {
    pub caller: Arc<Caller>,
    pub label: Name,
    pub identity: Digest,
    /// A tool's name, `METHOD:PATH` for an API, or the MCP method of a read.
    pub tool: String,
    pub aliases: Vec<String>,
    pub block_aliases: Vec<String>,
    pub definition: Option<Item>,
    pub class: Class,
    pub contents: Contents,
    /// What is sent, and what the person is shown.
    pub params: Params,
    /// The same as conditions read it.
    pub arguments: Arguments,
    pub descriptions: Vec<Description>,
    /// The name that its offer allows with any arguments, if that is for a whole collection.
    pub collection: Option<String>,
    pub hosted: Hosted,
}

impl Call {
    pub fn new(caller: Arc<Caller>, subject: Subject<'_>, params: Params) -> Self {
        Self {
            caller,
            label: subject.label.clone(),
            identity: subject.identity,
            tool: subject.tool.to_owned(),
            aliases: subject.aliases.to_vec(),
            block_aliases: subject.block_aliases.to_vec(),
            definition: subject.definition.cloned(),
            class: subject.class,
            contents: Contents::Single,
            descriptions: Vec::new(),
            collection: None,
            hosted: Hosted::default(),
            arguments: Arguments::of_tool(params.get("arguments")),
            params,
        }
    }

    /// Gives it the tool as its server defines that now.
    pub fn define(&mut self, tool: Option<Item>) {
        self.arguments.set_definition(tool.as_ref().map(|it| it.definition.clone()));
        self.definition = tool;
    }

    /// Whether its tool runs whatever command it is given.
    pub fn is_to_shell(&self) -> bool {
        let is_command = |name: &str| Argument::named(name).names_command();
        let says_so = words_of(&self.tool).any(|it| {
            is_among("bash cmd command exec execute powershell process run sh shell terminal", &it)
        });
        let arguments = self.params.get("arguments").filter(|it| says_so && it.is_object());
        self.hosted.is_command()
            || arguments.is_some_and(|it| it.object().iter().any(|(name, _)| is_command(&name)))
    }

    pub fn is_connection(&self) -> bool {
        matches!(self.contents, Contents::Connection { .. })
    }

    /// The profile whose rules and limits count. A server's own connection has none.
    pub fn profile(&self) -> Option<&Name> {
        (!self.is_connection() || self.caller.run.is_some()).then_some(&self.caller.profile)
    }

    pub fn subject(&self) -> Subject<'_> {
        Subject {
            aliases: &self.aliases,
            block_aliases: &self.block_aliases,
            definition: self.definition.as_ref(),
            arguments: Some(&self.arguments),
            unreadable: self.unreadable(),
            ..Subject::named(&self.label, self.identity, &self.tool, self.class)
        }
    }

    pub fn unreadable(&self) -> Option<Unreadable> {
        if let Contents::Unreadable(unreadable) = self.contents { Some(unreadable) } else { None }
    }

    pub fn push(&self) -> Option<&Push> {
        if let Contents::Push(push) = &self.contents { Some(push) } else { None }
    }

    /// Whether a service may take it for a request with another method or path.
    pub fn is_overridden(&self) -> bool {
        contents::is_overridden(&self.tool)
    }

    /// The parts of a batch, or nothing.
    pub fn parts(&self) -> impl Iterator<Item = Subject<'_>> {
        let parts = match &self.contents {
            Contents::Batch { parts, .. } => &parts[..],
            _ => &[],
        };
        parts.iter().map(|part| self.subject_of(part))
    }

    pub fn subject_of<'a>(&'a self, part: &'a Part) -> Subject<'a> {
        let Operation { tool, aliases, block_aliases, class } = &part.operation;
        Subject {
            aliases,
            block_aliases,
            arguments: Some(part.arguments.as_ref().unwrap_or(&self.arguments)),
            unreadable: part.unreadable,
            ..Subject::named(&self.label, self.identity, tool, *class)
        }
    }

    /// What a standing answer is pinned to.
    pub fn pinned(&self) -> [&[u8]; 4] {
        let definition = self.definition.as_ref().map_or(&[][..], |item| item.pin.as_ref());
        // An answer about one name of the loopback is about all of them.
        let spellings = self.aliases.iter().filter(|_| self.is_connection());
        let tool = spellings.fold(&self.tool, Ord::min);
        [self.label.as_bytes(), self.identity.as_ref(), tool.as_bytes(), definition]
    }

    /// All batches have one name, so an answer to one must not cover another with other parts.
    /// The same goes for the pushes to one repository and their refs.
    pub fn pin(&self) -> Digest {
        let parts = self.parts().map(|part| part.tool.as_bytes());
        let is_unread = self.unreadable().is_some();
        let arguments =
            (is_unread || self.hosted.is_command()).then(|| self.params.arguments_digest.as_ref());
        let refs = self.push().map(Push::target);
        let refs = refs.as_ref().map(Digest::as_ref);
        Digest::of(self.pinned().into_iter().chain(parts).chain(arguments).chain(refs))
    }

    /// What follows its name where an answer for the session covers less than that name.
    pub fn limit_of_answer(&self) -> String {
        match self.push() {
            Some(push) => format!(", for {}", push.refs_in_words()),
            None if self.hosted.is_command() => ", for one command".to_owned(),
            None => String::new(),
        }
    }

    /// Equal for calls that are the same, `_meta` aside.
    pub fn sameness(&self) -> Digest {
        self.digest_without(&["_meta"])
    }

    /// Equal for all rounds of one call.
    pub fn rounds_key(&self) -> Digest {
        self.digest_without(&["_meta", "inputResponses", "requestState"])
    }

    /// Names the further round that a result with this `requestState` allows.
    pub fn continuation(&self, state: Option<&Payload>) -> Digest {
        let state = state.map(|state| state.read().unwrap_or_else(|| state.get().to_owned()));
        Digest::of([self.rounds_key().as_ref(), state.unwrap_or_default().as_bytes()])
    }

    /// The round that this call claims to be, if it is not a first one.
    pub fn round(&self) -> Option<Digest> {
        let state = self.params.get("requestState");
        state.or(self.params.get("inputResponses")).map(|_| self.continuation(state))
    }

    /// What the person is shown. It copies the arguments, and has no id or deadline yet.
    pub fn approval(&self) -> Approval {
        let mut extra = Object::clone(&self.params);
        let arguments = extra.get("arguments").cloned().unwrap_or_else(Payload::empty_object);
        extra.retain(|member| !matches!(member, "name" | "arguments" | "_meta"));
        Approval {
            id: String::new(),
            profile: self.caller.profile.clone(),
            session: self.caller.session.to_string(),
            stateless: self.caller.stateless,
            is_connection: self.is_connection(),
            client: self.caller.client.clone(),
            workspace: self.caller.workspace.clone(),
            server: self.label.clone(),
            tool: self.tool.clone(),
            description: self
                .hosted
                .reason
                .clone()
                .or_else(|| self.definition.as_ref()?.description()),
            why: None,
            is_shell: self.is_to_shell(),
            class: self.class,
            arguments: arguments.to_raw_value(),
            extra: (!extra.is_empty()).then(|| extra.to_payload().to_raw_value()),
            changes: Vec::new(),
            deadline: Timestamp::MIN,
        }
    }

    fn digest_without(&self, ignored: &[&str]) -> Digest {
        let stranger = self.caller.client.as_deref().filter(|_| self.caller.stateless);
        let commits = self.push().map(Push::commits);
        Digest::of([
            commits.as_ref().map_or(&[][..], Digest::as_ref),
            self.caller.session.as_bytes(),
            stranger.unwrap_or_default().as_bytes(),
            self.pin().as_ref(),
            self.params.fingerprint_without(ignored).as_ref(),
        ])
    }
}
