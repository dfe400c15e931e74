//! The network inside a sandbox, which leads only to the daemon's proxy.

use std::net::{Ipv4Addr, TcpListener};
use std::os::unix::net::{SocketAddr, UnixStream};
use std::{io, thread};

use tokio::io::{AsyncRead, AsyncWrite};

const PROXY_VARIABLES: [&str; 6] =
    ["HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "http_proxy", "https_proxy", "all_proxy"];

pub struct Network {
    daemon: SocketAddr,
    proxy: TcpListener,
    proxy_url: String,
    /// Each port inside with the listener outside that leads to it.
    ports: Vec<(u16, TcpListener)>,
}

impl Network {
    pub fn set_up(daemon: SocketAddr, ports: Vec<(u16, TcpListener)>) -> io::Result<Self> {
        let proxy = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        Ok(Self { daemon, proxy_url: format!("http://{}", proxy.local_addr()?), proxy, ports })
    }

    /// A variable without a value is to be taken away.
    pub fn variables(&self) -> Vec<(&'static str, Option<String>)> {
        let set = PROXY_VARIABLES.map(|name| (name, Some(self.proxy_url.clone())));
        set.into_iter().chain([("NO_PROXY", None), ("no_proxy", None)]).collect()
    }

    pub fn serve_in_background(self) -> io::Result<()> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        for (port, listener) in self.ports {
            runtime.spawn(relay(listener, move || {
                tokio::net::TcpStream::connect(("127.0.0.1", port))
            }));
        }
        let connect = move || {
            let stream = UnixStream::connect_addr(&self.daemon).and_then(|stream| {
                stream.set_nonblocking(true)?;
                tokio::net::UnixStream::from_std(stream)
            });
            std::future::ready(stream)
        };
        thread::Builder::new().spawn(move || runtime.block_on(relay(self.proxy, connect))).map(drop)
    }
}

async fn relay<S, F>(listener: TcpListener, connect: impl Fn() -> F) -> io::Result<()>
where
    S: AsyncRead + AsyncWrite + Unpin + Send + 'static,
    F: Future<Output = io::Result<S>> + Send + 'static,
{
    listener.set_nonblocking(true)?;
    let listener = tokio::net::TcpListener::from_std(listener)?;
    loop {
        let (mut near, _) = listener.accept().await?;
        let far = connect();
        tokio::spawn(async move {
            near.set_nodelay(true)?;
            tokio::io::copy_bidirectional(&mut near, &mut far.await?).await
        });
    }
}
