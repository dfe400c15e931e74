//! The proxy on a Unix socket, as the daemon serves it, before hosts that the tests play.

use parking_lot::Mutex;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::UnixStream;
use tokio_util::task::AbortOnDropHandle;

use super::*;

const CONNECT: &str = "CONNECT a.test:1 HTTP/1.1\r\n\r\n";

/// Lets everything through, and keeps the host's end of each connection.
#[derive(Clone, Default)]
struct Hosts(Arc<Mutex<Vec<UnixStream>>>);

impl Opener for Hosts {
    async fn open(&self, _: Destination, _: Purpose) -> Result<Opened> {
        let (near, far) = UnixStream::pair().unwrap();
        self.0.lock().push(far);
        Ok(Opened { outgoing: Outgoing::to_host(near), revoked: std::future::pending().boxed() })
    }
}

struct Rig {
    hosts: Hosts,
    clients: futures::channel::mpsc::UnboundedSender<io::Result<UnixStream>>,
    _proxy: AbortOnDropHandle<()>,
}

impl Rig {
    fn with_limit(limit: usize) -> Self {
        let (clients, connections) = futures::channel::mpsc::unbounded();
        let hosts = Hosts::default();
        let proxy = tokio::spawn(serve(connections.boxed(), hosts.clone(), limit));
        Self { hosts, clients, _proxy: AbortOnDropHandle::new(proxy) }
    }

    async fn send(&self, request: &str) -> UnixStream {
        let (mut client, far) = UnixStream::pair().unwrap();
        self.clients.unbounded_send(Ok(far)).unwrap();
        client.write_all(request.as_bytes()).await.unwrap();
        client
    }

    async fn host(&self) -> UnixStream {
        loop {
            if let Some(host) = self.hosts.0.lock().pop() {
                return host;
            }
            tokio::task::yield_now().await;
        }
    }

    /// The client's end and the host's.
    async fn tunnel(&self) -> (UnixStream, UnixStream) {
        let mut client = self.send(CONNECT).await;
        assert!(head(&mut client).await.starts_with("http/1.1 200"));
        (client, self.host().await)
    }
}

async fn head(stream: &mut UnixStream) -> String {
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") {
        head.push(stream.read_u8().await.unwrap().to_ascii_lowercase().into());
    }
    head
}

async fn rest(stream: &mut UnixStream) -> String {
    let mut rest = String::new();
    stream.read_to_string(&mut rest).await.unwrap();
    rest
}

#[tokio::test]
async fn a_closed_tunnel_to_a_silent_host_ends_and_a_half_closed_one_gets_its_answer() {
    let rig = Rig::with_limit(8);
    let (mut waiting, mut answering) = rig.tunnel().await;
    waiting.write_all(b"question").await.unwrap();
    waiting.shutdown().await.unwrap();
    assert_eq!(rest(&mut answering).await, "question");

    let (mut closing, mut silent) = rig.tunnel().await;
    closing.shutdown().await.unwrap();
    assert_eq!(rest(&mut silent).await, "");
    drop(closing);
    while silent.write(&[]).await.is_ok() {
        tokio::time::sleep(Duration::from_millis(10)).await;
    }

    answering.write_all(b"answer").await.unwrap();
    drop(answering);
    assert_eq!(rest(&mut waiting).await, "answer");
}

#[tokio::test]
async fn at_the_limit_only_a_silent_half_closed_tunnel_ends_for_a_new_one() {
    let rig = Rig::with_limit(2);
    let _open = rig.tunnel().await;
    let (mut half_closed, _silent) = rig.tunnel().await;
    half_closed.shutdown().await.unwrap();
    let _new = rig.tunnel().await;
    assert_eq!(rest(&mut half_closed).await, "");
    assert!(head(&mut rig.send(CONNECT).await).await.starts_with("http/1.1 503"));
}

#[tokio::test]
async fn a_websocket_is_the_only_upgrade_that_is_passed_on() {
    let rig = Rig::with_limit(8);
    let upgrade = |name| format!("Connection: upgrade\r\nUpgrade: {name}\r\n\r\n");
    let _other = rig.send(&format!("GET http://a.test/ HTTP/1.1\r\n{}", upgrade("h2c"))).await;
    assert!(!head(&mut rig.host().await).await.contains("upgrade"));

    let upgrade = upgrade("WebSocket");
    let mut client = rig.send(&format!("GET ws://a.test/b HTTP/1.1\r\n{upgrade}")).await;
    let mut host = rig.host().await;
    let asked = head(&mut host).await;
    assert!(asked.starts_with("get /b ") && asked.contains("upgrade: websocket"), "{asked}");
    host.write_all(format!("HTTP/1.1 101 Yes\r\n{upgrade}first").as_bytes()).await.unwrap();
    host.shutdown().await.unwrap();
    assert!(head(&mut client).await.contains("upgrade: websocket"));
    assert_eq!(rest(&mut client).await, "first");
    client.write_all(b"second").await.unwrap();
    drop(client);
    assert_eq!(rest(&mut host).await, "second");
}

#[tokio::test]
async fn without_authorities_a_whole_https_url_is_refused_before_anything_is_dialled() {
    let rig = Rig::with_limit(8);
    let mut client = rig.send("GET https://a.test/ HTTP/1.1\r\n\r\n").await;
    assert!(head(&mut client).await.starts_with("http/1.1 400"));
    assert!(rig.hosts.0.lock().is_empty());
}
