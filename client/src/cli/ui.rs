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
        let Page { url, port, taken_port } =
            control.open_page(&OpenPage::default().with_port(self.port))?;
        output::say(url.expose())?;
        output::note("This link works once, within 5 minutes.");
        if let Some(taken) = taken_port {
            output::warn(&format!(
                "another program took port {taken}, so the page has moved to {port}; drop your bookmarks of the old address"
            ));
        }
        if !browser::is_at_hand() {
            output::note(format!("From another machine: ssh -L {port}:127.0.0.1:{port} THIS-HOST"));
        } else if !self.no_browser {
            browser::open(url.expose()).unwrap_or_else(output::warn);
        }
        Ok(())
    }
}
