//! Opening and closing the ports of the owner's page.

use std::sync::Arc;

use gatepost_proto::{OpenPage, Page, Result};
use tokio::net::TcpListener;

use super::Listeners;
use crate::api::page_access::Access;
use crate::api::page_port::{KeptPort, PortState};
use crate::api::{loopback, page_clearing};

const MAX_PAGE_PORTS: usize = 8;
const COMMAND: &str = "gatepost ui";

impl Listeners {
    pub(in crate::api) async fn open_page(&self, request: OpenPage) -> Result<Page> {
        let (access, taken_port) = self.page_on(request.port).await?;
        let mut page = Page { taken_port, ..access.new_link() };
        if request.clearing && access.needs_clearing() {
            let (port, listener) = loopback::bind(0, COMMAND).await?;
            self.serve(listener, page_clearing::router(access.port), access.start_clearing());
            page.clearing_url = Some(page_clearing::link(&page, port));
        }
        Ok(page)
    }

    pub(in crate::api) async fn close_pages(&self) {
        self.open.lock().await.pages.drain(..).for_each(|page| page.stop.cancel());
        let places = &self.services.places;
        KeptPort::read(places).inspect(|kept| kept.note_closed(places));
    }

    /// Takes back the port that was open when the last daemon stopped. No link or tab of that one works.
    pub(super) async fn reopen_page(&self) {
        let kept =
            KeptPort::read(&self.services.places).filter(|kept| kept.state == PortState::Open);
        let Some(KeptPort { port, .. }) = kept else { return };
        match loopback::bind(port, COMMAND).await {
            Ok((port, listener)) => {
                self.open.lock().await.pages.push(self.serve_page(port, listener, true))
            }
            Err(error) => {
                tracing::warn!(%error, "the page stays closed");
                KeptPort::note_taken(&self.services.places, port);
            }
        }
    }

    /// Also gives the port that the page had before, if it has had to move.
    async fn page_on(&self, named: Option<u16>) -> Result<(Arc<Access>, Option<u16>)> {
        let mut open = self.open.lock().await;
        open.pages.retain(|page| !page.stop.is_cancelled());
        let is_wanted = |page: &&Arc<Access>| named.is_none_or(|port| port == page.port);
        if let Some(page) = open.pages.iter().rev().find(is_wanted) {
            return Ok((page.clone(), None));
        }
        if open.pages.len() == MAX_PAGE_PORTS {
            let message = format!("the page is open on {MAX_PAGE_PORTS} ports, which is the limit");
            bail!(LimitReached, message, "run gatepost ui --off");
        }
        let kept = KeptPort::read(&self.services.places).filter(|_| named.is_none());
        let usable = kept.filter(|kept| kept.state != PortState::Taken).map(|kept| kept.port);
        let wanted = named.or(usable).unwrap_or(0);
        let (port, listener) = match loopback::bind(wanted, COMMAND).await {
            Err(_) if usable.is_some() => loopback::bind(0, COMMAND).await?,
            bound => bound?,
        };
        KeptPort { port, state: PortState::Open }.write(&self.services.places);
        let access = self.serve_page(port, listener, port == wanted);
        open.pages.push(access.clone());
        Ok((access, kept.map(|kept| kept.port).filter(|&kept| kept != port)))
    }

    fn serve_page(&self, port: u16, listener: TcpListener, was_foreseeable: bool) -> Arc<Access> {
        let access = Access::new(port, was_foreseeable, self.services.stop.child_token());
        let router = (self.routers.page)(self.services.clone(), access.clone());
        self.serve(listener, router, access.stop.clone());
        let (services, unused) = (self.services.clone(), access.clone().close_when_unused());
        self.tasks.spawn(async move {
            unused.await;
            let kept = KeptPort::read(&services.places).filter(|kept| kept.port == port);
            if let Some(kept) = kept.filter(|_| !services.stop.is_cancelled()) {
                kept.note_closed(&services.places);
            }
        });
        access
    }
}
