//! URLs and mail addresses in arguments, as far as all parsers agree on them.

use url::Url;

use super::Doubt;

const AMBIGUOUS_URL: Doubt = "parsers may read that URL differently";

/// The host of a URL, and its port if that is not the usual one.
pub fn host_of(text: &str) -> Result<(String, Option<u16>), Doubt> {
    let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    let url = url.ok_or("it is not an http or https URL")?;
    let (scheme, rest) = text.split_once("://").ok_or(AMBIGUOUS_URL)?;
    let (authority, after) = rest.split_at(rest.find(['/', '?', '#']).unwrap_or(rest.len()));
    let host = url.host_str().unwrap_or_default();
    let port = url.port_or_known_default().unwrap_or(0);
    // A URL is clear only if it already spells its host as the parser would.
    let is_as_parsed = scheme.eq_ignore_ascii_case(url.scheme())
        && [host, &format!("{host}:{port}")].iter().any(|it| authority.eq_ignore_ascii_case(it));
    let is_name = host.chars().all(|c| c.is_ascii_alphanumeric() || "-._[]:".contains(c));
    // Some parsers end the authority only at a slash.
    let hides_user = after.split('/').next().is_some_and(|start| start.contains('@'));
    let is_odd = |c: char| c.is_whitespace() || c.is_control() || c == '\\';
    if !is_as_parsed || !is_name || hides_user || text.contains(is_odd) {
        return Err(AMBIGUOUS_URL);
    }
    Ok((host.trim_end_matches('.').to_owned(), url.port()))
}

/// The same for a word of a command, which may have any scheme or none, and a login as in
/// `git@example.com:repo`. Nothing if programs may find different hosts in it.
pub fn host_in_command(text: &str) -> Option<(String, Option<u16>)> {
    let is_scheme = |it: &str| it.chars().all(|c| c.is_ascii_alphanumeric() || c == '+');
    let (scheme, rest) = match text.split_once("://") {
        Some((scheme, rest)) if is_scheme(scheme) => (Some(scheme), rest),
        _ => (None, text),
    };
    let (authority, path) = rest.split_at(rest.find(['/', '?', '#']).unwrap_or(rest.len()));
    let url = match (scheme, authority.split_once('@')) {
        (Some(scheme), _) if scheme.starts_with("http") => text.to_owned(),
        // What looks like a port may be the start of a password that has a slash in it.
        (Some(_), None) if authority.contains(':') && path.contains('@') => return None,
        (_, None) => format!("http://{rest}"),
        (Some(_), Some(_)) => format!("http://{}", authority.rsplit('@').next()?),
        // To curl, `a:b@c` is a login at `c`. To git it is a path at `a`.
        (None, Some((login, after))) if login.contains(':') || after.contains('@') => return None,
        (None, Some((_, after))) => {
            let (host, end) = after.split_once(':').unwrap_or((after, ""));
            format!("http://{}", with_port(host, end.parse().ok()))
        }
    };
    host_of(&url.replace(' ', "%20")).ok()
}

/// The same for `[USER@]HOST[:PORT]` as ssh reads it, where a slash does not end the user's name.
pub fn host_in_login(text: &str) -> Option<(String, Option<u16>)> {
    let login = text.strip_prefix("ssh://").map_or(text, |it| it.trim_end_matches('/'));
    let (user, host) = login.rsplit_once('@').unwrap_or(("", login));
    // Such a user may hold another host, as in a list of jumps.
    if user.contains([':', '@', ',']) || host.contains(['/', '?', '#']) {
        return None;
    }
    host_of(&format!("http://{host}")).ok()
}

/// `HOST`, or `HOST:PORT`.
pub fn with_port(host: &str, port: Option<u16>) -> String {
    port.map_or_else(|| host.to_owned(), |port| format!("{host}:{port}"))
}

/// Whether it is one bare address, which no mailer could split or route elsewhere.
pub fn is_one_address(text: &str) -> bool {
    let has_only = |part: &str, marks: &str| {
        !part.is_empty() && part.chars().all(|c| c.is_ascii_alphanumeric() || marks.contains(c))
    };
    text.split_once('@').is_some_and(|(user, domain)| {
        has_only(user, "._+-='") && domain.split('.').all(|label| has_only(label, "-_"))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_has_a_host_only_if_it_spells_it_plainly() {
        assert_eq!(
            host_of("HTTPS://Docs.Example.com.:443/@a?b=@"),
            Ok(("docs.example.com".into(), None))
        );
        assert_eq!(host_of("http://[::1]:81"), Ok(("[::1]".into(), Some(81))));
        let odd = [
            "https://a.test@b.test/",
            "https://a.test\\@b.test",
            "https://a.test#@b.test",
            "https:a.test",
            "https:///a.test",
            " https://a.test",
            "https://a.te\tst",
            "https://%61.test",
            "http://0x7f.1/",
            "https://а.test/",
            "ftp://a.test/",
            "a.test",
            "https://a.test/ https://b.test",
            "https://a.test;.b.test",
        ];
        odd.iter().for_each(|url| assert!(host_of(url).is_err(), "{url}"));
    }

    #[test]
    fn no_login_path_or_query_passes_for_the_host_of_a_command() {
        for text in [
            "a.test/x",
            "me@a.test",
            "git@a.test:owner/repo.git",
            "postgres://me:secret@a.test/shop",
            "git+https://a.test/owner/repo@main",
            "ftp://a.test/x@b.test",
            "a.test/?next=ftp://b.test",
        ] {
            assert_eq!(host_in_command(text), Some(("a.test".to_owned(), None)), "{text}");
        }
        for text in [
            "me:b.test@a.test",
            "me@b.test@a.test",
            "a.test?to=me@b.test",
            "redis://me:12/3@a.test",
        ] {
            assert_eq!(host_in_command(text), None, "{text}");
        }
    }

    #[test]
    fn a_port_after_a_login_is_kept() {
        assert_eq!(host_in_command("me@a.test:8080/x"), Some(("a.test".to_owned(), Some(8080))));
        assert_eq!(host_in_login("ssh://me@a.test:22/"), Some(("a.test".to_owned(), Some(22))));
    }

    #[test]
    fn an_address_with_a_name_a_route_or_a_second_one_is_not_one_address() {
        assert!(is_one_address("o'neil+a@mail.example.com"));
        let odd = [
            "a@b.test,c@d.test",
            "eve, c@d.test",
            "A <c@d.test>",
            "a%b.test@d.test",
            "c@d.test.",
            "c",
            "c@d.test\n",
        ];
        odd.iter().for_each(|text| assert!(!is_one_address(text), "{text}"));
    }
}
