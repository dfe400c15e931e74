//! How the daemon signs in at an ntfy server, or at a proxy before it.

use base64::{Engine, prelude::BASE64_STANDARD};
use gatepost_proto::{Result, Secret};
use serde::{Deserialize, Serialize};

/// A push has 4,096 bytes, and may have to hold the credential in each of two buttons.
const MAX_BYTES: usize = 200;

/// It has a token, or a user with a password, or neither. It is part of a sealed record.
#[derive(Clone, Serialize, Deserialize)]
pub struct Credential {
    token: Option<Secret>,
    /// `USER:PASSWORD`.
    basic: Option<Secret>,
}

impl Credential {
    pub fn new(
        token: Option<Secret>,
        user: Option<String>,
        password: Option<Secret>,
    ) -> Result<Self> {
        let fits =
            |text: &str| (1..=MAX_BYTES).contains(&text.len()) && !text.contains(char::is_control);
        let is_word = |text: &str| fits(text) && text.bytes().all(|c| c.is_ascii_graphic());
        match (token, user, password) {
            (Some(token), None, None) if !is_word(token.expose()) => bail!(
                InvalidRequest,
                "the token is not one word",
                "give only an ntfy access token, which starts with tk_"
            ),
            (token, None, None) => Ok(Self { token, basic: None }),
            (None, Some(user), Some(password)) => {
                if !fits(&user) || user.contains(':') || !fits(password.expose()) {
                    bail!(
                        InvalidRequest,
                        "the user has a colon, or the user or the password is not one line of 1 to {MAX_BYTES} bytes",
                        "give the name alone to --user, and the password apart from it"
                    );
                }
                Ok(Self {
                    token: None,
                    basic: Some(Secret::new(format!("{user}:{}", password.expose()))),
                })
            }
            _ => bail!(
                InvalidRequest,
                "a user needs a password, and neither goes with a token",
                "give either a token, or a user with a password"
            ),
        }
    }

    /// The value of `Authorization`.
    pub fn header(&self) -> Option<Secret> {
        let bearer = self.token.as_ref().map(|token| format!("Bearer {}", token.expose()));
        let basic = self
            .basic
            .as_ref()
            .map(|pair| format!("Basic {}", BASE64_STANDARD.encode(pair.expose())));
        bearer.or(basic).map(Secret::new)
    }

    /// What the person calls it.
    pub fn noun(&self) -> &'static str {
        if self.basic.is_some() { "password" } else { "token" }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_password_may_have_colons_and_spaces_and_goes_only_with_a_user() {
        let new = |token: Option<&str>, user: Option<&str>, password: Option<&str>| {
            Credential::new(
                token.map(Secret::new),
                user.map(str::to_owned),
                password.map(Secret::new),
            )
        };
        let header = new(None, Some("ann"), Some("a b:c")).unwrap().header();
        assert_eq!(header, Some(Secret::new("Basic YW5uOmEgYjpj")));
        assert_eq!(new(None, None, None).unwrap().header(), None);
        assert!(new(None, Some("ann"), None).is_err());
        assert!(new(None, Some("ann:word"), Some("word")).is_err());
        assert!(new(None, Some("ann"), Some("one\ntwo")).is_err());
        assert!(new(Some("tk_a"), Some("ann"), Some("word")).is_err());
    }
}
