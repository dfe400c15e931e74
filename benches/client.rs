//! An agent with no more to it than a write and a read.

use std::{
    io::{BufRead, BufReader, Write},
    process::{Child, ChildStdout, Command, Stdio},
};

use crate::harness::{items, parse};

const GREETING: &str = r#"{"protocolVersion":"2025-11-25","capabilities":{"elicitation":{}},"clientInfo":{"name":"bench","version":"1"}}"#;

pub struct Client {
    child: Child,
    answers: BufReader<ChildStdout>,
    line: String,
    sent: u64,
}

impl Client {
    pub fn start(mut command: Command) -> Self {
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
        let mut child = command.spawn().unwrap();
        let answers = BufReader::new(child.stdout.take().unwrap());
        let mut client = Self { child, answers, line: String::new(), sent: 0 };
        client.request("initialize", GREETING);
        client.write("{\"jsonrpc\":\"2.0\",\"method\":\"notifications/initialized\"}\n");
        client
    }

    pub fn pid(&self) -> u64 {
        self.child.id().into()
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
        let text = format!("call {} of {}.", self.sent, self.pid());
        let params = format!(r#"{{"name":"{tool}","arguments":{{"text":"{text}"}}}}"#);
        let answer = self.request("tools/call", &params);
        assert!(answer.contains(&text), "{answer}");
    }

    fn write(&mut self, line: &str) {
        self.child.stdin.as_mut().unwrap().write_all(line.as_bytes()).unwrap();
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

pub fn count_tools(listed: &str) -> usize {
    items(&parse(listed)["result"]["tools"]).len()
}
