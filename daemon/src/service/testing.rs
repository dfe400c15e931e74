//! The parts wired together in a scratch directory, with a server that is only a task.

use std::{fs, ops::Deref, sync::Arc};

use futures::{FutureExt, StreamExt};
use gatepost_proto::{
    AuditEntry, AuditFilter, AuditKind, Effect, Error, Name, NewRule, NewSession, Places, Result,
    ToolCall,
};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, DuplexStream};

use super::{Services, servers::Factories, sessions::Hold, state::Configuration};
use crate::domain::{Call, Object, Params, Peer, RunScope, Subject};
use crate::mcp::Pipe;
use crate::platform::{config_file::ConfigFile, process::Spawner};

/// Its server `kit` has the tools `echo` and `erase`. The administrator's file is `policy.toml`.
pub struct Rig {
    services: Arc<Services>,
    pub directory: TempDir,
    /// Every message that `kit` has been sent.
    heard: Arc<Mutex<Vec<Value>>>,
}

impl Deref for Rig {
    type Target = Services;

    fn deref(&self) -> &Services {
        &self.services
    }
}

impl Rig {
    pub fn new(config: &str) -> Self {
        let directory = tempfile::tempdir().unwrap();
        let heard = Arc::<Mutex<Vec<Value>>>::default();
        let places = Places::under(directory.path());
        let policy = directory.path().join("policy.toml");
        fs::create_dir_all(places.state_dir()).unwrap();
        fs::write(places.config_dir().join("config.toml"), config).unwrap();
        fs::write(&policy, "").unwrap();

        let mut factories = Factories::new();
        let journal = heard.clone();
        let connect = move || {
            let (near, far) = tokio::io::duplex(4096);
            tokio::spawn(serve(far, journal.clone()));
            let (source, sink) = tokio::io::split(near);
            async { Ok(Pipe::lines(source, sink)) }.boxed()
        };
        factories.insert(name("kit"), Box::new(connect));
        let file = ConfigFile::locate(&places).unwrap();
        let key = directory.path().join("key");
        let config = Configuration::load(file, vec![name("kit")], Some(key)).unwrap();
        let spawner = Spawner::new(&places, None);
        Self {
            services: Services::new(places, config, spawner, factories, vec![policy]),
            directory,
            heard,
        }
    }

    pub async fn session(&self, options: NewSession) -> Hold {
        self.sessions.open(&peer("default"), options).await.unwrap()
    }

    pub async fn plain_session(&self) -> Hold {
        self.session(NewSession::default()).await
    }

    /// Gives the rule's id.
    pub async fn rule(&self, effect: Effect, pattern: &str) -> String {
        self.rule_editor.make(NewRule::new(effect, name("kit"), pattern)).await.unwrap().id
    }

    pub async fn call(&self, session: &Hold, tool: &str) -> Result<Object> {
        self.calls.call(session, ToolCall::new(name("kit"), tool)).await
    }

    pub async fn call_with(&self, session: &Hold, tool: &str, arguments: Value) -> Result<Object> {
        let arguments = serde_json::value::to_raw_value(&arguments).ok();
        self.calls.call(session, ToolCall::new(name("kit"), tool).with_arguments(arguments)).await
    }

    /// A call to `kit` as the gate sees it, without a definition.
    pub fn call_of(&self, session: &Hold, tool: &str) -> Call {
        let label = name("kit");
        let config = self.config.get();
        let subject = Subject::named(
            &label,
            config.labels[&label].identity,
            tool,
            gatepost_proto::Class::Unknown,
        );
        Call::new(session.caller(), subject, Params::of_tool(tool, None).unwrap())
    }

    /// Waits until an approval is pending, and gives its id.
    pub async fn approval(&self) -> String {
        let mut events = self.feed.clone().events(super::Audience::Owner).boxed();
        loop {
            match self.gate.pending(|_| true).pop() {
                Some(approval) => return approval.id,
                None => drop(events.next().await),
            }
        }
    }

    pub fn times_heard(&self, method: &str) -> usize {
        self.heard.lock().iter().filter(|message| message["method"] == method).count()
    }

    pub async fn audited(&self, kind: AuditKind) -> Vec<AuditEntry> {
        self.audit.read(&AuditFilter::default().with_kind(kind)).await.unwrap()
    }
}

pub fn name(text: &str) -> Name {
    text.parse().unwrap()
}

pub fn peer(profile: &str) -> Peer {
    Peer::outside(&name(profile))
}

pub fn peer_in_run(workspace: &str) -> Peer {
    let (workspace, directory) = (workspace.into(), workspace.into());
    let run = RunScope { id: name("run"), workspace, directory, is_confined: true, command: None };
    Peer { run: Some(run.into()), ..peer("default") }
}

#[track_caller]
pub fn failure<T>(result: Result<T>) -> Error {
    result.err().expect("it did not fail")
}

async fn serve(stream: DuplexStream, heard: Arc<Mutex<Vec<Value>>>) {
    let (source, mut sink) = tokio::io::split(stream);
    let mut lines = BufReader::new(source).lines();
    while let Ok(Some(line)) = lines.next_line().await {
        let message: Value = serde_json::from_str(&line).unwrap();
        heard.lock().push(message.clone());
        let tool = |name: &str| json!({ "name": name, "inputSchema": { "type": "object" } });
        let result = match message["method"].as_str() {
            _ if message["id"].is_null() => continue,
            Some("initialize") => {
                let capabilities = json!({ "tools": { "listChanged": true } });
                json!({ "protocolVersion": "2025-11-25", "capabilities": capabilities })
            }
            Some("tools/list") => json!({ "tools": [tool("echo"), tool("erase")] }),
            _ => json!({ "echoed": message["params"] }),
        };
        let answer = json!({ "jsonrpc": "2.0", "id": message["id"], "result": result });
        let _ = sink.write_all(format!("{answer}\n").as_bytes()).await;
    }
}
