//! An agent with no more to it than a write and a read.

use std::{
    fs::File,
    io::{BufRead, BufReader, Write},
    os::{
        fd::{AsRawFd, OwnedFd},
        unix::net::UnixStream,
    },
    process::{Child, Command, Stdio},
};

use gatepost_client::proto::header::MCP_UPGRADE;

use crate::harness::{Home, items, parse, string};

const GREETING: &str = r#"{"protocolVersion":"2025-11-25","capabilities":{"elicitation":{}},"clientInfo":{"name":"bench","version":"1"}}"#;

pub struct Client {
    child: Option<Child>,
    requests: File,
    answers: BufReader<File>,
    line: String,
    sent: u64,
}

impl Client {
    pub fn start(mut command: Command) -> Self {
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
        let mut child = command.spawn().unwrap();
        let (input, output) = (child.stdin.take().unwrap(), child.stdout.take().unwrap());
        Self::greet(Some(child), input.into(), BufReader::new(OwnedFd::from(output).into()))
    }

    /// It speaks on the daemon's socket itself, with no bridge.
    pub fn on_socket(home: &Home) -> Self {
        let session = home.agent_api().post("/v1/sessions", serde_json::json!({})).json();
        let mut socket = UnixStream::connect(home.socket_of("default")).unwrap();
        let (id, upgrade) = (string(&session["id"]), format!("upgrade: {MCP_UPGRADE}"));
        let head = ["host: gatepost", "connection: upgrade", &upgrade].join("\r\n");
        write!(socket, "GET /v1/sessions/{id}/mcp HTTP/1.1\r\n{head}\r\n\r\n").unwrap();
        let mut answers = BufReader::new(File::from(OwnedFd::from(socket.try_clone().unwrap())));
        assert!((&mut answers).lines().any(|line| line.unwrap().is_empty()));
        Self::greet(None, socket.into(), answers)
    }

    fn greet(child: Option<Child>, requests: OwnedFd, answers: BufReader<File>) -> Self {
        let requests = requests.into();
        let mut client = Self { child, requests, answers, line: String::new(), sent: 0 };
        client.request("initialize", GREETING);
        client.write("{\"jsonrpc\":\"2.0\",\"method\":\"notifications/initialized\"}\n");
        client
    }

    pub fn pid(&self) -> u64 {
        self.child.as_ref().unwrap().id().into()
    }

    /// The line that has the result.
    pub fn request(&mut self, method: &str, params: &str) -> &str {
        self.sent += 1;
        let id = self.sent;
        self.write(&format!(
            "{{\"jsonrpc\":\"2.0\",\"id\":{id},\"method\":\"{method}\",\"params\":{params}}}\n"
        ));
        loop {
            self.line.clear();
            assert_ne!(self.answers.read_line(&mut self.line).unwrap(), 0, "no answer to {method}");
            if !self.line.contains("\"method\":\"notifications/") {
                assert!(self.line.contains("\"result\":"), "{:.2000}", self.line);
                return &self.line;
            }
        }
    }

    pub fn list(&mut self) -> &str {
        self.request("tools/list", "{}")
    }

    /// Checks that the answer is this very call's, so that no refusal is timed as a call.
    pub fn echo(&mut self, tool: &str) {
        let text = format!("call {} of {}.", self.sent, self.requests.as_raw_fd());
        let params = format!(r#"{{"name":"{tool}","arguments":{{"text":"{text}"}}}}"#);
        let answer = self.request("tools/call", &params);
        assert!(answer.contains(&text), "{answer}");
    }

    fn write(&mut self, line: &str) {
        self.requests.write_all(line.as_bytes()).unwrap();
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        if let Some(child) = &mut self.child {
            let _ = child.kill();
            let _ = child.wait();
        }
    }
}

pub fn count_tools(listed: &str) -> usize {
    items(&parse(listed)["result"]["tools"]).len()
}
