use clap::Args;
use gatepost_proto::{OpenPage, Page, Result};

use super::{browser, output};
use crate::Control;

#[derive(Args)]
pub struct Ui {
    /// Only print the link
    #[arg(long)]
    no_browser: bool,
    /// The port of 127.0.0.1 to use, such as one that SSH forwards, or 0 for a new one [default: the last one]
    #[arg(long)]
    port: Option<u16>,
    /// Close the page, for every tab that has it open
    #[arg(long, conflicts_with_all = ["no_browser", "port"])]
    off: bool,
}

impl Ui {
    pub fn run(self) -> Result<()> {
        let control = Control::from_env()?;
        if self.off {
            return control.close_pages().map(|()| output::note("The page is closed."));
        }
        let request = OpenPage::default().with_port(self.port);
        let opens_browser = browser::is_at_hand() && !self.no_browser;
        // SSH forwards one port, which leaves no way to clear the browser. A new port needs no clearing.
        let may_move = self.port.is_none() && !opens_browser && browser::is_over_ssh();
        let mut page = control.open_page(&request.with_clearing(opens_browser || may_move))?;
        if may_move && page.clearing_url.is_some() {
            let old = page.port;
            page = control.open_page(&OpenPage::default().with_port(0))?;
            output::note(format!("The page has a new port. For the old one, add --port {old}."));
        }
        let Page { url, port, taken_port, clearing_url } = page;
        output::say(url.expose())?;
        output::note("This link works once, within 5 minutes.");
        if let Some(taken) = taken_port {
            output::warn(&format!(
                "another program took port {taken}, so the page has moved to {port}; drop your bookmarks of the old address"
            ));
        }
        if !browser::is_at_hand() {
            output::note(format!("From another machine: ssh -L {port}:127.0.0.1:{port} THIS-HOST"));
        } else if opens_browser {
            browser::open(clearing_url.unwrap_or(url).expose()).unwrap_or_else(output::warn);
        }
        Ok(())
    }
}
