use std::path::{Path, PathBuf};

use clap::{Args, Subcommand};
use gatepost_proto::{Error, PairPhone, Period, Result, Secret};
use url::Url;

use super::{output, store, terminal};
use crate::{Control, documents::read_text};

#[derive(Subcommand)]
pub enum Phone {
    /// Pair with an ntfy server, and show the topic that your phone subscribes to
    On(On),
    /// Push a message that asks nothing
    Test,
    /// Stop pushing, and forget the topics
    Off,
}

#[derive(Args)]
pub struct On {
    /// An ntfy server: your own, or a public one such as https://ntfy.sh
    url: String,
    /// How long a question waits for you before it is pushed [default: 30s]
    #[arg(long, value_name = "TIME", value_parser = wait)]
    after: Option<Period>,
    /// A file with an access token of that server
    #[arg(long, value_name = "FILE")]
    token_file: Option<PathBuf>,
    /// A user of that server, or of a proxy before it; the password is asked for, or read from stdin
    #[arg(long, value_name = "NAME", conflicts_with = "token_file")]
    user: Option<String>,
    /// The phone is an iPhone or iPad, whose app can take only one question at a time
    #[arg(long)]
    ios: bool,
    /// Keep the calls' arguments from the server; the phone can then only deny
    #[arg(long)]
    no_arguments: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// Ask nothing
    #[arg(long, short)]
    yes: bool,
}

impl Phone {
    pub fn run(self) -> Result<()> {
        let control = Control::from_env()?;
        match self {
            Self::On(on) => on.run(&control),
            Self::Test => terminal::waiting("Pushing", || control.test_phone())
                .map(|()| output::note("Pushed. Your phone should show it now.")),
            Self::Off => control
                .unpair_phone()
                .map(|()| output::note("The phone is off, and its topics are forgotten.")),
        }
    }
}

impl On {
    fn run(self, control: &Control) -> Result<()> {
        let token = self.token_file.as_deref().map(token_in).transpose()?;
        let password = self.user.as_ref().map(|_| terminal::read_secret("password")).transpose()?;
        let credential = if password.is_some() { "password" } else { "token" };
        let request = PairPhone::new(self.url)
            .with_after(self.after)
            .with_token(token)
            .with_user(self.user)
            .with_password(password)
            .with_ios(self.ios)
            .with_no_arguments(self.no_arguments);
        output::note(match self.no_arguments {
            false => {
                "That server will see the calls that wait, with their arguments, and could answer them. So can anyone who learns the topic."
            }
            true => {
                "That server will see the names of the calls that wait, and could answer them with a no. So can anyone who learns the topic."
            }
        });
        if !self.yes && terminal::is_attended() && !terminal::confirm("Pair with it?") {
            output::note("Nothing was changed.");
            return Ok(());
        }
        let paired = store::with_key(control, || {
            terminal::waiting("Pairing", || control.pair_phone(&request))
        })?;
        if paired.token_in_buttons {
            output::warn(&format!(
                "the server takes no answer without your {credential}, so each push has it in its buttons, for all who may read the topic",
            ));
        }
        if self.json {
            return output::json(&paired);
        }
        let topic_url = paired.topic_url.expose();
        let link = android_link(topic_url).filter(|_| !self.ios);
        terminal::show_qr_code(link.as_deref().unwrap_or(topic_url));
        output::say(topic_url)?;
        let (server, topic) = topic_url.rsplit_once('/').unwrap_or_default();
        output::note(match link {
            Some(link) => format!(
                "Open {link} on an Android phone, then run gatepost phone test. For an iPhone, pair again with --ios."
            ),
            None => format!(
                "In the ntfy app, subscribe to the topic {topic} of the server {server}. Then run gatepost phone test."
            ),
        });
        Ok(())
    }
}

/// The Android app subscribes by such a link and by no other. It has no place for a server's path.
fn android_link(topic_url: &str) -> Option<String> {
    let url = Url::parse(topic_url).ok().filter(|url| url.path().matches('/').count() == 1)?;
    let secure = if url.scheme() == "http" { "&secure=false" } else { "" };
    Some(format!("ntfy://{}{}?display=Gatepost{secure}", url.authority(), url.path()))
}

/// A period is never zero, but a person may well want no wait.
fn wait(text: &str) -> Result<Period> {
    if matches!(text, "0" | "0s") { "1s".parse() } else { text.parse() }
}

fn token_in(file: &Path) -> Result<Secret> {
    let text = read_text(&super::values::in_home(file)?)?.ok_or_else(|| {
        Error::invalid(
            format!("{} does not exist", file.display()),
            "name the file that holds the token",
        )
    })?;
    Ok(Secret::new(text.trim()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_link_for_android_keeps_the_port_and_the_scheme_and_has_no_form_for_a_path() {
        for (topic_url, link) in [
            ("https://push.test/t", Some("ntfy://push.test/t?display=Gatepost")),
            ("http://[::1]:81/t", Some("ntfy://[::1]:81/t?display=Gatepost&secure=false")),
            ("https://push.test/ntfy/t", None),
        ] {
            assert_eq!(android_link(topic_url).as_deref(), link);
        }
    }
}
