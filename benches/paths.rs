//! The ways from an agent to a server.

use std::{fs, net::TcpStream, process::Command};

use crate::{client::Client, copy, harness::*};

pub struct Path {
    pub name: &'static str,
    /// What an agent is configured with. With nothing, it speaks on the daemon's socket.
    entry: Vec<String>,
    pub home: Home,
}

impl Path {
    pub fn direct(server: &[String]) -> Self {
        // A server under the daemon has no such cache either.
        let home = Home::new().without("NODE_COMPILE_CACHE");
        Self { name: "direct stdio", entry: server.to_vec(), home }
    }

    pub fn copying(server: &[String]) -> Self {
        Self { name: "two copying relays", ..Self::direct(&copy::before(&copy::before(server))) }
    }

    /// Each server's tools are allowed by a pinned rule, and every call is audited.
    pub fn gatepost(servers: &[Vec<String>]) -> Self {
        let home = Home::new();
        for (at, server) in servers.iter().enumerate() {
            let (label, command) = (format!("s{at}"), server.iter().map(String::as_str));
            home.ok(&Vec::from_iter(["add", &label, "--"].into_iter().chain(command)));
            home.ok(&["allow", &format!("{label}/*")]);
        }
        Self { name: "Gatepost", entry: vec!["gatepost".into(), "mcp".into()], home }
    }

    pub fn without_bridge(server: &[String]) -> Self {
        Self { name: "no bridge", entry: Vec::new(), ..Self::gatepost(&[server.to_vec()]) }
    }

    pub fn rmcp_mux(server: &[String]) -> Self {
        let home = Home::new();
        let socket = home.path("mux.sock");
        let mut mux = home.program(&component("peers/bin/rmcp-mux"));
        mux.args(["--socket", &socket, "--max-active-clients", "64", "--log-level", "error"]);
        mux.args(["--heartbeat-enabled", "false", "--cmd", &server[0], "--"]).args(&server[1..]);
        home.servers.lock().unwrap().push(Running::start(&mut mux));
        wait_until("rmcp-mux", || fs::exists(&socket).unwrap());
        let entry = vec![component("peers/bin/rmcp-mux-proxy"), "--socket".into(), socket];
        Self { name: "rmcp-mux", entry, home }
    }

    pub fn mcp_proxy(server: &[String]) -> Self {
        let (home, port, program) =
            (Home::new(), free_port(), component("peers/python/bin/mcp-proxy"));
        let mut proxy = home.program(&program);
        proxy.args(["--log-level", "ERROR", "--port", &port.to_string(), "--"]).args(server);
        home.servers.lock().unwrap().push(Running::start(&mut proxy));
        wait_until("mcp-proxy", || TcpStream::connect(("127.0.0.1", port)).is_ok());
        let url = format!("http://127.0.0.1:{port}/mcp");
        let entry = [&program, "--log-level", "ERROR", "--transport", "streamablehttp", &url];
        Self { name: "mcp-proxy", entry: entry.map(str::to_owned).into(), home }
    }

    pub fn agent(&self) -> Client {
        let mut agent = match self.entry.is_empty() {
            true => Client::on_socket(&self.home),
            false => Client::start(self.command()),
        };
        agent.list();
        agent
    }

    pub fn agents(&self, count: usize) -> Vec<Client> {
        (0..count).map(|_| self.agent()).collect()
    }

    pub fn command(&self) -> Command {
        let mut command = self.home.program(&self.entry[0]);
        command.args(&self.entry[1..]);
        command
    }
}

pub fn node_server(package: &str, arguments: &[&str]) -> Vec<String> {
    let command = [component("bin/node"), official_server(package)];
    command.into_iter().chain(arguments.iter().map(|&it| it.to_owned())).collect()
}
